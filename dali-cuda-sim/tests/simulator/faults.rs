//! Planted bugs. Each scenario runs twice: as it should be, and with its bug.

use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Output};
use std::ptr::{null, null_mut};
use std::{env, thread};

use cudarc::driver::sys::CUresult::{self, *};
use cudarc::driver::{DriverError, LaunchConfig, sys};

use crate::{COPY, Gpu, Result, address, call, compile, grid, hook, launch, new_stream};

const PLANTED: &str = "DALI_SIM_TEST_PLANTED";

/// Runs the current test again with its bug, in a process whose messages and end can be seen.
fn rerun_with_bug() -> (Output, String) {
    let mut test = Command::new(env::current_exe().unwrap());
    test.args(["--exact", "--nocapture", thread::current().name().unwrap()]).env(PLANTED, "1");
    let output = test.output().unwrap();
    let messages = String::from_utf8_lossy(&output.stderr).into_owned();
    (output, messages)
}

fn catches(code: CUresult, message: &str, scenario: impl Fn(&Gpu, bool) -> Result) {
    if env::var_os(PLANTED).is_some() {
        return assert_eq!(scenario(&Gpu::new(), true), Err(DriverError(code)));
    }
    scenario(&Gpu::new(), false).unwrap();
    let (output, messages) = rerun_with_bug();
    assert!(output.status.success() && messages.contains(message), "{messages}");
}

/// A bug in a kernel, which `BUG` switches on. Its 64 threads get the numbers up to 64.
fn catches_in_kernel(code: CUresult, message: &str, body: &str) {
    catches(code, message, |gpu, bug| {
        let source =
            format!("#define BUG {bug}\nKERNEL(u32 *data) {{ int i = threadIdx.x; {body} }}");
        let data = gpu.upload(&Vec::from_iter(0..64u32));
        let config = LaunchConfig { shared_mem_bytes: 256, ..grid(1, 64) };
        gpu.run(&gpu.kernel(&source), config, &[address(&data)])
    });
}

/// A race between 3 blocks of one thread, on the numbers up to 64.
fn catches_between_blocks(message: &str, body: &str) {
    catches(CUDA_ERROR_LAUNCH_FAILED, message, |gpu, bug| {
        let source =
            format!("#define BUG {bug}\nKERNEL(u32 *data) {{ int i = blockIdx.x; {body} }}");
        let (kernel, data) = (gpu.kernel(&source), gpu.upload(&Vec::from_iter(0..64u32)));
        // Launches are ordered, so the second is no race with the first.
        (0..2).try_for_each(|_| gpu.run(&kernel, grid(3, 1), &[address(&data)]))
    });
}

#[test]
fn a_block_reads_what_another_wrote() {
    let message = "race in global memory: block 0 of the same launch wrote it";
    catches_between_blocks(message, "data[i + 1] = data[BUG ? i : 0];");
}

#[test]
fn a_block_writes_what_others_read() {
    let message = "race in global memory: block 0 of the same launch read it";
    catches_between_blocks(message, "data[BUG && i == 2 ? 9 : i] = data[9] + 1;");
}

#[test]
fn blocks_write_one_byte() {
    catches_between_blocks("block 0 of the same launch wrote it", "((char *)data)[i * !BUG] = i;");
}

#[test]
fn blocks_share_a_counter_without_atomics() {
    let body = "if (BUG && i == 1) data[0] += 1; else atomicAdd(data, 1);";
    catches_between_blocks("block 0 of the same launch wrote it", body);
}

#[test]
fn store_past_the_end() {
    let message = "out of bounds: offset 256 in an allocation of 256 bytes";
    catches_in_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, message, "data[i + BUG] = 1;");
}

#[test]
fn a_fault_names_its_thread_and_instruction() {
    let message = "kernel run, block [0, 0, 0], thread [63, 0, 0], `st.global.u32";
    catches_in_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, message, "data[i + BUG] = 1;");
}

#[test]
fn load_before_the_start() {
    let message = "out of bounds: 4 bytes before an allocation";
    catches_in_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, message, "data[i] += data[i - BUG];");
}

#[test]
fn wide_load_across_the_end() {
    catches(CUDA_ERROR_ILLEGAL_ADDRESS, "runs past the end", |gpu, bug| {
        let kernel = gpu.kernel("KERNEL(uint4 *to, const uint4 *from) { *to = *from; }");
        let (to, from) = (gpu.uninitialised(4), gpu.upload(&vec![1u32; if bug { 3 } else { 4 }]));
        gpu.run(&kernel, grid(1, 1), &[address(&to), address(&from)])
    });
}

#[test]
fn overrun_of_shared_memory() {
    let body = "__shared__ u32 a[64], b[64]; a[i + BUG] = b[i] = i; __syncthreads();
        data[i] = a[63] + b[0];";
    catches_in_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds of shared memory", body);
}

#[test]
fn overrun_of_dynamic_shared_memory() {
    let body = "extern __shared__ u32 tile[]; tile[i + BUG] = i;";
    catches_in_kernel(CUDA_ERROR_ILLEGAL_ADDRESS, "out of bounds of shared memory", body);
}

