//! A graph that runs when it is called, on the caller's threads.

use std::sync::Arc;

use super::job::Job;
use super::runtime::Runtime;
use super::settings::Settings;
use super::sources::Row;
use crate::compiler::ValueId;
use crate::random::Position;
use crate::{Batch, Device, Error, ExternalSource, Graph, Limits, Node, Result};

/// A graph that has been checked, placed and fused, for inputs on fixed devices.
pub struct CompiledGraph {
    runtime: Arc<Runtime>,
    /// For each input, its value unless no output needs it.
    inputs: Vec<Option<ValueId>>,
}

impl CompiledGraph {
    /// A graph with a node for each of `inputs`.
    pub fn start(inputs: &[Batch]) -> (Graph, Vec<Node>) {
        let graph = Graph::new();
        let source = |(place, input): (usize, &Batch)| {
            let node = graph.source(ExternalSource::fed(&input_name(place)).dtype(input.dtype()));
            if input.device().is_some() { node.gpu() } else { node }
        };
        let nodes = graph.at_place("an input", || inputs.iter().enumerate().map(source).collect());
        (graph, nodes)
    }

    /// Compiles a graph from [`start`](Self::start). With no `seed`, random operators fail.
    pub fn new(
        graph: &Graph,
        inputs: &[Batch],
        outputs: Vec<Node>,
        seed: Option<u64>,
        optimize: bool,
    ) -> Result<Self> {
        Self::on(inputs.iter().find_map(Batch::device), graph, inputs, outputs, (seed, optimize))
    }

    pub(crate) fn on(
        device: Option<Device>,
        graph: &Graph,
        inputs: &[Batch],
        outputs: Vec<Node>,
        (seed, optimize): (Option<u64>, bool),
    ) -> Result<Self> {
        let limits = Limits { max_gpu_bytes: None, ..Limits::for_eager_calls() };
        let settings =
            Settings { seed: seed.unwrap_or(0), optimize, limits, device, ..Settings::default() };
        let (nodes, outputs) = graph.snapshot(outputs);
        let (mut runtime, sources) = Runtime::new(&(nodes, outputs?), settings)?;
        (runtime.pool, runtime.is_seeded) = (crate::memory::SHARED_POOL.clone(), seed.is_some());
        let value = |place| {
            sources
                .fed
                .iter()
                .find(|slot| slot.name == input_name(place))
                .map(|slot| slot.writes.start)
        };
        let inputs: Vec<_> = (0..inputs.len()).map(value).collect();
        if !sources.has_only_fed() || inputs.iter().flatten().count() != sources.fed.len() {
            return Err(Error::graph("readers and external sources run only in a pipeline"));
        }
        Ok(Self { runtime: Arc::new(runtime), inputs })
    }

    /// Runs it on `size` samples. `first` is the place of the first in the random streams.
    pub fn call(&self, inputs: &[Batch], size: usize, first: u64) -> Result<Vec<Batch>> {
        self.call_at(inputs, size, Position { epoch: 0, index: first })
    }

    pub(crate) fn call_at(
        &self,
        inputs: &[Batch],
        size: usize,
        first: Position,
    ) -> Result<Vec<Batch>> {
        self.runtime.pool.age();
        let row = |sample: usize| {
            let mut row = Row::new(
                Position { index: first.index + sample as u64, ..first },
                self.runtime.program.destinations.len(),
            );
            let used = inputs
                .iter()
                .zip(&self.inputs)
                .filter_map(|(input, value)| Some((input, (*value)?)));
            used.for_each(|(input, value)| row.values[value] = Some(input[sample].clone()));
            row
        };
        Job::run_here(self.runtime.clone(), (0..size).map(row).collect())
    }
}

fn input_name(place: usize) -> String {
    format!("input_{place}")
}
