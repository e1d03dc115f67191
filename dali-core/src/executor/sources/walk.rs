//! One reader's way through its epochs.

use std::sync::atomic::AtomicBool;

use super::{Readers, Row};
use crate::fetch::{Ahead, Coming, Item, Lookahead, Memory, ReadAhead, Request};
use crate::order::{Order, Places};
use crate::random::Position;
use crate::{Error, Result};

/// No shard is this long, so the samples that are fetched ahead are not taken for a filler.
const FILLER: u64 = u64::MAX / 2;

struct Route {
    epoch: u64,
    order: Order,
    /// The places of this shard.
    own: Places,
}

pub(super) struct ReaderWalk {
    /// The reader's place among the readers.
    reader: usize,
    route: Option<Route>,
    /// That of the next epoch, once `lookahead` has reached it.
    next_route: Option<Route>,
    has_changed_epoch: bool,
    ahead: Option<ReadAhead>,
    lookahead: Option<Lookahead>,
}

/// A sample that a reader has taken.
pub(super) struct Record {
    /// Its place in the whole epoch. Random values go by it, so no two shards have the same.
    pub position: Position,
    index: usize,
    fetched: Option<Result<Ahead>>,
}

impl Record {
    pub fn add_to(self, row: &mut Row) {
        row.fetched.extend(self.fetched.map(|fetched| (row.records.len(), fetched)));
        row.records.push(self.index);
    }
}

impl Route {
    fn new(readers: &Readers, reader: usize, epoch: u64) -> Self {
        let own = readers.places(epoch).left_to(readers.open[reader].shard, 0).collect();
        Self { epoch, order: readers.order(reader, epoch), own }
    }

    fn place(&self, offset: u64) -> Option<usize> {
        match offset.checked_sub(FILLER) {
            Some(place) => Some(place as usize / 2).filter(|_| place % 2 == 0),
            None => self.own.get(offset as usize),
        }
    }

    fn coming(&self, offset: u64) -> Option<Coming> {
        let (index, reach) = self.order.get(self.place(offset)?);
        Some(Coming { at: Position { epoch: self.epoch, index: offset }, index, reach })
    }
}

impl ReaderWalk {
    pub fn new(readers: &Readers, reader: usize, memory: &Memory) -> Result<Self> {
        let dataset = &readers.open[reader].dataset;
        let ahead = dataset.fetcher().map(|it| ReadAhead::new(&it, memory)).transpose()?;
        let lookahead = Lookahead::new(dataset);
        Ok(Self {
            reader,
            route: None,
            next_route: None,
            has_changed_epoch: false,
            ahead,
            lookahead,
        })
    }

    /// Whether the next epoch may be begun unasked. A job of one pass should not pay for more.
    pub fn may_cross_epochs(&self) -> bool {
        self.has_changed_epoch || self.lookahead.as_ref().is_none_or(|it| !it.budget.is_remote)
    }

    fn enter(&mut self, readers: &Readers, epoch: u64) {
        // The old order goes first, so that two are not held for nothing.
        self.has_changed_epoch |= self.route.take_if(|route| route.epoch != epoch).is_some();
        self.route.get_or_insert_with(|| {
            let known = self.next_route.take().filter(|route| route.epoch == epoch);
            known.unwrap_or_else(|| Route::new(readers, self.reader, epoch))
        });
    }

    /// Forgets what it knows of `epoch`.
    pub fn leave(&mut self, epoch: u64) {
        self.next_route.take_if(|route| route.epoch == epoch);
        if self.route.take_if(|route| route.epoch == epoch).is_some() {
            self.ahead.iter_mut().for_each(ReadAhead::forget);
            self.lookahead.iter_mut().for_each(Lookahead::forget);
        }
    }

    pub fn ends_at(&self, next: Position) -> bool {
        self.route.as_ref().is_none_or(|route| next.index as usize >= route.own.len())
    }

    /// Takes the sample at `next`, which counts from the start of the shard.
    pub fn advance(
        &mut self,
        readers: &Readers,
        next: &mut Position,
        continuous: bool,
        stopped: &AtomicBool,
    ) -> Option<Record> {
        self.enter(readers, next.epoch);
        if continuous && self.ends_at(*next) && !readers.open[self.reader].places().is_empty() {
            *next = Position { epoch: next.epoch + 1, index: 0 };
            self.enter(readers, next.epoch);
        }
        let record = self.take(readers, *next, stopped);
        next.index += u64::from(record.is_some());
        record
    }

    /// The sample at any place of the whole epoch.
    pub fn filler(&mut self, readers: &Readers, at: Position, stopped: &AtomicBool) -> Record {
        self.enter(readers, at.epoch);
        // The offset after it has no place, so nothing more is fetched.
        let apart = Position { index: FILLER + 2 * at.index, ..at };
        self.take(readers, apart, stopped).expect("the place is given")
    }

    fn take(&mut self, readers: &Readers, at: Position, stopped: &AtomicBool) -> Option<Record> {
        let crosses_epochs = self.may_cross_epochs() && at.index < FILLER;
        let route = self.route.as_ref()?;
        let position = |offset| Some(Position { index: route.place(offset)? as u64, ..at });
        let own = position(at.index)?;
        if let Some(lookahead) = &mut self.lookahead {
            let mut coming = |wanted: Position| {
                let is_later = wanted.epoch != at.epoch;
                (!is_later).then(|| route.coming(wanted.index)).flatten().or_else(|| {
                    let epoch = at.epoch.checked_add(1).filter(|_| crosses_epochs)?;
                    let next = self
                        .next_route
                        .get_or_insert_with(|| Route::new(readers, self.reader, epoch));
                    next.coming(if is_later { wanted.index } else { 0 })
                })
            };
            let (index, piece) = lookahead.take(at, &mut coming, stopped)?;
            return Some(Record { position: own, index, fetched: Some(piece.map(Ahead::Piece)) });
        }
        let index = |position: Position| route.order.get(position.index as usize).0;
        let request = |offset| {
            let position = position(offset)?;
            let seed = readers.open[self.reader].key.stream(position).double_word();
            Some(Request { epoch: at.epoch, index: index(position), seed })
        };
        let fetched = self.ahead.as_mut().map(|ahead| {
            let item = ahead.take(at, request, stopped)?;
            let item = item.ok_or_else(|| Error::input("the data set has ended early"))?;
            Item::into_sample(item).map(Ahead::Outputs)
        });
        Some(Record { position: own, index: index(own), fetched })
    }
}
