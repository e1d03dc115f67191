//! Draws the next samples from the readers and from the user's sources.

mod callbacks;
mod draw;
mod readers;
mod walk;

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use callbacks::{CallbackSource, Turn};
use draw::Draw;
use walk::ReaderWalk;

use super::settings::Settings;
use crate::compiler::{Program, Source};
use crate::error::Site;
use crate::fetch::{Item, Memory};
use crate::graph::{Callback, External};
use crate::operator::{Body, OpenReader};
use crate::order::{Cursor, Shard};
use crate::panics::catch_panic;
use crate::random::{Position, StreamKey};
use crate::{Batch, Error, LastBatch, Reader, Result};

pub(super) use callbacks::ExternalSlot;
pub(super) use draw::{Drawn, Row};
pub(super) use readers::Readers;

/// Everything that feeds a program. It keeps no position, so it can serve two epochs by turns.
pub(super) struct Sources {
    pub fed: Vec<ExternalSlot>,
    pub readers: Readers,
    walks: Vec<ReaderWalk>,
    callbacks: Vec<CallbackSource>,
    settings: Settings,
    memory: Memory,
    /// Set when the pipeline is dropped, so that the user's code is called no more.
    pub stopped: Arc<AtomicBool>,
}

/// Whose end was the epoch's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum End {
    Reader,
    /// With its place among the callbacks.
    Callback(usize),
}

impl Sources {
    pub fn open(program: &Program, settings: &Settings, memory: Memory) -> Result<Self> {
        let (fed, readers, walks, callbacks, stopped) = Default::default();
        let settings = settings.clone();
        let mut sources = Self { fed, readers, walks, callbacks, settings, memory, stopped };
        for source in &program.sources {
            let opened = match &source.node.op.body {
                Body::Reader(reader) => sources.add_reader(&**reader, source.key),
                Body::External(external) => sources.add_external(external, source),
                _ => unreachable!("no other node is a source"),
            };
            opened.map_err(|error| error.at_site(&source.node.site))?;
        }
        Ok(sources)
    }

    fn add_external(&mut self, external: &External, source: &Source) -> Result<()> {
        let (site, key, writes) = (&source.node.site, source.key, source.writes.clone());
        let name = source.node.names.first().cloned().flatten().unwrap_or_default();
        external.expected.check(writes.len())?;
        let slot =
            ExternalSlot { site: site.clone(), name, expected: external.expected.clone(), writes };
        let inherited = external.factory.as_ref().and_then(|_| {
            self.settings.inherited.as_ref()?.callbacks.get(self.callbacks.len()).cloned()
        });
        match inherited
            .map_or_else(|| catch_panic(|| external.take_callback()), |it| Ok(Some(it)))?
        {
            Some(callback) => {
                let rewinds = self.settings.rewinds_collections;
                let source = CallbackSource::new(slot, callback, key, rewinds, &self.memory)?;
                self.callbacks.push(source)
            }
            None => self.fed.push(slot),
        }
        Ok(())
    }

    fn add_reader(&mut self, reader: &dyn Reader, key: StreamKey) -> Result<()> {
        let inherited = self.settings.inherited.as_ref();
        let opened = inherited.and_then(|it| it.datasets.get(self.walks.len()).cloned());
        let mut reader = OpenReader::new(reader, opened, key, &self.settings.limits)?;
        if reader.shard == Shard::WHOLE {
            reader.shard = self.settings.shard_of_readers().unwrap_or(Shard::WHOLE);
        }
        if reader.pads && self.settings.last_batch != LastBatch::Drop {
            self.settings.last_batch = LastBatch::Pad;
        }
        let place = self.readers.add(reader)?;
        self.walks.push(ReaderWalk::new(&self.readers, place, &self.memory)?);
        Ok(())
    }

    pub fn last_batch(&self) -> LastBatch {
        self.settings.last_batch
    }

    /// Each callback, and whether it is a stream.
    pub fn callbacks(&self) -> Vec<(Callback, bool)> {
        self.callbacks.iter().map(|source| (source.callback.clone(), source.is_stream)).collect()
    }

    /// The sources that are no readers.
    pub fn external_sites(&self) -> impl Iterator<Item = &Site> {
        let called = self.callbacks.iter().map(|source| &source.slot);
        self.fed.iter().chain(called).map(|slot| &slot.site)
    }

    /// Whether a source decides which samples make up a batch.
    pub fn is_batchwise(&self) -> bool {
        !self.fed.is_empty() || self.callbacks.iter().any(|source| source.callback.is_batchwise)
    }

    /// Whether readers alone decide when the epoch ends.
    pub fn has_only_readers(&self) -> bool {
        self.fed.is_empty() && self.callbacks.is_empty()
    }

    pub fn has_only_fed(&self) -> bool {
        self.walks.is_empty() && self.callbacks.is_empty()
    }

    /// Whether asking for an item early cannot change it, or any other.
    pub fn are_stateless(&self) -> bool {
        self.fed.is_empty() && self.callbacks.iter().all(CallbackSource::is_parallel)
    }

    pub fn may_cross_epochs(&self) -> bool {
        self.walks.iter().all(ReaderWalk::may_cross_epochs)
    }

