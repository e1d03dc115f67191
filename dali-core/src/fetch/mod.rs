//! Getting items from the user's code and bytes from slow storage, apart from the worker threads.

mod ahead;
mod in_turn;
mod loaders;
mod lookahead;

use std::sync::Arc;

use crate::data::Header;
use crate::memory::Pool;
use crate::operator::Allocator;
use crate::{Batch, DType, Error, Layout, Limits, Result, Tensor, TensorMut};

pub(crate) use ahead::ReadAhead;
pub(crate) use in_turn::InTurn;
pub use in_turn::Recall;
pub use lookahead::{Budget, Piece};
pub(crate) use lookahead::{Coming, Lookahead};

/// What was got for a reader's sample before a worker thread takes it up.
#[derive(Clone)]
pub(crate) enum Ahead {
    Outputs(Vec<Tensor>),
    Piece(Arc<Piece>),
}

/// What a source gives at one call, with an entry for each output.
#[derive(Clone)]
pub enum Item {
    /// One sample.
    Sample(Vec<Tensor>),
    /// One batch.
    Batches(Vec<Batch>),
}

impl Item {
    fn byte_len(&self) -> usize {
        let bytes = |tensors: &[Tensor]| tensors.iter().map(|it| it.header.byte_len()).sum();
        match self {
            Self::Sample(tensors) => bytes(tensors),
            Self::Batches(batches) => batches.iter().map(|batch| bytes(batch)).sum(),
        }
    }

    pub(crate) fn into_sample(self) -> Result<Vec<Tensor>> {
        let Self::Sample(tensors) = self else { return Err(Error::graph("expected a sample")) };
        Ok(tensors)
    }

    pub(crate) fn into_batches(self) -> Result<Vec<Batch>> {
        let Self::Batches(batches) = self else { return Err(Error::graph("expected a batch")) };
        Ok(batches)
    }
}

/// An item, or `None` at the end of the epoch.
pub type Fetched = Result<Option<Item>>;

/// Which item is wanted.
#[derive(Clone, Copy, Debug)]
pub struct Request {
    /// The epoch, from 0.
    pub epoch: u64,
    /// The index in the data set, or in an external source's epoch.
    pub index: usize,
    /// For the item's own random numbers. It depends on what an operator's depend on.
    pub seed: u64,
}

/// Gives items in any order, on several threads at once.
pub trait Fetch: Send + Sync {
    /// The number of calls to keep running.
    fn workers(&self) -> usize;

    /// An answer to each request, or to all up to the first end. `worker` numbers the caller.
    fn fetch(&self, worker: usize, requests: &[Request], memory: &Memory) -> Vec<Fetched>;
}

/// A pipeline's pooled memory.
#[derive(Clone)]
pub struct Memory {
    pub(crate) pool: Arc<Pool>,
    pub(crate) limits: Limits,
}

impl Memory {
    /// A tensor to fill.
    pub fn allocate(&self, dtype: DType, shape: &[usize], layout: Layout) -> Result<TensorMut> {
        Allocator::plain(&self.pool, &self.limits).allocate(0, Header::new(dtype, shape, layout))
    }
}
