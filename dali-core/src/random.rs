//! Counter-based random numbers: a value depends on its coordinates, never on execution order.

use std::convert::Infallible;

use serde::{Deserialize, Serialize};

/// Where a sample stands in the data: the coordinates of its random streams.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Position {
    pub epoch: u64,
    pub index: u64,
}

/// Names the family of streams that belongs to one node.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub(crate) struct StreamKey(pub u64);

impl StreamKey {
    /// Deals an epoch to its shards. No seed enters it, since each shard may have its own.
    pub const OF_DEALING: Self = Self(0x6461_6C69_2D72_7321);

    /// The key of the `place`-th node of `operator`. The node's `own_seed` replaces all three.
    pub fn new(seed: u64, operator: &str, place: u64, own_seed: Option<u64>) -> Self {
        Self(match own_seed {
            Some(own) => scramble(own),
            None => scramble(
                operator.bytes().fold(scramble(seed), |key, byte| scramble(key ^ u64::from(byte)))
                    ^ place,
            ),
        })
    }

    /// The key of one frame of a sequence that is run frame by frame.
    pub fn of_frame(self, frame: usize) -> Self {
        Self(scramble(self.0 ^ scramble(frame as u64)))
    }

    /// The key on one of several ranks. The first keeps the numbers of a lone process.
    pub fn of_rank(self, rank: usize) -> Self {
        if rank == 0 { self } else { Self(scramble(self.0 ^ scramble(!(rank as u64)))) }
    }

    pub fn stream(self, at: Position) -> Random {
        let key = self.0 ^ (at.epoch >> 32);
        Random {
            key: [key as u32, (key >> 32) as u32],
            counter: [0, at.epoch as u32, at.index as u32, (at.index >> 32) as u32],
            block: [0; 4],
            used: 4,
        }
    }
}

/// SplitMix64's output function: a bijection that spreads nearby seeds.
pub(crate) fn scramble(value: u64) -> u64 {
    let value = value.wrapping_add(0x9E37_79B9_7F4A_7C15);
    let value = (value ^ (value >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
    value ^ (value >> 31)
}

/// One sample's stream of random numbers (Philox4x32-10).
///
/// Its own methods give the same values in every release. It is also a generator for the `rand`
/// crate, whose distributions make no such promise.
#[derive(Clone, Debug)]
pub struct Random {
    key: [u32; 2],
    counter: [u32; 4],
    block: [u32; 4],
    used: usize,
}

impl Random {
    /// A number from `[0, 1)`, with 53 random bits.
    pub fn unit(&mut self) -> f64 {
        (self.double_word() >> 11) as f64 / (1u64 << 53) as f64
    }

    /// An integer from `0..bound`, or 0 if that is empty. The bias is under `bound / 2^64`.
    pub fn below(&mut self, bound: usize) -> usize {
        ((u128::from(self.double_word()) * bound as u128) >> 64) as usize
    }

    /// Puts `items` in a uniformly random order.
    pub fn shuffle<T>(&mut self, items: &mut [T]) {
        for last in (1..items.len()).rev() {
            items.swap(last, self.below(last + 1));
        }
    }

    fn word(&mut self) -> u32 {
        if self.used == 4 {
            self.block = philox(self.counter, self.key);
            self.counter[0] = self.counter[0].wrapping_add(1);
            self.used = 0;
        }
        self.used += 1;
        self.block[self.used - 1]
    }

    pub(crate) fn double_word(&mut self) -> u64 {
        u64::from(self.word()) | u64::from(self.word()) << 32
    }
}

fn philox(mut words: [u32; 4], mut key: [u32; 2]) -> [u32; 4] {
    for _ in 0..10 {
        let first = u64::from(words[0]) * 0xD251_1F53;
        let second = u64::from(words[2]) * 0xCD9E_8D57;
        words = [
            (second >> 32) as u32 ^ words[1] ^ key[0],
            second as u32,
            (first >> 32) as u32 ^ words[3] ^ key[1],
            first as u32,
        ];
        key = [key[0].wrapping_add(0x9E37_79B9), key[1].wrapping_add(0xBB67_AE85)];
    }
    words
}

impl rand::TryRng for Random {
    type Error = Infallible;

    fn try_next_u32(&mut self) -> Result<u32, Infallible> {
        Ok(self.word())
    }

    fn try_next_u64(&mut self) -> Result<u64, Infallible> {
        Ok(self.double_word())
    }

    fn try_fill_bytes(&mut self, bytes: &mut [u8]) -> Result<(), Infallible> {
        for chunk in bytes.chunks_mut(4) {
            chunk.copy_from_slice(&self.word().to_le_bytes()[..chunk.len()]);
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn philox_gives_the_known_answers_of_random123() {
        assert_eq!(philox([0; 4], [0; 2]), [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
        assert_eq!(
            philox([u32::MAX; 4], [u32::MAX; 2]),
            [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]
        );
    }

    #[test]
    fn every_coordinate_changes_the_stream() {
        let first = |seed, name, place, epoch, index| {
            StreamKey::new(seed, name, place, None).stream(Position { epoch, index }).double_word()
        };
        let mut values = vec![
            first(0, "a", 0, 0, 0),
            first(1, "a", 0, 0, 0),
            first(0, "b", 0, 0, 0),
            first(0, "a", 1, 0, 0),
            first(0, "a", 0, 1, 0),
            first(0, "a", 0, 1 << 32, 0),
            first(0, "a", 0, 0, 1),
            first(0, "a", 0, 0, 1 << 32),
        ];
        values.sort_unstable();
        values.dedup();
        assert_eq!(values.len(), 8);
    }
}
