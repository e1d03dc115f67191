//! The entries of the look-up tables.
//!
//! A *step* decodes one code word with its value, or a *pair* of them.

use bytemuck::Zeroable;

use super::code::Word;
use super::state::{END_OF_BLOCK, State};

/// The length of a step that the table cannot resolve. It empties any bit buffer.
pub(super) const UNRESOLVED: u8 = 63;

/// How a step moves through the bits and the block.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(2))]
pub(super) struct Move {
    /// The bits of its words and their values.
    pub length: u8,
    /// What it adds to the state.
    pub advance: u8,
}

/// The coefficients of a step, in one word so that they take one load.
#[derive(Clone, Copy, Zeroable)]
pub(super) struct Values(u32);

impl Values {
    /// With this place, the first coefficient goes where the last one overwrites it.
    pub const ALONE: u8 = 128;

    #[inline(always)]
    pub fn pair(first: u32, first_place: u8, offset: u32) -> Self {
        Self(u32::from(first_place) << 24 | (first & 0xFF) << 16 | offset & 0xFFFF)
    }

    #[inline(always)]
    pub fn single(offset: u32) -> Self {
        Self::pair(0, Self::ALONE, offset)
    }

    /// The first coefficient of a pair.
    #[inline(always)]
    pub fn first(self) -> i16 {
        ((self.0 >> 16) as i8).into()
    }

    /// [`Values::ALONE`] less the advance of the pair's second word.
    #[inline(always)]
    pub fn first_place(self) -> usize {
        (self.0 >> 24) as usize
    }

    /// The last coefficient, from the step's bits as a number.
    #[inline(always)]
    pub fn last(self, number: u32) -> i16 {
        number.wrapping_add(self.0) as i16
    }
}

/// What to do in a state.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(8))]
pub(super) struct Rule {
    /// In the high half, the same state, or the start of the next block if this one has ended. In
    /// the low half, the first entry of the table to use.
    pub state_and_table: u32,
    /// 64 less the bits that index it.
    pub shift: u8,
}

impl Rule {
    /// The state to advance from, and the entry for `bits`.
    #[inline(always)]
    pub fn apply(&self, bits: u64) -> (State, u16) {
        let both = self.state_and_table + bits.wrapping_shr(self.shift.into()) as u32;
        ((both >> 16) as State, both as u16)
    }
}

/// What to take from the bits after a word to get the value. A leading 0 marks a negative one.
#[inline(always)]
pub(super) fn bias(word: Word, sign: u32) -> u32 {
    if sign == 0 { (1 << word.size) - 1 } else { 0 }
}

/// The step for one word, whose value starts with the bit `sign`.
#[inline(always)]
pub(super) fn entry(word: Word, sign: u32, is_dc: bool) -> (Move, Values) {
    let length = (word.length + word.size) as u8;
    let step = match (word.run, word.size) {
        (0, 0) if !is_dc => Move { length, advance: END_OF_BLOCK },
        // Only progressive scans have these symbols.
        (1..15, 0) => Move { length: UNRESOLVED, advance: 0 },
        (run, _) => Move { length, advance: run + 1 },
    };
    (step, Values::single(((word.bits << word.size) + bias(word, sign)).wrapping_neg()))
}
