use dali_core::__internal::{Execution, Facts, Planner};
use dali_core::{
    Error, GpuBatch, Layout, Node, Plan, Queue, Result, Sample, Tensor, TensorMut, declare,
};
use dali_kernels::geometry::window::Assembly;
use dali_kernels::math::expression::Axes;

use crate::geometry::assembling::Assembling;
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
    type Execution = Transposing;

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

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Transposing>> {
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
        let strides =
            order.iter().map(|&axis| input.shape()[axis + 1..].iter().product()).collect();
        Ok(Plan::new(Transposing { strides }).output(input.dtype(), &shape, layout))
    }
}

/// The input's stride along each axis of the output.
pub struct Transposing {
    strides: Axes,
}

impl Transposing {
    fn expression(self, input: &Tensor, shape: &[usize]) -> FusedExpression {
        let mut built = FusedExpression::new(shape);
        built.expression.read_strided(input, self.strides);
        built
    }
}

impl Execution for Transposing {
    type Details = Self;

    const FACTS: Facts = Facts::KEEPS_TYPE;

    fn execute(it: Self, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        let (input, shape) = (sample.input(0), outputs[0].shape());
        // A strided copy takes long over short rows, such as those that interleave channels.
        if shape.last().is_none_or(|&last| last < 8) && it.strides.last() != Some(&1) {
            return it.expression(input, shape).run(sample, &mut outputs[0]);
        }
        let mut copy = Assembly::new(shape);
        copy.strided(0, 0, &it.strides.iter().map(|&it| it as isize).collect::<Vec<_>>());
        Assembling::execute(copy, sample, outputs)
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, Self>) -> Result<()> {
        let samples = batch.details.into_iter().zip(&batch.inputs[0]).zip(&batch.outputs[0]);
        let all = samples.map(|((it, from), to)| it.expression(from, to.shape())).collect();
        FusedExpression::launch_all(queue, all, &batch.outputs[0])
    }
}
