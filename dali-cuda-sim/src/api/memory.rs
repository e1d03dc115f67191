//! Allocation, and questions about pointers.

use std::ffi::c_void;

use super::context::context_of;
use super::{Out, put, required};
use crate::device::MEMORY_BYTES;
use crate::driver::Driver;
use crate::error::{Code, Result, ensure, error};
use crate::memory::{Access, Kind, bytes_in_use};

fn free(driver: &mut Driver, start: u64, kind: Kind) -> Result {
    driver.current()?;
    if start != 0 {
        driver.synchronise_device(driver.memory.owner(start, kind)?)?;
        driver.memory.free(start);
    }
    Ok(())
}

/// # Safety
/// `out` is null or has room for a `T`.
unsafe fn put_untyped<T>(out: *mut c_void, value: T) -> Result {
    // SAFETY: the caller's promise.
    put(unsafe { out.cast::<std::mem::MaybeUninit<T>>().as_mut() }, value)
}

export! {
    fn cuMemGetInfo_v2(driver, free: Out<u64>, total: Out<u64>) {
        put(free, MEMORY_BYTES - bytes_in_use(driver.current()?))?;
        put(total, MEMORY_BYTES)
    }

    fn cuMemAlloc_v2(driver, start: Out<u64>, len: u64) {
        let (device, start) = (driver.current()?, required(start)?);
        ensure!(len > 0, InvalidValue, "the size is 0");
        let access = Access::ReadWrite;
        start.write(driver.allocate(|all| all.allocate(device, len, Kind::Allocation, access))?);
        Ok(())
    }

    fn cuMemFree_v2(driver, start: u64) {
        free(driver, start, Kind::Allocation)
    }

    fn cuMemHostAlloc(driver, start: Out<u64>, len: u64, flags: u32) {
        let (device, start) = (driver.current()?, required(start)?);
        ensure!(flags < 8, InvalidValue, "unknown flags {flags:#x}");
        start.write(match len {
            0 => 0,
            _ => driver.allocate(|memory| memory.allocate_pinned(device, len))?,
        });
        Ok(())
    }

    fn cuMemFreeHost(driver, start: u64) {
        free(driver, start, Kind::Pinned)
    }

    fn cuPointerGetAttribute(driver, out: *mut c_void, attribute: u32, address: u64) {
        driver.check_initialised()?;
        // This is how programs recognise pageable memory, so it is not worth a message.
        let region = driver.memory.region(address).ok_or(Code::InvalidValue)?;
        let (device, pinned) = (region.storage.device, region.kind == Kind::Pinned);
        // SAFETY: the caller passes room for the attribute's documented type.
        unsafe {
            match attribute {
                1 if region.kind == Kind::Mapping => put_untyped(out, 0u64), // CONTEXT
                1 => put_untyped(out, context_of(device)),
                2 => put_untyped(out, if pinned { 1u32 } else { 2 }), // MEMORY_TYPE
                3 => put_untyped(out, address),                       // DEVICE_POINTER
                4 if pinned => put_untyped(out, address),             // HOST_POINTER
                4 => Err(Code::InvalidValue.into()),
                8 => put_untyped(out, 0u32),                  // IS_MANAGED
                9 => put_untyped(out, device as i32),         // DEVICE_ORDINAL
                11 => put_untyped(out, driver.memory.extent(region).start), // RANGE_START_ADDR
                12 => {
                    let extent = driver.memory.extent(region);
                    put_untyped(out, extent.end - extent.start) // RANGE_SIZE
                }
                _ => Err(error!(InvalidValue, "unknown attribute {attribute}")),
            }
        }
    }
}
