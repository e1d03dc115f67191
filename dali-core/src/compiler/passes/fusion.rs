//! Chooses the nodes that leave their work to the next.

use super::Placed;
use crate::graph::{NodeDef, Place};
use crate::operator::{Facts, Fusion};

/// This bounds the recursion through deferred work, and the size of a fused kernel.
const LARGEST_GROUP: usize = 48;

/// How a node is fused.
#[derive(Clone, Copy)]
pub(crate) struct Fused {
    pub kind: Fusion,
    /// The node that does its work.
    pub into: usize,
    /// Whether a reader has per-sample arguments.
    pub meets_arguments: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum Consumers {
    None,
    /// All accept its work, and this node does all of theirs.
    Group(usize),
    NeedData,
}

impl Placed {
    /// For each node, how it is fused. Work is left only to one node, so none is done twice.
    pub(crate) fn fusions(&self, optimize: bool) -> Vec<Option<Fused>> {
        let count = self.nodes.len();
        let (mut fused, mut readers, mut sizes) =
            (vec![None; count], vec![Consumers::None; count], vec![0; count]);
        let mut meets_arguments = vec![false; count];
        self.outputs.iter().for_each(|(port, _)| readers[port.node] = Consumers::NeedData);
        for (index, node) in
            self.nodes.iter().enumerate().rev().filter(|&(index, _)| self.needed[index])
        {
            let mut root = index;
            if let (Consumers::Group(into), Some(kind)) = (readers[index], offer(node))
                && optimize
                && sizes[into] < LARGEST_GROUP
            {
                (fused[index], root) =
                    (Some(Fused { kind, into, meets_arguments: meets_arguments[index] }), into);
                sizes[into] += 1;
            }
            for (place, port) in node.reads().enumerate() {
                let Facts { accepts, accepts_all_inputs, .. } = node.op.body.facts();
                let accepts = place < node.inputs.len()
                    && (place == 0 || accepts_all_inputs)
                    && offer(&self.nodes[port.node]).is_some_and(|kind| accepts == Some(kind));
                meets_arguments[port.node] |= !node.arguments.is_empty();
                readers[port.node] = match readers[port.node] {
                    Consumers::None if accepts => Consumers::Group(root),
                    same if accepts && same == Consumers::Group(root) => same,
                    _ => Consumers::NeedData,
                };
            }
        }
        fused
    }
}

fn offer(node: &NodeDef) -> Option<Fusion> {
    let is_possible = |kind: &Fusion| kind.is_on_gpu_too || node.place != Some(Place::Gpu);
    node.op.body.facts().offers.filter(is_possible).filter(|_| node.names.len() == 1)
}
