//! Byte ranges of shared blocks of device memory.

use std::any::Any;
use std::sync::{Arc, Mutex};

use super::pool::Lease;
use super::retiring::{Owner, Retiring};
use crate::cuda::driver::Stream;
use crate::{Device, lock};

struct DeviceBlock {
    device: Device,
    /// The user's streams that may still be reading the block.
    readers: Mutex<Vec<Stream>>,
    len: usize,
    /// Frees the memory when it is dropped.
    owner: Owner,
}

impl Drop for DeviceBlock {
    fn drop(&mut self) {
        let readers = std::mem::take(&mut *lock(&self.readers));
        if !readers.is_empty() {
            let owner = std::mem::replace(&mut self.owner, Box::new(()));
            let is_pooled = owner.is::<Lease>();
            Retiring::add(self.device, &readers, self.len, owner, is_pooled);
        }
    }
}

#[derive(Clone)]
pub(crate) struct DeviceRegion {
    block: Arc<DeviceBlock>,
    address: u64,
    len: usize,
}

impl DeviceRegion {
    pub fn new(device: Device, address: u64, len: usize, owner: impl Any + Send + Sync) -> Self {
        Self {
            block: Arc::new(DeviceBlock {
                device,
                readers: Mutex::default(),
                len,
                owner: Box::new(owner),
            }),
            address,
            len,
        }
    }

    pub fn device(&self) -> Device {
        self.block.device
    }

    pub fn address(&self) -> u64 {
        self.address
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn part(&self, start: usize, len: usize) -> Self {
        assert!(start <= self.len && len <= self.len - start);
        Self { block: self.block.clone(), address: self.address + start as u64, len }
    }

    /// With the regions that adjoin it, `len` bytes in all.
    pub fn extended(&self, len: usize) -> Self {
        Self { len, ..self.clone() }
    }

    pub fn adjoins(&self, next: &Self) -> bool {
        Arc::ptr_eq(&self.block, &next.block) && self.address + self.len as u64 == next.address
    }

    pub fn is_owned_by<T: Any>(&self) -> bool {
        self.block.owner.is::<T>()
    }

    /// What tells its block from others, and the regions in that, or 0 if a `Foreign` owns it.
    pub fn buffer_and_holders<Foreign: Any>(&self) -> (usize, usize) {
        let holders =
            if self.is_owned_by::<Foreign>() { 0 } else { Arc::strong_count(&self.block) };
        (self.block_id(), holders)
    }

    pub fn block_id(&self) -> usize {
        Arc::as_ptr(&self.block).addr()
    }

    /// Whether nothing else holds any part of its block.
    pub fn is_alone(&self) -> bool {
        Arc::strong_count(&self.block) == 1
    }

    pub fn keep_for(&self, stream: Stream) {
        let mut readers = lock(&self.block.readers);
        if !readers.iter().any(|known| known.raw() == stream.raw()) {
            readers.push(stream);
        }
    }
}
