//! Streams and events.

use std::sync::{Arc, OnceLock};
use std::time::Instant;

use super::{Out, put, required};
use crate::driver::{Driver, Event, Handle, Progress, Stream};
use crate::error::{Code, Result, ensure};

const STREAM_NON_BLOCKING: u32 = 1;
const EVENT_BLOCKING_SYNC: u32 = 1;
const EVENT_DISABLE_TIMING: u32 = 2;

fn live_event(driver: &mut Driver, event: Handle) -> Result<&mut Event> {
    driver.current()?;
    driver.events.get(event)
}

fn time_of(driver: &mut Driver, event: Handle) -> Result<Instant> {
    let event = live_event(driver, event)?;
    ensure!(event.timed, InvalidHandle, "the event was created without timing");
    ensure!(event.progress.last.is_some(), InvalidHandle, "the event was never recorded");
    Ok(*event.reached.get().ok_or(Code::NotReady)?)
}

export! {
    fn cuStreamCreate(driver, handle: Out<Handle>, flags: u32) {
        let device = driver.current()?;
        ensure!(flags <= STREAM_NON_BLOCKING, InvalidValue, "unknown flags {flags:#x}");
        let stream = Stream { device, blocking: flags == 0, progress: Progress::default() };
        driver.streams.0.insert(*required(handle)?.write(driver.handles.next()), stream);
        Ok(())
    }

    /// The stream's work stays queued.
    fn cuStreamDestroy_v2(driver, stream: Handle) {
        driver.current()?;
        driver.streams.remove(stream).map(drop)
    }

    fn cuStreamSynchronize(driver, stream: Handle) {
        driver.counts.stream_synchronisations += 1;
        driver.synchronise_stream(stream)
    }

    fn cuStreamQuery(driver, stream: Handle) {
        let stream = driver.stream(stream)?;
        let (device, progress) = (stream.device, stream.progress.note_query());
        driver.poll(device, progress)
    }

    fn cuStreamWaitEvent(driver, stream: Handle, event: Handle, flags: u32) {
        ensure!(flags == 0, InvalidValue, "unknown flags {flags:#x}");
        let record = live_event(driver, event)?.progress.last;
        driver.submit(stream, record, Box::new(|_| Ok(()))).map(drop)
    }

    fn cuEventCreate(driver, handle: Out<Handle>, flags: u32) {
        let device = driver.current()?;
        let known = EVENT_BLOCKING_SYNC | EVENT_DISABLE_TIMING;
        ensure!(flags & !known == 0, InvalidValue, "unknown flags {flags:#x}");
        let timed = flags & EVENT_DISABLE_TIMING == 0;
        let event = Event { device, timed, progress: Progress::default(), reached: Arc::default() };
        driver.events.0.insert(*required(handle)?.write(driver.handles.next()), event);
        Ok(())
    }

    fn cuEventDestroy_v2(driver, event: Handle) {
        driver.current()?;
        driver.events.remove(event).map(drop)
    }

    fn cuEventRecord(driver, event: Handle, stream: Handle) {
        ensure!(
            live_event(driver, event)?.device == driver.stream(stream)?.device,
            InvalidHandle,
            "the event and the stream belong to different contexts"
        );
        let reached = Arc::new(OnceLock::new());
        driver.events.get(event)?.reached = reached.clone();
        let note_time = move |_: &_| {
            reached.get_or_init(Instant::now);
            Ok(())
        };
        let record = driver.submit(stream, None, Box::new(note_time))?;
        driver.events.get(event)?.progress.last = Some(record);
        Ok(())
    }

    fn cuEventQuery(driver, event: Handle) {
        let event = live_event(driver, event)?;
        let (device, progress) = (event.device, event.progress.note_query());
        driver.poll(device, progress)
    }

    fn cuEventSynchronize(driver, event: Handle) {
        let &mut Event { device, progress, .. } = live_event(driver, event)?;
        driver.counts.event_synchronisations += 1;
        driver.wait(device, progress.last)
    }

    fn cuEventElapsedTime(driver, milliseconds: Out<f32>, start: Handle, end: Handle) {
        let (start, end) = (time_of(driver, start)?, time_of(driver, end)?);
        // Differences of instants saturate, so one of the two is zero.
        put(milliseconds, ((end - start).as_secs_f32() - (start - end).as_secs_f32()) * 1e3)
    }
}
