//! Operators that read each pixel from a point of its own.

use dali_core::__internal::{Execution, Facts, Planner};
use dali_core::{
    Arg, DType, Error, GpuBatch, Node, Plan, Queue, Result, Rule, Sample, Seed, TensorMut, declare,
};
use dali_kernels::Cpu;
use dali_kernels::geometry::remap::{self, Field};

use super::image_axes;
use super::warping::pixel_fill;
use crate::{Interp, PixelOrigin, WarpBorder};

macro_rules! distortion_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// Whether the sample is distorted at all.
            mask: Arg<bool> = true,
            /// The filter: `nn` or `linear`.
            interp_type: Interp = Interp::Nearest,
            /// What lies outside the input.
            fill_value: f32 = 0.0 => Rule::ANY,
        });

        impl Planner for $type {
            type Execution = Remapping;

            fn check(&self) -> Result<()> {
                is_linear("interp_type", self.interp_type).map(drop)
            }

            fn plan(&self, sample: &Sample<'_>) -> Result<Plan<remap::Remap>> {
                let [_, height, width] = image_axes(sample.input(0))?.0.grid().size;
                let size = if sample.input(0).is_empty() { [0; 2] } else { [height, width] };
                let (field, is_linear) = match self.mask.get(sample)? {
                    true => (self.field(size, sample)?, is_linear("interp_type", self.interp_type)?),
                    false => (Field::Shifts(vec![0.0; size[0] + size[1]]), false),
                };
                plan(sample, [height, width], field, is_linear, (WarpBorder::Constant, &[self.fill_value]))
            }
        }
    };
}

declare! {
    /// Moves pixels as two maps say: the output at `(x, y)` is the input at `(mapx[y, x], mapy[y, x])`.
    ///
    /// The inputs are a 2-D image and the two `float32` maps, which give the output's size. For a
    /// sequence, they may have a first axis of frames.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 2], &[10u8, 20])?);
    /// let [x, y] = [[1.0f32, 0.5], [0.0; 2]].map(|map| Tensor::new(&[1, 2], &map).map(Batch::from));
    /// let moved = Remap::new().pixel_origin(PixelOrigin::Center).run([&image, &x?, &y?])?;
    /// assert_eq!(moved[0].as_slice::<u8>()?, [20, 15]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Remap: Operator("remap", inputs: 3..=3) -> Node {
        /// The filter: `nn` or `linear`.
        interp: Interp = Interp::Linear,
        /// Where the maps have their origin.
        pixel_origin: PixelOrigin = PixelOrigin::Corner,
        /// The maps are shifts from each pixel's own centre, so they have no origin.
        relative: bool = false,
        /// What lies outside the input.
        border_mode: WarpBorder = WarpBorder::Constant,
        /// The constant border: one value, or one for each channel.
        fill_value: Vec<f32> = 0.0 => Rule::ANY,
    }
}

declare! {
    /// Ripples a 2-D image, as water would.
    ///
    /// Pixel `(x, y)` is read at `x + ampl_x * sin(freq_x * y + phase_x)` and
    /// `y + ampl_y * cos(freq_y * x + phase_y)`, from the corner of the first pixel.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let column = Batch::from(Tensor::new(&[3, 1], &[1u8, 2, 3])?);
    /// assert_eq!(Water::new().ampl_x(0).ampl_y(1).run(&column)?[0].as_slice::<u8>()?, [2, 3, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Water: Operator("water", inputs: 1..=1) -> Node {
        /// The largest shift across, in pixels.
        ampl_x: f32 = 10.0,
        /// The largest shift down, in pixels.
        ampl_y: f32 = 10.0,
        /// The radians of the shift across for each row.
        freq_x: f32 = std::f32::consts::TAU / 128.0,
        /// The radians of the shift down for each column.
        freq_y: f32 = std::f32::consts::TAU / 128.0,
        /// The radians of the shift across in the first row.
        phase_x: f32 = 0.0,
        /// The radians of the shift down in the first column.
        phase_y: f32 = 0.0,
    } with distortion_arguments
}

declare! {
    /// Makes a 2-D image bulge, as if it lay on a ball as wide as its longer side.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let row = Batch::from(Tensor::new(&[1, 6], &[1u8, 2, 3, 4, 5, 6])?);
    /// assert_eq!(Sphere::new().run(&row)?[0].as_slice::<u8>()?, [1, 3, 3, 4, 4, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Sphere: Operator("sphere", inputs: 1..=1) -> Node {} with distortion_arguments
}

