//! Decides where each node runs, and puts in the copies that this takes.

use std::collections::{HashMap, HashSet};

use crate::graph::{NodeDef, Place, Port, needed_nodes, output_names};
use crate::operator::{Body, ErasedOp, OnGpu};
use crate::{Error, Limits, Result};

/// A valid graph in which every output has a name, every node has a place, and data moves only in
/// `copy` nodes.
pub(crate) struct Placed {
    pub nodes: Vec<NodeDef>,
    /// For each node, whether an output depends on it.
    pub needed: Vec<bool>,
    /// Each of the pipeline's outputs, with its name.
    pub outputs: Vec<(Port, String)>,
    /// For each output of each original node, where it is now.
    ports: Vec<Vec<Port>>,
    copies: HashMap<(Port, Place), Port>,
    /// The nodes that the user has put on the CPU.
    held_on_cpu: HashSet<usize>,
}

impl Placed {
    pub fn new(
        original: &[NodeDef],
        outputs: &[Port],
        limits: &Limits,
        optimize: bool,
    ) -> Result<Self> {
        if outputs.is_empty() {
            return Err(Error::graph("a pipeline needs at least one output"));
        }
        limits.check_nodes(original.len())?;
        let (nodes, needed, ports, copies, held_on_cpu) = Default::default();
        let (mut placed, names) = (
            Self { nodes, needed, outputs: Vec::new(), ports, copies, held_on_cpu },
            output_names(original)?,
        );
        for (node, names) in original.iter().zip(&names) {
            placed
                .add(NodeDef { names: names.iter().cloned().map(Some).collect(), ..node.clone() });
        }
        placed.outputs = outputs
            .iter()
            .map(|&port| (placed.port(port), names[port.node][port.output].clone()))
            .collect();
        placed.needed = needed_nodes(&placed.nodes, placed.outputs.iter().map(|&(port, _)| port));
        for (_, node) in placed.live() {
            let verdict = node
                .fault
                .clone()
                .map_or_else(|| node.op.validate(node.inputs.len(), node.names.len()), Err);
            verdict.map_err(|error| error.at_site(&node.site))?;
        }
        placed.check_branches()?;
        if optimize {
            placed.finish_work_on_gpu();
        }
        Ok(placed)
    }

    /// Where only an upload reads a decoder, puts the rest of the decoding in its place.
    fn finish_work_on_gpu(&mut self) {
        let mut readers = vec![0; self.nodes.len()];
        let reads = self.live().flat_map(|(_, node)| node.reads());
        reads.chain(self.outputs.iter().map(|it| it.0)).for_each(|port| readers[port.node] += 1);
        for index in (0..self.nodes.len()).filter(|&index| self.needed[index]) {
            if let NodeDef { op, inputs, place: Some(Place::Gpu), .. } = &self.nodes[index]
                && let (Body::Copy, &[Port { node: source, .. }]) = (&op.body, &inputs[..])
                && let Some(finisher) = self.nodes[source].op.body.facts().finished_on_gpu_by
                && readers[source] == 1
                && !self.held_on_cpu.contains(&source)
            {
                self.nodes[index].op = finisher().erased;
            }
        }
    }

    /// The nodes that are needed, with their indices.
    pub fn live(&self) -> impl Iterator<Item = (usize, &NodeDef)> {
        self.nodes.iter().enumerate().filter(|&(index, _)| self.needed[index])
    }

    fn port(&self, original: Port) -> Port {
        self.ports[original.node][original.output]
    }

    fn add(&mut self, mut node: NodeDef) {
        node.inputs
            .iter_mut()
            .chain(node.arguments.iter_mut().map(|(_, port)| port))
            .for_each(|port| *port = self.port(*port));
        let follows_inputs = if node.inputs.iter().any(|&port| self.is_on_gpu(port)) {
            Place::Gpu
        } else {
            Place::Cpu
        };
        let (wanted, ability) = (node.place.unwrap_or(follows_inputs), node.op.body.on_gpu());
        let uploads = wanted == Place::Gpu && ability == OnGpu::Uploads;
        let place = if uploads { Place::Cpu } else { wanted };

        if let Some((name, _)) = node.arguments.iter().find(|&&(_, port)| self.is_on_gpu(port)) {
            node.fault.get_or_insert(Error::in_argument(
                name,
                "is on the GPU, but arguments stay on the CPU; move it with `cpu()`".into(),
            ));
        }
        if place == Place::Gpu && ability == OnGpu::Refuses {
            node.fault.get_or_insert(OnGpu::refusal());
        }
        if !matches!(node.op.body, Body::Copy) {
            for input in 0..node.inputs.len() {
                let place = if node.op.body.reads_on_host(input) { Place::Cpu } else { place };
                if self.is_on_gpu(node.inputs[input]) != (place == Place::Gpu) {
                    node.inputs[input] = self.copy(node.inputs[input], place, &node);
                }
            }
        }
        let index = self.nodes.len();
        self.held_on_cpu.extend((node.place.replace(place) == Some(Place::Cpu)).then_some(index));
        self.nodes.push(node.clone());
        let ports = (0..node.names.len()).map(|output| Port { node: index, output });
        let ports = ports
            .map(|port| if uploads { self.copy(port, Place::Gpu, &node) } else { port })
            .collect();
        self.ports.push(ports);
    }

    fn is_on_gpu(&self, port: Port) -> bool {
        self.nodes[port.node].place == Some(Place::Gpu)
    }

    /// `port` in another place. The copy is made once, and its errors name the `cause`.
    fn copy(&mut self, port: Port, place: Place, cause: &NodeDef) -> Port {
        *self.copies.entry((port, place)).or_insert_with(|| {
            let (op, site) = (ErasedOp::copy(), cause.site.clone());
            self.nodes.push(NodeDef {
                op,
                site,
                inputs: vec![port],
                arguments: Vec::new(),
                names: vec![None],
                place: Some(place),
                fault: None,
            });
            Port { node: self.nodes.len() - 1, output: 0 }
        })
    }
}
