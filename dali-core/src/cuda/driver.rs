//! The calls to the CUDA driver, through cudarc. A [`Context`] is current only during a call, so
//! other libraries on the same thread keep theirs.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};
use std::ptr::{null, null_mut};
use std::sync::{LazyLock, OnceLock};

use cudarc::driver::sys::{self, CUdevice_attribute as Attribute, CUresult};

use super::device_error;
use crate::{Error, ErrorKind, Result};

const OLDEST_DRIVER: u32 = 12;
const FORKED: &str = "this process was forked after CUDA had been started, so it cannot use a GPU; \
                      start processes with `spawn`, or fork before any work on a GPU";

/// The process in which we started CUDA.
static STARTED_IN: OnceLock<u32> = OnceLock::new();

/// Calls a driver function whose arguments are plain values, live handles and pointers to locals.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: the driver is loaded, and each use passes what the function's documentation asks.
        check(stringify!($function), unsafe { sys::$function($($argument),*) })
    };
}

fn check(function: &str, status: CUresult) -> Result<()> {
    match status {
        CUresult::CUDA_SUCCESS => Ok(()),
        CUresult::CUDA_ERROR_OUT_OF_MEMORY => {
            Err(Error::new(ErrorKind::Memory, format!("CUDA is out of memory in {function}")))
        }
        _ => Err(device_error(format!("{function} failed with {status:?}"))),
    }
}

/// The number of devices, or why CUDA cannot be used. Nothing else here may be called before it.
pub(crate) fn device_count() -> Result<usize> {
    static COUNT: LazyLock<Result<usize>> = LazyLock::new(|| {
        // SAFETY: this loads the system's CUDA driver, whose initialisers are trusted.
        if !unsafe { sys::is_culib_present() } {
            return Err(device_error(
                "no GPU is available: the NVIDIA driver's library, libcuda, was not found",
            ));
        }
        let ((major, minor), mut count) = (version()?, 0);
        if major < OLDEST_DRIVER {
            return Err(device_error(format!(
                "no GPU is available: the driver is for CUDA {major}.{minor}, and 12 or later is needed"
            )));
        }
        // SAFETY: the driver is loaded.
        match unsafe { sys::cuInit(0) } {
            // Another library started it, in the parent.
            CUresult::CUDA_ERROR_NOT_INITIALIZED => {
                return Err(device_error(format!("cuInit failed, most likely because {FORKED}")));
            }
            status => {
                check("cuInit", status).map_err(|error| error.prefixed("no GPU is available"))?
            }
        }
        STARTED_IN.get_or_init(std::process::id);
        call!(cuDeviceGetCount(&mut count))?;
        Ok(count as usize)
    });
    COUNT.clone()
}

pub(crate) fn is_started() -> bool {
    STARTED_IN.get().is_some()
}

/// Fails after a fork. The driver's state is then of no use, and our locks may be held for good.
pub(crate) fn check_process() -> Result<()> {
    match STARTED_IN.get() {
        Some(&process) if process != std::process::id() => Err(device_error(FORKED)),
        _ => Ok(()),
    }
}

/// The CUDA version that the driver is for, as major and minor.
pub(crate) fn version() -> Result<(u32, u32)> {
    let mut version = 0;
    call!(cuDriverGetVersion(&mut version))?;
    Ok((version as u32 / 1000, version as u32 % 1000 / 10))
}

/// The device of the calling thread's context, if it has one.
pub(crate) fn current_device() -> Result<Option<sys::CUdevice>> {
    let (mut context, mut device) = (null_mut(), 0);
    call!(cuCtxGetCurrent(&mut context))?;
    if context.is_null() {
        Ok(None)
    } else {
        call!(cuCtxGetDevice(&mut device)).map(|()| Some(device))
    }
}

#[derive(Default)]
pub(crate) struct Properties {
    pub name: String,
    pub capability: (u32, u32),
    pub memory: usize,
    pub handle: sys::CUdevice,
}

pub(crate) fn properties(ordinal: usize) -> Result<Properties> {
    let (mut handle, mut name, mut memory, mut major, mut minor) = (0, [0u8; 256], 0, 0, 0);
    call!(cuDeviceGet(&mut handle, ordinal as i32))?;
    call!(cuDeviceGetName(name.as_mut_ptr().cast(), name.len() as i32 - 1, handle))?;
    call!(cuDeviceTotalMem_v2(&mut memory, handle))?;
    call!(cuDeviceGetAttribute(
        &mut major,
        Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR,
        handle
    ))?;
    call!(cuDeviceGetAttribute(
        &mut minor,
        Attribute::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR,
        handle
    ))?;
    let name = CStr::from_bytes_until_nul(&name).unwrap_or_default().to_string_lossy().into_owned();
    Ok(Properties { name, capability: (major as u32, minor as u32), memory, handle })
}