    pub fn forget_rest(&mut self) {
        let rest = self.readers.rest.take();
        rest.iter().for_each(|rest| self.walks.iter_mut().for_each(|walk| walk.leave(rest.epoch)));
    }

    pub fn start_of(&self, epoch: u64) -> Cursor {
        let len = 1 + self.walks.len() + self.callbacks.len();
        Cursor::from_elem(Position { epoch, index: 0 }, len)
    }

    /// The sample at a place of the whole epoch, to fill a batch for which the shard has none.
    pub fn filler(&mut self, at: Position, value_count: usize) -> Row {
        let mut row = Row { padding: true, ..Row::new(at, value_count) };
        for walk in &mut self.walks {
            walk.filler(&self.readers, at, &self.stopped).add_to(&mut row);
        }
        row
    }

    /// A batch's worth of samples from `cursor` on, and the end of the epoch if they reach it.
    ///
    /// Every source is advanced even when one fails, so that they stay in step for the next batch.
    pub fn draw(
        &mut self,
        cursor: &mut Cursor,
        fed: Vec<Batch>,
        value_count: usize,
    ) -> (Option<Drawn>, Option<End>) {
        let Settings { batch_size, continuous, last_batch, .. } = self.settings;
        let (is_batchwise, first) = (self.is_batchwise(), cursor[0]);
        let (in_readers, in_callbacks) = cursor[1..].split_at_mut(self.walks.len());
        let stopped = &*self.stopped;
        let turn = Turn { batch_size, continuous, drawn: first.index, stopped };
        let (mut draw, mut end) = (Draw::default(), None);
        for (slot, batch) in self.fed.iter().zip(fed) {
            draw.add_whole(slot, Ok(vec![batch]), batch_size);
        }
        for (place, source) in self.callbacks.iter_mut().enumerate() {
            if source.callback.is_batchwise {
                let Some((_, item)) = source.advance(&mut in_callbacks[place], turn) else {
                    return (None, Some(End::Callback(place)));
                };
                draw.add_whole(&source.slot, item.and_then(Item::into_batches), batch_size);
            }
        }

        let wanted = draw.chosen_size.unwrap_or(batch_size);
        let mut size = wanted;
        for (walk, next) in self.walks.iter_mut().zip(in_readers) {
            let take = |_| Some((walk.advance(&self.readers, next, continuous, stopped)?, *next));
            let (records, after): (Vec<_>, Vec<_>) = (0..size).map_while(take).unzip();
            if records.len() < size || (!continuous && walk.ends_at(*next)) {
                end = Some(End::Reader);
            }
            size = records.len();
            draw.positions.get_or_insert_with(|| records.iter().map(|it| it.position).collect());
            draw.after.push(after);
            draw.records.push(records);
        }
        for (place, source) in self.callbacks.iter_mut().enumerate() {
            if !source.callback.is_batchwise {
                let drawn = draw_samples(source, &mut in_callbacks[place], size, turn, &mut draw);
                if std::mem::replace(&mut size, drawn) > drawn {
                    end = Some(End::Callback(place));
                }
            }
        }
        if size < wanted && !self.fed.is_empty() && size > 0 {
            let message = format!(
                "{wanted} samples were fed, but another source has only {size} left in this epoch"
            );
            draw.error.get_or_insert(Error::input(message).at_site(&self.fed[0].site));
        }

        cursor[0].index += size as u64;
        let is_dropped = is_batchwise && size < wanted && last_batch == LastBatch::Drop;
        if size == 0 || (is_dropped && draw.error.is_none()) {
            return (None, end);
        }
        let rows = draw.into_rows(first, size, is_batchwise.then_some(cursor), value_count);
        (Some(Drawn { rows, wanted, after: cursor.clone(), is_sealed: false }), end)
    }
}

/// Adds up to `size` samples to `draw`, and returns how many.
fn draw_samples(
    source: &mut CallbackSource,
    next: &mut Position,
    size: usize,
    mut turn: Turn<'_>,
    draw: &mut Draw,
) -> usize {
    let mut columns = vec![Vec::with_capacity(size); source.slot.writes.len()];
    let (mut positions, mut after) = (Vec::with_capacity(size), Vec::with_capacity(size));
    while positions.len() < size
        && let Some((position, item)) = source.advance(next, turn)
    {
        match item.and_then(Item::into_sample) {
            Ok(tensors) => {
                columns.iter_mut().zip(tensors).for_each(|(column, tensor)| column.push(tensor))
            }
            Err(error) => {
                draw.error
                    .get_or_insert(error.at_site(&source.slot.site).at_sample(positions.len()));
            }
        }
        // A stream counts on from epoch to epoch, so its index is no place in one.
        let index = if source.is_stream { turn.drawn } else { position.index };
        positions.push(Position { index, ..position });
        after.push(*next);
        turn.drawn += 1;
    }
    if !positions.is_empty() {
        draw.add(&source.slot, columns.into_iter().map(Batch::new).collect(), size);
    }
    draw.positions.get_or_insert(positions);
    let drawn = after.len();
    draw.after.push(after);
    drawn
}
