//! Device and pinned memory: pools, buffers, and users' allocators.

mod arena;
mod buffer;
mod fallback;
mod growable;
mod pool;
mod region;
mod user;

pub use buffer::{Buffer, MemoryKind};
pub use fallback::{BufferRequest, MemoryPools};
pub use pool::{MemoryPool, PoolStatistics};
pub(crate) use region::DeviceRegion;
pub use user::DeviceAllocator;
pub(crate) use user::allocate_for_user;
