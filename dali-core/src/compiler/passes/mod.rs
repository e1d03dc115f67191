//! The compiler's passes. They run in the order `placement`, `branches`, `keys`, `fusion`, `stages`.

mod branches;
mod fusion;
mod keys;
mod placement;
mod stages;

pub(super) use fusion::Fused;
pub(super) use keys::stream_keys;
pub(crate) use placement::Placed;
