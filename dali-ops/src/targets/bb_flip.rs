use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, DType, Error, Layout, Node, Operator, Plan, Result, Sample, TensorMut, declare,
};

use super::boxes::{ARITHMETIC_SLACK, check_type, snapped};

declare! {
    /// Mirrors bounding boxes as their image is mirrored.
    ///
    /// A box is four `float32` values along the last axis, relative to the image, so from 0 to 1:
    /// `[x, y, width, height]`, or with `ltrb`, `[left, top, right, bottom]`. A box may reach outside
    /// the image, but one that does by at most 0.00001 is clamped.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let boxes = Batch::from(Tensor::new(&[1, 4], &[0.0f32, 0.25, 0.25, 0.5])?);
    /// assert_eq!(BbFlip::new().run(&boxes)?[0].as_slice::<f32>()?, [0.75, 0.25, 0.25, 0.5]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct BbFlip: Operator("bb_flip", inputs: 1..=1) -> Node {
        /// Swaps left and right.
        horizontal: Arg<bool> = true,
        /// Swaps top and bottom.
        vertical: Arg<bool> = false,
        /// Takes boxes as `[left, top, right, bottom]`, not `[x, y, width, height]`.
        ltrb: bool = false,
    }
}

impl BbFlip {
    /// One axis of a box: its start, and its end or extent.
    fn mirror(&self, start: f32, other: f32, flips: bool) -> [f32; 2] {
        let [start, other] = match (flips, self.ltrb) {
            (false, _) => [start, other],
            (true, true) => [1.0 - other, 1.0 - start],
            (true, false) => [1.0 - (start + other), other],
        };
        let start = snapped(start, 1.0, ARITHMETIC_SLACK);
        [start, snapped(other, if self.ltrb { 1.0 } else { 1.0 - start }, ARITHMETIC_SLACK)]
    }
}

impl Operator for BbFlip {
    /// Whether to flip horizontally, and vertically.
    type Details = [bool; 2];

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<[bool; 2]>> {
        let boxes = sample.input(0);
        check_type(boxes)?;
        if !matches!(boxes.shape(), [.., 4])
            && (boxes.rank() != 1 || !boxes.len().is_multiple_of(4))
        {
            let shape = boxes.shape();
            return Err(Error::input(format!("a box has 4 values, but the shape is {shape:?}")));
        }
        let flips = [self.horizontal.get(sample)?, self.vertical.get(sample)?];
        Ok(Plan::new(flips).output(DType::F32, boxes.shape(), Layout::NONE))
    }

    fn execute(
        &self,
        flips: [bool; 2],
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let boxes = sample.input(0).as_slice::<f32>()?.chunks_exact(4);
        for (to, from) in outputs[0].as_mut_slice::<f32>()?.chunks_exact_mut(4).zip(boxes) {
            for axis in 0..2 {
                [to[axis], to[axis + 2]] = self.mirror(from[axis], from[axis + 2], flips[axis]);
            }
        }
        Ok(())
    }
}

impl Analysis for BbFlip {
    const FACTS: Facts = Facts { uploads: true, ..Facts::KEEPS_TYPE };
}
