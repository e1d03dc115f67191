//! Operators that apply others at random.

use dali_core::__internal::{Merge, Select, composite};
use dali_core::{Graph, IntoOp, Node, Op, Ports};

use crate::{CoinFlip, Uniform};

pub(crate) mod exports {
    pub use super::{one_of, with_probability};
}

pub(crate) fn register(registry: dali_core::Registry) -> dali_core::Registry {
    registry.with::<Select>().with::<Merge>()
}

/// Applies `operator` to each sample with the given probability, and passes the others on. It has as
/// many outputs as inputs, with their types, and computes only the chosen samples.
///
/// ```
/// # use dali_ops::prelude::*;
/// let ones = Batch::from_scalars([1; 100])?;
/// let signs = with_probability(0.5, Function::Neg).run_with(&mut Generator::new(1), &ones)?.to_scalars::<i32>()?;
/// assert!(signs.contains(&1) && signs.contains(&-1));
/// # Ok::<(), Error>(())
/// ```
pub fn with_probability<O: IntoOp>(probability: f32, operator: O) -> Op<O::Outputs> {
    let operator = operator.into_op();
    let outputs = operator.output_count(1);
    composite("with_probability", outputs, move |graph: &Graph, inputs: Vec<Node>| {
        let is_chosen = graph.source(CoinFlip::new().probability(probability));
        is_chosen.switch(2, |branch| {
            if branch == 1 {
                graph.apply(operator.clone(), &inputs).into_nodes()
            } else {
                inputs.clone()
            }
        })
    })
}

/// Applies one of `operators` to each sample, each as likely as the others. To mix types of
/// operator, pass each one's `into_op()`.
///
/// ```
/// # use dali_ops::prelude::*;
/// let either = one_of([Function::Neg, Function::Abs]);
/// let signs = either.run_with(&mut Generator::new(1), &Batch::from_scalars([1; 100])?)?.to_scalars::<i32>()?;
/// assert!(signs.contains(&1) && signs.contains(&-1));
/// # Ok::<(), Error>(())
/// ```
pub fn one_of<O: IntoOp>(operators: impl IntoIterator<Item = O>) -> Op<O::Outputs> {
    let operators: Vec<_> = operators.into_iter().map(IntoOp::into_op).collect();
    let outputs = operators.first().map_or(1, |first| first.output_count(1));
    composite("one_of", outputs, move |graph: &Graph, inputs: Vec<Node>| {
        let choice =
            graph.source(Uniform::new().values((0..operators.len().max(1)).collect::<Vec<_>>()));
        choice.switch(operators.len(), |branch| {
            graph.apply(operators[branch].clone(), &inputs).into_nodes()
        })
    })
}
