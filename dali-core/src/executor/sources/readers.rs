//! The samples that this shard's readers take in each epoch.

use std::sync::atomic::AtomicBool;

use super::Row;
use crate::fetch::{Item, Memory, ReadAhead, Request};
use crate::operator::OpenReader;
use crate::order::{Dealing, EpochRest, Places, Shard};
use crate::random::{Position, StreamKey};
use crate::{Error, Result};

/// The readers of a program, which pair up, and how they share epochs with other shards.
#[derive(Clone, Default)]
pub(in crate::executor) struct Readers {
    pub open: Vec<OpenReader>,
    pub dealing: Dealing,
    pub rest: Option<EpochRest>,
}

impl Readers {
    /// Returns the reader's place among the readers.
    pub fn add(&mut self, reader: OpenReader) -> Result<usize> {
        let describe = |reader: &OpenReader| match reader.shard.count {
            1 => format!("{} samples", reader.sampler.epoch_len),
            _ => format!("{} of {} samples", reader.shard, reader.sampler.epoch_len),
        };
        let own = describe(&reader);
        if let Some(other) = self.open.first().map(describe).filter(|other| *other != own) {
            return Err(Error::graph(format!(
                "this reader has {own}, but another has {other}; they must pair up"
            )));
        }
        self.open.push(reader);
        Ok(self.open.len() - 1)
    }

    pub fn shard(&self) -> Option<Shard> {
        self.open.first().map(|reader| reader.shard)
    }

    /// The samples in a whole epoch, over all shards.
    pub fn epoch_len(&self) -> Option<usize> {
        self.open.first().map(|reader| reader.sampler.epoch_len)
    }

    /// The key of each reader's order.
    pub fn keys(&self) -> Vec<StreamKey> {
        let first_paired = self.open.iter().find(|reader| reader.is_paired);
        let key = |reader: &OpenReader| match first_paired {
            Some(first) if reader.is_paired && self.dealing == Dealing::ByEpoch => first.key,
            _ => reader.key,
        };
        self.open.iter().map(key).collect()
    }

    pub fn rest_of(&self, epoch: u64) -> Option<&EpochRest> {
        self.rest.as_ref().filter(|rest| rest.epoch == epoch)
    }

    /// The places that the shards have between them in `epoch`.
    pub fn places(&self, epoch: u64) -> Places {
        let whole = || (0..self.epoch_len().unwrap_or(0)).into();
        self.rest_of(epoch).map_or_else(whole, |rest| rest.places.clone())
    }

    /// Where `shard` stands after `count` samples from the start of `epoch`.
    pub fn position_after(
        &self,
        shard: Shard,
        epoch: u64,
        count: u64,
        continuous: bool,
    ) -> Position {
        let [first, usual] =
            [epoch, epoch + 1].map(|epoch| shard.part_of(self.places(epoch).len()).len() as u64);
        if count <= first || !continuous || usual == 0 {
            return Position { epoch, index: count.min(first) };
        }
        let beyond = count - first - 1;
        Position { epoch: epoch + 1 + beyond / usual, index: beyond % usual + 1 }
    }

    fn order(&self, reader: usize, epoch: u64) -> Vec<usize> {
        let OpenReader { sampler, shard, .. } = &self.open[reader];
        let Some(EpochRest { dealing, keys, .. }) = self.rest_of(epoch) else {
            return sampler.order(epoch, self.dealing, &[(*shard, self.keys()[reader])]);
        };
        let shards = Shard::all(keys.len()).zip(keys.iter().map(|keys| keys[reader]));
        sampler.order(epoch, *dealing, &shards.collect::<Vec<_>>())
    }
}

/// One reader's way through an epoch.
#[derive(Default)]
pub(super) struct ReaderWalk {
    /// The reader's place among the readers.
    reader: usize,
    epoch: Option<u64>,
    /// The data set's index at each place, and the places of this shard.
    order: Vec<usize>,
    own: Places,
    ahead: Option<ReadAhead>,
}

/// A sample that a reader has taken.
pub(super) struct Record {
    /// Its place in the whole epoch. Random values go by it, so no two shards have the same.
    pub position: Position,
    index: usize,
    fetched: Option<Result<Vec<crate::Tensor>>>,
}

impl Record {
    pub fn add_to(self, row: &mut Row) {
        row.fetched.extend(self.fetched.map(|fetched| (row.records.len(), fetched)));
        row.records.push(self.index);
    }
}

impl ReaderWalk {
    pub fn new(readers: &Readers, reader: usize, memory: &Memory) -> Result<Self> {
        let fetcher = readers.open[reader].dataset.fetcher();
        let ahead = fetcher.map(|fetcher| ReadAhead::new(&fetcher, memory)).transpose()?;
        Ok(Self { reader, ahead, ..Self::default() })
    }

    fn enter(&mut self, readers: &Readers, epoch: u64) {
        if self.epoch.replace(epoch) != Some(epoch) {
            // The old order goes first, so that two are never held.
            self.order = Vec::new();
            self.order = readers.order(self.reader, epoch);
            self.own = readers.places(epoch).left_to(readers.open[self.reader].shard, 0).collect();
        }
    }

    /// Forgets what it knows of `epoch`.
    pub fn leave(&mut self, epoch: u64) {
        if self.epoch.take_if(|own| *own == epoch).is_some() {
            self.ahead.iter_mut().for_each(ReadAhead::forget);
        }
    }

    pub fn ends_at(&self, next: Position) -> bool {
        next.index as usize >= self.own.len()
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
        let own = std::mem::take(&mut self.own);
        let record = self.take(readers, *next, |offset| own.get(offset as usize), stopped);
        self.own = own;
        next.index += u64::from(record.is_some());
        record
    }

    /// The sample at any place of the whole epoch.
    pub fn filler(&mut self, readers: &Readers, at: Position, stopped: &AtomicBool) -> Record {
        self.enter(readers, at.epoch);
        // No shard is this long, so the samples that are fetched ahead are not taken for it.
        let apart = Position { index: u64::MAX / 2, ..at };
        let place = |offset| (offset == apart.index).then_some(at.index as usize);
        self.take(readers, apart, place, stopped).expect("the place is given")
    }

    fn take(
        &mut self,
        readers: &Readers,
        at: Position,
        place: impl Fn(u64) -> Option<usize>,
        stopped: &AtomicBool,
    ) -> Option<Record> {
        let position = |offset| Some(Position { index: place(offset)? as u64, ..at });
        let request = |offset| {
            let position = position(offset)?;
            let seed = readers.open[self.reader].key.stream(position).double_word();
            Some(Request { epoch: at.epoch, index: self.order[position.index as usize], seed })
        };
        let position = position(at.index)?;
        let fetched = self.ahead.as_mut().map(|ahead| {
            let item = ahead.take(at, request, stopped)?;
            item.map_or_else(
                || Err(Error::input("the data set has ended early")),
                Item::into_sample,
            )
        });
        Some(Record { position, index: self.order[position.index as usize], fetched })
    }
}
