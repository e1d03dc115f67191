//! A callback that is called in order, and what it has given that the consumer has not taken.

use std::collections::VecDeque;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use super::Fetched;
use crate::lock;
use crate::panics::catch_panic;
use crate::random::Position;

/// Whether a callback can be asked for an item a second time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Recall {
    /// It gives the item at any epoch and index.
    #[default]
    Exact,
    /// It is told the epoch and index, but may have a state, so its items are kept until delivery.
    Doubtful,
    /// It only goes forwards. Its index counts on from epoch to epoch, and what an epoch has
    /// prefetched and left opens the next.
    Stream,
    /// A stream, unless the pipeline rewinds its collections for each epoch.
    Collection,
}

type Pull = Box<dyn FnMut(Position, usize) -> Fetched + Send>;

/// It outlives a pipeline that is built again, so that no item is lost and no two calls overlap.
pub(crate) struct InTurn {
    pull: Mutex<Pull>,
    /// Answers at consecutive positions.
    kept: Mutex<VecDeque<(Position, Fetched)>>,
    pub recall: Recall,
}

impl InTurn {
    /// `pull` takes the position and the batch size.
    pub fn new(
        recall: Recall,
        pull: impl FnMut(Position, usize) -> Fetched + Send + 'static,
    ) -> Self {
        Self { pull: Mutex::new(Box::new(pull)), kept: Mutex::default(), recall }
    }

    pub fn take(
        &self,
        at: Position,
        is_stream: bool,
        batch_size: usize,
        stopped: &AtomicBool,
    ) -> Fetched {
        let mut pull = lock(&self.pull);
        if stopped.load(Ordering::Relaxed) {
            return Ok(None);
        }
        if self.recall == Recall::Exact {
            return catch_panic(|| pull(at, batch_size));
        }
        let mut kept = lock(&self.kept);
        let first = kept.partition_point(|(own, _)| is_before(*own, at, is_stream));
        match kept.get(first) {
            Some((own, item)) if !is_before(at, *own, is_stream) => return item.clone(),
            // The callback is asked to go back, so what it gave from here on is out of date.
            _ => kept.truncate(first),
        }
        drop(kept);
        let item = catch_panic(|| pull(at, batch_size));
        lock(&self.kept).push_back((at, item.clone()));
        item
    }

    /// Lets a stream that has ended be asked again.
    pub fn forget_the_end(&self) {
        lock(&self.kept).retain(|(_, item)| !matches!(item, Ok(None)));
    }

    /// Lets go of the items before `delivered`.
    pub fn release(&self, delivered: Position, is_stream: bool) {
        let mut kept = lock(&self.kept);
        let count = kept.partition_point(|(own, _)| is_before(*own, delivered, is_stream));
        kept.drain(..count);
    }
}

fn is_before(first: Position, second: Position, is_stream: bool) -> bool {
    if is_stream { first.index < second.index } else { first < second }
}
