//! Functions over batches, traced once and then run fused.

mod derivatives;
mod nesting;
mod shaping;

use std::fmt::Write;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use dali_core::__internal::CompiledGraph;
use dali_core::{Batch, Error, ErrorKind, Graph, Limits, Node, Result};

use nesting::Flat;
pub use nesting::{JitInputs, JitOutputs};

pub(crate) mod exports {
    pub use super::{Jit, JitInputs, JitOutputs, jit};
}

pub(crate) fn register(registry: dali_core::Registry) -> dali_core::Registry {
    registry
}

/// Makes a compiled callable of a function over nodes.
///
/// ```
/// # use dali_ops::prelude::*;
/// let error = jit(|(a, b): (Node, Node)| ((&a - &b) * (&a - &b)).apply(Mean::new()));
/// let [a, b] = [[1.0f32, 2.0], [1.0, 4.0]].map(|values| Batch::from(Tensor::new(&[2], &values).unwrap()));
/// assert_eq!(error.call((&a, &b))?.to_scalars::<f32>()?, [2.0]);
/// # Ok::<(), Error>(())
/// ```
pub fn jit<I, O: JitOutputs>(function: impl Fn(I) -> O + Send + Sync + 'static) -> Jit<I, O> {
    Jit {
        function: Box::new(function),
        cache: Mutex::default(),
        capacity: 64,
        full_shape: true,
        seed: 0,
        samples_drawn: AtomicU64::new(0),
    }
}

/// A function that is traced once for each signature: the nesting and plain values of its
/// arguments, and the types, layouts, devices and shapes of their batches.
///
/// What the function captures is fixed when it is traced. Each `Jit` has a cache of its own.
#[must_use]
pub struct Jit<I, O> {
    function: Box<dyn Fn(I) -> O + Send + Sync>,
    /// The most recently used last.
    cache: Mutex<Cache<O>>,
    capacity: usize,
    full_shape: bool,
    seed: u64,
    samples_drawn: AtomicU64,
}

type Cache<O> = Vec<(String, Arc<Entry<O>>)>;

struct Entry<O> {
    compiled: CompiledGraph,
    outputs: O,
}

impl<I, O: JitOutputs> Jit<I, O> {
    /// Whether shapes and the batch size are part of a signature, or only ranks. Default: on.
    pub fn full_shape(self, full_shape: bool) -> Self {
        Self { full_shape, ..self }
    }

    /// The most signatures to keep. The least recently used goes first. Default: 64.
    pub fn cache_capacity(self, capacity: usize) -> Self {
        Self { capacity, ..self }
    }

