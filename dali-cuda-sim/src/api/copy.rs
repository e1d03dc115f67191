//! Copies and fills. Each returns as early as NVIDIA's "API synchronization behavior" allows,
//! except that a copy into pageable memory always completes: cudarc relies on that.

use std::slice;

use crate::driver::{Driver, Handle};
use crate::error::{Result, ensure};
use crate::memory::{Kind, device_addresses};

const DEFAULT_STREAM: Handle = 0;

fn is_pinned(driver: &Driver, host: u64) -> bool {
    driver.memory.region(host).is_some_and(|region| region.kind == Kind::Pinned)
}

fn check_host_pointer(host: u64) -> Result {
    ensure!(host != 0, InvalidValue, "the host pointer is null");
    ensure!(!device_addresses().contains(&host), InvalidValue, "{host:#x} is not host memory");
    Ok(())
}

/// A copy between ranges that the driver knows, which touches neither until it runs.
fn copy(driver: &mut Driver, target: u64, source: u64, len: u64, stream: Handle) -> Result {
    driver.stream(stream)?;
    driver.memory.check_range(target, len)?;
    driver.memory.check_range(source, len)?;
    ensure!(target.abs_diff(source) >= len, InvalidValue, "the ranges overlap");
    driver.submit_work(stream, Box::new(move |memory| memory.copy(target, source, len)))
}

fn fill(driver: &mut Driver, start: u64, value: u8, len: u64, stream: Handle) -> Result {
    driver.stream(stream)?;
    driver.memory.check_range(start, len)?;
    driver.submit_work(stream, Box::new(move |memory| memory.fill(start, len, value)))
}

/// # Safety
/// `host` is valid for reading `len` bytes.
unsafe fn upload(driver: &mut Driver, target: u64, host: u64, len: u64, stream: Handle) -> Result {
    driver.counts.uploads += 1;
    if len == 0 || is_pinned(driver, host) {
        return copy(driver, target, host, len, stream);
    }
    check_host_pointer(host)?;
    driver.memory.check_range(target, len)?;
    // SAFETY: the caller's promise.
    let staged = unsafe { slice::from_raw_parts(host as *const u8, len as usize) }.to_vec();
    driver.submit_work(stream, Box::new(move |memory| memory.write(target, &staged)))
}

/// # Safety
/// `host` is valid for writing `len` bytes.
unsafe fn download(driver: &mut Driver, host: u64, from: u64, len: u64, stream: Handle) -> Result {
    if len == 0 || is_pinned(driver, host) {
        return copy(driver, host, from, len, stream);
    }
    check_host_pointer(host)?;
    driver.synchronise_stream(stream)?;
    let bytes = driver.memory.read(from, len)?;
    // SAFETY: the caller's promise; `bytes` has `len` elements.
    unsafe { (host as *mut u8).copy_from(bytes.as_ptr(), bytes.len()) };
    Ok(())
}

export! {
    fn cuMemcpyHtoDAsync_v2(driver, target: u64, host: u64, len: u64, stream: Handle) {
        // SAFETY: the C API's contract.
        unsafe { upload(driver, target, host, len, stream) }
    }

    /// From pageable memory it returns once the bytes are staged, before they arrive.
    fn cuMemcpyHtoD_v2(driver, target: u64, host: u64, len: u64) {
        driver.synchronise_stream(DEFAULT_STREAM)?;
        // SAFETY: the C API's contract.
        unsafe { upload(driver, target, host, len, DEFAULT_STREAM) }?;
        if is_pinned(driver, host) { driver.synchronise_stream(DEFAULT_STREAM) } else { Ok(()) }
    }

    fn cuMemcpyDtoHAsync_v2(driver, host: u64, source: u64, len: u64, stream: Handle) {
        // SAFETY: the C API's contract.
        unsafe { download(driver, host, source, len, stream) }
    }

    fn cuMemcpyDtoH_v2(driver, host: u64, source: u64, len: u64) {
        // SAFETY: the C API's contract.
        unsafe { download(driver, host, source, len, DEFAULT_STREAM) }?;
        driver.synchronise_stream(DEFAULT_STREAM)
    }

    fn cuMemcpyDtoDAsync_v2(driver, target: u64, source: u64, len: u64, stream: Handle) {
        copy(driver, target, source, len, stream)
    }

    fn cuMemcpyPeerAsync(
        driver,
        target: u64,
        target_context: Handle,
        source: u64,
        source_context: Handle,
        len: u64,
        stream: Handle,
    ) {
        for (address, context) in [(target, target_context), (source, source_context)] {
            let owner = driver.memory.region(address).map(|region| region.storage.device);
            ensure!(
                owner.is_none_or(|device| super::context::context_of(device) == context),
                InvalidValue,
                "{address:#x} belongs to another context"
            );
        }
        copy(driver, target, source, len, stream)
    }

    fn cuMemsetD8Async(driver, start: u64, value: u8, len: u64, stream: Handle) {
        fill(driver, start, value, len, stream)
    }
}
