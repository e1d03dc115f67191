//! The GPU work of one batch or one eager call, on a stream of its own.
#![allow(unsafe_code)]

use std::any::Any;
use std::sync::Arc;

use bytemuck::Pod;

use super::commands::{Command, Commands};
use super::driver::{Context, Event, Route, Stream};
use super::faults::FaultCheck;
use super::{Blame, Kernel};
use crate::data::{Data, Header};
use crate::memory::{DeviceRegion, POISON, StreamMemory, allocate_for_user};
use crate::{
    Batch, DType, Device, DeviceAllocator, Error, ErrorKind, Layout, Limits, MemoryPool, Origin,
    Result, Tensor, lock,
};

/// Ragged samples start on this boundary, so that kernels can use their widest accesses.
const SAMPLE_ALIGNMENT: usize = 16;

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

/// The GPU work of one batch, on one stream. It keeps all the memory that the work touches.
pub struct Queue {
    pub(super) resources: Resources,
    pub(super) context: Context,
    pub(super) stream: Stream,
    done: Event,
    pub(super) commands: Commands,
    memory: StreamMemory,
    /// The scratch space of the operator whose work is being queued.
    scratch: Vec<DeviceRegion>,
    /// Memory on the host.
    pub(super) kept: Vec<Box<dyn Any + Send>>,
    pub(super) faults: Vec<FaultCheck>,
    pub(crate) blame: Blame,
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
        let (commands, memory, scratch, kept, faults, blame) = Default::default();
        Ok(Self {
            resources,
            context,
            stream,
            done,
            commands,
            memory,
            scratch,
            kept,
            faults,
            blame,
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

    /// The address of `len` bytes that last until the operator's work is done.
    pub fn scratch(&mut self, len: usize) -> Result<u64> {
        let region = self.allocate(len, false)?;
        self.scratch.push(region.clone());
        Ok(region.address())
    }

    /// Copies `values` to scratch space, and gives their address.
    pub fn table<T: Pod>(&mut self, values: &[T]) -> Result<u64> {
        let (address, bytes) = self.blank_table(size_of_val(values))?;
        bytes.copy_from_slice(bytemuck::cast_slice(values));
        Ok(address)
    }

    /// The address of a table, a multiple of 16, and its bytes for the caller to fill.
    #[doc(hidden)]
    pub fn blank_table(&mut self, len: usize) -> Result<(u64, &mut [u8])> {
        self.commands.table(len, &self.resources)
    }

    /// Copies `bytes` to `address`.
    ///
    /// # Safety
    /// The range is scratch space, or an output, of this queue.
    #[doc(hidden)]
    pub unsafe fn write(&mut self, address: u64, bytes: &[u8]) -> Result<()> {
        let from = self.table(bytes)?;
        self.commands.push(Command::Copy(Route::Within { from, to: address }, bytes.len()));
        Ok(())
    }

    /// Sets `len` bytes from `address` on to zero.
    ///
    /// # Safety
    /// As for [`write`](Self::write).
    #[doc(hidden)]
    pub unsafe fn clear(&mut self, address: u64, len: usize) {
        self.commands.push(Command::Fill { address, byte: 0, len });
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
        self.commands.push(Command::Launch { function, shape, arguments });
        Ok(())
    }

    /// Starts the work so far. Until then it is only noted.
    pub(crate) fn submit(&mut self) -> Result<()> {
        // SAFETY: the queue keeps all that its commands touch, until it has waited.
        unsafe { self.commands.submit(self.context, self.stream) }
    }

    /// Waits for the work so far, and reports the first fault in it.
    #[doc(hidden)]
    pub fn finish(&mut self) -> Result<()> {
        self.faults.iter().for_each(|fault| self.commands.push(fault.download()));
        self.submit()?;
        self.wait()?;
        (self.commands, self.memory, self.scratch, self.kept) = Default::default();
        std::mem::take(&mut self.faults).into_iter().try_for_each(FaultCheck::verdict)
    }

    /// # Safety
    /// Both ranges are valid, and the target is not otherwise used, during the call.
    pub(crate) unsafe fn copy_and_wait(mut self, route: Route, len: usize) -> Result<()> {
        self.commands.push(Command::Copy(route, len));
        self.finish()
    }

    /// Makes its work wait for what another library has queued on `stream` so far.
    pub(crate) fn follow(&mut self, stream: Stream) -> Result<()> {
        self.context.record(self.done, stream)?;
        self.context.follow(self.stream, self.done)
    }

    fn wait(&self) -> Result<()> {
        self.context.record(self.done, self.stream)?;
        self.context.wait(self.done)
    }

    /// Keeps the memory of `batch` until the work is done.
    pub(crate) fn keep(&mut self, batch: &Batch) {
        for sample in batch {
            match &sample.data {
                Data::Device(region) => self.memory.hold(region),
                Data::Host(region) => self.kept.push(Box::new(region.clone())),
                // What that reads was kept when it was deferred.
                Data::Deferred(_) => {}
            }
        }
    }

    /// Lets later operators have the scratch space of those so far.
    pub(crate) fn end_operator(&mut self) {
        self.scratch.clear();
    }

    /// Images of bytes with these shapes, in scratch space.
    #[doc(hidden)]
    pub fn scratch_images(&mut self, shapes: &[[usize; 3]]) -> Result<Batch> {
        let layout = Layout::new("HWC")?;
        let describe = |shape: &[_; 3]| (Header::new(DType::U8, shape, layout), Origin::default());
        self.allocate_batch(shapes.iter().map(describe).collect(), false)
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
            Some(allocator) => {
                let lent = allocate_for_user(allocator, len, self.device(), self.stream)?;
                self.memory.hold(&lent);
                lent
            }
            None => {
                let (region, is_used) = self.memory.take(&self.resources.pool, len, is_output)?;
                if is_used && len > 0 {
                    self.commands.push(Command::Forget { address: region.address(), len });
                }
                region
            }
        };
        if self.resources.poison {
            self.commands.push(Command::Fill { address: region.address(), byte: POISON, len });
        }
        Ok(region)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // After a failure the context is lost, and with it any work that could touch the memory.
        if !self.commands.is_running || self.wait().is_ok() {
            lock(&self.device().state().idle_streams).push((self.stream, self.done));
        }
    }
}
