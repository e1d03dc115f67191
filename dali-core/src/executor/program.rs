//! Turns a graph into stages of steps.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::builder::Settings;
use super::sources::Sources;
use crate::data::Pool;
use crate::error::Site;
use crate::graph::{NodeDef, Port, output_names};
use crate::operator::{Body, OpenReader, SampleKernel};
use crate::random::StreamKey;
use crate::{BatchOperator, Error, Result};

/// The index of a node's output among the values that a sample carries.
pub(super) type ValueId = usize;

pub(super) struct Step<A> {
    pub action: A,
    pub site: Site,
    pub key: StreamKey,
    /// The inputs, then the per-sample arguments.
    pub reads: Vec<ValueId>,
    pub input_count: usize,
    pub writes: Range<ValueId>,
    /// Values that no later step needs. Dropping them at once lets the pool reuse warm memory.
    pub frees: Vec<ValueId>,
}

pub(super) enum SampleAction {
    Compute(Arc<dyn SampleKernel>),
    /// A reader, and its place among the program's readers.
    Read(OpenReader, usize),
}

/// Whole-batch steps, then steps that each sample goes through on its own.
#[derive(Default)]
pub(super) struct Stage {
    pub barrier: Vec<Step<Arc<dyn BatchOperator>>>,
    /// Values of which the per-sample steps must know whether they have one shape.
    pub surveyed: Vec<ValueId>,
    pub per_sample: Vec<Step<SampleAction>>,
}

pub(super) struct Output {
    pub value: ValueId,
    pub name: String,
    pub site: Site,
    /// Whether the last batch was ragged, so that a dense block for the next would likely be waste.
    pub was_ragged: AtomicBool,
}

pub(super) struct Program {
    pub stages: Vec<Stage>,
    pub value_count: usize,
    pub outputs: Vec<Output>,
    pub settings: Settings,
    pub pool: Arc<Pool>,
}

impl Program {
    pub fn compile(
        nodes: &[NodeDef],
        outputs: &[Port],
        settings: Settings,
    ) -> Result<(Self, Sources)> {
        if outputs.is_empty() {
            return Err(Error::graph("a pipeline needs at least one output"));
        }
        let names = output_names(nodes)?;
        let needed = needed_nodes(nodes, outputs);
        let live = || nodes.iter().enumerate().filter(|&(index, _)| needed[index]);
        for (_, node) in live() {
            let verdict = node
                .fault
                .clone()
                .map_or_else(|| node.op.validate(node.inputs.len(), node.names.len()), Err);
            verdict.map_err(|error| error.at_site(&node.site))?;
        }

        let keys = stream_keys(nodes, settings.seed);
        let mut sources = Sources::new(&settings);
        let mut stages = vec![Stage::default()];
        let mut first_value = vec![0; nodes.len()];
        // For each node: its stage, and whether it runs in the per-sample half of it.
        let mut placed = vec![(0, false); nodes.len()];
        let mut value_count = 0;
        for (index, node) in live() {
            first_value[index] = value_count;
            let writes = value_count..value_count + node.names.len();
            value_count = writes.end;
            let reads: Vec<ValueId> =
                node.reads().map(|port| first_value[port.node] + port.output).collect();
            let (stage, after_samples) =
                node.reads().map(|port| placed[port.node]).max().unwrap_or_default();
            let key = keys[index];
            let at_node = |error: Error| error.at_site(&node.site);
            match &node.op.body {
                Body::External(external) => {
                    sources
                        .add_external(external, &node.site, &names[index], writes)
                        .map_err(at_node)?;
                }
                Body::Reader(reader) => {
                    let reader = OpenReader::new(&**reader, key).map_err(at_node)?;
                    let place = sources.add_reader(reader.clone()).map_err(at_node)?;
                    placed[index] = (stage, true);
                    stages[stage].per_sample.push(Step::new(
                        SampleAction::Read(reader, place),
                        node,
                        key,
                        reads,
                        writes,
                    ));
                }
                Body::PerSample(kernel) => {
                    let stage = stage + usize::from(after_samples && kernel.surveys_input());
                    stages.resize_with(stages.len().max(stage + 1), Stage::default);
                    stages[stage].surveyed.extend(reads.first().filter(|_| kernel.surveys_input()));
                    placed[index] = (stage, true);
                    stages[stage].per_sample.push(Step::new(
                        SampleAction::Compute(kernel.clone()),
                        node,
                        key,
                        reads,
                        writes,
                    ));
                }
                Body::WholeBatch(operator) => {
                    let stage = stage + usize::from(after_samples);
                    stages.resize_with(stages.len().max(stage + 1), Stage::default);
                    placed[index] = (stage, false);
                    stages[stage].barrier.push(Step::new(
                        operator.clone(),
                        node,
                        key,
                        reads,
                        writes,
                    ));
                }
            }
        }
        for (index, node) in nodes.iter().enumerate() {
            if !needed[index] && matches!(node.op.body, Body::External(_)) {
                sources.unused_names.extend_from_slice(&names[index]);
            }
        }

        let output = |port: &Port| Output {
            value: first_value[port.node] + port.output,
            name: names[port.node][port.output].clone(),
            site: nodes[port.node].site.clone(),
            was_ragged: AtomicBool::new(false),
        };
        let outputs = outputs.iter().map(output).collect();
        let pool = Pool::new(usize::MAX, settings.poison_buffers);
        let mut program = Self { stages, value_count, outputs, settings, pool };
        program.schedule_frees();
        Ok((program, sources))
    }

    fn schedule_frees(&mut self) {
        let mut needed_later = vec![false; self.value_count];
        self.outputs.iter().for_each(|output| needed_later[output.value] = true);
        for stage in self.stages.iter_mut().rev() {
            stage
                .per_sample
                .iter_mut()
                .rev()
                .for_each(|step| step.free_last_uses(&mut needed_later));
            stage.barrier.iter_mut().rev().for_each(|step| step.free_last_uses(&mut needed_later));
        }
    }
}

impl<A> Step<A> {
    fn new(
        action: A,
        node: &NodeDef,
        key: StreamKey,
        reads: Vec<ValueId>,
        writes: Range<ValueId>,
    ) -> Self {
        Self {
            action,
            site: node.site.clone(),
            key,
            reads,
            input_count: node.inputs.len(),
            writes,
            frees: Vec::new(),
        }
    }

    fn free_last_uses(&mut self, needed_later: &mut [bool]) {
        let touched = self.reads.iter().copied().chain(self.writes.clone());
        self.frees =
            touched.filter(|&value| !std::mem::replace(&mut needed_later[value], true)).collect();
    }
}

fn needed_nodes(nodes: &[NodeDef], outputs: &[Port]) -> Vec<bool> {
    let mut needed = vec![false; nodes.len()];
    outputs.iter().for_each(|port| needed[port.node] = true);
    for (index, node) in nodes.iter().enumerate().rev() {
        if needed[index] {
            node.reads().for_each(|port| needed[port.node] = true);
        }
    }
    needed
}

/// Keys count unused nodes too, so that the choice of outputs changes no random value.
fn stream_keys(nodes: &[NodeDef], seed: u64) -> Vec<StreamKey> {
    let mut seen = HashMap::new();
    let key = |node: &NodeDef| {
        let place = seen.entry(node.op.name.clone()).and_modify(|place| *place += 1).or_insert(0);
        StreamKey::new(seed, &node.op.name, *place, node.op.own_seed())
    };
    nodes.iter().map(key).collect()
}
