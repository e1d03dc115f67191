//! Operators that are made of others.

use std::marker::PhantomData;
use std::sync::Arc;

use super::{Body, ErasedOp};
use crate::graph::Place;
use crate::{Graph, IntoOp, Node, Op, Ports};

/// Wires a composite's parts from its inputs. The text is the caller's line.
pub(crate) type Wiring = dyn Fn(&Graph, Vec<Node>, &str) -> Vec<Node> + Send + Sync;

/// An operator that `wire` puts together anew for each use.
pub fn composite<P>(
    name: &str,
    outputs: usize,
    wire: impl Fn(&Graph, Vec<Node>) -> Vec<Node> + Send + Sync + 'static,
) -> Op<P> {
    let wiring =
        move |graph: &Graph, inputs, place: &str| graph.at_place(place, || wire(graph, inputs));
    Op::new(ErasedOp::undeclared(name, Body::Composite(Arc::new(wiring)), outputs))
}

/// A chain of operators as one operator, for graphs and eager calls. The outputs of each are the
/// inputs of the next.
///
/// An operator runs where its inputs are, until [`gpu`](Self::gpu) or [`cpu`](Self::cpu) moves the
/// rest of the chain. A pipeline file holds the parts.
#[must_use]
pub struct Compose<P = Node> {
    parts: Vec<(ErasedOp, Option<Place>)>,
    place: Option<Place>,
    outputs: PhantomData<fn() -> P>,
}

impl Compose {
    /// A chain that passes its input on.
    pub fn new() -> Self {
        Self { parts: Vec::new(), place: None, outputs: PhantomData }
    }
}

impl Default for Compose {
    fn default() -> Self {
        Self::new()
    }
}

impl<P> Clone for Compose<P> {
    fn clone(&self) -> Self {
        Self { parts: self.parts.clone(), ..*self }
    }
}

impl<P> Compose<P> {
    /// Adds an operator at the end.
    pub fn then<O: IntoOp>(mut self, operator: O) -> Compose<O::Outputs> {
        self.parts.push((operator.into_op().erased, self.place));
        Compose { parts: self.parts, place: self.place, outputs: PhantomData }
    }

    /// Copies the data to the GPU here.
    pub fn gpu(self) -> Self {
        Self { place: Some(Place::Gpu), ..self }
    }

    /// Copies the data to the host here.
    pub fn cpu(self) -> Self {
        Self { place: Some(Place::Cpu), ..self }
    }
}

impl<P: Ports> IntoOp for Compose<P> {
    type Outputs = P;

    fn into_op(self) -> Op<P> {
        let Self { parts, place: last_place, .. } = self;
        let outputs = parts.last().map_or(1, |(last, _)| last.outputs);
        let wiring = move |graph: &Graph, mut nodes: Vec<Node>, line: &str| {
            let mut current = None;
            let mut moved = |nodes: Vec<Node>, place| {
                if std::mem::replace(&mut current, place) == place {
                    return nodes;
                }
                nodes
                    .into_iter()
                    .map(|node| {
                        graph.add(ErasedOp::copy(), &[node], 1, line.into()).remove(0).placed(place)
                    })
                    .collect()
            };
            for (part, place) in &parts {
                let inputs = moved(nodes, *place);
                nodes =
                    graph.add(part.clone(), &inputs, part.output_count(inputs.len()), line.into());
            }
            moved(nodes, last_place)
        };
        Op::new(ErasedOp::undeclared("compose", Body::Composite(Arc::new(wiring)), outputs))
    }
}