macro_rules! handles {
    ($($name:ident($raw:ty);)*) => {$(
        /// A handle of the driver's. Those that are never destroyed live as long as the process.
        #[derive(Clone, Copy)]
        pub(crate) struct $name($raw);
        // SAFETY: the driver's handles may be used from any thread.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}
    )*};
}

handles! {
    Context(sys::CUcontext);
    Stream(sys::CUstream);
    Event(sys::CUevent);
    Function(sys::CUfunction);
}

impl Stream {
    /// The default stream of one thread means another on the next. The legacy one takes turns with all.
    pub fn from_raw(handle: usize) -> Self {
        const LEGACY: usize = 1;
        const PER_THREAD: usize = 2;
        Self(std::ptr::with_exposed_provenance_mut(if handle <= PER_THREAD {
            LEGACY
        } else {
            handle
        }))
    }

    pub fn raw(self) -> usize {
        self.0.expose_provenance()
    }
}

/// Which way a copy goes. Addresses on the host have their provenance exposed.
pub(crate) enum Route {
    Upload { from: u64, to: u64 },
    Download { from: u64, to: u64 },
    Within { from: u64, to: u64 },
}

impl Context {
    /// The device's primary context, which the CUDA runtime and frameworks share.
    pub fn primary(device: &Properties) -> Result<Self> {
        let mut context = null_mut();
        call!(cuDevicePrimaryCtxRetain(&mut context, device.handle)).map(|()| Self(context))
    }

