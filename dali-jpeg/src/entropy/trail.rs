//! The record of a walk through the bits.

use std::cmp::Ordering;
use std::ops::Range;

use bytemuck::Zeroable;

use super::state::{self, State};
use super::tables::Tables;

/// The steps between refills of the bit buffer.
pub(super) const ROUND: usize = 4;
/// The steps between checks on how far a walk has come.
pub(super) const BURST: usize = 64;
/// Odd, so that the arrays of a trail do not compete for the same cache sets.
pub(super) const MAX_BURSTS: usize = 101;
pub(super) const MAX_STEPS: usize = MAX_BURSTS * BURST;

/// The steps from a bit that is, or is guessed to be, the start of an MCU.
#[derive(Zeroable)]
#[repr(C, align(64))]
pub(super) struct Trail {
    /// The 32 bits that each step started at, or the coefficient of a long word.
    pub bits: [u32; MAX_STEPS],
    /// Its entry in the tables.
    pub entries: [u16; MAX_STEPS],
    /// The state after it.
    pub states: [State; MAX_STEPS],
    /// The bit that each round started at, and then the bit after the last.
    pub positions: [usize; MAX_STEPS / ROUND + 1],
    /// The first step of each block, and then the step after the last whole one.
    pub starts: [u16; MAX_STEPS + BURST],
    /// The whole blocks.
    pub blocks: usize,
    pub steps: usize,
}

impl Trail {
    /// The bit after the last step.
    pub fn end(&self) -> usize {
        self.positions[self.steps / ROUND]
    }

    /// The whole MCUs.
    pub fn mcus(&self, tables: &Tables) -> usize {
        self.blocks / tables.mcu_blocks
    }

    /// The bit that an MCU starts at.
    pub fn position(&self, tables: &Tables, mcu: usize) -> usize {
        let step = usize::from(self.starts[mcu * tables.mcu_blocks]);
        let entries = self.entries[step - step % ROUND..step].iter();
        let lengths = entries.map(|&entry| usize::from(tables.moves[usize::from(entry)].length));
        self.positions[step / ROUND] + lengths.sum::<usize>()
    }

    #[inline(always)]
    pub fn has_invalid_block(&self, tables: &Tables, mcus: Range<usize>) -> bool {
        let step = |mcu: usize| usize::from(self.starts[mcu * tables.mcu_blocks]);
        let states = &self.states[step(mcus.start)..step(mcus.end)];
        // With no early exit, this is vectorised.
        states.iter().fold(false, |found, &state| found | state::is_invalid(state))
    }

    /// The whole MCU that starts at `bit`.
    pub fn find(&self, tables: &Tables, bit: usize) -> Option<usize> {
        let (mut low, mut high) = (0, self.mcus(tables));
        while low < high {
            let middle = low.midpoint(high);
            match self.position(tables, middle).cmp(&bit) {
                Ordering::Less => low = middle + 1,
                Ordering::Equal => return Some(middle),
                Ordering::Greater => high = middle,
            }
        }
        None
    }
}
