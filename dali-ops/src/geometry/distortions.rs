//! Random smooth distortions of images.

use dali_core::__internal::Planner;
use dali_core::{Arg, Node, Plan, Result, Rule, Sample, Seed, declare};
use dali_kernels::Cpu;
use dali_kernels::geometry::remap::{Elastic, Field, Remap};

use super::image_axes;
use super::remap::{Remapping, is_linear, plan};
use crate::arguments::{bounds, drawn};
use crate::{Interp, WarpBorder};

macro_rules! sampling_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// The filter: `linear`, or `nn` for a mask.
            interp_type: Interp = Interp::Linear,
            /// What lies outside the input.
            border_mode: WarpBorder = WarpBorder::Constant,
            /// The constant border: one value, or one for each channel.
            fill_value: Vec<f32> = 0.0 => Rule::ANY,
            /// Replaces the pipeline's seed. With one seed, an image and its mask move alike.
            seed: Seed,
        });

        impl Planner for $type {
            type Execution = Remapping;

            fn check(&self) -> Result<()> {
                is_linear("interp_type", self.interp_type).map(drop)
            }

            fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Remap>> {
                let [_, height, width] = image_axes(sample.input(0))?.0.grid().size;
                let field = match sample.input(0).is_empty() {
                    true => Field::Sphere,
                    false => self.field([height, width], sample)?,
                };
                let is_linear = is_linear("interp_type", self.interp_type)?;
                plan(sample, [height, width], field, is_linear, (self.border_mode, &self.fill_value))
            }
        }
    };
}

declare! {
    /// Shifts the pixels of a 2-D image by a smooth random field, as Simard, Steinkraus and Platt do.
    ///
    /// On each axis the shift, in pixels, is `alpha` times noise from -1 to 1 that is blurred by `sigma`.
    /// Its standard deviation is about `0.16 alpha / sigma`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[40, 40], &[7u8; 1600])?);
    /// let bend = ElasticDistortion::new().alpha(60).border_mode(WarpBorder::Reflect101);
    /// assert_eq!(bend.run_with(&mut Generator::new(1), &image)?[0].bytes()?, [7; 1600]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct ElasticDistortion: Operator("elastic_distortion", inputs: 1..=1) -> Node {
        /// The strength.
        alpha: Arg<f32> = 25.0 => Rule::NON_NEGATIVE,
        /// The blur's standard deviation, in pixels.
        sigma: Arg<f32> = 5.0 => Rule::POSITIVE,
    } with sampling_arguments
}

declare! {
    /// Cuts a 2-D image into a grid, and stretches its rows and columns at random. The image's edges stay.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let ramp = Batch::from(Tensor::new(&[1, 100], &Vec::from_iter(0..100u8))?);
    /// let uneven = GridDistortion::new().run_with(&mut Generator::new(1), &ramp)?;
    /// assert!(uneven[0].bytes()?.is_sorted() && uneven[0].bytes()? != ramp[0].bytes()?);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct GridDistortion: Operator("grid_distortion", inputs: 1..=1) -> Node {
        /// The cells along each axis.
        num_steps: i64 = 5 => Rule::new("from 1 to 10000", |count| (1.0..=1e4).contains(&count)),
        /// A cell shows from `1 - limit` to `1 + limit` times its share of the input.
        limit: Arg<f32> = 0.3 => Rule::new("from 0 to below 1", |limit| (0.0..1.0).contains(&limit)),
    } with sampling_arguments
}

declare! {
    /// Gives a 2-D image a lens's barrel or pincushion distortion.
    ///
    /// It is OpenCV's camera model, with the width and height as the focal lengths, and `k` as both of the first
    /// radial coefficients.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[40, 40], &[7u8; 1600])?);
    /// let barrel = OpticalDistortion::new().k(0.5).run_with(&mut Generator::new(1), &image)?;
    /// assert_eq!([0, 820].map(|at| barrel[0].bytes().unwrap()[at]), [0, 7]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct OpticalDistortion: Operator("optical_distortion", inputs: 1..=1) -> Node {
        /// The range `[low, high]` of the coefficient, or one fixed value. Above 0, the edges move in.
        k: Arg<Vec<f32>> = [-0.05, 0.05],
    } with sampling_arguments
}

impl ElasticDistortion {
    fn field(&self, size: [usize; 2], sample: &Sample<'_>) -> Result<Field> {
        let seed = sample.random()?.below(usize::MAX) as u64;
        let (alpha, sigma) = (self.alpha.get(sample)?.into(), self.sigma.get(sample)?.into());
        let shifts = Elastic::draw(&Cpu::new(sample.limits())?, seed, size, alpha, sigma)?;
        Ok(Field::Elastic(shifts, [[1.0, 0.0, 0.0], [0.0, 1.0, 0.0], [0.0, 0.0, 1.0]]))
    }
}

impl GridDistortion {
    fn field(&self, size: [usize; 2], sample: &Sample<'_>) -> Result<Field> {
        let (mut random, limit) = (sample.random()?, f64::from(self.limit.get(sample)?));
        let (cells, mut places) = (self.num_steps as usize, Vec::new());
        for extent in size.map(|extent| extent as f64) {
            let mut edges = vec![0.0];
            (0..cells).for_each(|cell| {
                edges.push(edges[cell] + drawn([1.0 - limit, 1.0 + limit], &mut random))
            });
            places.extend((0..extent as usize).map(|pixel| {
                let at = (pixel as f64 + 0.5) / extent * cells as f64;
                let ends = &edges[at as usize..];
                let source = (ends[0] + (ends[1] - ends[0]) * at.fract()) / edges[cells] * extent;
                source.clamp(0.5, extent - 0.5) as f32
            }));
        }
        Ok(Field::Axes(places))
    }
}

impl OpticalDistortion {
    fn field(&self, _: [usize; 2], sample: &Sample<'_>) -> Result<Field> {
        Ok(Field::Lens(drawn(bounds("k", &self.k.get(sample)?)?, &mut sample.random()?) as f32))
    }
}
