//! Samples and batches, and the memory under them.

mod array;
mod batch;
mod dtype;
mod layout;
mod memory;
mod ownership;
mod place;
mod pool;
mod sharing;
mod storage;
mod streaming;
mod tensor;
mod views;

pub use batch::Batch;
pub use dtype::{DType, Element, past_half_ties};
pub use layout::Layout;
pub(crate) use memory::{Block, RegionMut};
pub use ownership::owned;
pub(crate) use place::Data;
pub(crate) use pool::{POISON, Pool};
pub(crate) use streaming::copy_past_caches;
pub(crate) use tensor::Header;
pub use tensor::{Origin, Tensor, TensorMut};
