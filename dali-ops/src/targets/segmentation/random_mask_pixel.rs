use dali_core::__internal::Planner;
use dali_core::{
    Arg, Element, Error, Node, Plan, Random, Result, Sample, Seed, Tensor, declare, with_element,
};

use crate::arguments::exclusive;
use crate::computed::{Computed, list};

/// The elements whose foreground is counted at one go.
const STRETCH: usize = 1 << 12;

declare! {
    /// Draws an element of a mask, and gives its index as `int64`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let mask = Batch::from(Tensor::new(&[2, 3], &[0u8, 0, 0, 0, 0, 4])?);
    /// let pixel = RandomMaskPixel::new().foreground(true).run_with(&mut Generator::new(1), &mask)?;
    /// assert_eq!(pixel[0].as_slice::<i64>()?, [1, 2]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct RandomMaskPixel: Operator("segmentation.random_mask_pixel", inputs: 1..=1) -> Node {
        /// Draws among the foreground alone, if there is any.
        foreground: Arg<bool> = false,
        /// The foreground is what lies above this.
        threshold: Arg<f32> = 0.0,
        /// The foreground is what equals this, in place of `threshold`.
        value: Arg<i64>,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

fn draw<T: Copy>(random: &mut Random, mask: &[T], is_in: impl Fn(T) -> bool) -> Option<usize> {
    let counts = Vec::from_iter(
        mask.chunks(STRETCH).map(|part| part.iter().filter(|&&it| is_in(it)).count()),
    );
    let mut left = random.below(Some(counts.iter().sum()).filter(|&total| total > 0)?);
    let stretch = counts
        .iter()
        .position(|&count| left.checked_sub(count).map(|rest| left = rest).is_none())?;
    (stretch * STRETCH..mask.len()).filter(|&at| is_in(mask[at])).nth(left)
}

impl Planner for RandomMaskPixel {
    type Execution = Computed;

    fn check(&self) -> Result<()> {
        exclusive(&self.threshold, &self.value)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Tensor>>> {
        let (mask, mut random) = (sample.input(0), sample.random()?);
        if mask.is_empty() {
            return Err(Error::input(format!(
                "a mask of shape {:?} has no element to draw",
                mask.shape()
            )));
        }
        let (above, up_to) = match self.value.optional(sample)? {
            Some(value) => ((value as f64).next_down(), value as f64),
            None => (self.threshold.get(sample)?.into(), f64::INFINITY),
        };
        let drawn = match self.foreground.get(sample)? {
            true => {
                with_element!(mask.dtype(), T => draw(&mut random, mask.as_slice::<T>()?, |it| {
                    Element::to_f64(it) > above && Element::to_f64(it) <= up_to
                }))
            }
            false => None,
        };
        let (mut at, mut index) =
            (drawn.unwrap_or_else(|| random.below(mask.len())), vec![0; mask.rank()]);
        for (place, extent) in index.iter_mut().zip(mask.shape()).rev() {
            (*place, at) = ((at % extent) as i64, at / extent);
        }
        Computed::plan([list(&index)?])
    }
}
