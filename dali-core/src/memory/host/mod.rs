//! Pageable memory, which holds the tensors on the CPU.

mod pool;
mod region;
mod storage;
mod streaming;

pub(crate) use pool::{POISON, Pool, SHARED_POOL};
pub(crate) use region::{Block, Region, RegionMut};
pub(crate) use streaming::copy_past_caches;
