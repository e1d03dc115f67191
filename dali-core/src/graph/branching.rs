//! Wiring branches that each sample chooses among.

use std::collections::HashMap;

use super::Port;
use crate::operator::{ErasedOp, Merge, Select, builtin};
use crate::{Error, Graph, IntoOp, IntoOperand, Node, Ports};

/// A branch that is being wired.
pub(super) struct OpenBranch {
    pub choice: Port,
    branch: usize,
    /// Nodes from this one on were made inside it.
    first_node: usize,
    /// The values from outside that it has taken in.
    selected: HashMap<Port, Port>,
}

impl Node {
    /// Wires `then` for the samples for which this node is true or not 0, and `otherwise` for the
    /// rest. Each computes only its own samples.
    ///
    /// Both give a node or as many nodes as the other, of the same types, ranks and layouts.
    #[track_caller]
    pub fn if_else<P: Ports>(&self, then: impl FnOnce() -> P, otherwise: impl FnOnce() -> P) -> P {
        let choice =
            self.graph().apply(builtin("math.ne"), [self.into_operand(), false.into_operand()]);
        let (mut then, mut otherwise) = (Some(then), Some(otherwise));
        let mut wire = |branch| {
            if branch == 1 {
                then.take().map(|wire| wire())
            } else {
                otherwise.take().map(|wire| wire())
            }
        };

        choice.switch(2, |branch| wire(branch).expect("each branch is wired once"))
    }

    /// Wires `count` branches, of which each sample takes the one that this node gives, from 0.
    #[track_caller]
    pub fn switch<P: Ports>(&self, count: usize, mut wire: impl FnMut(usize) -> P) -> P {
        let (graph, line) = (self.graph(), self.graph().place_of_caller());
        let choice = graph.entered(self, &line);
        let wire_branch = |branch| {
            let mut state = graph.lock();
            let open = OpenBranch {
                choice: choice.port,
                branch,
                first_node: state.nodes.len(),
                selected: HashMap::new(),
            };
            state.branches.push(open);
            drop(state);
            let outputs: Vec<Node> = wire(branch)
                .into_nodes()
                .iter()
                .map(|output| graph.entered(output, &line))
                .collect();
            graph.lock().branches.pop();
            outputs
        };
        let branches: Vec<Vec<Node>> = (0..count).map(wire_branch).collect();
        let outputs = branches.first().map_or(P::COUNT.unwrap_or(1), Vec::len);
        if count == 0 || branches.iter().any(|branch| branch.len() != outputs) {
            let counts: Vec<usize> = branches.iter().map(Vec::len).collect();
            let fault = Error::graph(format!(
                "there must be branches, with equal numbers of outputs, but they have {counts:?}"
            ));
            let faulty = ErasedOp::faulty("conditional.merge", fault);
            return P::from_nodes(graph.add(faulty, &[], outputs, line));
        }
        let merge = |output: usize| {
            let inputs: Vec<Node> = branches.iter().map(|branch| branch[output].clone()).collect();
            graph.add(Merge::new().choice(&choice).into_op().erased, &inputs, 1, line.clone())
        };
        P::from_nodes((0..outputs).flat_map(merge).collect())
    }
}

impl Graph {
    /// `node`, for the samples of the branches that are being wired.
    pub(super) fn entered(&self, node: &Node, line: &str) -> Node {
        let Ok(mut port) = self.port_of(node) else { return node.clone() };
        let depth = self.lock().branches.len();
        for level in 0..depth {
            let state = self.lock();
            let open = &state.branches[level];
            let was_outside = node.port.node < open.first_node;
            if let Some(&selected) = open.selected.get(&port).filter(|_| was_outside) {
                port = selected;
            } else if was_outside {
                let select = Select::new()
                    .choice(Node { graph: self.clone(), port: open.choice })
                    .branch(open.branch);
                drop(state);
                let selected = self.push(
                    select.into_op().erased,
                    &[Node { graph: self.clone(), port }],
                    1,
                    line.into(),
                )[0]
                .port;
                self.lock().branches[level]
                    .selected
                    .insert(std::mem::replace(&mut port, selected), selected);
            }
        }
        Node { graph: self.clone(), port }
    }
}
