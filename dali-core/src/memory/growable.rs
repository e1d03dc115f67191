//! Device memory that grows in place, on CUDA's virtual memory.
#![allow(unsafe_code)]

use crate::{Device, Error, ErrorKind, Result, lock};

/// At most this much idle physical memory is kept for other buffers.
const KEPT_BYTES: usize = 256 << 20;

/// A reserved range of addresses, whose start is mapped.
pub(super) struct Growable {
    pub device: Device,
    pub address: u64,
    pub len: usize,
    max_len: usize,
    block_size: usize,
    blocks: Vec<u64>,
}

impl Growable {
    pub fn new(device: Device, len: usize, max_len: usize) -> Result<Self> {
        let context = device.context()?;
        let block_size = context.block_size(device.ordinal())?;
        let reserved = max_len.max(1).checked_next_multiple_of(block_size);
        let reserved = reserved.ok_or_else(|| {
            Error::new(ErrorKind::Memory, format!("cannot reserve {max_len} bytes of addresses"))
        })?;
        let mut buffer = Self {
            device,
            address: context.reserve_addresses(reserved)?,
            len: 0,
            max_len,
            block_size,
            blocks: Vec::new(),
        };
        buffer.grow(len).map(|()| buffer)
    }

    pub fn grow(&mut self, len: usize) -> Result<()> {
        if len > self.max_len {
            return Err(Error::new(
                ErrorKind::Memory,
                format!("{len} bytes are more than the {} reserved for the buffer", self.max_len),
            ));
        }
        let (context, ordinal, idle) =
            (self.device.context()?, self.device.ordinal(), &self.device.state().idle_blocks);
        while self.blocks.len() * self.block_size < len {
            let reused = lock(idle).pop();
            let block =
                reused.map_or_else(|| context.create_block(ordinal, self.block_size), Ok)?;
            let end = self.address + (self.blocks.len() * self.block_size) as u64;
            // SAFETY: the block is new or idle, and the range is the next in our reservation.
            unsafe { context.map(ordinal, end, self.block_size, block) }
                .inspect_err(|_| lock(idle).push(block))?;
            self.blocks.push(block);
        }
        self.len = self.len.max(len);
        Ok(())
    }
}

impl Drop for Growable {
    fn drop(&mut self) {
        let Ok(context) = self.device.context() else { return };
        let reserved = self.max_len.max(1).next_multiple_of(self.block_size);
        // SAFETY: this is our whole reservation, and its last user is gone.
        if unsafe {
            context.free_addresses(self.address, reserved, self.blocks.len(), self.block_size)
        }
        .is_err()
        {
            return;
        }
        let mut idle = lock(&self.device.state().idle_blocks);
        idle.append(&mut self.blocks);
        let kept = idle.len().min(KEPT_BYTES / self.block_size);
        // SAFETY: these blocks are unmapped, and leave the list.
        idle.drain(kept..).for_each(|block| _ = unsafe { context.release_block(block) });
    }
}
