//! The graph as it will run, for people to read.

use super::passes::{Fused, Placed};
use crate::fingerprint::shortened;
use crate::graph::{NodeDef, Place, Port};

impl Placed {
    fn name(&self, port: Port) -> String {
        let node = &self.nodes[port.node];
        // Only the copies that were put in have no name.
        node.names[port.output]
            .clone()
            .unwrap_or_else(|| format!("{}@{}", self.name(node.inputs[0]), place(node)))
    }

    /// For each node, a remark if it is fused.
    fn remarks(&self, optimize: bool) -> Vec<Option<String>> {
        let remark = |Fused { kind, into, .. }| {
            format!("fused into {}: {}", self.name(Port { node: into, output: 0 }), kind.remark)
        };
        self.fusions(optimize).into_iter().map(|fused| fused.map(remark)).collect()
    }

    pub(crate) fn to_text(&self, optimize: bool) -> String {
        let (mut text, remarks) = (String::new(), self.remarks(optimize));
        for (index, node) in self.live() {
            let outputs: Vec<String> = (0..node.names.len())
                .map(|output| self.name(Port { node: index, output }))
                .collect();
            let inputs = node.inputs.iter().map(|&port| self.name(port));
            let arguments =
                node.arguments.iter().map(|&(name, port)| format!("{name}={}", self.name(port)));
            let operands: Vec<String> = inputs.chain(arguments).chain(constants(node)).collect();
            text += &format!(
                "{}  {} = {}({}){}\n",
                place(node),
                outputs.join(", "),
                node.op.name,
                operands.join(", "),
                remarks[index].as_ref().map(|remark| format!("  # {remark}")).unwrap_or_default()
            );
        }
        let outputs: Vec<&str> = self.outputs.iter().map(|(_, name)| name.as_str()).collect();
        text += &format!("outputs: {}\n", outputs.join(", "));
        let unused = self.nodes.iter().zip(&self.needed).filter(|(_, needed)| !**needed);
        let unused: Vec<String> = unused.map(|(node, _)| node.site.to_string()).collect();
        if !unused.is_empty() {
            text += &format!("not run: {}\n", unused.join(", "));
        }
        text
    }

    pub(crate) fn to_dot(&self, optimize: bool) -> String {
        let remarks = self.remarks(optimize);
        let quoted = |text: &str| {
            format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\"").replace('\n', "\\n"))
        };
        let mut dot = "digraph pipeline {\n  node [shape=box, style=filled];\n".to_owned();
        for (index, node) in self.live() {
            let label: Vec<String> = [node.op.name.clone()]
                .into_iter()
                .chain(constants(node))
                .chain(remarks[index].clone())
                .collect();
            let color = if node.place == Some(Place::Gpu) { "palegreen" } else { "white" };
            dot +=
                &format!("  n{index} [label={}, fillcolor={color}];\n", quoted(&label.join("\n")));
            for &port in &node.inputs {
                dot += &format!(
                    "  n{} -> n{index} [label={}];\n",
                    port.node,
                    quoted(&self.name(port))
                );
            }
            for (name, port) in &node.arguments {
                dot += &format!(
                    "  n{} -> n{index} [label={}, style=dashed];\n",
                    port.node,
                    quoted(name)
                );
            }
        }
        for (index, (port, name)) in self.outputs.iter().enumerate() {
            dot += &format!(
                "  out{index} [label={}, shape=oval];\n  n{} -> out{index};\n",
                quoted(name),
                port.node
            );
        }
        dot + "}\n"
    }
}

fn place(node: &NodeDef) -> &'static str {
    if node.place == Some(Place::Gpu) { "gpu" } else { "cpu" }
}

fn constants(node: &NodeDef) -> impl Iterator<Item = String> {
    node.op
        .constants()
        .unwrap_or_default()
        .into_iter()
        .map(|(name, value)| format!("{name}={}", shortened(value.to_string())))
}
