//! Moving images and masks.

use dali_core::{Batch, DType, Error, Queue, Result, Sample, Tensor, TensorMut};
use dali_kernels::geometry::remap::{self, Elastic, Field, Remap};
use dali_kernels::geometry::resample::{self, AxisMap, Resampling};
use dali_kernels::geometry::warp::{self, Border, Interpolation, Warp};
use dali_kernels::geometry::window::{self, Assembly};
use dali_kernels::{Cpu, Grid, View, ViewMut};

use super::in_input;
use crate::geometry::affine::Affine;
use crate::geometry::warping::{interpolation, mapping};
use crate::geometry::{image_axes, resampling, windowed};
use crate::{Interp, Target};

/// How an image or a mask is moved.
pub enum Raster {
    /// Along its axes, with the filters of `resize`. Then what is outside the input is filled.
    Resized(Resampling, Assembly),
    Warped(Warp),
    /// Only the listed instances.
    Instances(Warp, Vec<usize>),
    /// The listed volumes, through an elastic field.
    Bent(Remap, Vec<usize>),
}

/// An input that has pixels, as a stack of images.
pub(super) fn grid(kind: Target, input: &Tensor) -> Result<Grid> {
    match (kind, input.shape()) {
        (Target::InstanceMasks, &[volumes, height, width]) => {
            Ok(Grid { volumes, size: [1, height, width], channels: 1 })
        }
        (Target::InstanceMasks, shape) => Err(Error::input(format!(
            "instance masks must have shape [boxes, height, width], but have {shape:?}"
        ))),
        _ => Ok(image_axes(input)?.0.grid()),
    }
}

/// The height and width that all inputs with pixels have.
/// The first has the place `first` among the operator's inputs.
pub(super) fn common_size(
    targets: &[Target],
    inputs: &[&Tensor],
    first: usize,
) -> Result<[usize; 2]> {
    let mut common = None;
    for (index, &kind) in (first..).zip(targets).filter(|(_, kind)| kind.has_pixels()) {
        let grid = grid(kind, inputs[index - first]).map_err(in_input(index))?;
        let own = [grid.size[1], grid.size[2]];
        // An image without objects may come with masks of no size.
        let is_void = kind == Target::InstanceMasks && grid.volumes == 0 && own.contains(&0);
        if !is_void && own != *common.get_or_insert(own) {
            return Err(Error::input(format!(
                "input {index} has height and width {own:?}, but an earlier one has {:?}",
                common.unwrap_or(own)
            )));
        }
    }
    common
        .filter(|size| !size.contains(&0))
        .ok_or_else(|| Error::input("an empty image cannot be transformed"))
}

/// The way from the output back to the input.
pub(super) struct Sampler<'a> {
    pub back: Affine,
    /// What comes before `back`.
    pub bend: Option<&'a Elastic>,
    pub border: Border,
    /// The output's height and width.
    pub size: [usize; 2],
}

impl Sampler<'_> {
    /// Reads each pixel at its point, with no antialiasing. Only the listed `volumes` are read, if any are.
    pub fn pointwise(
        &self,
        input: Grid,
        interpolation: Interpolation,
        fill: Vec<f64>,
        volumes: Option<Vec<usize>>,
    ) -> Result<Raster> {
        // Masks for no objects have no size, and so nothing to repeat.
        let border = if input.size.contains(&0) { Border::Constant } else { self.border };
        if let Some(bend) = self.bend {
            let back = self.back.rows::<3, 3>().map(|row| row.map(|entry| entry as f32));
            let (size, field) = (self.size, Field::Elastic(bend.clone(), back));
            let (is_linear, count) = (interpolation != Interpolation::Nearest, input.volumes);
            let fill = if fill.is_empty() { vec![0.0] } else { fill };
            let remap =
                Remap { input: Grid { volumes: 1, ..input }, size, field, is_linear, border, fill };
            return Ok(Raster::Bent(remap, volumes.unwrap_or_else(|| (0..count).collect())));
        }
        let (size, mapping) = ([1, self.size[0], self.size[1]], mapping(&self.back));
        let warp = Warp { input, size, mapping, interpolation, border, fill };
        warp.check()?;
        Ok(match volumes {
            Some(volumes) => Raster::Instances(warp, volumes),
            None => Raster::Warped(warp),
        })
    }

    /// `fill` has one value, or one for each trailing channel.
    pub fn image(
        &self,
        input: &Tensor,
        (interp_type, antialias): (Interp, bool),
        fill: Vec<f64>,
    ) -> Result<Raster> {
        let (axes, height) = image_axes(input)?;
        let (grid, [[across, skew_x, left], [skew_y, down, top]]) = (axes.grid(), self.back.rows());
        if input.dtype() == DType::Bool && interp_type != Interp::Nearest {
            return Err(Error::input("bool data cannot be interpolated; list it as a mask"));
        }
        let mut outside = Assembly::new(&axes.shape_with(self.size))
            .with_fill(fill.clone(), Some(input.rank() - 1));
        let (mut inside, mut maps) = (outside.whole(), [AxisMap::ABSENT; 3]);
        for (axis, (start, step)) in [(top, down), (left, across)].into_iter().enumerate() {
            let (len, window) = (self.size[axis], resampling::window(interp_type));
            let stretch = if antialias { step.abs().max(1.0) } else { 1.0 };
            maps[1 + axis] = AxisMap { len, start, step, window, stretch, is_trimmed: false };
            let [first, last] = [0.0, grid.size[1 + axis] as f64]
                .map(|edge| (((edge - start) / step - 0.5).ceil() as usize).min(len));
            inside[height + axis] = first.min(last)..first.max(last);
        }
        // An image that shrinks to less than a pixel has nothing to filter.
        let is_visible = |axis: usize| {
            !inside[height + axis].is_empty()
                && maps[1 + axis].step.abs() <= grid.size[1 + axis] as f64
        };
        if skew_x != 0.0
            || skew_y != 0.0
            || self.back.is_projective()
            || self.bend.is_some()
            || self.border != Border::Constant
            || interp_type == Interp::Nearest
            || !(is_visible(0) && is_visible(1))
        {
            return self.pointwise(grid, interpolation(interp_type)?, fill, None);
        }
        outside.fill_around(&inside);
        Ok(Raster::Resized(Resampling { input: grid, axes: maps }, outside))
    }
}