#[test]
fn copy_past_the_end() {
    catches(CUDA_ERROR_INVALID_VALUE, "out of bounds", |gpu, bug| {
        let (to, from, len) = (gpu.uninitialised(4), [0u8; 17], 16 + usize::from(bug));
        call!(cuMemcpyHtoD_v2(address(&to), from.as_ptr().cast(), len))
    });
}

#[test]
fn misaligned_access() {
    let body = "if (i == 0) *(uint4 *)data = *(uint4 *)(data + (BUG ? 6 : 8));";
    catches_in_kernel(CUDA_ERROR_MISALIGNED_ADDRESS, "misaligned", body);
}

#[test]
fn use_after_free() {
    catches(CUDA_ERROR_ILLEGAL_ADDRESS, "use after free", |gpu, bug| {
        let (to, from) = (gpu.uninitialised(1), gpu.upload(&[1u32]));
        let arguments = [address(&to), address(&from)];
        if bug {
            drop(from);
        }
        // A real driver might give this one the freed address.
        let _successor = gpu.upload(&[2u32]);
        gpu.run(&gpu.kernel(COPY), grid(1, 1), &arguments)
    });
}

#[test]
fn uninitialised_global_memory() {
    catches(CUDA_ERROR_LAUNCH_FAILED, "uninitialised global memory", |gpu, bug| {
        let (to, mut middle, mut from) = [8; 3].map(|len| gpu.uninitialised(len)).into();
        gpu.stream.memcpy_htod(&[1u32; 8][usize::from(bug)..], &mut from)?;
        // A copy is no fault, and passes the gap on.
        gpu.stream.memcpy_dtod(&from, &mut middle)?;
        gpu.run(&gpu.kernel(COPY), grid(1, 8), &[address(&to), address(&middle)])
    });
}

#[test]
fn read_of_what_a_pool_recycled() {
    catches(CUDA_ERROR_LAUNCH_FAILED, "uninitialised global memory", |gpu, bug| {
        let (to, mut from) = (gpu.uninitialised(8), gpu.upload(&[1u32; 8]));
        gpu.stream.synchronize()?;
        hook!(daliSimMarkUninitialised(address(&from) => u64, 32 => usize) -> CUresult).result()?;
        if !bug {
            gpu.stream.memset_zeros(&mut from)?;
        }
        gpu.run(&gpu.kernel(COPY), grid(1, 8), &[address(&to), address(&from)])
    });
}

#[test]
fn uninitialised_shared_memory() {
    let body = "__shared__ u32 tile[64]; if (i >= BUG) tile[i] = i; __syncthreads();
        data[i] = tile[63 - i];";
    catches_in_kernel(CUDA_ERROR_LAUNCH_FAILED, "uninitialised shared memory", body);
}

#[test]
fn missing_syncthreads_before_a_read() {
    let body = "__shared__ u32 tile[64]; tile[i] = data[i]; if (!BUG) __syncthreads();
        data[i] = tile[i / 2];";
    catches_in_kernel(CUDA_ERROR_LAUNCH_FAILED, "wrote it, and a __syncthreads is missing", body);
}

#[test]
fn missing_syncthreads_before_a_tile_is_reused() {
    let body = "extern __shared__ u32 tile[]; tile[i] = i; __syncthreads();
        data[i] = tile[63 - i]; if (!BUG) __syncthreads(); if (i >= 32) tile[i] = 0;";
    catches_in_kernel(CUDA_ERROR_LAUNCH_FAILED, "read it, and a __syncthreads is missing", body);
}

#[test]
fn missing_syncwarp() {
    let body = "__shared__ u32 tile[64]; tile[i] = data[i]; if (!BUG) __syncwarp();
        data[i] = tile[i ^ 1];";
    catches_in_kernel(CUDA_ERROR_LAUNCH_FAILED, "race in shared memory", body);
}

#[test]
fn host_pointer_in_a_kernel() {
    catches(CUDA_ERROR_ILLEGAL_ADDRESS, "a host pointer", |gpu, bug| {
        let (to, pageable, mut pinned) = (gpu.uninitialised(1), [1u32], null_mut());
        call!(cuMemHostAlloc(&mut pinned, 4, 0))?;
        let from = if bug { pageable.as_ptr() as u64 } else { pinned as u64 };
        gpu.run(&gpu.kernel(COPY), grid(1, 1), &[address(&to), from])
    });
}

#[test]
fn pointer_of_another_device() {
    catches(CUDA_ERROR_ILLEGAL_ADDRESS, "belongs to device 1", |gpu, bug| {
        let stream = new_stream(bug.into());
        let from = stream.clone_htod(&[1u32])?;
        stream.synchronize()?;
        let to = gpu.uninitialised(1);
        gpu.run(&gpu.kernel(COPY), grid(1, 1), &[address(&to), address(&from)])
    });
}

