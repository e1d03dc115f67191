//! Devices, streams and memory.

use std::ptr::null_mut;

use cudarc::driver::sys::CUresult::{self, *};
use cudarc::driver::{CudaContext, DriverError, sys};

use crate::{COPY, Gpu, Result, address, call, compile, grid, hook, launch, new_stream};

#[track_caller]
fn fails<T>(result: Result<T>, code: CUresult) {
    assert_eq!(result.err(), Some(DriverError(code)));
}

fn bytes_in_use(device: i32) -> u64 {
    hook!(daliSimBytesInUse(device => i32) -> u64)
}

#[test]
fn two_devices() {
    let gpu = Gpu::new();
    assert_eq!(CudaContext::device_count(), Ok(2));
    fails(CudaContext::new(2), CUDA_ERROR_INVALID_DEVICE);
    let second = new_stream(1);
    assert_eq!(gpu.stream.context().compute_capability(), Ok((9, 0)));
    assert_eq!(second.context().compute_capability(), Ok((8, 0)));
    fails(second.context().load_module(compile(COPY, "compute_90")), CUDA_ERROR_INVALID_PTX);
    fails(launch(&second, &gpu.kernel(COPY), grid(1, 1), &[0, 0]), CUDA_ERROR_INVALID_HANDLE);

    let (original, before) = (gpu.upload(&[1u32, 2, 3]), [0, 1].map(bytes_in_use));
    let copy = second.clone_dtod(&original).unwrap();
    assert_eq!(second.clone_dtoh(&copy).unwrap(), [1, 2, 3]);
    assert_eq!([0, 1].map(bytes_in_use), [before[0], before[1] + 12]);
}

#[test]
fn a_fault_ends_its_context_and_no_other() {
    let (gpu, second) = (Gpu::new(), new_stream(1));
    let module = second.context().load_module(compile("KERNEL() { __trap(); }", "compute_80"));
    launch(&second, &module.unwrap().load_function("run").unwrap(), grid(1, 1), &[]).unwrap();
    fails(second.synchronize(), CUDA_ERROR_LAUNCH_FAILED);
    fails(second.alloc_zeros::<u8>(1), CUDA_ERROR_LAUNCH_FAILED);
    assert_eq!(gpu.download(&gpu.upload(&[1u8])), [1]);
    drop(second);
    assert!(new_stream(1).alloc_zeros::<u8>(1).is_ok());
}

#[test]
fn work_is_deferred_until_something_waits_for_it() {
    let gpu = Gpu::new();
    let (mut pinned, stream, device) = (null_mut(), gpu.stream.cu_stream(), gpu.upload(&[7u32]));
    call!(cuMemHostAlloc(&mut pinned, 4, 0)).unwrap();
    // SAFETY: the allocation holds one aligned `u32`.
    let arrived = || unsafe { pinned.cast::<u32>().read_volatile() == 7 };
    call!(cuMemcpyDtoHAsync_v2(pinned, address(&device), 4, stream)).unwrap();
    let done = gpu.stream.record_event(None).unwrap();
    new_stream(0).synchronize().unwrap();
    assert!(!arrived());
    // A loop that polls must end, but must not get away with one look.
    assert!(!done.is_complete() && !arrived());
    assert!(done.is_complete() && arrived());
}

#[test]
fn an_upload_from_pinned_memory_reads_it_late() {
    let gpu = Gpu::new();
    let (mut pinned, stream, device) = (null_mut(), gpu.stream.cu_stream(), gpu.uninitialised(1));
    call!(cuMemHostAlloc(&mut pinned, 4, 0)).unwrap();
    call!(cuMemcpyHtoDAsync_v2(address(&device), pinned, 4, stream)).unwrap();
    // SAFETY: the allocation holds one aligned `u32`.
    unsafe { pinned.cast::<u32>().write_volatile(7) };
    assert_eq!(gpu.download(&device), [7]);
}

