//! Which parts of some chunks of memory are free. It only counts, and never touches the memory.

use std::collections::{BTreeMap, BTreeSet};

/// What the driver's own allocations are aligned to.
pub(super) const GRANULE: usize = 256;

/// Best fit, with neighbours merged when they are freed. Lengths are multiples of `GRANULE`.
#[derive(Default)]
pub(super) struct Arena {
    chunks: BTreeMap<u64, usize>,
    free_by_address: BTreeMap<u64, usize>,
    free_by_len: BTreeSet<(usize, u64)>,
}

impl Arena {
    pub fn add_chunk(&mut self, address: u64, len: usize) {
        self.chunks.insert(address, len);
        self.insert(address, len);
    }

    pub fn reserved(&self) -> usize {
        self.chunks.values().sum()
    }

    pub fn take(&mut self, len: usize) -> Option<u64> {
        let &(found, address) = self.free_by_len.range((len, 0)..).next()?;
        self.remove(address);
        if found > len {
            self.insert(address + len as u64, found - len);
        }
        Some(address)
    }

    /// Chunks may happen to touch, but nothing may span two: each is freed on its own.
    pub fn give_back(&mut self, mut address: u64, mut len: usize) {
        let end = address + len as u64;
        if !self.chunks.contains_key(&end) {
            len += self.remove(end).unwrap_or(0);
        }
        let before =
            self.free_by_address.range(..address).next_back().map(|(&start, &len)| (start, len));
        if let Some((start, more)) = before.filter(|&(start, len)| {
            start + len as u64 == address && !self.chunks.contains_key(&address)
        }) {
            self.remove(start);
            (address, len) = (start, len + more);
        }
        self.insert(address, len);
    }

    /// Forgets the chunks that are wholly free, and gives their addresses.
    pub fn remove_idle_chunks(&mut self) -> Vec<u64> {
        let is_idle =
            |(address, len): &(&u64, &usize)| self.free_by_address.get(address) == Some(len);
        let idle: Vec<u64> =
            self.chunks.iter().filter(is_idle).map(|(&address, _)| address).collect();
        for address in &idle {
            self.chunks.remove(address);
            self.remove(*address);
        }
        idle
    }

    fn insert(&mut self, address: u64, len: usize) {
        self.free_by_address.insert(address, len);
        self.free_by_len.insert((len, address));
    }

    fn remove(&mut self, address: u64) -> Option<usize> {
        let len = self.free_by_address.remove(&address)?;
        self.free_by_len.remove(&(len, address));
        Some(len)
    }
}

#[cfg(test)]
mod tests {
    use rand::rngs::Xoshiro256PlusPlus;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn pieces_never_overlap_or_span_chunks_and_all_merge_again() {
        let (mut arena, mut random) = (Arena::default(), Xoshiro256PlusPlus::seed_from_u64(0));
        [0, 100, 200].into_iter().for_each(|address| arena.add_chunk(address, 100));
        let mut live: Vec<(u64, u64)> = Vec::new();
        for _ in 0..5000 {
            let len = random.random_range(1..40);
            if let Some(start) = arena.take(len as usize) {
                assert!(start / 100 == (start + len - 1) / 100);
                assert!(
                    live.iter()
                        .all(|&(other, its_len)| start + len <= other || other + its_len <= start)
                );
                live.push((start, len));
            } else {
                let (start, len) = live.swap_remove(random.random_range(..live.len()));
                arena.give_back(start, len as usize);
            }
        }
        live.into_iter().for_each(|(start, len)| arena.give_back(start, len as usize));
        assert_eq!((arena.remove_idle_chunks(), arena.reserved()), (vec![0, 100, 200], 0));
    }
}
