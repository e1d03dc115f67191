//! `cuLaunchKernel`: its limits, and the two ways to pass arguments.

use std::slice;

use crate::device::{MAX_BLOCK, MAX_BLOCK_THREADS, MAX_GRID};
use crate::driver::{Function, Handle};
use crate::error::{Result, ensure, error};
use crate::kernel::Kernel;
use crate::machine::Launch;

fn check_limits(function: &Function, grid: [u32; 3], block: [u32; 3], shared: u32) -> Result {
    for (what, size, limit) in [("grid", grid, MAX_GRID), ("block", block, MAX_BLOCK)] {
        ensure!(
            size.iter().zip(limit).all(|(extent, limit)| (1..=limit).contains(extent)),
            InvalidValue,
            "{what} {size:?} is empty or exceeds the limit of {limit:?}"
        );
    }
    let threads: u32 = block.iter().product();
    let limit = function.kernel.max_threads.unwrap_or(u32::MAX).min(MAX_BLOCK_THREADS);
    ensure!(threads <= limit, InvalidValue, "{threads} threads exceed the limit of {limit}");
    if let Some(required) = function.kernel.required_block {
        ensure!(block == required, InvalidValue, "the block must be {required:?}, not {block:?}");
    }
    let limit = function.max_dynamic_shared_bytes;
    ensure!(
        shared <= limit,
        InvalidValue,
        "{shared} bytes of dynamic shared memory exceed the limit of {limit}"
    );
    Ok(())
}

/// # Safety
/// `pointers` is null or has one pointer for each parameter, to a value of its size.
unsafe fn gather_arguments(kernel: &Kernel, pointers: *const *const u8) -> Result<Vec<u8>> {
    let mut bytes = vec![0; kernel.parameter_bytes()];
    for (index, range) in kernel.parameters.iter().enumerate() {
        ensure!(!pointers.is_null(), InvalidValue, "the arguments are missing");
        // SAFETY: the caller's promise.
        let value = unsafe { slice::from_raw_parts(*pointers.add(index), range.len()) };
        bytes[range.clone()].copy_from_slice(value);
    }
    Ok(bytes)
}

/// # Safety
/// `extra` is a list of keys and values as `cuLaunchKernel` documents it.
unsafe fn packed_arguments(kernel: &Kernel, mut extra: *const usize) -> Result<Vec<u8>> {
    const END: usize = 0;
    const BUFFER_POINTER: usize = 1;
    const BUFFER_SIZE: usize = 2;
    let (mut buffer, mut len) = (std::ptr::null::<u8>(), 0);
    // SAFETY: by the caller's promise a value follows each key but the last, and a size is a
    // pointer to `size_t`.
    unsafe {
        while *extra != END {
            match *extra {
                BUFFER_POINTER => buffer = *extra.add(1) as _,
                BUFFER_SIZE => len = *(*extra.add(1) as *const usize),
                key => return Err(error!(InvalidValue, "unknown key {key} in `extra`")),
            }
            extra = extra.add(2);
        }
    }
    ensure!(
        len == kernel.parameter_bytes(),
        LaunchOutOfResources,
        "the arguments take {len} bytes, but the parameters take {}, at {:?}",
        kernel.parameter_bytes(),
        kernel.parameters
    );
    if len == 0 {
        return Ok(Vec::new());
    }
    ensure!(!buffer.is_null(), InvalidValue, "the arguments are missing");
    // SAFETY: the caller's buffer has the size given with it.
    Ok(unsafe { slice::from_raw_parts(buffer, len) }.to_vec())
}

export! {
    fn cuLaunchKernel(
        driver,
        function: Handle,
        grid_x: u32,
        grid_y: u32,
        grid_z: u32,
        block_x: u32,
        block_y: u32,
        block_z: u32,
        dynamic_shared_bytes: u32,
        stream: Handle,
        pointers: *const *const u8,
        extra: *const usize,
    ) {
        let (device, stream_device) = (driver.current()?, driver.stream(stream)?.device);
        let function = driver.functions.get(function)?;
        let kernel = function.kernel.clone();
        let (grid, block) = ([grid_x, grid_y, grid_z], [block_x, block_y, block_z]);
        let checked_arguments = || {
            ensure!(
                function.device == device && stream_device == device,
                InvalidHandle,
                "the function and the stream must belong to the current context"
            );
            check_limits(function, grid, block, dynamic_shared_bytes)?;
            match (pointers.is_null(), extra.is_null()) {
                // SAFETY: the C API's contract.
                (_, true) => unsafe { gather_arguments(&kernel, pointers) },
                // SAFETY: the C API's contract.
                (true, false) => unsafe { packed_arguments(&kernel, extra) },
                (false, false) => Err(error!(InvalidValue, "the arguments are given twice")),
            }
        };
        let arguments =
            checked_arguments().map_err(|error| error.within(format!("kernel {}", kernel.name)))?;
        let launch = Launch { kernel, device, grid, block, dynamic_shared_bytes, arguments };
        driver.submit_work(stream, Box::new(move |memory| launch.run(memory)))?;
        driver.counts.launches += 1;
        Ok(())
    }
}
