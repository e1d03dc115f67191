//! A program, with what it takes to run it.

use std::sync::Arc;

use super::settings::Settings;
use super::sources::Sources;
use crate::cache::Cache;
use crate::compiler::{BatchAction, CacheArguments, Options, Program, compile};
use crate::cuda::{Resources, check_compiler};
use crate::error::Site;
use crate::fetch::Memory;
use crate::graph::Wiring;
use crate::memory::Pool;
use crate::operator::OpenReader;
use crate::order::Dealing;
use crate::{DType, Device, Result, Tensor};

pub(super) struct Runtime {
    pub program: Program,
    pub settings: Settings,
    pub pool: Arc<Pool>,
    /// `None` if no node is on the GPU.
    pub gpu: Option<Resources>,
    pub readers: Vec<OpenReader>,
    pub caches: Vec<Arc<Cache>>,
    /// Whether operators may draw random numbers.
    pub is_seeded: bool,
}

impl Runtime {
    /// Compiles `graph`, opens its sources, and finds its GPU.
    pub fn new(graph: &Wiring, settings: Settings) -> Result<(Self, Sources)> {
        let Settings { seed, shards_readers, optimize, profile, limits, .. } = settings;
        // In version 1 of checkpoints, all ranks drew the same numbers.
        let is_old = settings.checkpoint().is_some_and(|it| it.dealing() == Dealing::BySeed);
        let rank = settings.rank.filter(|_| !is_old).map_or(0, |rank| rank.id);
        let program =
            compile(graph, &Options { seed, rank, shards_readers, optimize, profile, limits })?;

        let pool = Pool::new(usize::MAX, settings.poison_buffers);
        let sources = Sources::open(&program, &settings, Memory { pool: pool.clone(), limits })?;
        let find_gpu =
            |site| settings.gpu_resources(Device::current).map_err(|error| error.at_site(site));
        let gpu = program.first_on_gpu.as_ref().map(find_gpu).transpose()?;
        let mut barriers = program.stages.iter().flat_map(|stage| &stage.barrier);
        if let Some(step) = barriers.find(|step| matches!(step.action, BatchAction::Launch(_)))
            && let Some(gpu) = &gpu
        {
            check_compiler(gpu.pool.device()).map_err(|error| error.at_site(&step.site))?;
        }
        let table = [settings.batch_size, program.destinations.len(), size_of::<Option<Tensor>>()];
        let fits = limits.sample_bytes(DType::U8, &table);
        fits.map_err(|error| error.prefixed("`batch_size` is too large for a graph of this size"))?;
        let open = |(site, it): &(Site, CacheArguments)| {
            Cache::open(it.megabytes, it.folder.as_deref())
                .map(Arc::new)
                .map_err(|error| error.at_site(site))
        };
        let caches = match &settings.inherited {
            Some(inherited) => inherited.caches.clone(),
            None => program.caches.iter().map(open).collect::<Result<_>>()?,
        };
        let readers = sources.readers.open.clone();
        Ok((Self { program, settings, pool, gpu, readers, caches, is_seeded: true }, sources))
    }
}
