//! Choosing a pipeline's settings.

use std::collections::BTreeMap;
use std::marker::PhantomData;
use std::sync::Arc;

use crate::compiler::Placed;
use crate::executor::Settings;
use crate::graph::{NodeDef, Port};
use crate::operator::Body;
use crate::order::Shard;
use crate::spelling::unknown_name;
use crate::{
    Checkpoint, Device, DeviceAllocator, Error, ExternalSource, Graph, LastBatch, Limits,
    MemoryPool, Pipeline, Ports, Result,
};

/// A graph with chosen outputs, and the settings to run it with.
#[must_use]
pub struct PipelineBuilder<P> {
    pub(crate) nodes: Vec<NodeDef>,
    pub(crate) outputs: Result<Vec<Port>>,
    pub(crate) settings: Settings,
    ports: PhantomData<fn() -> P>,
}

impl<P: Ports> PipelineBuilder<P> {
    /// The most samples in a batch. Default: 1.
    pub fn batch_size(mut self, batch_size: usize) -> Self {
        self.settings.batch_size = batch_size;
        self
    }

    /// The seed of every random operator that has none of its own. Default: 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.settings.seed = seed;
        self
    }

    /// The number of worker threads. It never changes results. Default: one for each core.
    pub fn threads(mut self, threads: usize) -> Self {
        self.settings.threads = threads;
        self
    }

    /// The batches to keep in the making or waiting to be taken. More are started if it takes more
    /// to keep the threads busy, but a callback runs no further ahead than a number given here.
    /// Default: 2.
    pub fn prefetch(mut self, batches: usize) -> Self {
        self.settings.prefetch = Some(batches);
        self
    }

    /// What becomes of a short last batch. Default: it is delivered.
    pub fn last_batch(mut self, policy: LastBatch) -> Self {
        self.settings.last_batch = policy;
        self
    }

    /// Skips up to this many bad samples in each epoch. A skipped sample leaves every output, and
    /// its batch fills up from the following ones. Default: 0.
    pub fn max_bad_samples(mut self, count: u64) -> Self {
        self.settings.max_bad_samples = count;
        self
    }

    /// Calls `report`, on the consumer's thread, with the error of each skipped sample. Default:
    /// a warning on standard error.
    pub fn on_skip(mut self, report: impl Fn(&Error) + Send + Sync + 'static) -> Self {
        self.settings.on_skip = Arc::new(report);
        self
    }

    /// The first epoch. Default: 0.
    pub fn start_epoch(mut self, epoch: u64) -> Self {
        self.settings.start_epoch = epoch;
        self
    }

    /// Goes on after the last batch that was delivered before `checkpoint`, whatever `start_epoch`
    /// is. `build` refuses a checkpoint of other data, another graph or other settings.
    pub fn resume(mut self, checkpoint: &Checkpoint) -> Self {
        self.settings.resume = Some(checkpoint.clone());
        self
    }

    /// Makes this the pipeline of one of `ranks` processes that train together. A reader with no
    /// shards of its own takes the rank's, random numbers differ from rank to rank, and any rank's
    /// checkpoint resumes it, also one from another number of ranks.
    pub fn rank(mut self, rank: usize, ranks: usize) -> Self {
        self.settings.rank = Some(Shard { id: rank, count: ranks });
        self
    }

    /// Whether the [`rank`](Self::rank) shards the readers. Default: on.
    #[doc(hidden)]
    pub fn shards_readers(mut self, shards: bool) -> Self {
        self.settings.shards_readers = shards;
        self
    }

    /// Whether each epoch starts a collection again. Default: off.
    #[doc(hidden)]
    pub fn rewinds_collections(mut self, rewinds: bool) -> Self {
        self.settings.rewinds_collections = rewinds;
        self
    }

    /// Whether prefetching waits for the first request. Default: off.
    #[doc(hidden)]
    pub fn paused(mut self, is_paused: bool) -> Self {
        self.settings.is_paused = is_paused;
        self
    }

    /// Times each operator, for [`Pipeline::statistics`] and [`Pipeline::save_trace`]. Default: off.
    pub fn profile(mut self, profile: bool) -> Self {
        self.settings.profile = profile;
        self
    }

    /// Fuses neighbouring operators, as [`explain`](Self::explain) shows. It never changes results.
    /// Default: on.
    pub fn optimize(mut self, optimize: bool) -> Self {
        self.settings.optimize = optimize;
        self
    }

    /// Changes the limits on sample and window sizes.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.settings.limits = limits;
        self
    }

    /// The GPU for the nodes that run on one. Default: that of the pools, or the
    /// [current](Device::current) one when the pipeline is built.
    pub fn device(mut self, device: Device) -> Self {
        self.settings.device = Some(device);
        self
    }

    /// Takes device or pinned memory from `pool`, and not from the GPU's default pool of that kind.
    /// A batch that does not fit in it is an error.
    pub fn memory_pool(mut self, pool: MemoryPool) -> Self {
        self.settings.pools = self.settings.pools.with(pool);
        self
    }

    /// Takes the memory of outputs on the GPU from `allocator`.
    pub fn allocator(mut self, allocator: Arc<dyn DeviceAllocator>) -> Self {
        self.settings.allocator = Some(allocator);
        self
    }

    /// Makes one endless stream: a source that ends starts its next epoch at once, and batches
    /// fill across the joins. Default: off.
    pub fn continuous(mut self, continuous: bool) -> Self {
        self.settings.continuous = continuous;
        self
    }

    /// Fills every buffer with junk before use, which exposes an operator that leaves part of an
    /// output unwritten. For tests. Default: off.
    pub fn poison_buffers(mut self, poison: bool) -> Self {
        self.settings.poison_buffers = poison;
        self
    }

    /// Makes the external source called `name` draw from `source`. This is how a pipeline loaded
    /// from a file gets a callback or an iterator. Its layout, type and rank settings stay, unless
    /// `source` has its own.
    pub fn attach(mut self, name: &str, source: ExternalSource) -> Self {
        let externals =
            self.nodes.iter_mut().filter_map(|node| match (&mut node.op.body, &node.names[..]) {
                (Body::External(external), [Some(known)]) => Some((known.as_str(), external)),
                _ => None,
            });
        let mut externals: BTreeMap<_, _> = externals.collect();
        match externals.remove(name) {
            Some(external) => {
                let (new, old) = (source.external.expected, &mut external.expected);
                external.factory = source.external.factory;
                old.dtype = new.dtype.or(old.dtype);
                old.ndim = new.ndim.or(old.ndim);
                if !new.layouts.is_empty() {
                    old.layouts = new.layouts;
                }
            }
            None => {
                self.outputs =
                    Err(Error::graph(unknown_name("external source", name, externals.into_keys())))
            }
        }
        self
    }

    /// The graph as it will run, one line for each node. It opens no data and needs no GPU.
    pub fn explain(&self) -> Result<String> {
        Ok(self.placed()?.to_text(self.settings.optimize))
    }

    /// As [`explain`](Self::explain), in Graphviz's DOT language.
    pub fn explain_dot(&self) -> Result<String> {
        Ok(self.placed()?.to_dot(self.settings.optimize))
    }

    fn placed(&self) -> Result<Placed> {
        Placed::new(
            &self.nodes,
            &self.outputs.clone()?,
            &self.settings.limits,
            self.settings.optimize,
        )
    }

    /// Validates the graph, opens its readers, and starts prefetching.
    pub fn build(self) -> Result<Pipeline<P>> {
        self.settings.check()?;
        Pipeline::start((self.nodes, self.outputs?), self.settings)
    }
}

impl Graph {
    /// Starts a pipeline that computes `outputs`: one node, an array or a `Vec`.
    /// Nodes that the outputs do not need are left out.
    pub fn pipeline<P: Ports>(&self, outputs: P) -> PipelineBuilder<P> {
        let (nodes, outputs) = self.snapshot(outputs.into_nodes());
        PipelineBuilder { nodes, outputs, settings: Settings::default(), ports: PhantomData }
    }
}

impl<P: Ports> Pipeline<P> {
    /// A builder with this pipeline's settings, open data sets, callbacks and fed batches, whose
    /// pipeline loses nothing that this one has prefetched. It starts paused, from the settings'
    /// own start or, if it `goes_on`, from where this one stands. This one must then be dropped.
    #[doc(hidden)]
    pub fn successor(&self, goes_on: bool) -> Result<PipelineBuilder<P>> {
        let ((nodes, outputs), settings) = self.hand_over(goes_on)?;
        Ok(PipelineBuilder { nodes, outputs: Ok(outputs), settings, ports: PhantomData })
    }
}
