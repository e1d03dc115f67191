//! What the compiler makes of a graph: stages of steps.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use super::CacheArguments;
use crate::error::Site;
use crate::graph::{NodeDef, Place};
use crate::operator::{BatchKernel, DeferringNode, Route, SampleKernel};
use crate::profile::{Profiler, Timer};
use crate::random::StreamKey;
use crate::{Error, ErrorKind};

/// The index of a node's output among the values that a sample carries.
pub(crate) type ValueId = usize;

pub(crate) struct Step<A> {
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
    /// Its place among the program's caches.
    pub cache: Option<usize>,
}

pub(crate) enum SampleAction {
    Compute(Arc<dyn SampleKernel>),
    /// With its place among the program's readers.
    Read(usize),
    Route(Route),
}

pub(crate) enum BatchAction {
    Compute(Arc<dyn BatchKernel>),
    Launch(Arc<dyn SampleKernel>),
    Copy(Place),
}

/// Whole-batch steps, then steps that each sample goes through on its own.
#[derive(Default)]
pub(crate) struct Stage {
    pub barrier: Vec<Step<BatchAction>>,
    /// Values of which the per-sample steps must know whether they have one shape.
    pub whole_inputs: Vec<ValueId>,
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
        self.whole_inputs.is_empty()
            && !self.per_sample.iter().flat_map(|step| &step.reads).any(is_batchwise)
    }
}

/// What becomes of a value, which decides the memory that it is written to.
#[derive(Default)]
pub(crate) struct Destination {
    pub delivered: bool,
    pub uploaded: bool,
    /// Whether it is a file that may stay unread.
    pub unread: bool,
    /// Whether the last batch was ragged, so that a dense block for the next would likely be waste.
    pub was_ragged: AtomicBool,
}

/// A node that the executor must open, and then draws from.
pub(crate) struct Source {
    pub node: NodeDef,
    pub key: StreamKey,
    pub writes: Range<ValueId>,
}

/// An output that is another value in another order. That value is then made in the output's block.
pub(crate) struct Reordering {
    pub input: ValueId,
    pub indices: ValueId,
    pub output: ValueId,
}

pub(crate) struct Output {
    pub value: ValueId,
    pub name: String,
    pub site: Site,
}

pub(crate) struct Program {
    pub stages: Vec<Stage>,
    /// One for each value.
    pub destinations: Vec<Destination>,
    pub outputs: Vec<Output>,
    /// The readers and external sources, in the order of their nodes.
    pub sources: Vec<Source>,
    /// The external sources that no output needs. Feeding them is allowed, and does nothing.
    pub unused_names: Vec<String>,
    pub reorderings: Vec<Reordering>,
    pub caches: Vec<(Site, CacheArguments)>,
    /// The first node on the GPU.
    pub first_on_gpu: Option<Site>,
    pub profiler: Arc<Profiler>,
    /// Operators at and after a whole-batch one. Their samples may not be the sources' any more.
    pub(super) reordered: HashSet<Site>,
}

impl Program {
    /// Whether dropping the sample that `error` names would mend its batch.
    pub fn can_skip(&self, error: &Error) -> bool {
        use ErrorKind::{Argument, Decode, Input, Io, Limit, User};
        matches!(error.kind(), Argument | Input | Io | Decode | Limit | User)
            && error.sample().is_some()
            && error.site().is_some_and(|site| !self.reordered.contains(site))
    }
}
