use std::ops::Range;
use std::sync::LazyLock;

use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, DType, Error, GpuBatch, GpuOperator, Node, Operator, Plan, Queue, Random, Result, Rule,
    Sample, Seed, TensorMut, declare,
};
use dali_kernels::Isa;
use dali_kernels::color::{Paint, Patch, launch_patches};

use crate::color::flat_grid;
use crate::geometry::axes::SpatialAxes;

const ATTEMPTS: usize = 10;

declare! {
    /// Random Erasing, as in torchvision: paints over a random rectangle of some images.
    ///
    /// It takes every type, with channels first or last. All frames of a sequence share the
    /// rectangle. If none of 10 drawn rectangles fits, the image stays as it is.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[3, 20, 20], &[1f32; 1200])?.with_layout("CHW")?);
    /// let erase = RandomErasing::new().probability(1).scale([0.25, 0.25]).ratio([1, 1]);
    /// let erased = erase.run_with(&mut Generator::new(7), &image)?;
    /// assert_eq!(erased[0].as_slice::<f32>()?.iter().sum::<f32>(), 900.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct RandomErasing: Operator("random_erasing", inputs: 1..=1) -> Node {
        /// The probability that an image is changed.
        probability: Arg<f32> = 0.5 => Rule::UNIT,
        /// The range of the rectangle's share of the image's area.
        scale: Vec<f32> = [0.02, 0.33] => Rule::UNIT,
        /// The range of the rectangle's height over its width, drawn uniformly in its logarithm.
        ratio: Vec<f32> = [0.3, 3.3] => Rule::POSITIVE,
        /// The paint: one value, or one for each channel. The default is 0.
        fill_value: Arg<Vec<f32>>,
        /// Paints each element at random: standard normal for floats, and uniform for `uint8`.
        noise: bool = false,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

impl RandomErasing {
    fn window(&self, random: &mut Random, size: [usize; 2]) -> Option<[Range<usize>; 2]> {
        let mut between = |low: f64, high: f64| low + (high - low) * random.unit();
        let extents = (0..ATTEMPTS).find_map(|_| {
            let area =
                (size[0] * size[1]) as f64 * between(self.scale[0].into(), self.scale[1].into());
            let ratio = between(f64::from(self.ratio[0]).ln(), f64::from(self.ratio[1]).ln()).exp();
            let extents = [area * ratio, area / ratio].map(|square| square.sqrt().round() as usize);
            (extents[0] < size[0] && extents[1] < size[1]).then_some(extents)
        })?;
        Some([0, 1].map(|axis| {
            let start = random.below(size[axis] - extents[axis] + 1);
            start..start + extents[axis]
        }))
    }

    fn paint(&self, sample: &Sample<'_>, random: &mut Random) -> Result<Paint> {
        static BYTES: LazyLock<Vec<f32>> = LazyLock::new(|| (0..=u8::MAX).map(f32::from).collect());
        static NORMAL: LazyLock<Vec<f32>> = LazyLock::new(normal_quantiles);
        let (input, seed) = (sample.input(0), (random.unit() * (1u64 << 53) as f64) as u64);
        if self.noise {
            return match input.dtype() {
                DType::U8 => Ok(Paint::Noise(&BYTES, seed)),
                dtype if dtype.is_float() => Ok(Paint::Noise(&NORMAL, seed)),
                dtype => Err(Error::input(format!(
                    "`noise` needs uint8 or floats, but the data is {dtype}"
                ))),
            };
        }
        let values = self.fill_value.optional(sample)?.unwrap_or_else(|| vec![0.0]);
        let layout = SpatialAxes::of_image(input)?.layout;
        let channels = layout.find('C').map_or(1, |axis| input.shape()[axis]);
        if values.len() != 1
            && (values.len() != channels || channels == 0 || layout.starts_with("CF"))
        {
            return Err(Error::argument(format!(
                "`fill_value` has {} values, but takes 1, or one for each of the {channels} channels of each frame",
                values.len()
            )));
        }
        Ok(Paint::Channels(values))
    }
}

impl Operator for RandomErasing {
    type Details = Patch;

    fn check(&self) -> Result<()> {
        for (name, range) in [("scale", &self.scale), ("ratio", &self.ratio)] {
            if range.len() != 2 || range[0] > range[1] {
                return Err(Error::argument(format!(
                    "`{name}` must be a low and a high value, but is {range:?}"
                )));
            }
        }
        match self.noise && self.fill_value.is_set() {
            true => Err(Error::argument("give `fill_value` or `noise`, not both")),
            false => Ok(()),
        }
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Patch>> {
        let (input, mut random) = (sample.input(0), sample.random()?);
        let grid = flat_grid(input)?;
        let is_erased = random.unit() < self.probability.get(sample)?.into();
        let window = self.window(&mut random, [grid.size[1], grid.size[2]]).filter(|_| is_erased);
        let patch = Patch {
            grid,
            window: window.unwrap_or_default(),
            paint: self.paint(sample, &mut random)?,
        };
        Ok(Plan::new(patch).output(input.dtype(), input.shape(), input.layout()))
    }

    fn execute(&self, patch: Patch, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        patch.run(Isa::selected()?, sample.input(0).bytes()?, &[], (&mut outputs[0]).into());
        Ok(())
    }
}

impl GpuOperator for RandomErasing {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Patch>) -> Result<()> {
        launch_patches(queue, &batch.details, batch.inputs, &batch.outputs[0])
    }
}

impl Analysis for RandomErasing {
    const FACTS: Facts = Facts::KEEPS_TYPE;
}

/// 4,096 equally likely values of the standard normal distribution, by integrating its density.
fn normal_quantiles() -> Vec<f32> {
    const STEP: f64 = 1e-4;
    let (mut at, mut share) = (0.0f64, 0.0);
    let quantiles = |place: u32| {
        while share < (f64::from(place) + 0.5) / 4096.0 {
            share += STEP * (-(at + STEP / 2.0).powi(2) / 2.0).exp() / std::f64::consts::TAU.sqrt();
            at += STEP;
        }
        [at as f32, -at as f32]
    };
    (0..2048).flat_map(quantiles).collect()
}
