//! A graph that runs when it is called, on the caller's threads.

use std::sync::Arc;

use super::job::Job;
use super::program::{Program, ValueId};
use super::sources::Row;
use crate::random::Position;
use crate::{Batch, Error, ExternalSource, Graph, Limits, Node, Result};

/// A graph that has been checked, placed and fused, for inputs on fixed devices.
pub struct CompiledGraph {
    program: Arc<Program>,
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
        let mut builder = graph
            .pipeline(outputs)
            .seed(seed.unwrap_or(0))
            .optimize(optimize)
            .limits(Limits::for_eager_calls());
        builder.settings.device = inputs.iter().find_map(Batch::device);
        let (mut program, sources) =
            Program::compile(&builder.nodes, &builder.outputs?, builder.settings)?;
        (program.pool, program.is_seeded) = (crate::eager::POOL.clone(), seed.is_some());
        let value = |place| {
            sources
                .fed
                .iter()
                .find(|inlet| inlet.name == input_name(place))
                .map(|inlet| inlet.writes.start)
        };
        let inputs: Vec<_> = (0..inputs.len()).map(value).collect();
        if !sources.has_only_fed() || inputs.iter().flatten().count() != sources.fed.len() {
            return Err(Error::graph("readers and external sources run only in a pipeline"));
        }
        Ok(Self { program: Arc::new(program), inputs })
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
        self.program.pool.age();
        let row = |sample: usize| {
            let mut row = Row::new(
                Position { index: first.index + sample as u64, ..first },
                self.program.fates.len(),
            );
            let used = inputs
                .iter()
                .zip(&self.inputs)
                .filter_map(|(input, value)| Some((input, (*value)?)));
            used.for_each(|(input, value)| row.values[value] = Some(input[sample].clone()));
            row
        };
        Job::run_here(self.program.clone(), (0..size).map(row).collect())
    }
}

fn input_name(place: usize) -> String {
    format!("input_{place}")
}
