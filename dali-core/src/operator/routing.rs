//! The two nodes that branches are made of. A sample that does not take a branch has no value in
//! it, and the operators there pass over it.

use super::{Facts, Planner, Viewing};
use crate::{Arg, Error, Node, Plan, Result, Rule, Sample, Tensor, declare};

const ONLY_IN_A_GRAPH: &str = "branches run only in a graph";

/// What a node does that only routes samples. Its one per-sample argument is the choice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Route {
    /// Passes on the samples that take this branch.
    Select(usize),
    /// Passes on each sample from the input of its branch.
    Merge,
}

impl Route {
    /// The input to pass on, if any.
    pub(crate) fn input(self, choice: &Tensor, inputs: usize) -> Result<Option<usize>> {
        let values = choice.to_f64_vec()?;
        match (self, &values[..]) {
            (Self::Select(branch), &[chosen]) => Ok((chosen == branch as f64).then_some(0)),
            (Self::Merge, &[chosen])
                if chosen == f64::from(chosen as u32) && (chosen as usize) < inputs =>
            {
                Ok(Some(chosen as usize))
            }
            (Self::Merge, &[chosen]) => Err(Error::argument(format!(
                "`choice` is {chosen}, but the branches are 0 to {}",
                inputs - 1
            ))),
            _ => Err(Error::argument(format!(
                "`choice` takes one value for each sample, but has {}",
                values.len()
            ))),
        }
    }
}

declare! {
    /// Passes on the samples that take one branch. The operators after it work on those alone.
    ///
    /// In Rust, `if_else` and `switch` wire it.
    ///
    /// ```
    /// # use dali_core::*;
    /// let graph = Graph::new();
    /// let (value, choice) = (graph.constant(7), graph.constant(1));
    /// let taken = [0, 1].map(|branch| value.apply(__internal::Select::new().choice(&choice).branch(branch)));
    /// # graph.pipeline(graph.apply(__internal::Merge::new().choice(&choice), taken)).build()?;
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Select: Operator("conditional.select", inputs: 1..=1) -> Node {
        /// Each sample's branch, from 0. `false` is 0 and `true` is 1. Required.
        choice: Arg<i64>,
        /// The branch to pass on.
        branch: i64 = 1 => Rule::NON_NEGATIVE,
    }
}

declare! {
    /// Joins branches: each sample comes from the input that its `choice` names.
    ///
    /// In Rust, `if_else` and `switch` wire it.
    ///
    /// ```
    /// # use dali_core::*;
    /// let graph = Graph::new();
    /// let chosen = graph.constant(1).switch(2, |branch| graph.constant(10 * branch as i32));
    /// assert_eq!(graph.pipeline(chosen).build()?.run()?.unwrap().to_scalars::<i32>()?, [10]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Merge: Operator("conditional.merge", inputs: 1..=usize::MAX) -> Node {
        /// Each sample's branch, as the branches' `conditional.select` had it. Required.
        choice: Arg<i64>,
    }
}

impl Planner for Select {
    type Execution = Viewing;

    fn check(&self) -> Result<()> {
        check_bound(&self.choice)
    }

    fn facts(&self) -> Facts {
        Facts { route: Some(Route::Select(self.branch as usize)), ..Facts::KEEPS_TYPE }
    }

    fn plan(&self, _: &Sample<'_>) -> Result<Plan<()>> {
        Err(Error::graph(ONLY_IN_A_GRAPH))
    }
}

impl Planner for Merge {
    type Execution = Viewing;

    fn check(&self) -> Result<()> {
        check_bound(&self.choice)
    }

    fn facts(&self) -> Facts {
        Facts { route: Some(Route::Merge), ..Facts::KEEPS_TYPE }
    }

    fn plan(&self, _: &Sample<'_>) -> Result<Plan<()>> {
        Err(Error::graph(ONLY_IN_A_GRAPH))
    }
}

fn check_bound(choice: &Arg<i64>) -> Result<()> {
    let is_bound = choice.is_set() && choice.constant().is_none();
    let unbound = || Error::argument("`choice` is required, as a value for each sample");
    is_bound.then_some(()).ok_or_else(unbound)
}
