//! Initialisation, error names, devices and primary contexts.

use std::ffi::c_char;
use std::ptr;

use super::{Out, put};
use crate::device::{self, DEVICE_COUNT, MEMORY_BYTES, MODELS};
use crate::driver::{CONTEXT_STACK, Handle};
use crate::error::{Code, Result, describe, ensure, error};
use crate::settings::DRIVER_VERSION;

pub(super) fn context_of(device: usize) -> Handle {
    0x10 + device as u64
}

fn device_of(context: Handle) -> Result<usize> {
    (0..DEVICE_COUNT)
        .find(|&device| context_of(device) == context)
        .ok_or_else(|| error!(InvalidContext, "{context:#x} is not a context"))
}

export! {
    fn cuInit(driver, flags: u32) {
        ensure!(flags == 0, InvalidValue, "the flags must be 0");
        let own = std::process::id();
        let is_forked = *driver.initialised_in.get_or_insert(own) != own;
        if is_forked { Err(Code::NotInitialized.into()) } else { Ok(()) }
    }

    fn cuDriverGetVersion(_, version: Out<i32>) {
        put(version, *DRIVER_VERSION as i32)
    }

    /// NVRTC asks for the driver's private cache. It copes with a refusal, but crashes if the
    /// function is absent.
    fn cuGetExportTable(_, _table: u64, _id: u64) {
        Err(Code::NotSupported.into())
    }

    fn cuGetErrorName(_, result: u32, name: Out<*const c_char>) {
        put(name, describe(result).map_or(ptr::null(), |(name, _)| name.as_ptr()))?;
        describe(result).map(drop).ok_or(Code::InvalidValue.into())
    }

    fn cuGetErrorString(_, result: u32, meaning: Out<*const c_char>) {
        put(meaning, describe(result).map_or(ptr::null(), |(_, meaning)| meaning.as_ptr()))?;
        describe(result).map(drop).ok_or(Code::InvalidValue.into())
    }

    fn cuDeviceGetCount(driver, count: Out<i32>) {
        driver.check_initialised()?;
        put(count, DEVICE_COUNT as i32)
    }

    fn cuDeviceGet(driver, device: Out<i32>, ordinal: i32) {
        put(device, driver.device(ordinal)? as i32)
    }

    fn cuDeviceGetName(driver, buffer: *mut u8, capacity: i32, device: i32) {
        let name = MODELS[driver.device(device)?].name;
        ensure!(!buffer.is_null() && capacity > 0, InvalidValue, "no room for the name");
        let len = name.len().min(capacity as usize - 1);
        // SAFETY: the caller's buffer has `capacity` bytes, which is more than `len`.
        unsafe {
            buffer.copy_from(name.as_ptr(), len);
            buffer.add(len).write(0);
        }
        Ok(())
    }

    fn cuDeviceTotalMem_v2(driver, bytes: Out<u64>, device: i32) {
        driver.device(device)?;
        put(bytes, MEMORY_BYTES)
    }

    fn cuDeviceGetAttribute(driver, value: Out<u32>, attribute: u32, device: i32) {
        let known = device::attribute(driver.device(device)?, attribute);
        put(value, known.ok_or_else(|| error!(InvalidValue, "unknown attribute {attribute}"))?)
    }

    fn cuDevicePrimaryCtxRetain(driver, context: Out<Handle>, device: i32) {
        let device = driver.device(device)?;
        put(context, context_of(device))?;
        driver.retain_context(device);
        Ok(())
    }

    fn cuDevicePrimaryCtxRelease_v2(driver, device: i32) {
        driver.release_context(driver.device(device)?)
    }

    fn cuDevicePrimaryCtxGetState(driver, device: i32, flags: Out<u32>, is_active: Out<i32>) {
        put(flags, 0)?;
        put(is_active, (driver.retains[driver.device(device)?] > 0).into())
    }

    fn cuCtxSetCurrent(driver, context: Handle) {
        driver.check_initialised()?;
        let device = (context != 0).then(|| device_of(context)).transpose()?;
        CONTEXT_STACK.with_borrow_mut(|stack| {
            stack.pop();
            stack.extend(device);
        });
        Ok(())
    }

    fn cuCtxGetCurrent(driver, context: Out<Handle>) {
        driver.check_initialised()?;
        put(context, CONTEXT_STACK.with_borrow(|stack| stack.last().copied().map_or(0, context_of)))
    }

    fn cuCtxPushCurrent_v2(driver, context: Handle) {
        driver.check_initialised()?;
        let device = device_of(context)?;
        CONTEXT_STACK.with_borrow_mut(|stack| stack.push(device));
        Ok(())
    }

    fn cuCtxPopCurrent_v2(driver, context: Out<Handle>) {
        driver.check_initialised()?;
        let device = CONTEXT_STACK.with_borrow_mut(|stack| stack.pop());
        let device = device.ok_or_else(|| error!(InvalidContext, "the thread has no context"))?;
        if context.is_some() { put(context, context_of(device)) } else { Ok(()) }
    }

    fn cuCtxGetDevice(driver, device: Out<i32>) {
        put(device, driver.current()? as i32)
    }

    fn cuCtxSynchronize(driver) {
        driver.synchronise_device(driver.current()?)
    }
}
