//! Global memory as the kernels of one device see it.

use std::cell::Cell;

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
}

impl<'a> GlobalMemory<'a> {
    pub fn new(memory: &'a Memory, device: usize) -> Self {
        Self { memory, device, start: 0, values: &[], written: None, writable: false }
    }

    #[inline(always)]
    pub fn read<const N: usize>(&mut self, address: u64) -> Result<[u8; N]> {
        let offset = self.locate(address, N)?;
        ensure!(
            self.written.is_none_or(|written| get(written, offset) == [1; N]),
            LaunchFailed,
            "uninitialised global memory; if another stream writes it, a wait is missing"
        );
        Ok(get(self.values, offset))
    }

    #[inline(always)]
    pub fn write<const N: usize>(&mut self, address: u64, bytes: [u8; N]) -> Result {
        let offset = self.locate(address, N)?;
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
        Ok(())
    }
}

#[inline(always)]
fn get<const N: usize>(cells: &[Cell<u8>], offset: usize) -> [u8; N] {
    let cells = &cells[offset..offset + N];
    std::array::from_fn(|index| cells[index].get())
}
