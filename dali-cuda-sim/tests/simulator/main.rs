//! Drives the simulator as a program would: through cudarc, with PTX from NVRTC.
#![allow(unsafe_code)]

mod driver;
mod faults;
mod instructions;
mod kernels;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use cudarc::driver::{
    CudaContext, CudaFunction, CudaSlice, CudaStream, DevicePtr, DeviceRepr, DriverError,
    LaunchConfig, PushKernelArg, sys,
};
use cudarc::nvrtc::{CompileOptions, Ptx, compile_ptx_with_opts};

type Result<T = ()> = std::result::Result<T, DriverError>;

/// Calls a function that cudarc offers only in `sys`.
macro_rules! call {
    ($function:ident($($argument:expr),*)) => {
        // SAFETY: the simulator checks handles and device addresses, and host pointers are live.
        unsafe { cudarc::driver::sys::$function($($argument),*) }.result()
    };
}

/// Calls one of the simulator's own functions.
macro_rules! hook {
    ($name:ident($($argument:expr => $type:ty),*) -> $result:ty) => {
        // SAFETY: each use states the signature in docs/simulator.md.
        unsafe {
            let hook = cudarc::driver::sys::culib()
                .get::<unsafe extern "C" fn($($type),*) -> $result>(stringify!($name));
            hook.unwrap()($($argument),*)
        }
    };
}

use {call, hook};

/// Device 0, for one test at a time: counters and waits concern the whole process.
struct Gpu {
    stream: Arc<CudaStream>,
    _turn: MutexGuard<'static, ()>,
}

impl Gpu {
    fn new() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        // SAFETY: this only loads the driver and looks a name up.
        let simulated = unsafe {
            sys::is_culib_present() && sys::culib().get::<*const ()>("daliSimLaunchCount").is_ok()
        };
        assert!(simulated, "these tests need the simulator: run them with scripts/with-cuda-sim");
        let _turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        Self { stream: new_stream(0), _turn }
    }

    /// The kernel `run` in `source`.
    fn kernel(&self, source: &str) -> CudaFunction {
        let module = self.stream.context().load_module(compile(source, "compute_80"));
        module.unwrap().load_function("run").unwrap()
    }

    fn upload<T: DeviceRepr>(&self, values: &[T]) -> CudaSlice<T> {
        self.stream.clone_htod(values).unwrap()
    }

    fn uninitialised(&self, len: usize) -> CudaSlice<u32> {
        // SAFETY: the host never reads it in place.
        unsafe { self.stream.alloc(len) }.unwrap()
    }

    fn download<T: DeviceRepr>(&self, buffer: &CudaSlice<T>) -> Vec<T> {
        self.stream.clone_dtoh(buffer).unwrap()
    }

    /// Launches a kernel and waits for it.
    fn run(&self, kernel: &CudaFunction, config: LaunchConfig, arguments: &[u64]) -> Result {
        launch(&self.stream, kernel, config, arguments)?;
        self.stream.synchronize()
    }
}

fn new_stream(device: usize) -> Arc<CudaStream> {
    let context = CudaContext::new(device).unwrap();
    // SAFETY: the tests order their streams themselves, or mean not to.
    unsafe { context.disable_event_tracking() };
    context.new_stream().unwrap()
}

fn compile(source: &str, architecture: &'static str) -> Ptx {
    let types = "typedef unsigned u32; typedef unsigned long long u64;";
    let source = format!("{types}\n#define KERNEL extern \"C\" __global__ void run\n{source}");
    let options = vec!["--device-int128".into()];
    let options = CompileOptions { arch: Some(architecture), options, ..Default::default() };
    compile_ptx_with_opts(source, options).unwrap()
}

fn launch(stream: &CudaStream, kernel: &CudaFunction, config: LaunchConfig, all: &[u64]) -> Result {
    let mut builder = stream.launch_builder(kernel);
    for argument in all {
        builder.arg(argument);
    }
    // SAFETY: no parameter is wider than its argument, and the simulator checks each access.
    unsafe { builder.launch(config) }.map(drop)
}

fn grid(blocks: u32, threads: u32) -> LaunchConfig {
    LaunchConfig { grid_dim: (blocks, 1, 1), block_dim: (threads, 1, 1), shared_mem_bytes: 0 }
}

fn address<T>(buffer: &CudaSlice<T>) -> u64 {
    buffer.device_ptr(buffer.stream()).0
}

const COPY: &str = "KERNEL(u32 *to, const u32 *from) { to[threadIdx.x] = from[threadIdx.x]; }";
