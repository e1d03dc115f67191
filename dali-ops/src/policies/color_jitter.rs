use dali_core::__internal::Planner;
use dali_core::{Arg, DType, Node, Plan, Result, Rule, Sample, Seed, declare};
use dali_kernels::color::Stage;

use super::drawing::{Augmenting, Drawing};
use super::primitives::{Enhancement, on_bytes};
use crate::Interp;
use crate::arguments::{bounds, drawn};
use crate::color::hsv_shift::in_hsv;

declare! {
    /// ColorJitter, with the pixels of torchvision on tensors: up to four changes, in a random order.
    ///
    /// Each argument is a range `[low, high]`, drawn uniformly, or one fixed value. It takes `uint8` images of 1 or
    /// 3 channels. All frames of a sequence share one draw.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 2, 1], &[100u8, 200])?);
    /// let changed = ColorJitter::new().contrast(0.5).run_with(&mut Generator::new(7), &image)?;
    /// assert_eq!(changed[0].as_slice::<u8>()?, [125, 175]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct ColorJitter: Operator("color_jitter", inputs: 1..=1) -> Node {
        /// The multiplier of each level.
        brightness: Arg<Vec<f32>> => Rule::NON_NEGATIVE,
        /// The multiplier of the distance from the image's mean grey.
        contrast: Arg<Vec<f32>> => Rule::NON_NEGATIVE,
        /// The multiplier of the distance from each pixel's grey.
        saturation: Arg<Vec<f32>> => Rule::NON_NEGATIVE,
        /// What is added to the hue, as a share of the circle.
        hue: Arg<Vec<f32>> => Rule::new("from -0.5 to 0.5", |turn| turn.abs() <= 0.5),
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

impl ColorJitter {
    fn changes(&self) -> [(&Arg<Vec<f32>>, Option<Enhancement>); 4] {
        [
            (&self.brightness, Some(Enhancement::Brightness)),
            (&self.contrast, Some(Enhancement::Contrast)),
            (&self.saturation, Some(Enhancement::Saturation)),
            (&self.hue, None),
        ]
    }
}

impl Planner for ColorJitter {
    type Execution = Augmenting;

    fn check(&self) -> Result<()> {
        let check = |range: &Arg<Vec<f32>>| range.constant().map(|it| bounds(range.name(), it));
        self.changes().iter().try_for_each(|(range, _)| check(range).transpose().map(drop))
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Stage>>> {
        let (mut drawing, mut changes) =
            (Drawing::new(sample, Interp::Nearest, &[])?, self.changes());
        drawing.random.shuffle(&mut changes);
        let grid = drawing.warp.input;
        for (range, enhancement) in changes {
            let Some(values) = range.optional(sample)? else { continue };
            let amount = drawn(bounds(range.name(), &values)?, &mut drawing.random);
            drawing.stages.extend(match enhancement {
                Some(enhancement) => enhancement.stage(amount, grid),
                None => (grid.channels == 3)
                    .then(|| on_bytes(in_hsv(360.0 * amount, [1.0, 0.0], [1.0, 0.0], DType::U8))),
            });
        }
        Ok(drawing.plan())
    }
}
