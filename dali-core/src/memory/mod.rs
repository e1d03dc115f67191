//! Memory of every kind: `host` is pageable, and the rest is device and pinned memory.

mod arena;
mod buffer;
mod fallback;
mod growable;
mod host;
mod in_stream;
mod pool;
mod region;
mod retiring;
mod user;

pub use buffer::{Buffer, MemoryKind};
pub use fallback::{BufferRequest, MemoryPools};
pub(crate) use host::{Block, POISON, Pool, Region, RegionMut, SHARED_POOL, copy_past_caches};
pub(crate) use in_stream::StreamMemory;
pub(crate) use pool::WeakPool;
pub use pool::{MemoryPool, PoolStatistics};
pub(crate) use region::DeviceRegion;
pub(crate) use retiring::Retiring;
pub use user::DeviceAllocator;
pub(crate) use user::allocate_for_user;
