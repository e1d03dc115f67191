//! Timing kernels with events, for benchmarks.
#![allow(unsafe_code)]

use std::cell::RefCell;
use std::time::Duration;

use super::Queue;
use super::driver::{Context, Event, Route, Stream};
use crate::{Device, Result};

thread_local!(static STOPWATCH: RefCell<Option<Stopwatch>> = const { RefCell::new(None) });

struct Stopwatch {
    events: [Event; 2],
    total: Duration,
}

/// Runs `work`, and gives the time on the GPU of the kernels that it launches from this thread.
pub fn time_launches(device: Device, work: impl FnOnce() -> Result<()>) -> Result<Duration> {
    let context = device.context()?;
    STOPWATCH.set(Some(Stopwatch {
        events: [context.create_event(true)?, context.create_event(true)?],
        total: Duration::ZERO,
    }));
    let (result, stopwatch) = (work(), STOPWATCH.take());
    result.map(|()| stopwatch.map_or(Duration::ZERO, |stopwatch| stopwatch.total))
}

/// The time of the driver's own copy of `len` bytes within the GPU.
pub fn time_copy(device: Device, len: usize) -> Result<Duration> {
    let mut queue = Queue::on(device)?;
    let (from, to, context, stream) =
        (queue.scratch(len)?, queue.scratch(len)?, queue.context, queue.stream);
    queue.commands.is_running = true;
    // SAFETY: both ranges are the queue's scratch space.
    unsafe { context.fill(from, 1, len, stream) }?;
    // SAFETY: as above.
    let copy = || unsafe { context.copy(Route::Within { from, to }, len, stream) };
    time_launches(device, || around(context, stream, copy))
}

pub(super) fn around(
    context: Context,
    stream: Stream,
    launch: impl FnOnce() -> Result<()>,
) -> Result<()> {
    STOPWATCH.with_borrow_mut(|stopwatch| {
        let Some(Stopwatch { events: [start, end], total }) = stopwatch else { return launch() };
        context.record(*start, stream)?;
        launch()?;
        context.record(*end, stream)?;
        context.wait(*end)?;
        *total += Duration::from_secs_f32(context.milliseconds_between(*start, *end)? / 1000.0);
        Ok(())
    })
}
