//! Device memory that has been dropped while the user's streams may still read it. Waiting for those
//! would drain the GPU at each step of a training loop, so it is set aside behind events.

use std::any::Any;
use std::sync::Mutex;
use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

use crate::cuda::driver::{Context, Event, Stream};
use crate::{Device, Result, lock};

/// A pool waits, and does not grow, once this many blocks that would serve it are set aside.
const MOST_SET_ASIDE: usize = 4;

pub(super) type Owner = Box<dyn Any + Send + Sync>;

/// What one GPU has set aside.
#[derive(Default)]
pub(crate) struct Retiring {
    /// The oldest first.
    blocks: Mutex<Vec<Retired>>,
    idle_events: Mutex<Vec<Event>>,
    /// The pipelines that are running, whose work will come back for the blocks.
    pub pipelines: AtomicUsize,
}

struct Retired {
    context: Context,
    /// Those that have yet to be reached.
    events: Vec<Event>,
    len: usize,
    _owner: Owner,
}

impl Retiring {
    /// Drops `owner` once `readers` have done the work that they have now.
    pub(super) fn add(
        device: Device,
        readers: &[Stream],
        len: usize,
        owner: Owner,
        is_pooled: bool,
    ) {
        let (Ok(context), this) = (device.context(), &device.state().retiring) else { return };
        // A pool looks here when it needs memory, but other owners never do.
        let will_be_sought = is_pooled || this.pipelines.load(SeqCst) > 0;
        let mut events = Vec::new();
        for &stream in readers {
            match will_be_sought.then(|| this.mark(context, stream)) {
                Some(Ok(event)) => events.push(event),
                _ => _ = context.wait_for_stream(stream),
            }
        }
        if !events.is_empty() {
            lock(&this.blocks).push(Retired { context, events, len, _owner: owner });
        }
    }

    fn mark(&self, context: Context, stream: Stream) -> Result<Event> {
        let idle = lock(&self.idle_events).pop();
        let event = idle.map_or_else(|| context.create_event(false), Ok)?;
        context.record(event, stream).map(|()| event)
    }

    /// Frees the blocks whose readers are done.
    pub fn reclaim(&self) {
        let is_done = |Retired { context, events, .. }: &mut Retired| {
            let reached = events.extract_if(.., |event| !context.is_pending(*event));
            lock(&self.idle_events).extend(reached);
            events.is_empty()
        };
        // An owner may run the user's code, so it is dropped with no lock held.
        let done: Vec<Retired> = lock(&self.blocks).extract_if(.., is_done).collect();
        drop(done);
    }

    /// Whether the host is so far ahead of the GPU that a pool should wait for `len` bytes.
    pub fn is_crowded(&self, len: usize) -> bool {
        lock(&self.blocks).iter().filter(|block| block.len >= len).count() >= MOST_SET_ASIDE
    }

    /// Frees at least the oldest block. Returns whether there was one.
    pub fn wait_for_oldest(&self) -> bool {
        let oldest = lock(&self.blocks).first().map(|block| (block.context, block.events.clone()));
        let Some((context, events)) = oldest else { return false };
        events.into_iter().for_each(|event| _ = context.wait(event));
        self.reclaim();
        true
    }

    /// Frees all that is set aside now.
    pub fn wait_for_all(&self) {
        let count = lock(&self.blocks).len();
        (0..count).for_each(|_| _ = self.wait_for_oldest());
    }
}
