//! Turns a graph into stages of steps.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::fusion::Fused;
use super::placement::Placed;
use super::profile::{Profiler, Timer};
use super::settings::Settings;
use super::sources::Sources;
use crate::cuda::{Resources, check_compiler};
use crate::data::Pool;
use crate::error::{Site, catch_panic};
use crate::fetch::Memory;
use crate::graph::{NodeDef, Place, Port};
use crate::operator::{BatchKernel, Body, DeferringNode, OpenReader, Route, SampleKernel};
use crate::order::Dealing;
use crate::random::StreamKey;
use crate::{DType, Error, ErrorKind, Result, Tensor};

/// The index of a node's output among the values that a sample carries.
pub(super) type ValueId = usize;

pub(super) struct Step<A> {
    pub action: A,
    pub site: Site,
    pub timer: Timer,
    pub key: StreamKey,
    /// The inputs, then the per-sample arguments.
    pub reads: Vec<ValueId>,
    pub input_count: usize,
    pub writes: Range<ValueId>,
    /// Values that no later step needs. Dropping them at once lets the pool reuse warm memory.
    pub frees: Vec<ValueId>,
    /// Given if it may leave its work to a later step.
    pub deferring: Option<Arc<DeferringNode>>,
}

pub(super) enum SampleAction {
    Compute(Arc<dyn SampleKernel>),
    /// A reader, and its place among the program's readers.
    Read(OpenReader, usize),
    Route(Route),
}

pub(super) enum BatchAction {
    Compute(Arc<dyn BatchKernel>),
    Launch(Arc<dyn SampleKernel>),
    Copy(Place),
}

/// Whole-batch steps, then steps that each sample goes through on its own.
#[derive(Default)]
pub(super) struct Stage {
    pub barrier: Vec<Step<BatchAction>>,
    /// Values of which the per-sample steps must know whether they have one shape.
    pub seen_whole: Vec<ValueId>,
    pub per_sample: Vec<Step<SampleAction>>,
}

impl Stage {
    pub fn uses_the_gpu(&self) -> bool {
        let is_on_gpu = |step: &Step<BatchAction>| {
            matches!(step.action, BatchAction::Launch(_) | BatchAction::Copy(Place::Gpu))
        };
        self.barrier.iter().any(is_on_gpu)
    }

