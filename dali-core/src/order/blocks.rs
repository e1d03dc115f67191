//! How the samples of a data set lie in large files.

use std::ops::Range;

/// The samples of a shard, or of a row group.
#[derive(Clone, Copy)]
pub struct Extent {
    /// Their number.
    pub samples: usize,
    /// What it takes to hold them all.
    pub bytes: u64,
    /// How many make a block.
    pub block_len: usize,
}

/// A data set as runs of samples, the *blocks*, each of which is cheap to fetch at one go.
pub struct Blocks {
    pub(super) extents: Vec<Extent>,
    /// The first sample of each extent, and then the number of all.
    pub(super) starts: Vec<usize>,
    /// The size of the blocks whose samples are shuffled together. 0 is a full permutation.
    pub(super) window_bytes: u64,
    /// The extents and the weight of each data set of a mix.
    pub(super) mix: Vec<(Range<usize>, f64)>,
}

impl Blocks {
    /// `mix` is empty for a single data set.
    pub fn new(extents: Vec<Extent>, window_bytes: u64, mix: Vec<(Range<usize>, f64)>) -> Self {
        let mut starts = vec![0_usize];
        extents
            .iter()
            .for_each(|it| starts.push(starts[starts.len() - 1].saturating_add(it.samples)));
        Self { extents, starts, window_bytes, mix }
    }

    /// The samples in all extents.
    pub fn sample_count(&self) -> usize {
        self.starts[self.extents.len()]
    }

    /// The extent of the sample at `index`, and the sample's place in it.
    pub fn locate(&self, index: usize) -> (usize, usize) {
        let extent = self.starts.partition_point(|&start| start <= index) - 1;
        (extent, index - self.starts[extent])
    }

    pub(crate) fn block_of(&self, index: usize) -> Range<usize> {
        let (extent, place) = self.locate(index);
        let len = self.extents[extent].block_len;
        let start = index - place % len;
        start..self.starts[extent + 1].min(start + len)
    }

    /// About how much `count` samples beside the one at `index` take.
    pub(crate) fn bytes_of(&self, index: usize, count: usize) -> u64 {
        let Extent { samples, bytes, .. } = self.extents[self.locate(index).0];
        (bytes / samples as u64).saturating_mul(count as u64)
    }
}
