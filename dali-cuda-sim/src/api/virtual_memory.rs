//! Virtual memory management. These calls need no current context.

use std::slice;
use std::sync::Arc;

use super::{Out, put, required};
use crate::driver::{Driver, Handle};
use crate::error::{Result, ensure, error};
use crate::memory::{Access, GRANULARITY, Storage};

/// `CUmemLocation`.
#[repr(C)]
struct Location {
    kind: u32,
    id: i32,
}

/// The leading fields of `CUmemAllocationProp`.
#[repr(C)]
struct Properties {
    kind: u32,
    shareable_handles: u32,
    location: Location,
}

/// `CUmemAccessDesc`.
#[repr(C)]
struct Grant {
    location: Location,
    flags: u32,
}

impl Location {
    fn device(&self, driver: &Driver) -> Result<usize> {
        ensure!(self.kind == 1, InvalidValue, "the location must be a device");
        driver.device(self.id)
    }
}

impl Properties {
    fn device(&self, driver: &Driver) -> Result<usize> {
        ensure!(self.kind == 1, InvalidValue, "the type must be CU_MEM_ALLOCATION_TYPE_PINNED");
        ensure!(self.shareable_handles == 0, NotSupported, "blocks cannot be exported");
        self.location.device(driver)
    }
}

fn check_size(len: u64, flags: u64) -> Result {
    ensure!(flags == 0, InvalidValue, "the flags must be 0");
    ensure!(
        len > 0 && len.is_multiple_of(GRANULARITY),
        InvalidValue,
        "{len} bytes is not a positive multiple of the granularity"
    );
    Ok(())
}

export! {
    fn cuMemGetAllocationGranularity(driver, bytes: Out<u64>, of: Option<&Properties>, which: u32) {
        required(of)?.device(driver)?;
        ensure!(which <= 1, InvalidValue, "unknown option {which}");
        put(bytes, GRANULARITY)
    }

    fn cuMemAddressReserve(driver, start: Out<u64>, len: u64, align: u64, _hint: u64, flags: u64) {
        driver.check_initialised()?;
        check_size(len, flags)?;
        ensure!(align.count_ones() <= 1, InvalidValue, "the alignment is not a power of two");
        required(start)?.write(driver.memory.reserve(len, align)?);
        Ok(())
    }

    fn cuMemAddressFree(driver, start: u64, len: u64) {
        driver.memory.free_reservation(start, len)
    }

    fn cuMemCreate(driver, block: Out<Handle>, len: u64, kind: Option<&Properties>, flags: u64) {
        let (device, block) = (required(kind)?.device(driver)?, required(block)?);
        check_size(len, flags)?;
        let storage = driver.allocate(|_| Storage::on_device(device, len))?;
        driver.blocks.0.insert(*block.write(driver.handles.next()), Arc::new(storage));
        Ok(())
    }

    fn cuMemRelease(driver, block: Handle) {
        driver.blocks.remove(block).map(drop)
    }

    fn cuMemMap(driver, start: u64, len: u64, offset: u64, block: Handle, flags: u64) {
        check_size(len, flags)?;
        let storage = driver.blocks.get(block)?.clone();
        ensure!(offset == 0 && len == storage.len(), NotSupported, "a block is mapped whole");
        driver.memory.map(start, storage)
    }

    /// This and `cuMemSetAccess` are documented to synchronise in most cases. So they count as a
    /// synchronisation, but do not wait: a program cannot rely on it.
    fn cuMemUnmap(driver, start: u64, len: u64) {
        driver.counts.synchronisations += 1;
        driver.memory.unmap(start, len)
    }

    fn cuMemSetAccess(driver, start: u64, len: u64, grants: *const Grant, count: usize) {
        ensure!(!grants.is_null() && count > 0, InvalidValue, "no access is described");
        driver.counts.synchronisations += 1;
        // SAFETY: the caller passes `count` descriptions.
        for grant in unsafe { slice::from_raw_parts(grants, count) } {
            let access = match grant.flags {
                0 => Access::None,
                1 => Access::Read,
                3 => Access::ReadWrite,
                flags => return Err(error!(InvalidValue, "unknown flags {flags:#x}")),
            };
            driver.memory.set_access(start, len, grant.location.device(driver)?, access)?;
        }
        Ok(())
    }
}
