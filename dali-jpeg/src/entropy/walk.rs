//! The inner loop: finds where the code words are, from several starting points at once.
//!
//! Each step waits for the one before, so a single walk leaves most of a core idle. Walks through
//! different parts of the data take turns step by step, with no branch that depends on the data.

use fearless_simd::prelude::*;

use super::entry::UNRESOLVED;
use super::state::{FULL, State};
use super::tables::Tables;
use super::trail::{BURST, MAX_BURSTS, ROUND, Trail};
use crate::header::Image;

/// Where a walk starts, and a bit that it should reach.
#[derive(Clone, Copy)]
pub(super) struct Leg {
    pub start: usize,
    pub goal: usize,
}

#[derive(Clone, Copy)]
pub(super) struct Walker<'a> {
    pub image: &'a Image<'a>,
    pub tables: &'a Tables,
    pub bytes: &'a [u8],
}

impl Walker<'_> {
    /// Walks until every leg has reached its goal and the first has a whole MCU, or the trails are
    /// full.
    #[inline(always)]
    pub fn walk<S: Simd, const N: usize>(self, simd: S, legs: [Leg; N], trails: &mut [Trail; N]) {
        for (trail, leg) in trails.iter_mut().zip(legs) {
            (trail.positions[0], trail.blocks) = (leg.start, 0);
        }
        for burst in 0..MAX_BURSTS {
            self.burst(burst, trails);
            let mut has_arrived = true;
            for (trail, leg) in trails.iter_mut().zip(legs) {
                trail.steps = (burst + 1) * BURST;
                note_blocks(simd, trail, burst * BURST);
                has_arrived &= trail.end() >= leg.goal;
            }
            if has_arrived && trails[0].blocks >= self.tables.mcu_blocks {
                break;
            }
        }
    }

    #[inline(always)]
    fn burst<const N: usize>(self, burst: usize, trails: &mut [Trail; N]) {
        assert!(burst < MAX_BURSTS);
        let tables = self.tables;
        let mut states = [0; N];
        for lane in 0..N {
            states[lane] = usize::from(state_before(&trails[lane], burst * BURST));
        }
        for round in burst * (BURST / ROUND)..(burst + 1) * (BURST / ROUND) {
            let mut buffers = [0; N];
            for lane in 0..N {
                buffers[lane] = self.peek(trails[lane].positions[round]);
            }
            // Written out, because a loop would cost registers.
            let [a, b, c, d]: [usize; ROUND] = std::array::from_fn(|offset| round * ROUND + offset);
            take_steps(tables, trails, a, &mut states, &mut buffers);
            take_steps(tables, trails, b, &mut states, &mut buffers);
            take_steps(tables, trails, c, &mut states, &mut buffers);
            take_steps(tables, trails, d, &mut states, &mut buffers);
            for lane in 0..N {
                let (trail, used) = (&mut trails[lane], buffers[lane].trailing_zeros());
                if used < UNRESOLVED.into() {
                    trail.positions[round + 1] = (trail.positions[round] & !7) + used as usize;
                } else {
                    states[lane] = self.redo(round, trail).into();
                }
            }
        }
    }

    /// At least 56 bits from `position`, and then a 1 that counts how far they have been shifted.
    /// Past the data they are zeros.
    #[inline(always)]
    fn peek(self, position: usize) -> u64 {
        let last = self.bytes.len().checked_sub(8).expect("the data is padded");
        let bytes = self.bytes[(position / 8).min(last)..].first_chunk().expect("8 bytes are left");
        (u64::from_be_bytes(*bytes) | 1) << (position % 8)
    }

    /// Repeats a round that met a long word or ran out of bits, and gives the state after it.
    #[cold]
    #[inline(never)]
    fn redo(self, round: usize, trail: &mut Trail) -> State {
        let tables = self.tables;
        let (mut position, mut state) =
            (trail.positions[round], state_before(trail, round * ROUND));
        for step in round * ROUND..(round + 1) * ROUND {
            let found = tables.step(self.image, state, self.peek(position));
            position += usize::from(tables.moves[found.entry].length);
            state = found.state;
            trail.bits[step] = found.bits;
            (trail.entries[step], trail.states[step]) = (found.entry as u16, state);
        }
        trail.positions[round + 1] = position;
        state
    }
}

/// Takes one step on each trail.
#[inline(always)]
fn take_steps<const N: usize>(
    tables: &Tables,
    trails: &mut [Trail; N],
    step: usize,
    states: &mut [usize; N],
    buffers: &mut [u64; N],
) {
    for lane in 0..N {
        let (trail, bits) = (&mut trails[lane], buffers[lane]);
        let (state, entry) = tables.rules[states[lane]].apply(bits);
        let found = &tables.moves[usize::from(entry)];
        buffers[lane] = bits.wrapping_shl(found.length.into());
        states[lane] = usize::from(state) + usize::from(found.advance);
        trail.bits[step] = (bits >> 32) as u32;
        (trail.entries[step], trail.states[step]) = (entry, states[lane] as State);
    }
}

#[inline(always)]
fn state_before(trail: &Trail, step: usize) -> State {
    step.checked_sub(1).map_or(0, |last| trail.states[last])
}

/// Lists the blocks that ended in the burst from step `first`.
#[inline(always)]
fn note_blocks<S: Simd>(simd: S, trail: &mut Trail, first: usize) {
    let (width, mut ends) = (S::u16s::LEN, 0);
    let states = &trail.states[first..first + BURST];
    for at in (0..BURST).step_by(2 * width) {
        let low = S::u16s::from_slice(simd, &states[at..at + width]);
        let high = S::u16s::from_slice(simd, &states[at + width..at + 2 * width]);
        ends |= low.narrow(high).simd_ge(FULL as u8).to_bitmask() << at;
    }
    let starts = &mut trail.starts[trail.blocks + 1..][..BURST];
    trail.blocks += ends.count_ones() as usize;
    // Writing a few too many is cheaper than a branch for each.
    for starts in starts.as_chunks_mut::<8>().0 {
        for start in starts {
            *start = (first + 1) as u16 + ends.trailing_zeros() as u16;
            ends &= ends.wrapping_sub(1);
        }
        if ends == 0 {
            break;
        }
    }
}
