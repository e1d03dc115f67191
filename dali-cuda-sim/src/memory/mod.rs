//! The unified address space: device allocations, pinned memory and mappings.

mod os;
mod storage;
mod transfer;
mod virtual_memory;

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

pub(crate) use os::{Pages, device_addresses};
pub(crate) use storage::{Storage, assign, bytes_in_use};
pub(crate) use virtual_memory::GRANULARITY;

use crate::device::DEVICE_COUNT;
use crate::error::{Code, Result, ensure};

/// What a byte that nobody wrote reads as.
pub(crate) const JUNK: u8 = 0xcd;
/// All that `cuMemAlloc` promises.
const ALIGNMENT: u64 = 256;
/// Unused addresses between allocations, so that an overrun does not land in a neighbour.
const GAP: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Allocation,
    Pinned,
    Mapping,
    /// A `.global` or `.const` variable of a module.
    Variable,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    None,
    Read,
    ReadWrite,
}

pub(crate) struct Region {
    pub start: u64,
    pub kind: Kind,
    pub storage: Arc<Storage>,
    /// What the kernels of each device may do here.
    pub access: [Access; DEVICE_COUNT],
}

impl Region {
    pub fn end(&self) -> u64 {
        self.start + self.storage.len()
    }
}

#[derive(Default)]
pub(crate) struct Memory {
    regions: BTreeMap<u64, Region>,
    /// Start to end. Device addresses are never used twice, so a stale pointer stays recognisable.
    freed: BTreeMap<u64, u64>,
    /// Start to end.
    reservations: BTreeMap<u64, u64>,
    addresses_used: u64,
}

impl Memory {
    pub fn allocate(&mut self, device: usize, len: u64, kind: Kind, own: Access) -> Result<u64> {
        let storage = Arc::new(Storage::on_device(device, len)?);
        let start = self.take_addresses(len + ALIGNMENT, 2 * ALIGNMENT)? + ALIGNMENT;
        let mut access = [Access::None; DEVICE_COUNT];
        access[device] = own;
        self.regions.insert(start, Region { start, kind, storage, access });
        Ok(start)
    }

    pub fn allocate_pinned(&mut self, device: usize, len: u64) -> Result<u64> {
        let storage = Arc::new(Storage::pinned(device, len)?);
        let start = storage.values.as_ptr() as u64;
        let access = [Access::ReadWrite; DEVICE_COUNT];
        self.regions.insert(start, Region { start, kind: Kind::Pinned, storage, access });
        Ok(start)
    }

    /// The device that owns the live region of this kind that begins at `start`.
    pub fn owner(&self, start: u64, kind: Kind) -> Result<usize> {
        let region = self.regions.get(&start).filter(|region| region.kind == kind);
        ensure!(
            region.is_some(),
            InvalidValue,
            "{start:#x} is not the start of live memory of kind {kind:?}"
        );
        Ok(self.regions[&start].storage.device)
    }

    pub fn free(&mut self, start: u64) {
        if let Some(region) = self.regions.remove(&start).filter(|r| r.kind != Kind::Pinned) {
            self.freed.insert(start, region.end());
        }
    }

    /// Frees what belongs to a device's context. Mappings belong to none.
    pub fn free_context(&mut self, device: usize) {
        let owned = |r: &&Region| r.storage.device == device && r.kind != Kind::Mapping;
        let starts: Vec<_> = self.regions.values().filter(owned).map(|r| r.start).collect();
        starts.into_iter().for_each(|start| self.free(start));
    }

    pub fn region(&self, address: u64) -> Option<&Region> {
        self.region_from(address).filter(|region| address < region.end())
    }

    /// The region's own addresses, or those of the reservation that it is mapped into.
    pub fn extent(&self, region: &Region) -> Range<u64> {
        range_holding(&self.reservations, region.start).unwrap_or(region.start..region.end())
    }

    /// Why no region holds `address`.
    pub fn explain_stray(&self, address: u64) -> String {
        let before = self.region_from(address).filter(|region| address - region.end() < GAP / 2);
        let after = self.regions.range(address..).next().filter(|(at, _)| *at - address < GAP / 2);
        if range_holding(&self.freed, address).is_some() {
            "use after free".into()
        } else if range_holding(&self.reservations, address).is_some() {
            "out of bounds: the address is reserved but not mapped".into()
        } else if !device_addresses().contains(&address) {
            if address < GAP { "a null pointer" } else { "a host pointer, or a wild one" }.into()
        } else if let Some(region) = before {
            let (offset, len) = (address - region.start, region.storage.len());
            format!("out of bounds: offset {offset} in an allocation of {len} bytes")
        } else if let Some((start, _)) = after {
            format!("out of bounds: {} bytes before an allocation", start - address)
        } else {
            "out of bounds: far from any allocation".into()
        }
    }

    fn region_from(&self, address: u64) -> Option<&Region> {
        self.regions.range(..=address).next_back().map(|(_, region)| region)
    }

    fn take_addresses(&mut self, len: u64, alignment: u64) -> Result<u64> {
        let all = device_addresses();
        let start = (all.start + self.addresses_used + GAP).next_multiple_of(alignment);
        let end = start.checked_add(len).filter(|&end| end <= all.end).ok_or(Code::OutOfMemory)?;
        self.addresses_used = end - all.start;
        Ok(start)
    }
}

fn range_holding(ranges: &BTreeMap<u64, u64>, address: u64) -> Option<Range<u64>> {
    let (&start, &end) = ranges.range(..=address).next_back()?;
    (address < end).then_some(start..end)
}
