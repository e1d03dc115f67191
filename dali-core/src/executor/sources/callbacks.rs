//! The user's sources: those that are fed, and those that are called.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::compiler::ValueId;
use crate::error::Site;
use crate::fetch::{Fetched, InTurn, Item, Memory, ReadAhead, Recall, Request};
use crate::graph::{Callback, Expectations, Supply};
use crate::random::{Position, StreamKey};
use crate::{Batch, Error, Result};

/// An external source's place in the program.
#[derive(Clone)]
pub(in crate::executor) struct ExternalSlot {
    pub site: Site,
    pub name: String,
    pub expected: Expectations,
    pub writes: Range<ValueId>,
}

impl ExternalSlot {
    /// Checks one output's batch against what the user declared.
    pub fn admit(&self, output: usize, batch: Batch, batch_size: usize) -> Result<Batch> {
        if batch.len() > batch_size {
            let message =
                format!("the batch has {} samples, but `batch_size` is {batch_size}", batch.len());
            return Err(Error::input(message).at_site(&self.site));
        }
        self.expected.apply(output, batch).map_err(|error| error.at_site(&self.site))
    }
}

pub(super) struct CallbackSource {
    pub slot: ExternalSlot,
    pub callback: Callback,
    pub is_stream: bool,
    key: StreamKey,
    caller: Caller,
}

enum Caller {
    InTurn(Arc<InTurn>),
    Ahead(ReadAhead),
}

/// What a source must know of the batch that is being drawn.
#[derive(Clone, Copy)]
pub(super) struct Turn<'a> {
    pub batch_size: usize,
    pub continuous: bool,
    /// The samples that the pipeline has drawn in this epoch.
    pub drawn: u64,
    pub stopped: &'a AtomicBool,
}

impl CallbackSource {
    pub fn new(
        slot: ExternalSlot,
        callback: Callback,
        key: StreamKey,
        rewinds: bool,
        memory: &Memory,
    ) -> Result<Self> {
        let (caller, recall) = match &callback.supply {
            Supply::InTurn(supply) => (Caller::InTurn(supply.clone()), supply.recall),
            Supply::Parallel(fetch) => {
                (Caller::Ahead(ReadAhead::new(fetch, memory)?), Recall::Exact)
            }
        };
        let is_stream = recall == Recall::Stream || (recall == Recall::Collection && !rewinds);
        Ok(Self { slot, callback, is_stream, key, caller })
    }

    pub fn is_parallel(&self) -> bool {
        matches!(self.caller, Caller::Ahead(_))
    }

    /// Takes the item at `next`, or `None` at the source's end. A `continuous` source goes on with
    /// its next epoch, unless this one was empty.
    pub fn advance(
        &mut self,
        next: &mut Position,
        turn: Turn<'_>,
    ) -> Option<(Position, Result<Item>)> {
        let mut item = self.pull(*next, turn).transpose();
        // A stream's last epoch may have been left just before its end.
        let goes_on = match self.is_stream {
            true => turn.continuous || turn.drawn == 0,
            false => turn.continuous && next.index > 0,
        };
        if item.is_none() && goes_on && !turn.stopped.load(Ordering::Relaxed) {
            next.epoch += u64::from(turn.continuous && (!self.is_stream || turn.drawn > 0));
            match &self.caller {
                Caller::InTurn(supply) if self.is_stream => supply.forget_the_end(),
                _ => next.index = 0,
            }
            item = self.pull(*next, turn).transpose();
        }
        let position = *next;
        next.index += u64::from(item.is_some());
        Some((position, item?))
    }

    fn pull(&mut self, at: Position, turn: Turn<'_>) -> Fetched {
        let request = |index: u64| {
            let seed = self.key.stream(Position { index, ..at }).double_word();
            Some(Request { epoch: at.epoch, index: index as usize, seed })
        };
        match &mut self.caller {
            Caller::InTurn(supply) => {
                supply.take(at, self.is_stream, turn.batch_size, turn.stopped)
            }
            Caller::Ahead(ahead) => ahead.take(at, request, turn.stopped),
        }
    }
}
