//! The bytes behind an allocation, and which of them have been written.

use std::cell::Cell;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::os::Pages;
use crate::device::{DEVICE_COUNT, MEMORY_BYTES};
use crate::error::{Code, Result};

static BYTES_IN_USE: [AtomicU64; DEVICE_COUNT] = [const { AtomicU64::new(0) }; DEVICE_COUNT];

/// Lazy pages would let any request succeed, where a real host runs out.
const MAX_PINNED_BYTES: u64 = 64 << 30;

pub(crate) fn bytes_in_use(device: usize) -> u64 {
    BYTES_IN_USE[device].load(Relaxed)
}

pub(crate) struct Storage {
    pub values: Pages,
    /// 1 for each byte that was written. Pinned memory has none: the host's writes are unseen.
    pub written: Option<Pages>,
    pub device: usize,
}

impl Storage {
    pub fn on_device(device: usize, len: u64) -> Result<Self> {
        if len > MEMORY_BYTES - bytes_in_use(device) {
            return Err(Code::OutOfMemory.into());
        }
        let storage = Self { values: pages(len)?, written: Some(pages(len)?), device };
        BYTES_IN_USE[device].fetch_add(len, Relaxed);
        Ok(storage)
    }

    pub fn pinned(device: usize, len: u64) -> Result<Self> {
        if len > MAX_PINNED_BYTES {
            return Err(Code::OutOfMemory.into());
        }
        Ok(Self { values: pages(len)?, written: None, device })
    }

    pub fn len(&self) -> u64 {
        self.values.len() as u64
    }
}

impl Drop for Storage {
    fn drop(&mut self) {
        if self.written.is_some() {
            BYTES_IN_USE[self.device].fetch_sub(self.len(), Relaxed);
        }
    }
}

fn pages(len: u64) -> Result<Pages> {
    Ok(Pages::new(len as usize).ok_or(Code::OutOfMemory)?)
}

pub(crate) fn assign(cells: &[Cell<u8>], bytes: impl IntoIterator<Item = u8>) {
    cells.iter().zip(bytes).for_each(|(cell, byte)| cell.set(byte));
}