#[test]
fn recycling_can_wait_its_turn_on_a_stream() {
    let gpu = Gpu::new();
    let (kernel, to, from) = (gpu.kernel(COPY), gpu.uninitialised(1), gpu.upload(&[7u32]));
    launch(&gpu.stream, &kernel, grid(1, 1), &[address(&to), address(&from)]).unwrap();
    let (start, stream) = (address(&from), gpu.stream.cu_stream());
    let status = hook!(daliSimMarkUninitialisedAsync(
        start => u64, 4 => usize, stream => sys::CUstream) -> CUresult);
    assert_eq!(status, CUDA_SUCCESS);
    assert_eq!([gpu.download(&to), gpu.download(&from)], [[7], [0xcdcd_cdcd]]);
}

#[test]
fn counters() {
    let gpu = Gpu::new();
    let counts = || {
        [
            hook!(daliSimAllocationCount() -> u64),
            hook!(daliSimLaunchCount() -> u64),
            hook!(daliSimInstructionCount() -> u64),
            hook!(daliSimDeviceSyncCount() -> u64),
        ]
    };
    let (kernel, before) = (gpu.kernel("KERNEL() {}"), counts());
    let added = || [0, 1, 2, 3].map(|index| counts()[index] - before[index]);
    let buffer = gpu.uninitialised(1);
    gpu.run(&kernel, grid(2, 50), &[]).unwrap();
    assert_eq!(added(), [1, 1, 100, 0]);
    drop(buffer);
    assert_eq!(added(), [1, 1, 100, 1]);
}

#[test]
fn out_of_memory() {
    let gpu = Gpu::new();
    let (free, total) = gpu.stream.context().mem_get_info().unwrap();
    assert_eq!(total, 4 << 30);
    let mut all = 0;
    call!(cuMemAlloc_v2(&mut all, free)).unwrap();
    fails(call!(cuMemAlloc_v2(&mut 0, 1)), CUDA_ERROR_OUT_OF_MEMORY);
    call!(cuMemFree_v2(all)).unwrap();
    fails(call!(cuMemFree_v2(all)), CUDA_ERROR_INVALID_VALUE);
    assert_eq!(gpu.stream.context().mem_get_info(), Ok((free, total)));
}

#[test]
fn injected_out_of_memory() {
    let gpu = Gpu::new();
    hook!(daliSimFailAllocations(3 => u32) -> ());
    let stream = gpu.stream.clone();
    let other_thread = std::thread::spawn(move || stream.alloc_zeros::<u8>(1).is_ok());
    assert!(other_thread.join().unwrap());
    fails(call!(cuMemAlloc_v2(&mut 0, 1)), CUDA_ERROR_OUT_OF_MEMORY);
    fails(call!(cuMemHostAlloc(&mut null_mut(), 1, 0)), CUDA_ERROR_OUT_OF_MEMORY);
    fails(call!(cuMemCreate(&mut 0, BLOCK, &on_device_0(), 0)), CUDA_ERROR_OUT_OF_MEMORY);
    assert!(gpu.stream.alloc_zeros::<u8>(1).is_ok());
}

#[test]
fn pointer_attributes() {
    use sys::CUmemorytype::{CU_MEMORYTYPE_DEVICE, CU_MEMORYTYPE_HOST};
    use sys::CUpointer_attribute::*;
    let _gpu = Gpu::new();
    let attribute = |which, pointer| {
        let mut value = 0u64;
        call!(cuPointerGetAttribute((&raw mut value).cast(), which, pointer)).map(|()| value)
    };
    let (buffer, mut pinned) = (new_stream(1).alloc_zeros::<u8>(100).unwrap(), null_mut());
    let start = address(&buffer);
    for (which, expected) in [
        (CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_MEMORYTYPE_DEVICE as u64),
        (CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL, 1),
        (CU_POINTER_ATTRIBUTE_CONTEXT, buffer.context().cu_ctx() as u64),
        (CU_POINTER_ATTRIBUTE_RANGE_START_ADDR, start),
        (CU_POINTER_ATTRIBUTE_RANGE_SIZE, 100),
    ] {
        assert_eq!(attribute(which, start + 99), Ok(expected), "{which:?}");
    }
    fails(attribute(CU_POINTER_ATTRIBUTE_HOST_POINTER, start), CUDA_ERROR_INVALID_VALUE);

    let kind = |pointer| attribute(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, pointer);
    call!(cuMemHostAlloc(&mut pinned, 4, 0)).unwrap();
    assert_eq!(kind(pinned as u64), Ok(CU_MEMORYTYPE_HOST as u64));
    fails(kind(&raw const start as u64), CUDA_ERROR_INVALID_VALUE);
    drop(buffer);
    fails(kind(start), CUDA_ERROR_INVALID_VALUE);
}

