//! The shapes in which outputs come: one, a fixed number, or any number.

use crate::{Batch, Node};

mod sealed {
    pub trait Sealed {}
    impl Sealed for crate::Node {}
    impl<const N: usize> Sealed for [crate::Node; N] {}
    impl Sealed for Vec<crate::Node> {}
}

/// The outputs of an operator or pipeline: a `Node`, `[Node; N]` or `Vec<Node>`.
pub trait Ports: sealed::Sealed + Sized + 'static {
    /// Their data, in the same shape: a `Batch`, `[Batch; N]` or `Vec<Batch>`.
    type Batches;

    #[doc(hidden)]
    const COUNT: Option<usize>;
    #[doc(hidden)]
    fn into_nodes(self) -> Vec<Node>;
    #[doc(hidden)]
    fn from_nodes(nodes: Vec<Node>) -> Self;
    #[doc(hidden)]
    fn from_batches(batches: Vec<Batch>) -> Self::Batches;
}

fn exactly<T, const N: usize>(items: Vec<T>) -> [T; N] {
    items.try_into().unwrap_or_else(|_| unreachable!("the number of outputs was validated"))
}

impl Ports for Node {
    type Batches = Batch;
    const COUNT: Option<usize> = Some(1);

    fn into_nodes(self) -> Vec<Node> {
        vec![self]
    }

    fn from_nodes(nodes: Vec<Node>) -> Self {
        let [node] = exactly(nodes);
        node
    }

    fn from_batches(batches: Vec<Batch>) -> Batch {
        let [batch] = exactly(batches);
        batch
    }
}

impl<const N: usize> Ports for [Node; N] {
    type Batches = [Batch; N];
    const COUNT: Option<usize> = Some(N);

    fn into_nodes(self) -> Vec<Node> {
        self.into()
    }

    fn from_nodes(nodes: Vec<Node>) -> Self {
        exactly(nodes)
    }

    fn from_batches(batches: Vec<Batch>) -> [Batch; N] {
        exactly(batches)
    }
}

impl Ports for Vec<Node> {
    type Batches = Vec<Batch>;
    const COUNT: Option<usize> = None;

    fn into_nodes(self) -> Vec<Node> {
        self
    }

    fn from_nodes(nodes: Vec<Node>) -> Self {
        nodes
    }

    fn from_batches(batches: Vec<Batch>) -> Vec<Batch> {
        batches
    }
}
