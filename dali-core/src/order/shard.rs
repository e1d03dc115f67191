//! Cutting an epoch, or what is left of one, into equal parts.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

/// One of `count` parts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Shard {
    pub id: usize,
    pub count: usize,
}

impl Shard {
    pub const WHOLE: Self = Self { id: 0, count: 1 };

    pub fn all(count: usize) -> impl Iterator<Item = Self> {
        (0..count).map(move |id| Self { id, count })
    }

    /// Its part of `0..len`. The lengths of the parts differ by at most 1.
    pub fn part_of(self, len: usize) -> Range<usize> {
        let start = |id: usize| (len as u128 * id as u128 / self.count as u128) as usize;
        start(self.id)..start(self.id + 1)
    }
}

impl fmt::Display for Shard {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "shard {} of {}", self.id, self.count)
    }
}

/// Places of an epoch, as runs in rising order.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Places(Vec<Range<usize>>);

impl Places {
    pub fn len(&self) -> usize {
        self.0.iter().map(Range::len).sum()
    }

    pub fn get(&self, mut offset: usize) -> Option<usize> {
        self.0.iter().find_map(|run| {
            let place = run.clone().nth(offset);
            offset = offset.saturating_sub(run.len());
            place
        })
    }

    /// The places of `shard`, apart from the first `taken`.
    pub fn left_to(&self, shard: Shard, taken: usize) -> impl Iterator<Item = Range<usize>> {
        let (part, mut offset) = (shard.part_of(self.len()), 0);
        let wanted = part.start.saturating_add(taken)..part.end;
        self.0.iter().map(move |run| {
            let place = |wanted: usize| run.start + wanted.saturating_sub(offset).min(run.len());
            let overlap = place(wanted.start)..place(wanted.end);
            offset += run.len();
            overlap
        })
    }

    /// Whether the runs rise, and stay within an epoch of `len`.
    pub fn fit(&self, len: usize) -> bool {
        self.0.iter().flat_map(|run| [run.start, run.end]).chain([len]).is_sorted()
    }
}

impl FromIterator<Range<usize>> for Places {
    fn from_iter<I: IntoIterator<Item = Range<usize>>>(runs: I) -> Self {
        Self(runs.into_iter().filter(|run| !run.is_empty()).collect())
    }
}

impl From<Range<usize>> for Places {
    fn from(run: Range<usize>) -> Self {
        std::iter::once(run).collect()
    }
}
