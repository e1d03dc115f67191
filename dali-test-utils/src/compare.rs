//! Running one operator in every way, and comparing the results.

use std::fmt::Display;

use dali_core::{
    Batch, Eager, ErrorKind, ExternalSource, Generator, Graph, Node, Op, PipelineBuilder,
    PipelineFile, Registry,
};

use crate::{Mismatch, check_batch};

const SEED: u64 = 0;

/// Starts a check that `operator` gives the same bits eagerly as in pipelines of 1 and of 4 threads.
///
/// The pipelines fill their buffers with junk first, so an output that is not written in full
/// fails. Arguments must be constants. With inputs on a GPU, all of it runs there.
pub fn compare_eager_with_pipeline(operator: impl Eager, inputs: &[Batch]) -> Comparison {
    Comparison::new(operator, inputs)
}

/// A comparison of ways to run an operator.
#[must_use = "nothing is checked until `assert` or `result` is called"]
pub struct Comparison {
    operator: Op<Vec<Node>>,
    inputs: Vec<Batch>,
    batch_size: usize,
    registry: Option<Registry>,
}

impl Comparison {
    pub(crate) fn new(operator: impl Eager, inputs: &[Batch]) -> Self {
        let batch_size = inputs.first().map_or(8, |input| input.len());
        Self {
            operator: operator.with_all_outputs(),
            inputs: inputs.to_vec(),
            batch_size,
            registry: None,
        }
    }

    /// The batch size for an operator with no inputs. Default: 8.
    pub fn batch_size(mut self, batch_size: usize) -> Self {
        self.batch_size = batch_size;
        self
    }

    /// Also runs the pipeline after saving it as a file and loading it with `registry`.
    pub fn reloaded(mut self, registry: Registry) -> Self {
        self.registry = Some(registry);
        self
    }

    /// Panics with the first mismatch or error.
    #[track_caller]
    pub fn assert(self) {
        if let Err(mismatch) = self.result() {
            panic!("{mismatch}");
        }
    }

    /// The first mismatch or error, if there is one.
    pub fn result(self) -> Result<(), Mismatch> {
        let eager = self.run_eagerly()?;
        for threads in [1, 4] {
            self.compare(
                format!("a pipeline of {threads} threads"),
                &self.run(self.wire().threads(threads))?,
                &eager,
            )?;
        }
        if let Some(registry) = &self.registry {
            let reloaded =
                PipelineFile::from_json(&self.wire().to_file()?.to_json())?.wire(registry)?;
            self.compare("a reloaded pipeline", &self.run(reloaded)?, &eager)?;
        }
        Ok(())
    }

    pub(crate) fn run_eagerly(&self) -> dali_core::Result<Vec<Batch>> {
        let mut generator = Generator::new(SEED);
        if !self.inputs.is_empty() {
            return self.operator.run_with(&mut generator, &self.inputs[..]);
        }
        match self.operator.batches(self.batch_size) {
            Err(not_a_reader) if not_a_reader.kind() == ErrorKind::Graph => {
                self.operator.generate(&mut generator, self.batch_size)
            }
            batches => batches?.next().expect("a data set is never empty"),
        }
    }

    pub(crate) fn wire(&self) -> PipelineBuilder<Vec<Node>> {
        let graph = Graph::new();
        let inputs = (0..self.inputs.len()).map(|place| {
            let input = graph.source(ExternalSource::fed(&input_name(place)));
            if self.inputs[place].device().is_some() { input.gpu() } else { input }
        });
        let outputs = graph.apply(self.operator.clone(), inputs);
        let builder = graph.pipeline(outputs).batch_size(self.batch_size).seed(SEED);
        self.inputs
            .iter()
            .find_map(Batch::device)
            .into_iter()
            .fold(builder, PipelineBuilder::device)
    }

    pub(crate) fn run(&self, builder: PipelineBuilder<Vec<Node>>) -> dali_core::Result<Vec<Batch>> {
        let mut pipeline = builder.prefetch(1).poison_buffers(true).build()?;
        for (place, input) in self.inputs.iter().enumerate() {
            pipeline.feed_input(&input_name(place), input.clone())?;
        }
        Ok(pipeline.run()?.expect("an epoch has a first batch"))
    }

    fn compare(
        &self,
        way: impl Display,
        outputs: &[Batch],
        eager: &[Batch],
    ) -> Result<(), Mismatch> {
        for (place, (output, eager)) in outputs.iter().zip(eager).enumerate() {
            let verdict = check_batch(output, eager).layout(&eager.layout()).result();
            let verdict = verdict.and_then(|()| {
                (output == eager)
                    .then_some(())
                    .ok_or(Mismatch("equal values have other bits".into()))
            });
            let name = self.operator.name();
            verdict.map_err(|cause| {
                Mismatch(format!(
                    "{name}, output {place}, from {way} against the eager call: {cause}"
                ))
            })?;
        }
        Ok(())
    }
}

fn input_name(place: usize) -> String {
    format!("input_{place}")
}