impl Raster {
    pub(super) fn run(
        &self,
        sample: &Sample<'_>,
        index: usize,
        output: &mut TensorMut,
    ) -> Result<()> {
        let (input, cpu) = (sample.input(index), Cpu::new(sample.limits())?);
        match self {
            Self::Resized(resampling, outside) => {
                match index {
                    0 => windowed::resample(resampling, sample, output)?,
                    _ => resampling.run(&cpu, input.try_into()?, (&mut *output).into())?,
                }
                outside.run(&cpu, &[], output.into())
            }
            Self::Warped(warp) => {
                warp.run(&cpu, (&windowed::whole(input, sample)?).try_into()?, output.into())
            }
            Self::Bent(remap, places) => {
                let (input, dtype) = (windowed::whole(input, sample)?, input.dtype());
                let (from, to) = (remap.input.volume_len() * dtype.size(), output.bytes_mut());
                let len = (to.len() / places.len().max(1)).max(1);
                for (place, written) in places.iter().zip(to.chunks_mut(len)) {
                    let bytes = &input.bytes()?[place * from..][..from];
                    remap.run(
                        &cpu,
                        View { dtype, bytes },
                        [&[]; 2],
                        ViewMut::new(dtype, written),
                    )?;
                }
                Ok(())
            }
            Self::Instances(warp, places) => {
                let single = Warp { input: Grid { volumes: 1, ..warp.input }, ..warp.clone() };
                let dtype = input.dtype();
                let [from, to] =
                    [warp.input, warp.output()].map(|grid| grid.volume_len() * dtype.size());
                for (place, written) in places.iter().zip(output.bytes_mut().chunks_mut(to)) {
                    let bytes = &input.bytes()?[place * from..][..from];
                    single.run(&cpu, View { dtype, bytes }, ViewMut::new(dtype, written))?;
                }
                Ok(())
            }
        }
    }

    pub(super) fn launch(
        queue: &mut Queue,
        plans: &[&Self],
        input: &Batch,
        output: &Batch,
    ) -> Result<()> {
        let (mut resized, mut resamplings, mut outsides) = (Vec::new(), Vec::new(), Vec::new());
        let (mut warped, mut warps, mut instances) = (Vec::new(), Vec::new(), Vec::new());
        let mut bent = Vec::new();
        for (index, plan) in plans.iter().enumerate() {
            match plan {
                Self::Bent(remap, places) => bent.push((remap, &places[..])),
                Self::Resized(resampling, outside) => {
                    resized.push(index);
                    resamplings.push(resampling.clone());
                    outsides.push(outside);
                }
                Self::Warped(warp) => {
                    warped.push(index);
                    warps.push(warp.clone());
                }
                Self::Instances(warp, places) => instances.push((warp.clone(), &places[..])),
            }
        }
        if resized.len() == plans.len() && windowed::gpu::is_deferred(input) {
            windowed::gpu::resample(queue, &resamplings, input, output)?;
            return window::launch(queue, &outsides, &|index, _| &input[index], output);
        }
        let input = &windowed::gpu::whole(queue, input)?;
        let part = |batch: &Batch, samples: &[usize]| {
            Batch::new(samples.iter().map(|&index| batch[index].clone()))
        };
        if !resized.is_empty() {
            let (input, output) = (part(input, &resized)?, part(output, &resized)?);
            resample::launch(queue, &resamplings, &input, &output).map_err(|error| match error
                .sample()
            {
                Some(place) => Error::new(error.kind(), error.message()).at_sample(resized[place]),
                None => error,
            })?;
            window::launch(queue, &outsides, &|index, _| &input[index], &output)?;
        }
        if !warped.is_empty() {
            warp::launch(queue, &warps, &part(input, &warped)?, &part(output, &warped)?)?;
        }
        // Each of these is all samples or none.
        remap::launch_volumes(queue, &bent, input, output)?;
        warp::launch_volumes(queue, &instances, input, output)
    }
}
