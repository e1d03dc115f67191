//! The graph builder. Wiring records mistakes, and `build` reports them.

use std::collections::HashSet;
use std::fmt;
use std::panic::Location;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::branching::OpenBranch;
use super::operand::Kind;
use crate::arguments::Binding;
use crate::error::Site;
use crate::operator::{Body, ErasedOp};
use crate::{Error, IntoOp, IntoOperand, Op, Operand, Ports, Result};

pub(crate) const COPY: &str = "copy";

/// Where a node runs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Place {
    Cpu,
    Gpu,
}

/// One output of one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Port {
    pub node: usize,
    pub output: usize,
}

/// A wired operator. It refers only to nodes before it, so a graph has no cycles.
#[derive(Clone)]
pub(crate) struct NodeDef {
    pub op: ErasedOp,
    pub site: Site,
    pub inputs: Vec<Port>,
    pub arguments: Vec<(&'static str, Port)>,
    /// One entry for each output that the user took.
    pub names: Vec<Option<String>>,
    /// `None` for where its inputs are.
    pub place: Option<Place>,
    /// A mistake made in wiring it.
    pub fault: Option<Error>,
}

impl NodeDef {
    pub fn reads(&self) -> impl Iterator<Item = Port> + '_ {
        self.inputs.iter().copied().chain(self.arguments.iter().map(|&(_, port)| port))
    }
}

/// A graph of operators under construction. Clones refer to the same graph.
#[derive(Clone, Default)]
pub struct Graph(Arc<Mutex<State>>);

#[derive(Default)]
pub(super) struct State {
    pub nodes: Vec<NodeDef>,
    /// The branches that are being wired, outermost first.
    pub branches: Vec<OpenBranch>,
    /// The line that new nodes are put down to, while a composite wires its parts.
    place: Option<String>,
}

/// One output of an operator in a [`Graph`]: a stand-in for the batches that will flow there.
#[derive(Clone)]
pub struct Node {
    pub(super) graph: Graph,
    pub(super) port: Port,
}

/// See [`Node::definition`].
#[expect(missing_docs, reason = "the names say it")]
pub struct Definition {
    /// It is greater than that of every node which it reads.
    pub id: (usize, usize),
    pub operator: Op,
    pub inputs: Vec<Node>,
    pub arguments: Vec<Node>,
    pub site: String,
}

impl Graph {
    /// An empty graph.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an operator that has no inputs: a reader, an external source or a random generator.
    #[track_caller]
    pub fn source<O: IntoOp>(&self, operator: O) -> O::Outputs {
        self.apply(operator, std::iter::empty::<Node>())
    }

    /// Adds an operator with any number of inputs, which are nodes or [constants](Operand).
    #[track_caller]
    pub fn apply<O: IntoOp>(
        &self,
        operator: O,
        inputs: impl IntoIterator<Item = impl IntoOperand>,
    ) -> O::Outputs {
        let (op, place) = (operator.into_op().erased, self.place_of_caller());
        let inputs: Vec<Node> =
            inputs.into_iter().map(|input| self.node_for(input.into_operand(), &place)).collect();
        let outputs = O::Outputs::COUNT.unwrap_or(op.output_count(inputs.len()));
        O::Outputs::from_nodes(self.add(op, &inputs, outputs, place))
    }

    /// Adds a node whose every sample is the [constant](Operand) `value`. They share its memory.
    #[track_caller]
    pub fn constant(&self, value: impl IntoOperand) -> Node {
        self.node_for(value.into_operand(), &self.place_of_caller())
    }

    pub(crate) fn node_for(&self, operand: Operand, place: &str) -> Node {
        let value = match operand.0 {
            Kind::Node(node) => return node,
            Kind::Batch(_) => {
                Err(Error::graph("only eager calls take a batch; pass a node or a tensor"))
            }
            Kind::Constant(value) => value,
        };
        let on_gpu = value.as_ref().is_ok_and(|value| value.device().is_some());
        let node = self.push(ErasedOp::constant(value), &[], 1, place.into()).remove(0);
        if on_gpu {
            self.push(ErasedOp::copy(), &[node], 1, place.into()).remove(0).placed(Some(Place::Gpu))
        } else {
            node
        }
    }