#[test]
fn host_access_to_device_memory() {
    let gpu = Gpu::new();
    let data = gpu.upload(&[7u32]);
    assert_eq!(gpu.download(&data), [7]);
    if env::var_os(PLANTED).is_some() {
        // SAFETY: it is not: this is the bug, and it ends a process that exists for it.
        unsafe {
            libc::prctl(libc::PR_SET_DUMPABLE, 0);
            (address(&data) as *const u32).read_volatile();
        }
        return;
    }
    let (output, messages) = rerun_with_bug();
    assert_eq!(output.status.signal(), Some(libc::SIGSEGV));
    assert!(messages.contains("host access to device memory"), "{messages}");
}

#[test]
fn missing_stream_wait() {
    catches(CUDA_ERROR_LAUNCH_FAILED, "a wait is missing", |gpu, bug| {
        let (kernel, to, other) = (gpu.kernel(COPY), gpu.uninitialised(1), new_stream(0));
        let from = other.clone_htod(&[1u32])?;
        if !bug {
            gpu.stream.wait(&other.record_event(None)?)?;
        }
        launch(&gpu.stream, &kernel, grid(1, 1), &[address(&to), address(&from)])?;
        // Waiting for everything afterwards does not hide it.
        gpu.stream.context().synchronize()
    });
}

#[test]
fn launch_limits() {
    let gpu = Gpu::new();
    let (free, bounded) = (
        gpu.kernel("KERNEL() {}"),
        gpu.kernel("extern \"C\" __global__ void __launch_bounds__(256) run() {}"),
    );
    let block = |block_dim| LaunchConfig { block_dim, ..grid(1, 1) };
    let blocks = |grid_dim| LaunchConfig { grid_dim, ..grid(1, 1) };
    let shared = |shared_mem_bytes| LaunchConfig { shared_mem_bytes, ..grid(1, 1) };
    let limit = |kernel, within, beyond| {
        gpu.run(kernel, within, &[]).unwrap();
        assert_eq!(gpu.run(kernel, beyond, &[]), Err(DriverError(CUDA_ERROR_INVALID_VALUE)));
    };
    limit(&free, grid(1, 1024), grid(1, 1025));
    limit(&free, block((32, 32, 1)), block((32, 33, 1)));
    limit(&free, block((1, 1, 64)), block((1, 1, 65)));
    limit(&free, blocks((1, 65535, 1)), blocks((1, 65536, 1)));
    limit(&free, grid(65536, 1), grid(1 << 31, 1));
    limit(&free, grid(1, 1), grid(0, 1));
    limit(&bounded, grid(1, 256), grid(1, 257));
    limit(&free, shared(48 << 10), shared((48 << 10) + 1));
    let opt_in = sys::CUfunction_attribute::CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES;
    assert!(free.set_attribute(opt_in, (227 << 10) + 1).is_err());
    free.set_attribute(opt_in, 227 << 10).unwrap();
    limit(&free, shared(227 << 10), shared((227 << 10) + 1));
}

#[test]
fn too_much_static_shared_memory() {
    catches(CUDA_ERROR_INVALID_PTX, "49153 bytes of static shared memory", |gpu, bug| {
        let source =
            format!("KERNEL(int i) {{ volatile __shared__ char a[49152 + {bug}]; a[i] = 1; }}");
        gpu.stream.context().load_module(compile(&source, "compute_80")).map(drop)
    });
}

#[test]
fn argument_of_the_wrong_width() {
    catches(CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES, "the arguments take 16 bytes", |gpu, bug| {
        let width = if bug { "u32" } else { "u64" };
        let kernel = gpu.kernel(&format!("KERNEL(u32 *to, {width} value) {{ *to = value; }}"));
        let to = gpu.uninitialised(1);
        let (arguments, size) = ([address(&to), 7], 16usize);
        let key = |key: u32| key as usize as *const ();
        let mut extra = [
            key(sys::CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT),
            arguments.as_ptr().cast(),
            key(sys::CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT),
            (&raw const size).cast(),
            null(),
        ];
        let (kernel, stream) = (kernel.cu_function(), gpu.stream.cu_stream());
        let extra = extra.as_mut_ptr().cast();
        call!(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, null_mut(), extra))?;
        assert_eq!(gpu.download(&to), [7]);
        Ok(())
    });
}

/// Loading is enough: the instruction need not be reached.
fn refuses_instruction(message: &str, known: &str, unknown: &str) {
    catches(CUDA_ERROR_INVALID_PTX, message, |gpu, bug| {
        let instruction = if bug { unknown } else { known };
        let source = format!(r#"KERNEL(u32 *p) {{ asm("{instruction};" : "+r"(*p)); }}"#);
        gpu.stream.context().load_module(compile(&source, "compute_80")).map(drop)
    });
}

#[test]
fn unknown_instruction() {
    refuses_instruction("unknown instruction", "bfe.u32 %0, %0, 1, 2", "fns.b32 %0, %0, 1, 2");
}

#[test]
fn unknown_modifier() {
    refuses_instruction("modifier .f4e", "prmt.b32 %0, %0, 1, 2", "prmt.b32.f4e %0, %0, 1, 2");
}

#[test]
#[should_panic(expected = "Missing symbol cuMemAllocManaged")]
fn unknown_driver_call() {
    let _gpu = Gpu::new();
    call!(cuMemAllocManaged(&mut 0, 4, 1)).unwrap();
}
