//! Fetching the coming items on threads of their own, and handing them over in order.

use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{Receiver, RecvTimeoutError, Sender, SyncSender, channel, sync_channel};
use std::sync::{Arc, Mutex, Weak};
use std::time::{Duration, Instant};

use super::{Fetch, Fetched, Memory, Request};
use crate::panics::catch_panic;
use crate::random::Position;
use crate::threads::{MAX_THREADS, spawn};
use crate::{Error, ErrorKind, Result, lock};

/// Quick items go in chunks, so that the trip to another process costs about 1% of the work.
const CHUNK_TIME: Duration = Duration::from_millis(10);
const CHUNK_ITEMS: usize = 64;
/// For each worker: enough chunks that a slow one holds up no others, unless they are this large.
const CHUNKS: usize = 8;
const BYTES: usize = 32 << 20;
const POLL: Duration = Duration::from_millis(20);

type Answer = (Vec<Fetched>, Duration);

struct Chunk {
    requests: Vec<Request>,
    answer: SyncSender<Answer>,
    /// Dangles once nobody waits for the answer.
    wanted: Weak<()>,
}

/// Its threads end after it is dropped, each when its own call has returned.
pub(crate) struct ReadAhead {
    chunks: Sender<Chunk>,
    workers: usize,
    asked: VecDeque<(Receiver<Answer>, Arc<()>)>,
    ready: VecDeque<Fetched>,
    /// The position of the next item to hand over, and the index of the next to ask for.
    next: Option<Position>,
    next_to_ask: u64,
    chunk_len: usize,
    most_asked: usize,
}

impl ReadAhead {
    pub fn new(fetch: &Arc<dyn Fetch>, memory: &Memory) -> Result<Self> {
        let ((chunks, queue), workers) = (channel(), fetch.workers());
        if !(1..=MAX_THREADS).contains(&workers) {
            let message =
                format!("there must be from 1 to {MAX_THREADS} workers, but are {workers}");
            return Err(Error::argument(message));
        }
        let queue = Arc::new(Mutex::new(queue));
        for worker in 0..workers {
            let (fetch, memory, queue) = (fetch.clone(), memory.clone(), queue.clone());
            spawn(format!("dali-fetch-{worker}"), move || serve(&queue, &*fetch, worker, &memory))?;
        }
        let (asked, ready) = Default::default();
        let most_asked = 2 * workers;
        Ok(Self {
            chunks,
            workers,
            asked,
            ready,
            next: None,
            next_to_ask: 0,
            chunk_len: 1,
            most_asked,
        })
    }

    /// The item at `at`. `request` describes the items of that epoch by their index, up to its end.
    pub fn take(
        &mut self,
        at: Position,
        request: impl Fn(u64) -> Option<Request>,
        stopped: &AtomicBool,
    ) -> Fetched {
        if self.next.replace(Position { index: at.index + 1, ..at }) != Some(at) {
            self.forget();
            (self.next, self.next_to_ask) =
                (Some(Position { index: at.index + 1, ..at }), at.index);
        }
        if self.ready.is_empty() {
            self.ask(&request);
            self.receive(stopped).inspect_err(|_| self.forget())?;
            self.ask(&request);
        }
        let item = self.ready.pop_front().unwrap_or(Ok(None));
        if matches!(item, Ok(None)) {
            self.forget();
        }
        item
    }

    pub fn forget(&mut self) {
        self.next = None;
        self.asked.clear();
        self.ready.clear();
    }

    fn ask(&mut self, request: &impl Fn(u64) -> Option<Request>) {
        while self.asked.len() < self.most_asked {
            let requests: Vec<_> =
                (self.next_to_ask..).take(self.chunk_len).map_while(request).collect();
            if requests.is_empty() {
                return;
            }
            self.next_to_ask += requests.len() as u64;
            let ((answer, receiver), wanted) = (sync_channel(1), Arc::new(()));
            _ = self.chunks.send(Chunk { requests, answer, wanted: Arc::downgrade(&wanted) });
            self.asked.push_back((receiver, wanted));
        }
    }

    /// Waits for the oldest chunk, and sizes the coming ones by it.
    fn receive(&mut self, stopped: &AtomicBool) -> Result<()> {
        let Some((receiver, _wanted)) = self.asked.pop_front() else { return Ok(()) };
        let (items, time) = loop {
            match receiver.recv_timeout(POLL) {
                Ok(answer) => break answer,
                Err(RecvTimeoutError::Timeout) if !stopped.load(Ordering::Relaxed) => {}
                Err(_) => return Err(Error::new(ErrorKind::Panic, "the fetching has stopped")),
            }
        };
        let count = items.len().max(1);
        let bytes: usize = items.iter().flatten().flatten().map(|item| item.byte_len()).sum();
        let (time, bytes) = (time / count as u32, (bytes / count).max(1));
        let by_time = (CHUNK_TIME.as_nanos() / time.as_nanos().max(1)) as usize;
        self.chunk_len =
            by_time.min(BYTES / CHUNKS / bytes).clamp(1, CHUNK_ITEMS.min(2 * self.chunk_len));
        self.most_asked = self.workers * (BYTES / bytes).clamp(2, CHUNKS);
        self.ready = items.into();
        Ok(())
    }
}

fn serve(queue: &Mutex<Receiver<Chunk>>, fetch: &dyn Fetch, worker: usize, memory: &Memory) {
    let next = || lock(queue).recv().ok();
    for chunk in std::iter::from_fn(next).filter(|chunk| chunk.wanted.strong_count() > 0) {
        let start = Instant::now();
        let items = catch_panic(|| Ok(fetch.fetch(worker, &chunk.requests, memory)))
            .unwrap_or_else(|error| vec![Err(error); chunk.requests.len()]);
        _ = chunk.answer.send((items, start.elapsed()));
    }
}
