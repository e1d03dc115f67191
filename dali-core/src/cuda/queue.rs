//! The GPU work of one batch or one eager call, on a stream of its own.
#![allow(unsafe_code)]

use std::any::Any;
use std::sync::Arc;

use bytemuck::Pod;

use super::driver::{Context, Event, Route, Stream};
use super::{Kernel, timing};
use crate::data::Header;
use crate::error::Site;
use crate::memory::{DeviceRegion, POISON, RegionMut, allocate_for_user};
use crate::{
    Batch, Device, DeviceAllocator, Error, ErrorKind, Limits, MemoryPool, Origin, Result, Tensor,
    lock,
};

/// Ragged samples start on this boundary, so that kernels can use their widest accesses.
const SAMPLE_ALIGNMENT: usize = 16;
const NO_FAULT: u64 = u64::MAX;
/// The rest of an error record holds any place in the largest batch.
const DETAIL_BITS: u32 = 43;

/// Where a queue gets its memory.
#[derive(Clone)]
pub(crate) struct Resources {
    pub pool: MemoryPool,
    pub pinned: MemoryPool,
    /// Owns the memory of outputs, if the user gave one.
    pub allocator: Option<Arc<dyn DeviceAllocator>>,
    pub limits: Limits,
    pub poison: bool,
}

impl Resources {
    pub fn for_eager_calls(device: Device) -> Self {
        let (pool, pinned) = (device.default_pool(), device.default_pinned_pool());
        Self { pool, pinned, allocator: None, limits: Limits::for_eager_calls(), poison: false }
    }
}

/// An error record that a kernel may have written, and how to explain it.
struct FaultCheck {
    address: u64,
    value: RegionMut,
    explain: Box<dyn FnOnce(u64) -> Error + Send>,
    site: Option<Site>,
}

/// The GPU work of one batch, on one stream. It keeps all the memory that the work touches.
pub struct Queue {
    pub(super) resources: Resources,
    pub(super) context: Context,
    pub(super) stream: Stream,
    done: Event,
    kept: Vec<Box<dyn Any + Send>>,
    faults: Vec<FaultCheck>,
    /// The operator whose work is being queued.
    pub(crate) site: Option<Site>,
}

impl Queue {
    /// A queue on the default pools of `device`.
    #[doc(hidden)]
    pub fn on(device: Device) -> Result<Self> {
        Self::new(Resources::for_eager_calls(device))
    }

    pub(crate) fn new(resources: Resources) -> Result<Self> {
        let device = resources.pool.device();
        let (context, idle) = (device.context()?, lock(&device.state().idle_streams).pop());
        let (stream, done) = match idle {
            Some(idle) => idle,
            None => (context.create_stream()?, context.create_event(false)?),
        };
        Ok(Self {
            resources,
            context,
            stream,
            done,
            kept: Vec::new(),
            faults: Vec::new(),
            site: None,
        })
    }

    /// The GPU.
    #[doc(hidden)]
    pub fn device(&self) -> Device {
        self.resources.pool.device()
    }

    /// The limits that scratch space must respect.
    #[doc(hidden)]
    pub fn limits(&self) -> &Limits {
        &self.resources.limits
    }

    /// The address of `len` bytes that last until the work is done.
    pub fn scratch(&mut self, len: usize) -> Result<u64> {
        Ok(self.allocate(len, false)?.address())
    }

    /// Copies `values` to scratch space, and gives their address.
    pub fn table<T: Pod>(&mut self, values: &[T]) -> Result<u64> {
        let address = self.scratch(size_of_val(values))?;
        // SAFETY: the scratch space is new, and as long as the values.
        unsafe { self.write(address, bytemuck::cast_slice(values)) }.map(|()| address)
    }