    /// Whether a sample's results here are the same in any batch.
    pub fn ignores_the_batch(&self) -> bool {
        let is_batchwise =
            |value: &ValueId| self.barrier.iter().any(|step| step.writes.contains(value));
        self.seen_whole.is_empty()
            && !self.per_sample.iter().flat_map(|step| &step.reads).any(is_batchwise)
    }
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
    pub profiler: Arc<Profiler>,
    /// Whether operators may draw random numbers.
    pub is_seeded: bool,
    /// Operators at and after a whole-batch one. Their samples may not be the sources' any more.
    reordered: HashSet<Site>,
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
        let placed = Placed::new(original, outputs, &settings.limits)?;
        let (keys, pool) =
            (stream_keys(&placed, &settings), Pool::new(usize::MAX, settings.poison_buffers));
        let mut sources =
            Sources::new(&settings, Memory { pool: pool.clone(), limits: settings.limits });
        let mut program = Self {
            stages: Vec::new(),
            fates: Vec::new(),
            outputs: Vec::new(),
            pool,
            gpu: None,
            profiler: Profiler::new(settings.profile).into(),
            is_seeded: true,
            reordered: HashSet::new(),
            settings,
        };
        let (mut slots, mut reordered) =
            (vec![Slot::default(); placed.nodes.len()], vec![false; placed.nodes.len()]);
        let fusions = placed.fusions();
        for (index, node) in placed.live() {
            let fused = fusions[index].filter(|_| program.settings.optimize);
            slots[index] = program
                .add(node, keys[index], fused, &slots, &mut sources)
                .map_err(|error| error.at_site(&node.site))?;
            reordered[index] = matches!(node.op.body, Body::WholeBatch(_))
                || node.inputs.iter().any(|port| reordered[port.node]);
            program.reordered.extend(reordered[index].then(|| node.site.clone()));
        }
        let unused = placed
            .nodes
            .iter()
            .zip(&placed.needed)
            .filter(|&(node, needed)| !needed && matches!(node.op.body, Body::External(_)));
        sources
            .unused_names
            .extend(unused.flat_map(|(node, _)| node.names.iter().flatten().cloned()));
        for (port, name) in placed.outputs {
            let value = slots[port.node].first_value + port.output;
            program.fates[value].delivered = true;
            program.outputs.push(Output {
                value,
                name,
                site: placed.nodes[port.node].site.clone(),
            });
        }
        let table = [program.settings.batch_size, program.fates.len(), size_of::<Option<Tensor>>()];
        let fits = program.settings.limits.sample_bytes(DType::U8, &table);
        fits.map_err(|error| error.prefixed("`batch_size` is too large for a graph of this size"))?;
        program.schedule_frees();
        Ok((program, sources))
    }

    /// Whether dropping the sample that `error` names would mend its batch.
    pub fn can_skip(&self, error: &Error) -> bool {
        use ErrorKind::{Argument, Decode, Input, Io, Limit, User};
        matches!(error.kind(), Argument | Input | Io | Decode | Limit | User)
            && error.sample().is_some()
            && error.site().is_some_and(|site| !self.reordered.contains(site))
    }

    /// Puts a node into the earliest stage that has its inputs.
    fn add(
        &mut self,
        node: &NodeDef,
        key: StreamKey,
        fused: Option<Fused>,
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

        let timer = self.profiler.add(node.site.to_string());
        let deferring = fused.map(|fused| {
            Arc::new(DeferringNode {
                site: node.site.clone(),
                timer: Some((self.profiler.clone(), timer)),
                may_be_unfolded: fused.meets_arguments,
            })
        });
        if let Some(route) = node.op.body.facts().route {
            // Routing touches no data, so it is the same on the GPU.
            self.stage(stage).per_sample.push(Step::new(
                SampleAction::Route(route),
                node,
                timer,
                key,
                reads,
                writes,
            ));
            return Ok(Slot { first_value, time: (stage, true) });
        }
        let action = match &node.op.body {
            Body::Composite(_) => unreachable!("a graph holds only the parts of a composite"),
            Body::External(external) => {
                sources.add_external(
                    external,
                    (&node.site, key),
                    node.names.first().cloned().flatten().unwrap_or_default(),
                    writes,
                )?;
                return Ok(Slot { first_value, time: (0, false) });
            }
            Body::Reader(reader) => {
                let (reader, place) = sources.add_reader(&**reader, key)?;
                let action = SampleAction::Read(reader, place);
                self.stage(0).per_sample.push(Step::new(action, node, timer, key, reads, writes));
                return Ok(Slot { first_value, time: (0, true) });
            }
            Body::PerSample(kernel) if place == Place::Cpu => {
                let stage = if kernel.facts().needs_whole_input { next_stage } else { stage };
                self.stage(stage)
                    .seen_whole
                    .extend(reads.first().filter(|_| kernel.facts().needs_whole_input));
                let step = Step::new(
                    SampleAction::Compute(kernel.clone()),
                    node,
                    timer,
                    key,
                    reads,
                    writes,
                );
                self.stage(stage).per_sample.push(Step { deferring, ..step });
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
        self.stage(next_stage)
            .barrier
            .push(Step { deferring, ..Step::new(action, node, timer, key, reads, writes) });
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
        timer: Timer,
        key: StreamKey,
        reads: Vec<ValueId>,
        writes: Range<ValueId>,
    ) -> Self {
        Self {
            action,
            site: node.site.clone(),
            timer,
            key,
            reads,
            input_count: node.inputs.len(),
            writes,
            frees: Vec::new(),
            deferring: None,
        }
    }

    fn free_last_uses(&mut self, needed_later: &mut [bool]) {
        let touched = self.reads.iter().copied().chain(self.writes.clone());
        self.frees =
            touched.filter(|&value| !std::mem::replace(&mut needed_later[value], true)).collect();
    }
}

/// Keys count unused nodes too, so that the choice of outputs changes no random value.
fn stream_keys(placed: &Placed, settings: &Settings) -> Vec<StreamKey> {
    // Shards read different places, which tells their numbers apart. Other ranks need other keys.
    let is_sharded = placed.live().any(|(_, node)| {
        let Body::Reader(reader) = &node.op.body else { return false };
        settings.shards_readers
            || catch_panic(|| Ok(reader.sampling().num_shards > 1)).unwrap_or(false)
    });
    let is_of_version_1 = settings.checkpoint().is_some_and(|it| it.dealing() == Dealing::BySeed);
    let rank = settings.rank.filter(|_| !is_sharded && !is_of_version_1).map_or(0, |rank| rank.id);
    let mut seen = HashMap::new();
    let key = |node: &NodeDef| {
        let place = seen.entry(node.op.name.clone()).and_modify(|place| *place += 1).or_insert(0);
        let key = StreamKey::new(settings.seed, &node.op.name, *place, node.op.own_seed());
        if matches!(node.op.body, Body::Reader(_)) { key } else { key.of_rank(rank) }
    };
    placed.nodes.iter().map(key).collect()
}
