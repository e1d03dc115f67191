//! Turns a graph into stages of steps.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::builder::Settings;
use super::placement::Placed;
use super::sources::Sources;
use crate::cuda::{Resources, check_compiler};
use crate::data::Pool;
use crate::error::Site;
use crate::graph::{NodeDef, Place, Port, output_names};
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

pub(super) enum BatchAction {
    Compute(Arc<dyn BatchOperator>),
    Launch(Arc<dyn SampleKernel>),
    Copy(Place),
}

/// Whole-batch steps, then steps that each sample goes through on its own.
#[derive(Default)]
pub(super) struct Stage {
    pub barrier: Vec<Step<BatchAction>>,
    /// Values of which the per-sample steps must know whether they have one shape.
    pub surveyed: Vec<ValueId>,
    pub per_sample: Vec<Step<SampleAction>>,
}

/// What becomes of a value, which decides the memory that it is written to.
#[derive(Default)]
pub(super) struct Fate {
    pub delivered: bool,
    pub uploaded: bool,
    /// Whether the last batch was ragged, so that a dense block for the next would likely be waste.
    pub was_ragged: AtomicBool,
}

pub(super) struct Output {
    pub value: ValueId,
    pub name: String,
    pub site: Site,
}

pub(super) struct Program {
    pub stages: Vec<Stage>,
    /// One for each value.
    pub fates: Vec<Fate>,
    pub outputs: Vec<Output>,
    pub settings: Settings,
    pub pool: Arc<Pool>,
    /// `None` if no node is on the GPU.
    pub gpu: Option<Resources>,
}

/// A node's first value, and when it runs: its stage, and whether in the per-sample half of that.
#[derive(Clone, Copy, Default)]
struct Slot {
    first_value: ValueId,
    time: (usize, bool),
}

impl Program {
    pub fn compile(
        original: &[NodeDef],
        outputs: &[Port],
        settings: Settings,
    ) -> Result<(Self, Sources)> {
        if outputs.is_empty() {
            return Err(Error::graph("a pipeline needs at least one output"));
        }
        let mut named = original.to_vec();
        for (node, names) in named.iter_mut().zip(output_names(original)?) {
            node.names = names.into_iter().map(Some).collect();
        }
        let placed = Placed::new(&named);
        let (nodes, ports) =
            (&placed.nodes, outputs.iter().map(|&port| placed.port(port)).collect::<Vec<_>>());
        let needed = needed_nodes(nodes, &ports);
        let live = || nodes.iter().enumerate().filter(|&(index, _)| needed[index]);
        for (_, node) in live() {
            let verdict = node
                .fault
                .clone()
                .map_or_else(|| node.op.validate(node.inputs.len(), node.names.len()), Err);
            verdict.map_err(|error| error.at_site(&node.site))?;
        }

        let (keys, mut sources) = (stream_keys(nodes, settings.seed), Sources::new(&settings));
        let pool = Pool::new(usize::MAX, settings.poison_buffers);
        let mut program = Self {
            stages: Vec::new(),
            fates: Vec::new(),
            outputs: Vec::new(),
            settings,
            pool,
            gpu: None,
        };
        let mut slots = vec![Slot::default(); nodes.len()];
        for (index, node) in live() {
            slots[index] = program
                .add(node, keys[index], &slots, &mut sources)
                .map_err(|error| error.at_site(&node.site))?;
        }
        for (node, _) in nodes
            .iter()
            .zip(&needed)
            .filter(|&(node, needed)| !needed && matches!(node.op.body, Body::External(_)))
        {
            sources.unused_names.extend(node.names.iter().flatten().cloned());
        }
        for (output, port) in outputs.iter().zip(ports) {
            let (value, node) = (slots[port.node].first_value + port.output, &named[output.node]);
            program.fates[value].delivered = true;
            let name = node.names[output.output].clone().unwrap_or_default();
            program.outputs.push(Output { value, name, site: node.site.clone() });
        }
        program.schedule_frees();
        Ok((program, sources))
    }

    /// Puts a node into the earliest stage that has its inputs.
    fn add(
        &mut self,
        node: &NodeDef,
        key: StreamKey,
        slots: &[Slot],
        sources: &mut Sources,
    ) -> Result<Slot> {
        let writes = self.fates.len()..self.fates.len() + node.names.len();
        self.fates.resize_with(writes.end, Fate::default);
        let reads: Vec<ValueId> =
            node.reads().map(|port| slots[port.node].first_value + port.output).collect();
        let (stage, after_samples) =
            node.reads().map(|port| slots[port.node].time).max().unwrap_or_default();
        let (first_value, next_stage) = (writes.start, stage + usize::from(after_samples));
        let place = node.place.unwrap_or(Place::Cpu);
        if place == Place::Gpu && self.gpu.is_none() {
            self.gpu = Some(self.settings.gpu_resources()?);
        }

        let action = match &node.op.body {
            Body::External(external) => {
                sources.add_external(
                    external,
                    &node.site,
                    node.names.first().cloned().flatten().unwrap_or_default(),
                    writes,
                )?;
                return Ok(Slot { first_value, time: (0, false) });
            }
            Body::Reader(reader) => {
                let reader = OpenReader::new(&**reader, key)?;
                let action = SampleAction::Read(reader.clone(), sources.add_reader(reader)?);
                self.stage(0).per_sample.push(Step::new(action, node, key, reads, writes));
                return Ok(Slot { first_value, time: (0, true) });
            }
            Body::PerSample(kernel) if place == Place::Cpu => {
                let stage = if kernel.surveys_input() { next_stage } else { stage };
                self.stage(stage).surveyed.extend(reads.first().filter(|_| kernel.surveys_input()));
                self.stage(stage).per_sample.push(Step::new(
                    SampleAction::Compute(kernel.clone()),
                    node,
                    key,
                    reads,
                    writes,
                ));
                return Ok(Slot { first_value, time: (stage, true) });
            }
            Body::PerSample(kernel) => {
                check_compiler().map(|()| BatchAction::Launch(kernel.clone()))?
            }
            Body::WholeBatch(operator) => BatchAction::Compute(operator.clone()),
            Body::Copy => {
                self.fates[reads[0]].uploaded |= place == Place::Gpu;
                BatchAction::Copy(place)
            }
        };
        self.stage(next_stage).barrier.push(Step::new(action, node, key, reads, writes));
        Ok(Slot { first_value, time: (next_stage, false) })
    }

    fn stage(&mut self, index: usize) -> &mut Stage {
        self.stages.resize_with(self.stages.len().max(index + 1), Stage::default);
        &mut self.stages[index]
    }

    fn schedule_frees(&mut self) {
        let mut needed_later: Vec<bool> = self.fates.iter().map(|fate| fate.delivered).collect();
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
