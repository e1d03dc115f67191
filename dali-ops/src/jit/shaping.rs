//! The operators that bring a gradient, their first input, to the shape of their second.

use dali_core::__internal::{Planner, Viewing};
use dali_core::__macro_support::{Abilities, Field, describe_operator, erase};
use dali_core::{
    DType, Declaration, Error, IntoOp, Node, Op, Plan, Result, Sample, Schema, declare,
};

use crate::math::fused::FusedExpression;
use crate::math::reducing::{Along, Kind, Reducing, kept_shape};

declare! {
    /// Undoes broadcasting.
    pub struct SumLike: Operator("gradient.sum", inputs: 2..=2) -> Node {
/// Whether the second input is a mean: one value, or as many as the gradient has, in any shape.
any_shape: bool = false,
}
}

impl Planner for SumLike {
    type Execution = Reducing;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Reducing>> {
        let (gradient, like) = (sample.input(0), sample.input(1));
        let extents = std::iter::repeat_n(&1, gradient.rank().saturating_sub(like.rank()))
            .chain(like.shape());
        let summed = if self.any_shape {
            vec![like.len() == 1; gradient.rank()]
        } else {
            extents.map(|&extent| extent == 1).collect()
        };
        let reducing = Reducing::new(Kind::Sum, &[gradient], summed.into())?;
        Ok(Plan::new(reducing).output(
            if like.dtype().is_float() { like.dtype() } else { DType::F32 },
            like.shape(),
            like.layout(),
        ))
    }
}

declare! {
    /// Undoes a change of shape.
    pub struct ShapeLike: Operator("gradient.shape", inputs: 2..=2) -> Node {
        /// Whether the gradient is the user's, which must have the shape already.
        is_upstream: bool = false,
    }
}

impl Planner for ShapeLike {
    type Execution = Viewing;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<()>> {
        let (gradient, like) = (sample.input(0), sample.input(1));
        if self.is_upstream && (gradient.shape() != like.shape() || !gradient.dtype().is_float()) {
            let (dtype, shape) = (gradient.dtype(), gradient.shape());
            return Err(Error::input(format!(
                "the upstream gradient is {dtype}{shape:?}, but must be floats of its output's shape, {:?}",
                like.shape()
            )));
        }
        Ok(Plan::new(()).view(gradient.dtype(), like.shape(), like.layout(), 0))
    }
}

/// Repeats the result of a reduction along the axes that it reduced.
#[derive(Clone)]
pub(super) struct Spread(pub Along);

impl Declaration for Spread {
    fn schema(&self) -> &'static Schema {
        static SCHEMA: std::sync::LazyLock<Schema> = std::sync::LazyLock::new(|| {
            describe_operator(["gradient.spread", "", ""], &[], (2..=2, Some(1)), Vec::new())
        });
        &SCHEMA
    }

    fn fields(&self) -> Vec<&dyn Field> {
        Vec::new()
    }

    fn fields_mut(&mut self) -> Vec<&mut dyn Field> {
        Vec::new()
    }
}

impl IntoOp for Spread {
    type Outputs = Node;

    fn into_op(self) -> Op {
        erase::per_sample(self, Abilities::NONE.with_gpu().with_analysis())
    }
}

impl Planner for Spread {
    type Execution = FusedExpression;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<FusedExpression>> {
        let (reduced, like) = (sample.input(0), sample.input(1));
        let (mut built, kept) =
            (FusedExpression::new(like.shape()), kept_shape(like.shape(), &self.0.mask(like)?));
        built.expression.read(reduced, if reduced.len() == 1 { &[] } else { &kept });
        Ok(Plan::new(built).output(reduced.dtype(), like.shape(), like.layout()))
    }
}
