//! Whole kernels: control flow, state spaces, and threads that work together.

use std::time::Instant;

use cudarc::driver::LaunchConfig;

use crate::{Gpu, address, grid, hook};

/// Runs one block with a thread for each value, and gives what they leave there.
fn transform(source: &str, values: &[u64]) -> Vec<u64> {
    let gpu = Gpu::new();
    let data = gpu.upload(values);
    gpu.run(&gpu.kernel(source), grid(1, values.len() as u32), &[address(&data)]).unwrap();
    gpu.download(&data)
}

fn scrambled(count: u64) -> Vec<u64> {
    (1..=count).map(|index| index.wrapping_mul(0x9e37_79b9_7f4a_7c15)).collect()
}

#[test]
fn every_thread_of_a_three_dimensional_launch_runs_once() {
    let gpu = Gpu::new();
    let kernel = gpu.kernel(
        "KERNEL(u32 *visits) {
            u32 block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
            u32 row = (block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y;
            visits[row * blockDim.x + threadIdx.x]++;
        }",
    );
    let visits = gpu.upload(&[0u32; 24 * 105]);
    let config = LaunchConfig { grid_dim: (2, 3, 4), block_dim: (7, 5, 3), shared_mem_bytes: 0 };
    gpu.run(&kernel, config, &[address(&visits)]).unwrap();
    assert_eq!(gpu.download(&visits), [1; 24 * 105]);
}

#[test]
fn divergent_loops_calls_constants_and_local_arrays() {
    let source = "__constant__ u32 weights[4] = {1, 10, 100, 1000};
        __device__ __noinline__ void count(u64 n, u32 *counts) {
            for (; n > 1; n = n % 2 ? 3 * n + 1 : n / 2) counts[n % 4]++;
        }
        KERNEL(u64 *data) {
            u32 counts[4] = {}, i = threadIdx.x;
            count(data[i], counts);
            data[i] = counts[i % 4] * weights[i % 4];
        }";
    let expected = (0..70u64).map(|i| {
        let path = std::iter::successors(Some(i), |n| Some([n / 2, 3 * n + 1][*n as usize % 2]));
        let count = path.take_while(|&n| n > 1).filter(|n| n % 4 == i % 4).count();
        count as u64 * 10u64.pow(i as u32 % 4)
    });
    assert_eq!(transform(source, &Vec::from_iter(0..70)), Vec::from_iter(expected));
}

#[test]
fn atomics_in_shared_and_global_memory() {
    let source = "KERNEL(u64 *data) {
        __shared__ u64 sum;
        u64 own = data[threadIdx.x];
        if (threadIdx.x == 0) sum = 0;
        __syncthreads();
        atomicAdd(&sum, own);
        atomicMin(data, own);
        atomicMax((long long *)data + 1, (long long)own);
        atomicCAS(data + 2, own, 7);
        __syncthreads();
        if (threadIdx.x == 0) data[3] = sum;
    }";
    let values = scrambled(100);
    let expected = [
        *values.iter().min().unwrap(),
        *values.iter().max_by_key(|&&value| value as i64).unwrap(),
        7,
        values.iter().copied().fold(0, u64::wrapping_add),
    ];
    assert_eq!(transform(source, &values)[..4], expected);
}

#[test]
fn shuffles_and_votes() {
    let source = "KERNEL(u64 *data) {
        u32 own = data[threadIdx.x];
        data[threadIdx.x] = (u64)__shfl_xor_sync(~0, own, 5) + __shfl_up_sync(~0, own, 3, 8)
            + __shfl_down_sync(~0, own, 2) + __shfl_sync(~0, own, 1, 16)
            + __ballot_sync(~0, own & 8);
    }";
    let values = Vec::from_iter(scrambled(64).iter().map(|value| value >> 32));
    let expected = (0..64).map(|i| {
        let sources = [i ^ 5, if i % 8 < 3 { i } else { i - 3 }, i + 2 * usize::from(i % 32 < 30)];
        let ballot: u64 = (0..32).map(|lane| (values[i / 32 * 32 + lane] >> 3 & 1) << lane).sum();
        sources.map(|source| values[source]).iter().sum::<u64>() + values[i / 16 * 16 + 1] + ballot
    });
    assert_eq!(transform(source, &values), Vec::from_iter(expected));
}

