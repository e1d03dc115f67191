use dali_core::__internal::Planner;
use dali_core::{Arg, DType, Node, Plan, Result, Rule, Sample, declare};
use dali_kernels::color::{PixelMap, Step};

use super::expect_bytes;
use super::per_pixel::{self, PerPixel};

declare! {
    /// Keeps the highest bits of each `uint8` element, and clears the others.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 3], &[63u8, 100, 255])?);
    /// let changed = Posterize::new().bits(2).run(&image)?;
    /// assert_eq!(changed[0].as_slice::<u8>()?, [0, 64, 192]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Posterize: Operator("posterize", inputs: 1..=1) -> Node {
        /// How many bits stay.
        bits: Arg<i64> = 4 => Rule::new("from 0 to 8", |bits| (0.0..=8.0).contains(&bits)),
    }
}

impl Planner for Posterize {
    type Execution = PerPixel;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Step>> {
        let input = sample.input(0);
        expect_bytes(input)?;
        let map = PixelMap::highest_bits(self.bits.get(sample)? as u32);
        Ok(per_pixel::plan(map, DType::U8, input, input.layout()))
    }
}
