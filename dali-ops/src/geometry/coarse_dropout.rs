use dali_core::__internal::Planner;
use dali_core::{Node, Plan, Result, Rule, Sample, Seed, declare};
use dali_kernels::geometry::window::Assembly;

use super::assembling::{Assembling, Canvas};
use super::image_axes;
use crate::arguments::{bounds, drawn};

declare! {
    /// Fills some random rectangles of a 2-D image, as Albumentations' `CoarseDropout` does.
    ///
    /// A range is `[low, high]`, drawn uniformly, or one fixed value. Each hole lies inside the image, and all
    /// frames of a sequence share the holes.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[20, 20], &[1u8; 400])?);
    /// let drop = CoarseDropout::new().num_holes(1).hole_height(4).hole_width(0.25);
    /// let holed = drop.run_with(&mut Generator::new(1), &image)?;
    /// assert_eq!(holed[0].bytes()?.iter().filter(|&&level| level == 0).count(), 20);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct CoarseDropout: Operator("coarse_dropout", inputs: 1..=1) -> Node {
        /// The range of the number of holes.
        num_holes: Vec<i64> = [1, 2] => Rule::new("from 0 to 10000", |count| (0.0..=1e4).contains(&count)),
        /// The range of a hole's height: in pixels if its end is 1 or more, and else a share of the image's.
        hole_height: Vec<f32> = [0.1, 0.2] => Rule::NON_NEGATIVE,
        /// The same for its width.
        hole_width: Vec<f32> = [0.1, 0.2] => Rule::NON_NEGATIVE,
        /// What is in a hole: one value, or one for each channel.
        fill_value: Vec<f32> = 0.0 => Rule::ANY,
        /// Replaces the pipeline's seed. With one seed, an image and its mask get the same holes.
        seed: Seed,
    }
}

impl CoarseDropout {
    fn ranges(&self) -> Result<[[f64; 2]; 3]> {
        let counts: Vec<f32> = self.num_holes.iter().map(|&count| count as f32).collect();
        let sides =
            [bounds("hole_height", &self.hole_height), bounds("hole_width", &self.hole_width)];
        let [height, width] = sides;
        Ok([bounds("num_holes", &counts)?, height?, width?])
    }
}

impl Planner for CoarseDropout {
    type Execution = Assembling;

    fn check(&self) -> Result<()> {
        self.ranges().map(drop)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Assembly>> {
        let (input, mut random) = (sample.input(0), sample.random()?);
        let ((axes, first), [counts, sides @ ..]) = (image_axes(input)?, self.ranges()?);
        let (dtype, shape) = (input.dtype(), input.shape());
        let canvas = Canvas { dtype, shape, layout: axes.layout };
        let mut assembly = canvas.filled(sample, "fill_value", &self.fill_value)?;
        assembly.window(0, shape, &vec![0; shape.len()]);
        assembly.next_layer();
        for _ in 0..drawn([counts[0], counts[1] + 1.0], &mut random) as usize {
            let mut hole = assembly.whole();
            for (axis, [low, high]) in (first..).zip(sides) {
                let len = match high >= 1.0 {
                    true => drawn([low, high + 1.0], &mut random),
                    false => drawn([low, high], &mut random) * shape[axis] as f64,
                };
                let len = shape[axis].min(len as usize);
                let start = random.below(shape[axis] - len + 1);
                hole[axis] = start..start + len;
            }
            assembly.fill(&hole);
        }
        Ok(Plan::new(assembly).output(dtype, shape, input.layout()))
    }
}
