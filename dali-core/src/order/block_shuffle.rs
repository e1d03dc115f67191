//! A random order that reads large files a block at a time.
//!
//! The files are shuffled and dealt to the ranks. A rank takes its files in *groups*, shuffles the
//! blocks of a group, and shuffles the samples of each *window* of those. Only one group and one
//! window are held. Checkpoints rest on this order, so none of its numbers may change.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use super::mix::Mix;
use super::{Blocks, Shard};
use crate::lock;
use crate::random::{Position, StreamKey};

const FILES_IN_GROUP: usize = 8;
const BLOCKS_IN_WINDOW: usize = 2;
/// A smaller sample counts as this, which bounds the samples in a window.
const LEAST_SAMPLE_BYTES: u64 = 256;

/// One epoch's order.
pub(crate) struct BlockShuffle {
    pub(super) blocks: Arc<Blocks>,
    pub(super) mix: Mix,
    pub(super) epoch: u64,
    /// What deals the files to the ranks. With none they are dealt in order.
    pub(super) dealing: Option<StreamKey>,
    pub(super) ranks: Vec<(Shard, StreamKey)>,
    /// The samples of a weighted epoch, sorted. Runs then count in this list.
    pub(super) drawn: Option<Vec<usize>>,
    /// By rank and data set.
    pub(super) shares: Mutex<HashMap<(usize, usize), Share>>,
}

/// What one rank reads of one data set.
pub(super) struct Share {
    key: StreamKey,
    window_bytes: u64,
    groups: Bundles,
    windows: Option<(usize, Bundles)>,
    window: Option<((usize, usize), Vec<usize>)>,
}

/// Runs of samples, cut into bundles of about equally many.
struct Bundles {
    runs: Vec<Range<usize>>,
    /// The samples up to the end of each bundle.
    ends: Vec<usize>,
}

impl Bundles {
    fn new(runs: Vec<Range<usize>>, count: usize) -> Self {
        let (count, mut total) = (count.max(1), 0);
        let end = |bundle: Shard| {
            total += runs[bundle.part_of(runs.len())].iter().map(Range::len).sum::<usize>();
            total
        };
        Self { ends: Shard::all(count).map(end).collect(), runs }
    }

    /// The bundle that has the sample at `offset`, its runs, and the sample's offset in it.
    fn locate(&self, offset: usize) -> (usize, &[Range<usize>], usize) {
        let id = self.ends.partition_point(|&end| end <= offset);
        let runs = &self.runs[Shard { id, count: self.ends.len() }.part_of(self.runs.len())];
        (id, runs, offset - id.checked_sub(1).map_or(0, |before| self.ends[before]))
    }
}

impl BlockShuffle {
    /// The sample at `place`, and within how many places its window ends.
    pub fn get(&self, place: usize) -> (usize, usize) {
        let (len, count) = (self.mix.len(), self.ranks[0].0.count);
        let rank =
            Shard { id: (((place as u128 + 1) * count as u128 - 1) / len as u128) as usize, count };
        let (set, offset) = self.mix.locate(place);
        let [first, end] = [rank.part_of(len).start, rank.part_of(len).end]
            .map(|place| self.mix.before(set, place));
        let mut shares = lock(&self.shares);
        let share =
            shares.entry((rank.id, set)).or_insert_with(|| self.share(rank, set, first..end));

        let (group, files, offset) = share.groups.locate(offset - first);
        let stream = |index: usize| {
            share.key.of_frame(group).stream(Position { epoch: self.epoch, index: index as u64 })
        };
        share.windows.take_if(|(held, _)| *held != group);
        let (_, windows) = share.windows.get_or_insert_with(|| {
            let mut blocks: Vec<_> = files.iter().flat_map(|run| self.cut(run.clone())).collect();
            stream(0).shuffle(&mut blocks);
            (
                group,
                self.bundle(blocks, BLOCKS_IN_WINDOW, |bytes| bytes.div_ceil(share.window_bytes)),
            )
        });
        let (window, blocks, offset) = windows.locate(offset);
        share.window.take_if(|(held, _)| *held != (group, window));
        let (_, samples) = share.window.get_or_insert_with(|| {
            let mut samples: Vec<_> =
                blocks.iter().cloned().flatten().map(|at| self.index(at)).collect();
            stream(window + 1).shuffle(&mut samples);
            ((group, window), samples)
        });
        (samples[offset], self.mix.places_for(set, samples.len() - offset))
    }

