//! The pipeline file: a graph and its settings as JSON.

use std::collections::BTreeMap;
use std::path::Path;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use crate::arguments::Value;
use crate::error::Site;
use crate::files::{read_text, write_atomically};
use crate::graph::{COPY, EXTERNAL_SOURCE, Expectations, NodeDef, Place, Port, output_names};
use crate::operator::{Body, CONSTANT, ErasedOp, constant_from_arguments, literal};
use crate::spelling::unknown_name;
use crate::{
    DType, Error, ExternalSource, Graph, IntoOp, IntoOperand, LastBatch, Limits, Node,
    PipelineBuilder, Ports, Registry, Result,
};

const VERSION: u64 = 1;

/// A graph and its settings in the form of a pipeline file. It serialises with serde.
///
/// [`PipelineBuilder::to_file`] makes one, and [`wire`](Self::wire) turns one back into a builder.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object that describes a pipeline")]
pub struct PipelineFile {
    version: u64,
    batch_size: usize,
    #[serde(default)]
    seed: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    last_batch: LastBatch,
    #[serde(default, skip_serializing_if = "is_default")]
    max_bad_samples: u64,
    #[serde(default, skip_serializing_if = "is_default")]
    limits: Limits,
    nodes: Vec<FileNode>,
    outputs: Vec<String>,
    /// How Python nests the outputs.
    #[serde(default, skip_serializing_if = "is_default")]
    structure: Json,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "an object that describes a node")]
struct FileNode {
    op: String,
    #[serde(default, skip_serializing_if = "is_default")]
    device: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    /// Names, and literals.
    inputs: Vec<Json>,
    outputs: Vec<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    args: Map<String, Json>,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl PipelineFile {
    /// Parses JSON text.
    pub fn from_json(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        let text = text.trim_start_matches('\u{feff}');
        // Lines must count the same with any line end.
        let text = &text.replace("\r\n", "\n").replace('\r', "\n");
        // The version comes first, since another one explains any other complaint.
        if let Ok(Versioned { version }) = serde_json::from_str(text) {
            check_version(version)?;
        }
        serde_json::from_str(text).map_err(|error| Error::graph(explain(&error)))
    }

    /// Reads and parses a file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::from_json(&read_text(path)?).map_err(|error| error.prefixed(path.display()))
    }

    /// The file as JSON text.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).expect("a pipeline file holds only JSON values") + "\n"
    }

    /// Writes the file.
    pub fn save(&self, path: impl AsRef<Path>) -> Result<()> {
        write_atomically(path.as_ref(), self.to_json().as_bytes())
    }

    /// Makes the graph from the operators in `registry`. Its external sources are fed by name,
    /// unless [`PipelineBuilder::attach`] gives them data.
    pub fn wire(&self, registry: &Registry) -> Result<PipelineBuilder<Vec<Node>>> {
        check_version(self.version)?;
        self.limits.check_nodes(self.nodes.len())?;
        let graph = Graph::new();
        let mut named = BTreeMap::new();
        for (index, node) in self.nodes.iter().enumerate() {
            let place = format!("node {index}");
            let site = Site { operator: node.op.clone(), place: Some(place.clone()) };
            let outputs = node
                .wire(&graph, registry, &named, &place, &self.limits)
                .map_err(|error| error.at_site(&site))?;
            let device = node.place().map_err(|error| error.at_site(&site))?;
            for (name, output) in node.outputs.iter().zip(outputs) {
                if named.insert(name.as_str(), output.named(name).placed(device)).is_some() {
                    return Err(Error::graph(format!(
                        "the name `{name}` is already another output's"
                    ))
                    .at_site(&site));
                }
            }
        }
        let outputs = self
            .outputs
            .iter()
            .map(|name| find(&named, "output", name))
            .collect::<Result<Vec<_>>>()?;
        let builder = graph.pipeline(outputs).batch_size(self.batch_size).seed(self.seed);
        Ok(builder
            .last_batch(self.last_batch)
            .limits(self.limits)
            .max_bad_samples(self.max_bad_samples))
    }
}

impl<P: Ports> PipelineBuilder<P> {
    /// The graph and the settings that bear on results, as a pipeline file. Callbacks and
    /// iterators are not saved: they become sources that are fed by name.
    pub fn to_file(&self) -> Result<PipelineFile> {
        let names = output_names(&self.nodes)?;
        let name = |port: Port| names[port.node][port.output].clone();
        let mut nodes = Vec::new();
        // Unused nodes are kept: they count towards the random keys of the others.
        for (node, outputs) in self.nodes.iter().zip(&names) {
            nodes.extend(
                FileNode::describe(node, outputs, name)
                    .map_err(|error| error.at_site(&node.site))?,
            );
        }
        let settings = &self.settings;
        Ok(PipelineFile {
            version: VERSION,
            batch_size: settings.batch_size,
            seed: settings.seed,
            last_batch: settings.last_batch,
            max_bad_samples: settings.max_bad_samples,
            limits: settings.limits,
            nodes,
            outputs: self.outputs.clone()?.into_iter().map(name).collect(),
            structure: Json::Null,
        })
    }
}