    fn enter<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        check_process()?;
        call!(cuCtxPushCurrent_v2(self.0))?;
        let result = work();
        let popped = call!(cuCtxPopCurrent_v2(&mut null_mut()));
        result.and_then(|value| popped.map(|()| value))
    }

    pub fn allocate(self, len: usize) -> Result<u64> {
        let mut address = 0;
        self.enter(|| call!(cuMemAlloc_v2(&mut address, len))).map(|()| address)
    }

    /// Zeroed page-locked memory. It is not write-combined, so the CPU reads it at full speed.
    pub fn allocate_pinned(self, len: usize) -> Result<u64> {
        let mut pointer = null_mut();
        self.enter(|| call!(cuMemHostAlloc(&mut pointer, len, sys::CU_MEMHOSTALLOC_PORTABLE)))?;
        // SAFETY: the driver has just given us these bytes.
        unsafe { pointer.cast::<u8>().write_bytes(0, len) };
        Ok(pointer.expose_provenance() as u64)
    }

    /// # Safety
    /// `address` came from `allocate`, or from `allocate_pinned` if `pinned`, and is no longer used.
    pub unsafe fn free(self, address: u64, pinned: bool) -> Result<()> {
        self.enter(|| match pinned {
            true => call!(cuMemFreeHost(std::ptr::with_exposed_provenance_mut(address as usize))),
            false => call!(cuMemFree_v2(address)),
        })
    }

    /// The ordinal of the device that holds `address`, if it is device memory.
    pub fn owner_of(self, address: u64) -> Option<usize> {
        use sys::CUpointer_attribute::{
            CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL as ORDINAL,
            CU_POINTER_ATTRIBUTE_MEMORY_TYPE as TYPE,
        };
        let attribute = |which| {
            let mut value = 0u32;
            self.enter(|| call!(cuPointerGetAttribute((&raw mut value).cast(), which, address)))
                .ok()
                .map(|()| value)
        };
        attribute(TYPE).filter(|&kind| kind == sys::CUmemorytype::CU_MEMORYTYPE_DEVICE as u32)?;
        attribute(ORDINAL).map(|ordinal| ordinal as usize)
    }

    /// A stream that does not wait for the legacy default stream.
    pub fn create_stream(self) -> Result<Stream> {
        let mut stream = null_mut();
        self.enter(|| {
            call!(cuStreamCreate(&mut stream, sys::CUstream_flags::CU_STREAM_NON_BLOCKING as u32))
        })
        .map(|()| Stream(stream))
    }

    /// An event whose waiter sleeps, and so leaves its core to the workers.
    pub fn create_event(self, timed: bool) -> Result<Event> {
        use sys::CUevent_flags::{CU_EVENT_BLOCKING_SYNC, CU_EVENT_DISABLE_TIMING};
        let flags =
            CU_EVENT_BLOCKING_SYNC as u32 | if timed { 0 } else { CU_EVENT_DISABLE_TIMING as u32 };
        let mut event = null_mut();
        self.enter(|| call!(cuEventCreate(&mut event, flags))).map(|()| Event(event))
    }

    pub fn record(self, event: Event, stream: Stream) -> Result<()> {
        self.enter(|| call!(cuEventRecord(event.0, stream.0)))
    }

    pub fn wait(self, event: Event) -> Result<()> {
        self.enter(|| call!(cuEventSynchronize(event.0)))
    }

    /// Whether the work before `event` has yet to end. After a failure, none will run.
    pub fn is_pending(self, event: Event) -> bool {
        // SAFETY: the event is live.
        let query = || Ok(unsafe { sys::cuEventQuery(event.0) });
        self.enter(query).is_ok_and(|status| status == CUresult::CUDA_ERROR_NOT_READY)
    }

    /// Makes the later work of `stream` wait for `event`.
    pub fn follow(self, stream: Stream, event: Event) -> Result<()> {
        self.enter(|| call!(cuStreamWaitEvent(stream.0, event.0, 0)))
    }

    pub fn wait_for_stream(self, stream: Stream) -> Result<()> {
        self.enter(|| call!(cuStreamSynchronize(stream.0)))
    }

    pub fn milliseconds_between(self, start: Event, end: Event) -> Result<f32> {
        let mut milliseconds = 0.0;
        self.enter(|| call!(cuEventElapsedTime(&mut milliseconds, start.0, end.0)))
            .map(|()| milliseconds)
    }

    /// # Safety
    /// Both ranges stay valid, and the target stays otherwise unused, until the copy is done.
    pub unsafe fn copy(self, route: Route, len: usize, stream: Stream) -> Result<()> {
        self.enter(|| match route {
            _ if len == 0 => Ok(()),
            Route::Upload { from, to } => {
                call!(cuMemcpyHtoDAsync_v2(
                    to,
                    std::ptr::with_exposed_provenance(from as usize),
                    len,
                    stream.0
                ))
            }
            Route::Download { from, to } => {
                call!(cuMemcpyDtoHAsync_v2(
                    std::ptr::with_exposed_provenance_mut(to as usize),
                    from,
                    len,
                    stream.0
                ))
            }
            Route::Within { from, to } => call!(cuMemcpyDtoDAsync_v2(to, from, len, stream.0)),
        })
    }

    /// # Safety
    /// As for `copy`.
    pub unsafe fn fill(self, address: u64, byte: u8, len: usize, stream: Stream) -> Result<()> {
        self.enter(|| {
            if len == 0 { Ok(()) } else { call!(cuMemsetD8Async(address, byte, len, stream.0)) }
        })
    }

    /// Loads PTX that ends in a zero byte, or a cubin. `None` if the driver is too old for the PTX.
    pub fn load(self, image: &[u8], entry: &CStr) -> Result<Option<Function>> {
        let (mut module, mut function) = (null_mut(), null_mut());
        self.enter(|| {
            // SAFETY: the image came whole from NVRTC.
            match unsafe { sys::cuModuleLoadData(&mut module, image.as_ptr().cast()) } {
                CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION
                | CUresult::CUDA_ERROR_JIT_COMPILER_NOT_FOUND => return Ok(None),
                status => check("cuModuleLoadData", status)?,
            }
            call!(cuModuleGetFunction(&mut function, module, entry.as_ptr()))
                .map(|()| Some(Function(function)))
        })
    }

    /// # Safety
    /// The kernel takes these arguments, and touches only memory that stays valid until it is done.
    pub unsafe fn launch(
        self,
        function: Function,
        [blocks, threads, shared_bytes]: [u32; 3],
        arguments: &[u64],
        stream: Stream,
    ) -> Result<()> {
        let size = size_of_val(arguments);
        let key = |key: u32| std::ptr::without_provenance::<c_void>(key as usize);
        let mut extra = [
            key(sys::CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT),
            arguments.as_ptr().cast(),
            key(sys::CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT),
            (&raw const size).cast(),
            null(),
        ];
        self.enter(|| {
            call!(cuLaunchKernel(
                function.0,
                blocks,
                1,
                1,
                threads,
                1,
                1,
                shared_bytes,
                stream.0,
                null_mut(),
                extra.as_mut_ptr().cast()
            ))
        })
    }
}

