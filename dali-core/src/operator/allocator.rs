//! Memory for operators' outputs.

use std::sync::{Arc, OnceLock};

use rayon::prelude::*;

use crate::data::Header;
use crate::memory::{Block, Pool, RegionMut, copy_past_caches};
use crate::threads::in_parallel;
use crate::{Batch, Limits, MemoryPool, Result, Tensor, TensorMut};

/// Below this many bytes, sharing a copy between threads costs more than it saves.
pub(crate) const PARALLEL_COPY_BYTES: usize = 1 << 20;

/// With a few batches of this size in flight, none stays in a last-level cache.
const UNCACHED_BYTES: usize = 12 << 20;

/// The block in which one output of one batch is assembled.
///
/// Samples run depth-first, so their shapes are not known ahead. The first to arrive sizes the
/// block on the guess that all are alike, and a sample of another size goes elsewhere.
pub(crate) struct DenseOutput {
    block: OnceLock<Option<Block>>,
    samples: usize,
    /// Given if the samples will be reordered: each one's place, once that is known.
    places: Option<OnceLock<Vec<usize>>>,
}

impl DenseOutput {
    pub fn new(samples: usize) -> Self {
        Self { block: OnceLock::new(), samples, places: None }
    }

    /// One that takes no sample until it is told their [order](Self::set_order).
    pub fn reordered(samples: usize) -> Self {
        Self { places: Some(OnceLock::new()), ..Self::new(samples) }
    }

    /// `order` has each place's sample. It is ignored unless it has each sample once.
    pub fn set_order(&self, order: impl Iterator<Item = Option<usize>>) -> Option<()> {
        let (known, mut places) =
            (self.places.as_ref().filter(|it| it.get().is_none())?, vec![None; self.samples]);
        for (place, sample) in order.enumerate() {
            *places.get_mut(sample?)? = Some(place);
        }
        known.set(places.into_iter().collect::<Option<_>>()?).ok()
    }

    fn slot(&self, allocator: &Allocator<'_>, len: usize) -> Option<RegionMut> {
        let place = match &self.places {
            Some(places) => places.get()?[allocator.index],
            None => allocator.index,
        };
        let allocate = || {
            Some(Block::new(allocator.region(len.checked_mul(self.samples)?).ok()?, self.samples))
        };
        self.block.get_or_init(allocate).as_ref()?.take(place, len)
    }
}

/// Allocates the outputs of one operator for one sample.
#[derive(Clone, Copy)]
pub(crate) struct Allocator<'a> {
    pub pool: &'a Arc<Pool>,
    /// Takes the place of `pool` for outputs that will be uploaded.
    pub pinned: Option<&'a MemoryPool>,
    pub limits: &'a Limits,
    /// For each output of the operator, its block if it should be dense.
    pub dense: &'a [Option<DenseOutput>],
    /// The sample's place in its batch.
    pub index: usize,
}

impl<'a> Allocator<'a> {
    pub fn plain(pool: &'a Arc<Pool>, limits: &'a Limits) -> Self {
        Self { pool, pinned: None, limits, dense: &[], index: 0 }
    }

    pub fn allocate(&self, output: usize, header: Header) -> Result<TensorMut> {
        header.layout.check_rank(header.shape.len())?;
        let len = self.limits.sample_bytes(header.dtype, &header.shape)?;
        let dense = self.dense.get(output).and_then(Option::as_ref);
        let slot = dense.filter(|dense| dense.samples > 1).and_then(|dense| dense.slot(self, len));
        let mut tensor = TensorMut::new(header, slot.map_or_else(|| self.region(len), Ok)?);
        tensor.outlives_cache =
            dense.is_some_and(|dense| len.saturating_mul(dense.samples) >= UNCACHED_BYTES);
        Ok(tensor)
    }

    fn region(&self, len: usize) -> Result<RegionMut> {
        match self.pinned {
            Some(pinned) => Ok(self.pool.poisoned(pinned.host_region(len)?)),
            None => self.pool.allocate(len),
        }
    }
}

/// Copies samples of one shape into one block, unless they are in one already.
pub(crate) fn make_dense(batch: Batch, pool: &Arc<Pool>) -> Result<Batch> {
    if batch.uniform_shape().is_none() || batch.is_dense() {
        Ok(batch)
    } else {
        dense_copy(&batch, pool)
    }
}

/// `batch` in pageable memory. A framework's copy from pinned memory returns before it has read, and
/// nothing would tell the pool when it has.
pub(crate) fn unpinned(batch: Batch, pool: &Arc<Pool>) -> Result<Batch> {
    if !batch.iter().any(|sample| sample.data.is_pinned()) {
        return Ok(batch);
    }
    if batch.uniform_shape().is_some() && !batch[0].is_empty() {
        return dense_copy(&batch, pool);
    }
    let copy = |sample: &Tensor| sample.copied_into(pool.allocate(sample.header.byte_len())?);
    Batch::new(in_parallel(|| batch.par_iter().map(copy).collect::<Result<Vec<_>>>())?)
}

fn dense_copy(batch: &Batch, pool: &Arc<Pool>) -> Result<Batch> {
    let len = batch[0].header.byte_len();
    let block = Block::new(pool.allocate(len.saturating_mul(batch.len()))?, batch.len());
    let copy = |(index, sample): (usize, &Tensor)| {
        let region = block.take(index, len).expect("a new block");
        match len * batch.len() {
            UNCACHED_BYTES.. => sample.copied_by(region, copy_past_caches),
            _ => sample.copied_into(region),
        }
    };
    let samples = batch.par_iter().enumerate().with_min_len(PARALLEL_COPY_BYTES / len);
    Batch::new(in_parallel(|| samples.map(copy).collect::<Result<Vec<_>>>())?)
}
