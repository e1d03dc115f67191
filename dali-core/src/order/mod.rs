//! Which sample comes next, on which shard.
//!
//! An epoch is a row of *places*. The `sampler` puts a sample at each, and a `shard` reads a run of
//! them. A sample's random numbers go by its place, so they stay when the shards are cut anew.

mod block_shuffle;
mod blocks;
mod lengths;
mod mix;
mod progress;
mod sampler;
mod sampling;
mod shard;

pub use blocks::{Blocks, Extent};
pub(crate) use progress::{Cursor, EpochRest};
pub(crate) use sampler::{Dealing, Order, Sampler};
pub use sampling::Sampling;
pub(crate) use shard::{Places, Shard};
