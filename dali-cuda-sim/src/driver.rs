//! The state behind the API: contexts, handles, and the ordering rules of streams.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::mem::ManuallyDrop;
use std::sync::{Arc, LazyLock, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use crate::device::DEVICE_COUNT;
use crate::error::{Code, Result, ensure, error};
use crate::kernel::Kernel;
use crate::memory::{Memory, Storage};
use crate::module::Addresses;
use crate::queue::{Queue, TaskId, Work};
use crate::settings::SKIPS_WORK;

/// Any of the API's opaque pointers.
pub(crate) type Handle = u64;

/// The handle of device 0's default stream; the other devices' follow.
const DEFAULT_STREAMS: Handle = 0x100;
const FIRST_CREATED: Handle = 0x1000;

thread_local! {
    /// The devices whose contexts the thread has pushed. It needs no destructor, since programs
    /// call the driver from the destructors of their own thread-locals.
    pub(crate) static CONTEXT_STACK: RefCell<ManuallyDrop<Vec<usize>>> =
        const { RefCell::new(ManuallyDrop::new(Vec::new())) };
    pub(crate) static ALLOCATIONS_TO_FAIL: Cell<u32> = const { Cell::new(0) };
}

/// The work that a stream or an event stands for.
#[derive(Clone, Copy, Default)]
pub(crate) struct Progress {
    pub last: Option<TaskId>,
    /// What `last` was at the previous query.
    polled: Option<TaskId>,
}

impl Progress {
    /// Returns the state before this query.
    pub fn note_query(&mut self) -> Self {
        std::mem::replace(self, Self { last: self.last, polled: self.last })
    }
}

pub(crate) struct Stream {
    pub device: usize,
    /// Whether it takes turns with the default stream.
    pub blocking: bool,
    pub progress: Progress,
}

pub(crate) struct Event {
    pub device: usize,
    pub timed: bool,
    pub progress: Progress,
    pub reached: Arc<OnceLock<Instant>>,
}

pub(crate) struct LoadedModule {
    pub device: usize,
    pub functions: HashMap<String, Handle>,
    pub variables: Addresses,
}

pub(crate) struct Function {
    pub device: usize,
    pub kernel: Arc<Kernel>,
    pub max_dynamic_shared_bytes: u32,
}

/// Makes handles that are never used twice, for objects of any type.
#[derive(Default)]
pub(crate) struct Handles(u64);

impl Handles {
    pub fn next(&mut self) -> Handle {
        self.0 += 1;
        FIRST_CREATED + self.0
    }
}

/// Live objects of one type.
pub(crate) struct Table<T>(pub HashMap<Handle, T>);

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

impl<T> Table<T> {
    pub fn get(&mut self, handle: Handle) -> Result<&mut T> {
        self.0.get_mut(&handle).ok_or_else(|| error!(InvalidHandle, "{handle:#x} is not live"))
    }

    pub fn remove(&mut self, handle: Handle) -> Result<T> {
        self.0.remove(&handle).ok_or_else(|| error!(InvalidHandle, "{handle:#x} is not live"))
    }
}

#[derive(Default)]
pub(crate) struct Counts {
    pub synchronisations: u64,
    pub stream_synchronisations: u64,
    pub event_synchronisations: u64,
    pub uploads: u64,
    pub launches: u64,
    pub allocations: u64,
}

#[derive(Default)]
pub(crate) struct Driver {
    /// The process that called `cuInit`.
    pub initialised_in: Option<u32>,
    pub memory: Memory,
    pub queue: Queue,
    pub streams: Table<Stream>,
    pub events: Table<Event>,
    pub modules: Table<LoadedModule>,
    pub functions: Table<Function>,
    pub blocks: Table<Arc<Storage>>,
    pub counts: Counts,
    pub handles: Handles,
    pub retains: [u64; DEVICE_COUNT],
}

impl Driver {
    /// One lock serves every call, and kernels run under it.
    pub fn lock() -> MutexGuard<'static, Self> {
        static DRIVER: LazyLock<Mutex<Driver>> = LazyLock::new(Mutex::default);
        DRIVER.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn check_initialised(&self) -> Result {
        ensure!(self.initialised_in.is_some(), NotInitialized, "cuInit has not been called");
        Ok(())
    }

    pub fn device(&self, ordinal: i32) -> Result<usize> {
        self.check_initialised()?;
        let known = usize::try_from(ordinal).ok().filter(|&device| device < DEVICE_COUNT);
        Ok(known.ok_or(Code::InvalidDevice)?)
    }

    /// The device of the calling thread's context, which must be alive and free of faults.
    pub fn current(&self) -> Result<usize> {
        self.check_initialised()?;
        let device = CONTEXT_STACK.with_borrow(|stack| stack.last().copied());
        let device = device.ok_or_else(|| error!(InvalidContext, "the thread has no context"))?;
        ensure!(self.retains[device] > 0, InvalidContext, "the thread's context was released");
        self.queue.check_health(device)?;
        Ok(device)
    }

    pub fn retain_context(&mut self, device: usize) {
        self.retains[device] += 1;
        let default = Stream { device, blocking: true, progress: Progress::default() };
        self.streams.0.entry(DEFAULT_STREAMS + device as u64).or_insert(default);
    }

    /// The last release destroys all that the context owns, and its fault.
    pub fn release_context(&mut self, device: usize) -> Result {
        ensure!(self.retains[device] > 0, InvalidContext, "the context is not retained");
        self.retains[device] -= 1;
        if self.retains[device] == 0 {
            self.queue.finish_device(device, &self.memory);
            self.queue.clear_fault(device);
            self.memory.free_context(device);
            self.streams.0.retain(|_, stream| stream.device != device);
            self.events.0.retain(|_, event| event.device != device);
            self.modules.0.retain(|_, module| module.device != device);
            self.functions.0.retain(|_, function| function.device != device);
        }
        Ok(())
    }

    /// Counts an allocation that the program asked for, or fails it on request.
    pub fn allocate<T>(&mut self, allocate: impl FnOnce(&mut Memory) -> Result<T>) -> Result<T> {
        if let Some(left) = ALLOCATIONS_TO_FAIL.get().checked_sub(1) {
            ALLOCATIONS_TO_FAIL.set(left);
            return Err(Code::OutOfMemory.into());
        }
        allocate(&mut self.memory).inspect(|_| self.counts.allocations += 1)
    }

    pub fn stream(&mut self, handle: Handle) -> Result<&mut Stream> {
        let handle = self.resolve_stream(handle)?;
        self.streams.get(handle)
    }

    /// Puts work on a stream, to run after the stream's earlier work and after `also_after`.
    pub fn submit(&mut self, to: Handle, also_after: Option<TaskId>, work: Work) -> Result<TaskId> {
        let to = self.resolve_stream(to)?;
        let &mut Stream { device, blocking, progress } = self.streams.get(to)?;
        let default = DEFAULT_STREAMS + device as u64;
        let takes_turns = |&(&handle, other): &(&Handle, &Stream)| {
            blocking && other.blocking && other.device == device && [to, handle].contains(&default)
        };
        let turns = self.streams.0.iter().filter(takes_turns).map(|(_, other)| other.progress.last);
        let after = turns.chain([progress.last, also_after]).flatten().collect();
        let task = self.queue.submit(device, after, work);
        self.streams.get(to)?.progress.last = Some(task);
        Ok(task)
    }

    /// As [`submit`](Self::submit), for a kernel, a copy or a fill.
    pub fn submit_work(&mut self, to: Handle, work: Work) -> Result {
        self.submit(to, None, if *SKIPS_WORK { Box::new(|_| Ok(())) } else { work }).map(drop)
    }

    pub fn wait(&mut self, device: usize, task: Option<TaskId>) -> Result {
        if let Some(task) = task {
            self.queue.finish(task, &self.memory);
        }
        self.queue.check_health(device)
    }

    pub fn synchronise_stream(&mut self, stream: Handle) -> Result {
        let marker = self.submit(stream, None, Box::new(|_| Ok(())))?;
        let device = self.stream(stream)?.device;
        self.wait(device, Some(marker))
    }

    pub fn synchronise_device(&mut self, device: usize) -> Result {
        self.counts.synchronisations += 1;
        self.queue.finish_device(device, &self.memory);
        self.queue.check_health(device)
    }

    /// Finishes the work that the previous query saw. Newer work is not ready.
    pub fn poll(&mut self, device: usize, progress: Progress) -> Result {
        self.wait(device, progress.polled)?;
        match progress.last {
            Some(task) if self.queue.is_pending(task) => Err(Code::NotReady.into()),
            _ => Ok(()),
        }
    }

    /// Null and `CU_STREAM_LEGACY` name the default stream of the current context.
    fn resolve_stream(&self, handle: Handle) -> Result<Handle> {
        let device = self.current()?;
        Ok(if handle <= 1 { DEFAULT_STREAMS + device as u64 } else { handle })
    }
}