    #[track_caller]
    pub(super) fn place_of_caller(&self) -> String {
        let caller = Location::caller();
        self.lock().place.clone().unwrap_or_else(|| format!("{}:{}", caller.file(), caller.line()))
    }

    /// Puts the nodes that `wire` adds down to `place`, and not to their line in Rust.
    #[doc(hidden)]
    pub fn at_place<T>(&self, place: &str, wire: impl FnOnce() -> T) -> T {
        let before = self.lock().place.replace(place.into());
        let wired = wire();
        self.lock().place = before;
        wired
    }

    /// The nodes so far, and the ports of `outputs`.
    pub(crate) fn snapshot(&self, outputs: Vec<Node>) -> (Vec<NodeDef>, Result<Vec<Port>>) {
        let outputs = outputs.iter().map(|output| self.port_of(output)).collect();
        (self.lock().nodes.clone(), outputs)
    }

    pub(crate) fn add(
        &self,
        mut op: ErasedOp,
        inputs: &[Node],
        outputs: usize,
        place: String,
    ) -> Vec<Node> {
        if let Body::Composite(wiring) = &op.body {
            let wired = wiring(self, inputs.to_vec(), &place);
            if wired.len() == outputs {
                return wired;
            }
            let fault = Error::graph(format!(
                "the number of outputs is {}, but {outputs} are taken",
                wired.len()
            ));
            return self.push(ErasedOp::faulty(&op.name, fault), &[], outputs, place);
        }
        for (_, binding) in &mut op.bindings {
            if let Binding::Constant(value) = binding {
                *binding =
                    Binding::Node(self.node_for(Operand(Kind::Constant(value.clone())), &place));
            }
        }
        // What draws for a whole batch must know which samples a branch has.
        let counts_samples = inputs.is_empty() && &*op.name == "batch_permutation";
        let choice = self.lock().branches.last().map(|open| open.choice).filter(|_| counts_samples);
        let choice = choice.map(|port| Node { graph: self.clone(), port });
        let inputs: Vec<Node> =
            inputs.iter().chain(&choice).map(|input| self.entered(input, &place)).collect();
        self.push(op, &inputs, outputs, place)
    }

    pub(super) fn push(
        &self,
        mut op: ErasedOp,
        inputs: &[Node],
        outputs: usize,
        place: String,
    ) -> Vec<Node> {
        let site = Site { operator: op.name.clone(), place: Some(place) };
        let inputs: Result<Vec<Port>> = inputs.iter().map(|input| self.port_of(input)).collect();
        let argument = |(name, binding)| match binding {
            Binding::Node(node) => Ok((
                name,
                self.port_of(&node).map_err(|error| error.prefixed(format!("`{name}`")))?,
            )),
            _ => Err(Error::in_argument(
                name,
                "is a batch, which only eager calls take; pass a node".into(),
            )),
        };
        let arguments: Result<Vec<_>> = op.bindings.drain(..).map(argument).collect();
        let fault = inputs.as_ref().err().or(arguments.as_ref().err()).cloned();
        let mut names = vec![None; outputs];
        if let (Body::External(external), Some(first)) = (&op.body, names.first_mut()) {
            first.clone_from(&external.name);
        }
        let (inputs, arguments) = (inputs.unwrap_or_default(), arguments.unwrap_or_default());
        let nodes = &mut self.lock().nodes;
        nodes.push(NodeDef { op, site, inputs, arguments, names, place: None, fault });
        let port = |output| Port { node: nodes.len() - 1, output };
        (0..outputs).map(|output| Node { graph: self.clone(), port: port(output) }).collect()
    }