impl FileNode {
    fn wire(
        &self,
        graph: &Graph,
        registry: &Registry,
        named: &BTreeMap<&str, Node>,
        place: &str,
        limits: &Limits,
    ) -> Result<Vec<Node>> {
        let lookup = |name: &str| find(named, "input (an output of an earlier node)", name);
        let input = |json: &Json| match (json.as_str(), literal(json)) {
            (Some(name), _) => lookup(name),
            (_, Some(value)) => Ok(graph.node_for(value.into_operand(), place)),
            _ => Err(Error::graph(format!("an input is a name or a number, but one is {json}"))),
        };
        let inputs = self.inputs.iter().map(input).collect::<Result<Vec<_>>>()?;
        if self.op == CONSTANT {
            let op = ErasedOp::constant(Ok(constant_from_arguments(&self.args, limits)?));
            return Ok(graph.add(op, &inputs, self.outputs.len(), place.into()));
        }
        if self.op == COPY {
            let unknown = self
                .args
                .keys()
                .next()
                .map(|name| Error::argument(unknown_name("argument", name, [])));
            return unknown.map_or_else(
                || Ok(graph.add(ErasedOp::copy(), &inputs, self.outputs.len(), place.into())),
                Err,
            );
        }
        if self.op != EXTERNAL_SOURCE {
            let op = registry
                .construct(&self.op, &self.args, &|name| lookup(name).map(Node::into_operand))?;
            return Ok(graph.add(op, &inputs, self.outputs.len(), place.into()));
        }
        // Each output is fed by its own name, so each becomes a source.
        let expected = self.expectations()?;
        expected.check(self.outputs.len())?;
        let source = |(output, name): (usize, &String)| -> ErasedOp {
            let mut source = ExternalSource::fed(name);
            let layouts = expected.layout(output).cloned().into_iter().collect();
            source.external.expected = Expectations { layouts, ..expected.clone() };
            source.into_op().erased
        };
        let sources = self.outputs.iter().enumerate().map(source);
        Ok(sources.flat_map(|op| graph.add(op, &inputs, 1, place.into())).collect())
    }

    fn place(&self) -> Result<Option<Place>> {
        match self.device.as_deref() {
            None => Ok(None),
            Some("cpu") => Ok(Some(Place::Cpu)),
            // DALI's name for a decoder whose output is on the GPU.
            Some("gpu" | "mixed") => Ok(Some(Place::Gpu)),
            Some(other) => Err(Error::argument(unknown_name("device", other, ["cpu", "gpu"]))),
        }
    }

    fn expectations(&self) -> Result<Expectations> {
        let mut expected = Expectations::default();
        for (name, json) in self.args.iter().filter(|(_, json)| !json.is_null()) {
            let wrong = |phrase| Error::in_argument(name, phrase);
            match name.as_str() {
                "layout" => expected.layouts = Vec::from_json(json).map_err(wrong)?,
                "dtype" => expected.dtype = Some(DType::from_json(json).map_err(wrong)?),
                "repeat_last" => expected.repeats_last = bool::from_json(json).map_err(wrong)?,
                "ndim" => {
                    let ndim = json
                        .as_u64()
                        .ok_or_else(|| wrong(format!("expects a number of axes, but is {json}")))?;
                    expected.ndim = Some(ndim as usize);
                }
                _ => {
                    return Err(Error::argument(unknown_name(
                        "argument",
                        name,
                        ["layout", "dtype", "ndim", "repeat_last"],
                    )));
                }
            }
        }
        Ok(expected)
    }

    fn describe(
        node: &NodeDef,
        outputs: &[String],
        name: impl Fn(Port) -> String,
    ) -> Result<Vec<Self>> {
        node.fault.clone().or(node.op.fault()).map_or(Ok(()), Err)?;
        let op = node.op.name.clone();
        let device =
            node.place.map(|place| if place == Place::Gpu { "gpu" } else { "cpu" }.to_owned());
        if let Body::External(external) = &node.op.body {
            let expected = &external.expected;
            let source = |(output, name): (usize, &String)| {
                let dtype = expected.dtype.map(DType::name);
                let args = [
                    ("layout", json!(expected.layout(output))),
                    ("dtype", json!(dtype)),
                    ("ndim", json!(expected.ndim)),
                    ("repeat_last", json!(expected.repeats_last.then_some(true))),
                ];
                let args = args
                    .into_iter()
                    .filter(|(_, json)| !json.is_null())
                    .map(|(key, json)| (key.into(), json));
                Self {
                    op: op.clone(),
                    device: device.clone(),
                    inputs: Vec::new(),
                    outputs: vec![name.clone()],
                    args: args.collect(),
                }
            };
            return Ok(outputs.iter().enumerate().map(source).collect());
        }
        let mut args = node.op.constants()?;
        args.extend(
            node.arguments
                .iter()
                .map(|&(argument, port)| (argument.into(), json!({ "input": name(port) }))),
        );
        let inputs = node.inputs.iter().map(|&port| name(port).into()).collect();
        Ok(vec![Self { op, device, inputs, outputs: outputs.to_vec(), args }])
    }
}

fn find(named: &BTreeMap<&str, Node>, what: &str, name: &str) -> Result<Node> {
    named
        .get(name)
        .cloned()
        .ok_or_else(|| Error::graph(unknown_name(what, name, named.keys().copied())))
}

fn check_version(version: u64) -> Result<()> {
    if version == VERSION {
        return Ok(());
    }
    Err(Error::graph(format!(
        "unknown pipeline file version {version}; this program reads version {VERSION}"
    )))
}

/// serde's message, with the nearest name in place of its list when a name is unknown.
fn explain(error: &serde_json::Error) -> String {
    let message = error.to_string();
    let mut quoted = message.split('`').skip(1).step_by(2);
    let what = [("unknown field", "key"), ("unknown variant", "value")]
        .into_iter()
        .find(|(start, _)| message.starts_with(start));
    match (what, quoted.next()) {
        (Some((_, what)), Some(name)) => {
            format!(
                "line {}, column {}: {}",
                error.line(),
                error.column(),
                unknown_name(what, name, quoted)
            )
        }
        _ => message,
    }
}
