//! What the CUDA kernels share. Each is a `.cu` file beside its CPU twin, with a `gpu.rs` that
//! describes the samples of a batch to it.
#![allow(unsafe_code)]

use bytemuck::Pod;
use dali_core::{Batch, DType, Kernel, Queue, Result};

use crate::simd::Real;

pub(crate) const ELEMENTS: &str = concat!(include_str!("elements.cuh"), include_str!("groups.cuh"));
pub(crate) const WARPS: usize = Kernel::THREADS / 32;
/// The shared memory that a block may have on every GPU without asking.
pub(crate) const SHARED_BYTES: usize = 48 << 10;
/// The runs that each thread of an element-wise kernel writes. They share one search of the table.
const STEPS: usize = 4;

/// Up to this many elements, offsets and the margins around them fit in 32 bits.
pub(crate) const MOST_FOR_32_BITS: usize = 1 << 30;
/// Kernels are compiled apart for each number of channels up to this.
pub(crate) const MOST_FIXED_CHANNELS: usize = 4;

/// The kernel in the files of these names, beside the calling file.
macro_rules! kernel {
    ($name:literal in $($file:literal),+) => {
        $crate::gpu::new_kernel($name, &[$crate::gpu::ELEMENTS, $(include_str!($file)),+])
    };
}
pub(crate) use kernel;

pub(crate) fn new_kernel(name: &'static str, sources: &'static [&'static str]) -> Kernel {
    Kernel::new(name, sources).define("STEPS", STEPS)
}

/// The blocks of an element-wise kernel whose threads write runs of `run` elements.
pub(crate) fn blocks(len: usize, run: usize) -> usize {
    len.div_ceil(run * STEPS * Kernel::THREADS)
}

/// The narrowest signed type for offsets among as many elements as the longest of `lens`.
pub(crate) fn index_type(mut lens: impl Iterator<Item = usize>) -> &'static str {
    if lens.all(|len| len <= MOST_FOR_32_BITS) { "i32" } else { "i64" }
}

/// The number of channels that all samples have, if a kernel is compiled for it.
pub(crate) fn fixed_channels(mut channels: impl Iterator<Item = usize>) -> Option<usize> {
    let first = channels.next().filter(|first| (1..=MOST_FIXED_CHANNELS).contains(first))?;
    channels.all(|other| other == first).then_some(first)
}

/// The name of a type in `elements.cuh`.
pub(crate) fn c_type(dtype: DType) -> String {
    let kind = match dtype.name().as_bytes()[0] {
        b'b' => return "b8".into(),
        initial => char::from(initial),
    };
    format!("{kind}{}", 8 * dtype.size())
}

/// The name of the unsigned type of this size, for kernels that only move data.
pub(crate) fn c_word(bytes: usize) -> String {
    format!("u{}", 8 * bytes)
}

/// The type in which the CPU, too, computes on `dtype`.
pub(crate) fn real_for(dtype: DType) -> DType {
    if f32::holds(dtype) { DType::F32 } else { DType::F64 }
}

/// Uploads `values` as elements of the type `real`.
pub(crate) fn real_table(queue: &mut Queue, real: DType, values: &[f64]) -> Result<u64> {
    match real {
        DType::F32 => queue.table(&values.iter().map(|&value| value as f32).collect::<Vec<_>>()),
        _ => queue.table(values),
    }
}

/// Device memory with elements of one type.
#[derive(Clone, Copy)]
pub(crate) struct Elements {
    pub address: u64,
    pub dtype: DType,
}

impl Elements {
    pub fn of(batch: &Batch, index: usize) -> Self {
        Self { address: batch[index].address(), dtype: batch.dtype() }
    }

    pub fn scratch(queue: &mut Queue, dtype: DType, shape: &[usize]) -> Result<Self> {
        let len = queue.limits().sample_bytes(dtype, shape)?;
        Ok(Self { address: queue.scratch(len)?, dtype })
    }
}

/// One pass of a filter over some samples. Those that have been through an earlier pass come as
/// reals, so it is one launch for each pair of types.
pub(crate) struct Pass<D> {
    samples: Vec<([DType; 2], D, usize)>,
}

impl<D> Default for Pass<D> {
    fn default() -> Self {
        Self { samples: Vec::new() }
    }
}

impl<D: Pod> Pass<D> {
    pub fn add(&mut self, from: Elements, to: Elements, descriptor: D, blocks: usize) {
        self.samples.push(([from.dtype, to.dtype], descriptor, blocks));
    }

    /// # Safety
    /// As for [`Queue::launch`].
    pub unsafe fn launch(
        mut self,
        queue: &mut Queue,
        kernel: &Kernel,
        real: DType,
        shared_bytes: usize,
    ) -> Result<()> {
        while let Some(&(types @ [from, to], ..)) = self.samples.first() {
            let kernel = kernel.clone().define("IN", c_type(from)).define("OUT", c_type(to));
            let alike = self.samples.extract_if(.., |sample| sample.0 == types);
            let alike = alike.map(|(_, descriptor, blocks)| (descriptor, blocks));
            // SAFETY: the caller's promise.
            unsafe { queue.launch(kernel.define("REAL", c_type(real)), shared_bytes, alike) }?;
        }
        Ok(())
    }
}

/// Declares the Rust twins of kernels' descriptors.
macro_rules! descriptors {
    ($($(#[$doc:meta])* struct $name:ident $fields:tt)+) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
        #[repr(C)]
        struct $name $fields
    )+};
}
pub(crate) use descriptors;