declare! {
    /// Takes each pixel of a 2-D image from a random one near it.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let ramp = Batch::from(Tensor::new(&[1, 99], &Vec::from_iter(0..99u8))?);
    /// let shaken = Jitter::new().n_degree(5).run_with(&mut Generator::new(1), &ramp)?;
    /// assert_eq!(shaken[0].bytes()?.iter().zip(0..).map(|(to, from)| to.abs_diff(from)).max(), Some(2));
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Jitter: Operator("jitter", inputs: 1..=1) -> Node {
        /// The number of places on each axis that a pixel may come from, starting half as many
        /// before it. In Python it is also `nDegree`.
        n_degree: i64 = 2 => Rule::new("from 1 to 1000000", |count| (1.0..=1e6).contains(&count)),
        /// Replaces the pipeline's seed.
        seed: Seed,
    } with distortion_arguments
}

impl Water {
    fn field(&self, [height, width]: [usize; 2], _: &Sample<'_>) -> Result<Field> {
        let across =
            (0..height).map(|y| self.ampl_x * (self.freq_x * y as f32 + self.phase_x).sin());
        let down = (0..width).map(|x| self.ampl_y * (self.freq_y * x as f32 + self.phase_y).cos());
        Ok(Field::Shifts(across.chain(down).collect()))
    }
}

impl Sphere {
    fn field(&self, _: [usize; 2], _: &Sample<'_>) -> Result<Field> {
        Ok(Field::Sphere)
    }
}

impl Jitter {
    fn field(&self, _: [usize; 2], sample: &Sample<'_>) -> Result<Field> {
        let seed = sample.random()?.below(usize::MAX) as u64;
        Ok(Field::Jitter { seed, spread: self.n_degree as u32 })
    }
}

impl Planner for Remap {
    type Execution = Remapping;

    fn check(&self) -> Result<()> {
        is_linear("interp", self.interp).map(drop)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<remap::Remap>> {
        let [image, x, y] = [0, 1, 2].map(|input| sample.input(input));
        let (axes, _) = image_axes(image)?;
        let frames = if axes.layout.starts_with('F') { image.shape()[0] } else { 1 };
        let is_pair = x.shape() == y.shape() && [x.dtype(), y.dtype()] == [DType::F32; 2];
        let (maps, size) = match *x.shape() {
            [maps, height, width] if is_pair && maps == frames && frames > 1 => {
                (maps, [height, width])
            }
            [height, width] | [height, width, 1] | [1, height, width] if is_pair => {
                (1, [height, width])
            }
            _ => {
                return Err(Error::input(format!(
                    "the maps must be float32 of one shape, [height, width] or one of those for each frame, \
                     but are {}{:?} and {}{:?}",
                    x.dtype(),
                    x.shape(),
                    y.dtype(),
                    y.shape()
                )));
            }
        };
        let shift =
            if self.pixel_origin == PixelOrigin::Center || self.relative { 0.5 } else { 0.0 };
        let field = Field::Maps {
            shift,
            is_relative: self.relative,
            volumes_per_map: axes.grid().volumes / maps,
        };
        plan(
            sample,
            size,
            field,
            is_linear("interp", self.interp)?,
            (self.border_mode, &self.fill_value),
        )
    }
}

pub(crate) fn is_linear(name: &str, interp: Interp) -> Result<bool> {
    match interp {
        Interp::Nearest => Ok(false),
        Interp::Linear | Interp::Triangular => Ok(true),
        _ => Err(Error::argument(format!("`{name}` must be nn or linear"))),
    }
}

pub(super) fn plan(
    sample: &Sample<'_>,
    size: [usize; 2],
    field: Field,
    is_linear: bool,
    (border, fill): (WarpBorder, &[f32]),
) -> Result<Plan<remap::Remap>> {
    let (input, (axes, _)) = (sample.input(0), image_axes(sample.input(0))?);
    if is_linear && input.dtype() == DType::Bool {
        return Err(Error::input("bool data cannot be interpolated; choose the filter nn"));
    }
    let (border, fill) =
        (border.for_kernels(), pixel_fill(if fill.is_empty() { &[0.0] } else { fill }, &axes)?);
    if axes.extents().contains(&0) && !size.contains(&0) && !border.is_constant() {
        return Err(Error::input("an empty sample has nothing for `border_mode` to repeat"));
    }
    let remap = remap::Remap { input: axes.grid(), size, field, is_linear, border, fill };
    Ok(Plan::new(remap).output(input.dtype(), &axes.shape_with(size), input.layout()))
}

/// Reads the input where a field says.
pub struct Remapping;

impl Execution for Remapping {
    type Details = remap::Remap;

    const FACTS: Facts = Facts::KEEPS_TYPE;

    fn execute(remap: remap::Remap, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        let map = |input| {
            sample.inputs().get(input).map_or(Ok(&[][..]), |it: &&dali_core::Tensor| it.as_slice())
        };
        let (input, maps) = (sample.input(0).try_into()?, [map(1)?, map(2)?]);
        remap.run(&Cpu::new(sample.limits())?, input, maps, (&mut outputs[0]).into())
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, remap::Remap>) -> Result<()> {
        remap::launch(queue, &batch.details, batch.inputs, &batch.outputs[0])
    }
}
