//! The device memory that one stream's work touches. A stream works in order, so a block that
//! nothing else holds any more can serve its next operator with no wait.

use std::collections::HashMap;

use super::{DeviceRegion, MemoryPool};
use crate::Result;

#[derive(Default)]
pub(crate) struct StreamMemory {
    /// The whole blocks that were taken for this stream.
    own: Vec<DeviceRegion>,
    /// Blocks from elsewhere that it reads.
    borrowed: HashMap<usize, DeviceRegion>,
}

impl StreamMemory {
    /// Keeps the block of `region` from being freed.
    pub fn hold(&mut self, region: &DeviceRegion) {
        if !self.own.iter().any(|own| own.block_id() == region.block_id()) {
            self.borrowed.entry(region.block_id()).or_insert_with(|| region.clone());
        }
    }

    /// `len` bytes, and whether earlier work of the stream has used them. Memory that the user will
    /// hold must fit closely.
    pub fn take(
        &mut self,
        pool: &MemoryPool,
        len: usize,
        is_output: bool,
    ) -> Result<(DeviceRegion, bool)> {
        let generous = len.saturating_add(len / 4);
        let most = if is_output { generous } else { len.saturating_mul(4) };
        let idle = || self.own.iter().filter(|block| block.is_alone());
        let fitting = idle().filter(|block| (len..=most).contains(&block.len()));
        if let Some(block) = fitting.min_by_key(|block| block.len()) {
            return Ok((block.part(0, len), true));
        }
        // Otherwise each operator of a graph whose data keeps growing would need a block of its own.
        let is_growing = !is_output && idle().any(|block| (len / 2..len).contains(&block.len()));
        let roomy = is_growing.then(|| pool.device_region(generous).ok()).flatten();
        let block = roomy.map_or_else(|| pool.device_region(len), Ok)?;
        self.own.push(block.clone());
        Ok((block.part(0, len), false))
    }
}