    /// A data set goes round in passes, each with its files in a new order, and an epoch takes up
    /// where the last left off.
    fn share(&self, rank: Shard, set: usize, offsets: Range<usize>) -> Share {
        let extents =
            self.blocks.mix.get(set).map_or(0..self.blocks.extents.len(), |it| it.0.clone());
        let start = |extent: usize| self.first_at(self.blocks.starts[extent]);
        let pass_len = (start(extents.end) - start(extents.start)) as u128;
        let at =
            |offset: usize| u128::from(self.epoch) * self.mix.quota(set) as u128 + offset as u128;
        let (wanted, mut runs) = (at(offsets.start)..at(offsets.end), Vec::new());
        for pass in wanted.start / pass_len..wanted.end.div_ceil(pass_len) {
            let mut files: Vec<_> = extents.clone().map(|it| start(it)..start(it + 1)).collect();
            if let Some(key) = self.dealing {
                key.stream(Position { epoch: pass as u64, index: u64::MAX - set as u64 })
                    .shuffle(&mut files);
            }
            let mut reached = pass * pass_len;
            for file in files {
                let clip = |at: u128| {
                    file.start + at.saturating_sub(reached).min(file.len() as u128) as usize
                };
                runs.extend(Some(clip(wanted.start)..clip(wanted.end)).filter(|it| !it.is_empty()));
                reached += file.len() as u128;
            }
        }
        let own = self.ranks.iter().find(|(own, _)| *own == rank).unwrap_or(&self.ranks[0]);
        // No sample stands at these positions, so the key is the shuffle's alone.
        let mut random = own
            .1
            .of_frame(set)
            .stream(Position { epoch: self.epoch, index: u64::MAX - rank.id as u64 });
        random.shuffle(&mut runs);
        let key = StreamKey::new(random.double_word(), "blocks", 0, None);
        let window_bytes = self.mix.part_of(set, self.blocks.window_bytes).max(1);
        let groups = self.bundle(runs, FILES_IN_GROUP, |bytes| bytes / window_bytes);
        Share { key, window_bytes, groups, windows: None, window: None }
    }

    /// `count` bundles for the bytes of all `runs`, but with `least` runs or more in each.
    fn bundle(&self, runs: Vec<Range<usize>>, least: usize, count: impl Fn(u64) -> u64) -> Bundles {
        let bytes = |run: &Range<usize>| {
            self.blocks
                .bytes_of(self.index(run.start), run.len())
                .max((run.len() as u64).saturating_mul(LEAST_SAMPLE_BYTES))
        };
        let count = count(runs.iter().map(bytes).fold(0, u64::saturating_add));
        let count = count.min((runs.len() / least) as u64) as usize;
        Bundles::new(runs, count)
    }

    fn cut(&self, mut run: Range<usize>) -> impl Iterator<Item = Range<usize>> {
        std::iter::from_fn(move || {
            let block = self.blocks.block_of(self.index(run.clone().next()?));
            let end = self.first_at(block.end).min(run.end);
            Some(std::mem::replace(&mut run.start, end)..end)
        })
    }

    fn index(&self, at: usize) -> usize {
        self.drawn.as_ref().map_or(at, |drawn| drawn[at])
    }

    /// Where the samples from `index` on start.
    fn first_at(&self, index: usize) -> usize {
        self.drawn.as_ref().map_or(index, |drawn| drawn.partition_point(|&it| it < index))
    }
}
