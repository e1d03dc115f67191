use dali_core::__internal::{Facts, Planner};
use dali_core::{Error, Layout, Node, Plan, Result, Sample, declare};
use dali_kernels::math::expression::Axes;

use crate::math::fused::FusedExpression;

declare! {
    /// Reorders the axes: output axis `i` is input axis `perm[i]`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Tensor::new(&[1, 2, 2], &[1u8, 2, 3, 4])?.with_layout("HWC")?;
    /// let planes = Transpose::new().perm([2, 0, 1]).run(image)?;
    /// assert_eq!((&*planes.layout(), planes[0].as_slice::<u8>()?), ("CHW", &[1, 3, 2, 4][..]));
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Transpose: Operator("transpose", inputs: 1..=1) -> Node {
        /// The order. If absent, the axes are reversed.
        perm: Option<Vec<i64>>,
        /// Reorders the axes' names too.
        transpose_layout: bool = true,
        /// The output's layout, in place of the input's.
        output_layout: String = "",
    }
}

impl Transpose {
    pub(crate) fn inverse(&self) -> Self {
        let inverse = |perm: &Vec<i64>| {
            (0..perm.len() as i64)
                .map(|axis| perm.iter().position(|&from| from == axis).unwrap_or(0) as i64)
                .collect()
        };
        Self { perm: self.perm.as_ref().map(inverse), ..Self::new() }
    }
}

impl Planner for Transpose {
    type Execution = FusedExpression;

    fn check(&self) -> Result<()> {
        let perm = self.perm.as_deref().unwrap_or_default();
        let mut sorted = perm.to_vec();
        sorted.sort_unstable();
        if !sorted.into_iter().eq(0..perm.len() as i64) {
            return Err(Error::argument(format!(
                "`perm` must have each axis from 0 once, but is {perm:?}"
            )));
        }
        Layout::new(&self.output_layout).map(drop)
    }

    fn facts(&self) -> Facts {
        Facts::KEEPS_TYPE
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<FusedExpression>> {
        let (input, rank) = (sample.input(0), sample.input(0).rank());
        let order: Axes = self.perm.as_ref().map_or_else(
            || (0..rank).rev().collect(),
            |perm| perm.iter().map(|&axis| axis as usize).collect(),
        );
        if order.len() != rank {
            return Err(Error::argument(format!(
                "`perm` has {} axes, but the sample has {rank}",
                order.len()
            )));
        }
        let layout = match (self.output_layout.len(), input.layout()) {
            (0, layout) if self.transpose_layout => Layout::new(
                &order.iter().filter_map(|&axis| layout.get(axis..=axis)).collect::<String>(),
            )?,
            (0, layout) => layout,
            (len, _) if len == rank => Layout::new(&self.output_layout)?,
            (len, _) => {
                return Err(Error::argument(format!(
                    "`output_layout` has {len} axes, but the sample has {rank}"
                )));
            }
        };
        let shape: Axes = order.iter().map(|&axis| input.shape()[axis]).collect();
        let mut built = FusedExpression::new(&shape);
        built.expression.read_strided(
            input,
            order.iter().map(|&axis| input.shape()[axis + 1..].iter().product()).collect(),
        );
        Ok(Plan::new(built).output(input.dtype(), &shape, layout))
    }
}
