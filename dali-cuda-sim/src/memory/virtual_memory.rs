//! Reserved address ranges, and the blocks mapped into them.

use std::sync::Arc;

use super::{Access, Kind, Memory, Region, Storage, range_holding};
use crate::device::DEVICE_COUNT;
use crate::error::{Result, ensure, error};

pub(crate) const GRANULARITY: u64 = 2 << 20;

impl Memory {
    pub fn reserve(&mut self, len: u64, alignment: u64) -> Result<u64> {
        let start = self.take_addresses(len, alignment.max(GRANULARITY))?;
        self.reservations.insert(start, start + len);
        Ok(start)
    }

    pub fn free_reservation(&mut self, start: u64, len: u64) -> Result {
        let end = start.saturating_add(len);
        ensure!(
            self.reservations.get(&start) == Some(&end),
            InvalidValue,
            "{len} bytes at {start:#x} are not a reservation"
        );
        ensure!(self.is_vacant(start, end), InvalidValue, "the reservation still has mappings");
        self.reservations.remove(&start);
        self.freed.insert(start, end);
        Ok(())
    }

    pub fn map(&mut self, start: u64, storage: Arc<Storage>) -> Result {
        let end = start.saturating_add(storage.len());
        ensure!(start.is_multiple_of(GRANULARITY), InvalidValue, "{start:#x} is misaligned");
        ensure!(
            range_holding(&self.reservations, start).is_some_and(|range| end <= range.end),
            InvalidValue,
            "{start:#x}..{end:#x} is not inside a reservation"
        );
        ensure!(self.is_vacant(start, end), InvalidValue, "{start:#x}..{end:#x} is already mapped");
        let access = [Access::None; DEVICE_COUNT];
        self.regions.insert(start, Region { start, kind: Kind::Mapping, storage, access });
        Ok(())
    }

    pub fn unmap(&mut self, start: u64, len: u64) -> Result {
        for mapping in self.whole_mappings(start, len)? {
            self.regions.remove(&mapping);
        }
        Ok(())
    }

    pub fn set_access(&mut self, start: u64, len: u64, device: usize, access: Access) -> Result {
        for mapping in self.whole_mappings(start, len)? {
            self.regions.entry(mapping).and_modify(|region| region.access[device] = access);
        }
        Ok(())
    }

    fn is_vacant(&self, start: u64, end: u64) -> bool {
        self.region_from(end - 1).is_none_or(|region| region.end() <= start)
    }

    /// The starts of the mappings that tile a range exactly.
    fn whole_mappings(&self, start: u64, len: u64) -> Result<Vec<u64>> {
        let (mut starts, mut next, end) = (Vec::new(), start, start.saturating_add(len));
        while next < end || starts.is_empty() {
            let mapping = (self.regions.get(&next))
                .filter(|region| region.kind == Kind::Mapping && region.end() <= end)
                .ok_or_else(|| {
                    error!(InvalidValue, "{len} bytes at {start:#x} are not whole mappings")
                })?;
            starts.push(next);
            next = mapping.end();
        }
        Ok(starts)
    }
}