    /// Copies `bytes` to `address`.
    ///
    /// # Safety
    /// The range is scratch space, or an output, of this queue.
    #[doc(hidden)]
    pub unsafe fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        let mut staged = self.resources.pinned.host_region(bytes.len())?;
        staged.bytes_mut().copy_from_slice(bytes);
        let route = Route::Upload { from: staged.bytes_mut().as_ptr(), to: address };
        self.keep(staged);
        // SAFETY: the source is kept, and the caller vouches for the target.
        unsafe { self.context.copy(route, bytes.len(), self.stream) }
    }

    /// Runs `kernel` once for all `samples`, each a descriptor and its number of blocks. A block has
    /// [`Kernel::THREADS`] threads, and `shared_bytes` of dynamic shared memory.
    ///
    /// A descriptor is plain data, such as an array of `u64`. It must have the size of the kernel's
    /// structure, which may be aligned to at most 8 bytes.
    ///
    /// # Safety
    /// With these descriptors, the kernel reads only the batch's inputs, outputs and scratch space,
    /// and writes only the latter two.
    pub unsafe fn launch<D: Pod>(
        &mut self,
        kernel: Kernel,
        shared_bytes: usize,
        samples: impl IntoIterator<Item = (D, usize)>,
    ) -> Result<()> {
        let (mut table, mut count, mut blocks) = (Vec::new(), 0, 0u64);
        for (descriptor, own_blocks) in samples.into_iter().filter(|&(_, blocks)| blocks > 0) {
            table.extend(blocks.to_ne_bytes().iter().chain(bytemuck::bytes_of(&descriptor)));
            table.resize(table.len().next_multiple_of(size_of::<u64>()), 0);
            (count, blocks) = (count + 1, blocks.saturating_add(own_blocks as u64));
        }
        if count == 0 {
            return Ok(());
        }
        let too_many = |_| {
            Error::new(
                ErrorKind::Limit,
                "the batch is too large for one launch on the GPU; use a smaller `batch_size`",
            )
        };
        let shape = [
            i32::try_from(blocks).map_err(too_many)? as u32,
            Kernel::THREADS as u32,
            u32::try_from(shared_bytes).unwrap_or(u32::MAX),
        ];
        let arguments = [self.table::<u8>(&table)?, count];
        let function = kernel
            .define("DESCRIPTOR_BYTES", size_of::<D>())
            .function(self.device(), arguments.len())?;
        // SAFETY: the parameters were checked against the PTX, and the caller vouches for the memory.
        timing::around(self.context, self.stream, || unsafe {
            self.context.launch(function, shape, &arguments, self.stream)
        })
    }

    /// The address of a 64-bit error record. A kernel reports a fault in one of `samples` by lowering
    /// it with `atomicMin` to the sample's [`error_tag`](Self::error_tag) plus a detail. When the work
    /// is done, `explain` makes an error of the first such sample and its lowest detail.
    #[doc(hidden)]
    pub fn error_record(
        &mut self,
        samples: &Batch,
        explain: impl FnOnce(&Tensor, u64) -> Error + Send + 'static,
    ) -> Result<u64> {
        let address = self.table(&[NO_FAULT])?;
        let value = self.resources.pinned.host_region(size_of::<u64>())?;
        let samples = samples.clone();
        let explain = Box::new(move |record: u64| {
            let index = (record >> DETAIL_BITS) as usize;
            let error = explain(&samples[index], record - Self::error_tag(index));
            error.at_sample(index).at_path(samples[index].origin.path.as_ref())
        });
        self.faults.push(FaultCheck { address, value, explain, site: self.site.clone() });
        Ok(address)
    }

    /// See [`error_record`](Self::error_record).
    #[doc(hidden)]
    pub fn error_tag(sample: usize) -> u64 {
        (sample as u64) << DETAIL_BITS
    }

    /// Waits for the work so far, and reports the first fault in it.
    #[doc(hidden)]
    pub fn finish(&mut self) -> Result<()> {
        for fault in &mut self.faults {
            let route =
                Route::Download { from: fault.address, to: fault.value.bytes_mut().as_mut_ptr() };
            // SAFETY: the queue holds both ends until it has waited.
            unsafe { self.context.copy(route, size_of::<u64>(), self.stream) }?;
        }
        self.wait()?;
        self.kept.clear();
        for FaultCheck { mut value, explain, site, .. } in std::mem::take(&mut self.faults) {
            match bytemuck::pod_read_unaligned(value.bytes_mut()) {
                NO_FAULT => {}
                record => return Err(site.iter().fold(explain(record), Error::at_site)),
            }
        }
        Ok(())
    }

    /// # Safety
    /// Both ranges are valid, and the target is not otherwise used, during the call.
    pub(crate) unsafe fn copy_and_wait(self, route: Route, len: usize) -> Result<()> {
        // SAFETY: the caller's promise lasts until the wait is over.
        unsafe { self.context.copy(route, len, self.stream) }?;
        self.wait()
    }

    fn wait(&self) -> Result<()> {
        self.context.record(self.done, self.stream)?;
        self.context.wait(self.done)
    }

    pub(crate) fn keep(&mut self, memory: impl Any + Send) {
        self.kept.push(Box::new(memory));
    }

    /// One block of samples, which the caller must fill. Samples of one shape lie end to end.
    pub(crate) fn allocate_batch(
        &mut self,
        samples: Vec<(Header, Origin)>,
        is_output: bool,
    ) -> Result<Batch> {
        let uniform = samples.iter().all(|(header, _)| header.shape == samples[0].0.shape);
        let stride = |header: &Header| {
            header.byte_len().next_multiple_of(if uniform { 1 } else { SAMPLE_ALIGNMENT })
        };
        let block = self.allocate(
            samples.iter().fold(0, |sum: usize, (header, _)| sum.saturating_add(stride(header))),
            is_output,
        )?;
        let mut end = 0;
        Batch::new(samples.into_iter().map(|(header, origin)| {
            let region = block.part(end, header.byte_len());
            end += stride(&header);
            Tensor { header, origin, data: region.into() }
        }))
    }

    fn allocate(&mut self, len: usize, is_output: bool) -> Result<DeviceRegion> {
        let region = match self.resources.allocator.as_ref().filter(|_| is_output) {
            Some(allocator) => allocate_for_user(allocator, len, self.device(), self.stream)?,
            None => self.resources.pool.device_region(len)?,
        };
        self.keep(region.clone());
        if self.resources.poison {
            // SAFETY: the region is new, and kept.
            unsafe { self.context.fill(region.address(), POISON, len, self.stream) }?;
        }
        Ok(region)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // After a failure the context is lost, and with it any work that could touch the memory.
        if (self.kept.is_empty() && self.faults.is_empty()) || self.wait().is_ok() {
            lock(&self.device().state().idle_streams).push((self.stream, self.done));
        }
    }
}
