//! The compiler's passes. They run in the order `placement`, `branches`, `keys`, `fusion`,
//! `caching`, `stages`.

mod branches;
mod caching;
mod fusion;
mod keys;
mod placement;
mod stages;

pub(crate) use caching::CacheArguments;
pub(super) use fusion::Fused;
pub(super) use keys::stream_keys;
pub(crate) use placement::Placed;