const BLOCK: usize = 2 << 20;

fn on_device_0() -> sys::CUmemAllocationProp {
    // SAFETY: zero is a value of every field.
    let mut properties: sys::CUmemAllocationProp = unsafe { std::mem::zeroed() };
    properties.type_ = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location.type_ = sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE;
    properties
}

#[test]
fn virtual_memory() {
    let gpu = Gpu::new();
    let (kernel, values) = (gpu.kernel(COPY), gpu.upload(&[1u32, 2, 3, 4]));
    let (properties, before) = (on_device_0(), bytes_in_use(0));
    let refused = |result: Result| fails(result, CUDA_ERROR_INVALID_VALUE);
    let (mut granularity, mut start, mut blocks) = (0, 0, [0; 2]);
    let minimum = sys::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM;
    call!(cuMemGetAllocationGranularity(&mut granularity, &properties, minimum)).unwrap();
    assert_eq!(granularity, BLOCK);
    refused(call!(cuMemCreate(&mut 0, BLOCK + 1, &properties, 0)));

    call!(cuMemAddressReserve(&mut start, 2 * BLOCK, 0, 0, 0)).unwrap();
    let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
    let access = sys::CUmemAccessDesc { location: properties.location, flags };
    let fill = |at| call!(cuMemsetD8Async(at, 0, 1, gpu.stream.cu_stream()));
    for (block, at) in blocks.iter_mut().zip([start, start + BLOCK as u64]) {
        call!(cuMemCreate(block, BLOCK, &properties, 0)).unwrap();
        refused(fill(at));
        call!(cuMemMap(at, BLOCK, 0, *block, 0)).unwrap();
        refused(fill(at));
        call!(cuMemSetAccess(at, BLOCK, &access, 1)).unwrap();
        fill(at).unwrap();
    }
    refused(call!(cuMemMap(start, BLOCK, 0, blocks[1], 0)));
    refused(call!(cuMemMap(start + 2 * BLOCK as u64, BLOCK, 0, blocks[1], 0)));

    // A released block lives on while it is mapped.
    blocks.iter().for_each(|&block| call!(cuMemRelease(block)).unwrap());
    assert_eq!(bytes_in_use(0), before + 2 * BLOCK as u64);
    let (across_the_seam, mut copied) = (start + BLOCK as u64 - 8, [0u32; 4]);
    gpu.run(&kernel, grid(1, 4), &[across_the_seam, address(&values)]).unwrap();
    call!(cuMemcpyDtoH_v2(copied.as_mut_ptr().cast(), across_the_seam, 16)).unwrap();
    assert_eq!(copied, [1, 2, 3, 4]);

    refused(call!(cuMemAddressFree(start, 2 * BLOCK)));
    refused(call!(cuMemUnmap(start, BLOCK / 2)));
    call!(cuMemUnmap(start, 2 * BLOCK)).unwrap();
    call!(cuMemAddressFree(start, 2 * BLOCK)).unwrap();
    assert_eq!(bytes_in_use(0), before);
}

#[test]
fn sectors_uploads_and_waits_are_counted() {
    let gpu = Gpu::new();
    let counts = || {
        [
            hook!(daliSimSectorCount() -> u64),
            hook!(daliSimUploadCount() -> u64),
            hook!(daliSimStreamSyncCount() -> u64),
            hook!(daliSimEventSyncCount() -> u64),
        ]
    };
    let kernel =
        gpu.kernel("KERNEL(u32 *to, u32 *from) { to[threadIdx.x] = from[4 * threadIdx.x]; }");
    let (to, before) = (gpu.uninitialised(32), counts());
    let from = gpu.upload(&[1u32; 128]);
    gpu.run(&kernel, grid(1, 32), &[address(&to), address(&from)]).unwrap();
    gpu.stream.record_event(None).unwrap().synchronize().unwrap();
    // The loads span 512 bytes, and the stores 128.
    assert_eq!(std::array::from_fn(|at| counts()[at] - before[at]), [16 + 4, 1, 1, 1]);
}