    pub(super) fn port_of(&self, node: &Node) -> Result<Port> {
        let ours = Arc::ptr_eq(&self.0, &node.graph.0);
        if ours {
            Ok(node.port)
        } else {
            Err(Error::graph("a node of another graph cannot be used in this one"))
        }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, State> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Node {
    /// Adds an operator with this node as its only input.
    #[track_caller]
    pub fn apply<O: IntoOp>(&self, operator: O) -> O::Outputs {
        self.graph.apply(operator, [self])
    }

    /// The graph that it belongs to.
    pub fn graph(&self) -> &Graph {
        &self.graph
    }

    /// How it was wired.
    #[doc(hidden)]
    pub fn definition(&self) -> Definition {
        let wired = self.graph.lock().nodes[self.port.node].clone();
        let node = |port| Self { graph: self.graph.clone(), port };
        Definition {
            id: (self.port.node, self.port.output),
            inputs: wired.inputs.into_iter().map(node).collect(),
            arguments: wired.arguments.into_iter().map(|(_, port)| node(port)).collect(),
            operator: Op::new(wired.op),
            site: wired.site.to_string(),
        }
    }

    /// This node's data on the GPU. Operators that read it run there, and so on down the graph.
    ///
    /// If nothing else reads an image decoder's node, JPEG files are decoded there too. `.cpu().gpu()`
    /// keeps that on the host.
    #[track_caller]
    pub fn gpu(&self) -> Self {
        self.apply(Op::<Node>::new(ErasedOp::copy())).placed(Some(Place::Gpu))
    }

    /// This node's data on the host.
    #[track_caller]
    pub fn cpu(&self) -> Self {
        self.apply(Op::<Node>::new(ErasedOp::copy())).placed(Some(Place::Cpu))
    }

    /// Keeps its operator on the CPU, as `"device": "cpu"` does in a pipeline file.
    #[doc(hidden)]
    #[must_use]
    pub fn held_on_cpu(self) -> Self {
        self.placed(Some(Place::Cpu))
    }

    pub(crate) fn placed(self, place: Option<Place>) -> Self {
        self.graph.lock().nodes[self.port.node].place = place;
        self
    }

    /// Names the node in pipeline files and among a pipeline's outputs.
    #[must_use]
    pub fn named(self, name: &str) -> Self {
        self.graph.lock().nodes[self.port.node].names[self.port.output] = Some(name.into());
        self
    }
}

/// The name of every output of every node: the user's, or one made from its operator's.
pub(crate) fn output_names(nodes: &[NodeDef]) -> Result<Vec<Vec<String>>> {
    let mut taken = HashSet::new();
    for node in nodes {
        if let Some(name) = node.names.iter().flatten().find(|&name| !taken.insert(name.clone())) {
            return Err(Error::graph(format!("the name `{name}` is already another node's"))
                .at_site(&node.site));
        }
    }
    let mut serial = 0;
    let mut invent = |operator: &str| loop {
        let name = format!("{}_{serial}", operator.replace('.', "_"));
        serial += 1;
        if !taken.contains(&name) {
            break name;
        }
    };
    let name_all = |node: &NodeDef| {
        node.names
            .iter()
            .map(|name| name.clone().unwrap_or_else(|| invent(&node.op.name)))
            .collect()
    };
    Ok(nodes.iter().map(name_all).collect())
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_list().entries(self.lock().nodes.iter().map(|node| &node.op.name)).finish()
    }
}

impl fmt::Debug for Node {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = self.graph.lock().nodes[self.port.node].op.name.clone();
        write!(f, "Node({name}, output {})", self.port.output)
    }
}

/// Nodes, and the ports that are outputs.
pub(crate) type Wiring = (Vec<NodeDef>, Vec<Port>);

/// For each node, whether one of `outputs` depends on it.
pub(crate) fn needed_nodes(
    nodes: &[NodeDef],
    outputs: impl IntoIterator<Item = Port>,
) -> Vec<bool> {
    let mut needed = vec![false; nodes.len()];
    outputs.into_iter().for_each(|port| needed[port.node] = true);
    for (index, node) in nodes.iter().enumerate().rev() {
        if needed[index] {
            node.reads().for_each(|port| needed[port.node] = true);
        }
    }
    needed
}