    /// The seed of the function's random operators, which draw anew in each call. Default: 0.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, cache: Mutex::default(), ..self }
    }

    /// Runs the function on `sample` both compiled and operator by operator, and refuses it if the
    /// results differ, as they do if it draws random numbers.
    pub fn check_input(self, sample: impl JitInputs<Traced = I>) -> Result<Self> {
        let flat = flatten(&sample)?;
        let (graph, _, outputs) = self.trace(&sample, &flat.batches);
        let eager =
            CompiledGraph::new(&graph, &flat.batches, nodes_of(&outputs), Some(self.seed), false)?;
        let (eager, compiled) =
            (self.run(&eager, &flat)?, self.run(&self.forward(&sample, &flat)?.compiled, &flat)?);
        match (0..eager.len().max(compiled.len()))
            .find(|&output| eager.get(output) != compiled.get(output))
        {
            None => Ok(self),
            Some(output) => Err(Error::new(
                ErrorKind::Graph,
                format!(
                    "jit: output {output} differs between the compiled and the eager function; it must not draw random numbers or keep state"
                ),
            )),
        }
    }

    /// The number of signatures in the cache.
    pub fn cache_size(&self) -> usize {
        self.cache().len()
    }

    /// Runs the function, on rayon's current pool or on the GPU that its inputs are on.
    pub fn call(&self, inputs: impl JitInputs<Traced = I>) -> Result<O::Batches> {
        let flat = flatten(&inputs)?;
        let entry = self.forward(&inputs, &flat)?;
        let mut batches = self.run(&entry.compiled, &flat)?.into_iter();
        Ok(entry.outputs.filled(&mut || batches.next().expect("each node has a batch")))
    }

    /// The gradient for each of the `chosen` batches of `inputs`, given the `upstream` gradient for
    /// each output. Batches count from 0 through the nesting, and maps go in the order of their keys.
    /// The others get `None`.
    pub fn gradients(
        &self,
        inputs: impl JitInputs<Traced = I>,
        chosen: &[usize],
        upstream: impl JitInputs,
    ) -> Result<Vec<Option<Batch>>> {
        let count = flatten(&inputs)?.batches.len();
        let flat = flatten(&(&inputs, &upstream))?;
        if let Some(odd) =
            chosen.iter().find(|&&input| input >= count || !flat.batches[input].dtype().is_float())
        {
            return Err(Error::argument(format!(
                "jit: `chosen` has {odd}, which is not one of the {count} input batches, or not a float one"
            )));
        }
        let entry = self.entry(format!("{chosen:?}{}", self.signature(&flat)), || {
            let (graph, nodes, outputs) = self.trace(&inputs, &flat.batches);
            let wanted: Vec<Node> = chosen.iter().map(|&input| nodes[input].clone()).collect();
            let gradients = derivatives::backward(&nodes_of(&outputs), &nodes[count..], &wanted)?;
            Ok(Entry {
                compiled: CompiledGraph::new(
                    &graph,
                    &flat.batches,
                    gradients,
                    Some(self.seed),
                    true,
                )?,
                outputs,
            })
        })?;
        let gradients = self.run(&entry.compiled, &flat)?;
        let place = |input| chosen.iter().position(|&known| known == input);
        Ok((0..count).map(|input| Some(gradients[place(input)?].clone())).collect())
    }

    /// The graph for these inputs, with what is fused.
    pub fn explain(&self, inputs: impl JitInputs<Traced = I>) -> Result<String> {
        let (graph, _, outputs) = self.trace(&inputs, &flatten(&inputs)?.batches);
        graph.pipeline(nodes_of(&outputs)).explain()
    }

    fn trace(
        &self,
        inputs: &impl JitInputs<Traced = I>,
        batches: &[Batch],
    ) -> (Graph, Vec<Node>, O) {
        let (graph, nodes) = CompiledGraph::start(batches);
        let mut rest = nodes.iter();
        let outputs = (self.function)(
            inputs.traced(&mut || rest.next().expect("each batch has a node").clone()),
        );
        (graph, nodes, outputs)
    }

    fn forward(&self, inputs: &impl JitInputs<Traced = I>, flat: &Flat) -> Result<Arc<Entry<O>>> {
        self.entry(self.signature(flat), || {
            let (graph, _, outputs) = self.trace(inputs, &flat.batches);
            Ok(Entry {
                compiled: CompiledGraph::new(
                    &graph,
                    &flat.batches,
                    nodes_of(&outputs),
                    Some(self.seed),
                    true,
                )?,
                outputs,
            })
        })
    }

    fn run(&self, compiled: &CompiledGraph, flat: &Flat) -> Result<Vec<Batch>> {
        let size = flat.batches[0].len();
        compiled.call(
            &flat.batches,
            size,
            self.samples_drawn.fetch_add(size as u64, Ordering::Relaxed),
        )
    }

    fn signature(&self, flat: &Flat) -> String {
        let mut text = format!("{}{:?}", flat.structure, Limits::for_eager_calls());
        for batch in &flat.batches {
            let (dtype, rank, layout) = (batch.dtype(), batch.rank(), batch.layout());
            _ = write!(text, "|{dtype} {rank} {layout} {:?}", batch.device());
            _ = match batch.uniform_shape() {
                _ if !self.full_shape => Ok(()),
                Some(shape) => write!(text, "{}{shape:?}", batch.len()),
                None => batch.iter().try_for_each(|sample| write!(text, "{:?}", sample.shape())),
            };
        }
        text
    }

    /// The function runs with no lock held, since it is the user's.
    fn entry(
        &self,
        signature: String,
        compile: impl FnOnce() -> Result<Entry<O>>,
    ) -> Result<Arc<Entry<O>>> {
        let known = self
            .cache()
            .iter()
            .find(|(known, _)| *known == signature)
            .map(|(_, entry)| entry.clone());
        let entry = known.map_or_else(|| compile().map(Arc::new), Ok)?;
        let mut cache = self.cache();
        cache.retain(|(known, _)| *known != signature);
        cache.push((signature, entry.clone()));
        let excess = cache.len().saturating_sub(self.capacity);
        cache.drain(..excess);
        Ok(entry)
    }

    fn cache(&self) -> MutexGuard<'_, Cache<O>> {
        self.cache.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn flatten(inputs: &impl JitInputs) -> Result<Flat> {
    let mut flat = Flat::default();
    inputs.flatten(&mut flat);
    let sizes: Vec<usize> = flat.batches.iter().map(|batch| batch.len()).collect();
    if sizes.is_empty() || sizes.iter().any(|&size| size != sizes[0]) {
        return Err(Error::input(format!(
            "jit: there must be input batches, all of one size, but their sizes are {sizes:?}"
        )));
    }
    Ok(flat)
}

fn nodes_of(outputs: &impl JitOutputs) -> Vec<Node> {
    let mut nodes = Vec::new();
    outputs.nodes(&mut nodes);
    nodes
}