#[test]
fn signed_vector_loads_and_packed_stores() {
    let source = "KERNEL(u64 *data) {
        char4 in = *(char4 *)(data + threadIdx.x);
        *(short4 *)(data + threadIdx.x) = make_short4(in.w * 3, in.z * 3, in.y * 3, in.x * 3);
    }";
    let values = scrambled(64);
    let expected = values.iter().map(|value| {
        let parts = [0, 8, 16, 24].map(|at| (i16::from((value >> at) as i8) * 3) as u16);
        parts.iter().fold(0, |all, &part| all << 16 | u64::from(part))
    });
    assert_eq!(transform(source, &values), Vec::from_iter(expected));
}

#[test]
fn arithmetic_in_128_bits() {
    let source = "KERNEL(u64 *data) {
        u64 own = data[threadIdx.x];
        data[threadIdx.x] = ((unsigned __int128)own * own + own * 3 - own * 5) >> 40;
    }";
    let values = scrambled(64);
    let expected = values.iter().map(|&own| {
        let times = |factor| u128::from(own.wrapping_mul(factor));
        ((u128::from(own).pow(2) + times(3) - times(5)) >> 40) as u64
    });
    assert_eq!(transform(source, &values), Vec::from_iter(expected));
}

#[test]
fn the_math_library() {
    let source = "KERNEL(double *data) {
        double x = data[threadIdx.x];
        data[threadIdx.x] = sin(x * 1e6) + log(x) + pow(x, 0.3) + expf(-x) + cosf(x) + roundf(x);
    }";
    let values = Vec::from_iter((1..=64).map(|index| f64::from(index) * 0.375));
    let results = transform(source, &Vec::from_iter(values.iter().map(|x| x.to_bits())));
    for (x, result) in values.into_iter().zip(results) {
        let expected = (x * 1e6).sin() + x.ln() + x.powf(0.3) + (-x).exp() + x.cos() + x.round();
        assert!((f64::from_bits(result) - expected).abs() < 1e-6, "{x}");
    }
}

/// Also prints the speed that docs/simulator.md gives.
#[test]
fn a_tiled_blur() {
    const LEN: usize = 1 << 20;
    let gpu = Gpu::new();
    let kernel = gpu.kernel(
        "KERNEL(float *to, const unsigned char *from) {
            extern __shared__ float tile[];
            for (u32 i = threadIdx.x; i < 256 + 8; i += 256) tile[i] = from[blockIdx.x * 256 + i];
            __syncthreads();
            float sum = 0;
            for (int tap = 0; tap < 9; tap++) sum += tile[threadIdx.x + tap] * (1.0f / (tap + 2));
            to[blockIdx.x * 256 + threadIdx.x] = sum;
        }",
    );
    let pixels = Vec::from_iter(scrambled(LEN as u64 + 8).iter().map(|value| (value >> 56) as u8));
    let (to, from) = (gpu.uninitialised(LEN), gpu.upload(&pixels));
    let config = LaunchConfig { shared_mem_bytes: 264 * 4, ..grid(LEN as u32 / 256, 256) };
    let instructions = || hook!(daliSimInstructionCount() -> u64);
    let (before, start) = (instructions(), Instant::now());
    gpu.run(&kernel, config, &[address(&to), address(&from)]).unwrap();
    println!("{LEN} threads, {} instructions, {:.2?}", instructions() - before, start.elapsed());
    // The compiler fuses each multiply and add, and the bits show it.
    let expected = pixels.windows(9).map(|window| {
        let add = |sum, (&pixel, divisor): (&u8, u8)| {
            f32::from(pixel).mul_add(f32::from(divisor).recip(), sum)
        };
        window.iter().zip(2..).fold(0.0, add).to_bits()
    });
    assert!(gpu.download(&to).into_iter().eq(expected));
}
