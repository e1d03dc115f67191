//! Global memory as the kernels of one device see it.

use std::cell::Cell;

use super::races::{History, Touch};
use crate::error::{Result, ensure, error};
use crate::memory::{Access, Kind, Memory, assign};

/// Keeps the region of the last access open, since the next lane is nearly always in it too.
pub(super) struct GlobalMemory<'a> {
    memory: &'a Memory,
    device: usize,
    start: u64,
    values: &'a [Cell<u8>],
    written: Option<&'a [Cell<u8>]>,
    writable: bool,
    /// The place in the grid of the block that is running.
    pub block: u32,
    /// Each region that has been opened, by its start, and which of them is open.
    histories: Vec<(u64, History)>,
    open_history: usize,
}

impl<'a> GlobalMemory<'a> {
    pub fn new(memory: &'a Memory, device: usize) -> Self {
        let (start, values, written, writable, block, histories, open_history) = Default::default();
        Self { memory, device, start, values, written, writable, block, histories, open_history }
    }

    #[inline(always)]
    pub fn read<const N: usize>(&mut self, address: u64, touch: Touch) -> Result<[u8; N]> {
        let offset = self.locate(address, N)?;
        self.history().note::<N>(offset, self.block, touch, |_| false)?;
        ensure!(
            self.written.is_none_or(|written| get(written, offset) == [1; N]),
            LaunchFailed,
            "uninitialised global memory; if another stream writes it, a wait is missing"
        );
        Ok(get(self.values, offset))
    }

    #[inline(always)]
    pub fn write<const N: usize>(&mut self, address: u64, bytes: [u8; N], touch: Touch) -> Result {
        let offset = self.locate(address, N)?;
        self.history().note::<N>(offset, self.block, touch, |at| {
            self.values[offset + at].get() != bytes[at]
        })?;
        ensure!(self.writable, IllegalAddress, "the memory is read-only");
        assign(&self.values[offset..offset + N], bytes);
        if let Some(written) = self.written {
            assign(&written[offset..offset + N], [1; N]);
        }
        Ok(())
    }

    /// Opens the region that holds the access, and gives the offset in it.
    #[inline(always)]
    fn locate(&mut self, address: u64, len: usize) -> Result<usize> {
        let offset = address.wrapping_sub(self.start) as usize;
        if offset.saturating_add(len) > self.values.len() {
            self.open(address, len as u64)?;
        }
        Ok((address - self.start) as usize)
    }

    #[inline(always)]
    fn history(&self) -> &History {
        &self.histories[self.open_history].1
    }

    #[inline(never)]
    fn open(&mut self, address: u64, len: u64) -> Result {
        let stray = |address| error!(IllegalAddress, "{}", self.memory.explain_stray(address));
        let region = self.memory.region(address).ok_or_else(|| stray(address))?;
        ensure!(
            address + len <= region.end(),
            IllegalAddress,
            "out of bounds: it runs past the end of an allocation of {} bytes",
            region.storage.len()
        );
        let (access, owner) = (region.access[self.device], region.storage.device);
        if access == Access::None {
            return Err(match region.kind {
                Kind::Mapping => {
                    error!(IllegalAddress, "cuMemSetAccess has not opened the mapping")
                }
                _ => error!(IllegalAddress, "the memory belongs to device {owner}"),
            });
        }
        self.start = region.start;
        self.values = &region.storage.values;
        self.written = region.storage.written.as_deref();
        self.writable = access == Access::ReadWrite;
        let known = self.histories.iter().position(|(start, _)| *start == region.start);
        self.open_history = known.unwrap_or(self.histories.len());
        if known.is_none() {
            self.histories.push((region.start, History::new(self.values.len())?));
        }
        Ok(())
    }
}

#[inline(always)]
fn get<const N: usize>(cells: &[Cell<u8>], offset: usize) -> [u8; N] {
    let cells = &cells[offset..offset + N];
    std::array::from_fn(|index| cells[index].get())
}