/// Virtual memory: address ranges, and the physical blocks that are mapped into them.
impl Context {
    pub fn block_size(self, ordinal: usize) -> Result<usize> {
        let (mut size, smallest) =
            (0, sys::CUmemAllocationGranularity_flags::CU_MEM_ALLOC_GRANULARITY_MINIMUM);
        self.enter(|| {
            call!(cuMemGetAllocationGranularity(&mut size, &block_properties(ordinal), smallest))
        })
        .map(|()| size)
    }

    pub fn create_block(self, ordinal: usize, size: usize) -> Result<u64> {
        let mut block = 0;
        self.enter(|| call!(cuMemCreate(&mut block, size, &block_properties(ordinal), 0)))
            .map(|()| block)
    }

    /// # Safety
    /// `block` came from `create_block`, and is not used again.
    pub unsafe fn release_block(self, block: u64) -> Result<()> {
        self.enter(|| call!(cuMemRelease(block)))
    }

    pub fn reserve_addresses(self, len: usize) -> Result<u64> {
        let mut address = 0;
        self.enter(|| call!(cuMemAddressReserve(&mut address, len, 0, 0, 0))).map(|()| address)
    }

    /// # Safety
    /// `block` is mapped nowhere else, and the range is an unmapped part of a reservation.
    pub unsafe fn map(self, ordinal: usize, address: u64, size: usize, block: u64) -> Result<()> {
        let flags = sys::CUmemAccess_flags::CU_MEM_ACCESS_FLAGS_PROT_READWRITE;
        let access = sys::CUmemAccessDesc { location: block_properties(ordinal).location, flags };
        self.enter(|| {
            call!(cuMemMap(address, size, 0, block, 0))?;
            call!(cuMemSetAccess(address, size, &access, 1))
                .inspect_err(|_| _ = call!(cuMemUnmap(address, size)))
        })
    }

    /// # Safety
    /// The range is a whole reservation, no longer used, whose first `blocks` blocks are mapped.
    pub unsafe fn free_addresses(
        self,
        address: u64,
        len: usize,
        blocks: usize,
        size: usize,
    ) -> Result<()> {
        self.enter(|| {
            (0..blocks)
                .try_for_each(|block| call!(cuMemUnmap(address + (block * size) as u64, size)))?;
            call!(cuMemAddressFree(address, len))
        })
    }
}

fn block_properties(ordinal: usize) -> sys::CUmemAllocationProp {
    // SAFETY: zero is a value of every field, and the driver wants it in those that we leave.
    let mut properties: sys::CUmemAllocationProp = unsafe { std::mem::zeroed() };
    properties.type_ = sys::CUmemAllocationType::CU_MEM_ALLOCATION_TYPE_PINNED;
    properties.location = sys::CUmemLocation {
        type_: sys::CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE,
        id: ordinal as i32,
    };
    properties
}

/// Tells a driver that checks for uninitialised reads that a range has been recycled. Only the
/// simulator does.
pub(crate) fn mark_uninitialised(address: u64, len: usize) {
    type Hook = unsafe extern "C" fn(u64, usize) -> CUresult;
    // SAFETY: the driver is loaded, and this is the simulator's documented signature.
    static HOOK: LazyLock<Option<Hook>> = LazyLock::new(|| unsafe {
        sys::culib().get("daliSimMarkUninitialised").ok().map(|hook| *hook)
    });
    if let Some(hook) = *HOOK {
        // SAFETY: it only changes the simulator's own records.
        unsafe { hook(address, len) };
    }
}

/// The same, in the order of `stream`.
pub(crate) fn mark_uninitialised_in_turn(
    context: Context,
    address: u64,
    len: usize,
    stream: Stream,
) -> Result<()> {
    type Hook = unsafe extern "C" fn(u64, usize, sys::CUstream) -> CUresult;
    // SAFETY: the driver is loaded, and this is the simulator's documented signature.
    static HOOK: LazyLock<Option<Hook>> = LazyLock::new(|| unsafe {
        sys::culib().get("daliSimMarkUninitialisedAsync").ok().map(|hook| *hook)
    });
    // SAFETY: it only changes the simulator's own records.
    let mark = |hook: Hook| check("a hook", unsafe { hook(address, len, stream.0) });
    HOOK.map_or(Ok(()), |hook| context.enter(|| mark(hook)))
}
