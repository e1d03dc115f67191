//! Look-up tables that decode up to two coefficients in a step.

use bytemuck::Zeroable;

use super::code::{Code, MAX_WORDS, Word};
use super::state::{BLOCK, END_OF_BLOCK, FULL, PROGRESS_LIMIT, State};
use crate::header::{Image, MAX_MCU_BLOCKS};
use crate::layout::coefficient_offset;
use crate::simd::{Isa, dispatch};

/// The bits that index a table of single words.
const SINGLE_BITS: u32 = 9;
/// The bits that index a table of pairs.
const PAIR_BITS: u32 = 11;
/// The longest run before the first coefficient of a pair.
const MAX_FIRST_RUN: u8 = 3;
/// The fewest coded bytes that repay building tables of pairs.
const MIN_BYTES_FOR_PAIRS: usize = 6000;

/// The length of a step that the table cannot resolve. It empties any bit buffer.
pub(super) const UNRESOLVED: u8 = 63;

/// An array this long needs no bounds check for a `u16` plus a small offset. Only the pages in use
/// are ever touched.
const ANY_INDEX: usize = (1 << 16) + (1 << 12);

/// How a step moves through the bits and the block.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(2))]
pub(super) struct Move {
    /// The bits of its words and their values.
    pub length: u8,
    /// What it adds to the state.
    pub advance: u8,
}

/// The coefficients of a step.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(4))]
pub(super) struct Values {
    /// The step's bits as a number, plus this, is its last coefficient.
    pub offset: u16,
    /// The first coefficient of a pair.
    pub first: i8,
    /// [`Values::ALONE`] less the advance of the pair's second word.
    pub first_place: u8,
}

impl Values {
    /// With this, `first` goes where the last coefficient overwrites it.
    pub const ALONE: u8 = 128;
}

/// What to do in a state.
#[derive(Clone, Copy, Zeroable)]
#[repr(C, align(8))]
pub(super) struct Rule {
    /// The same state, or the start of the next block if this one has ended.
    pub state: State,
    /// The first entry of the table to use.
    pub table: u16,
    /// 64 less the bits that index it.
    pub shift: u8,
}

/// Where the entries of one code start.
#[derive(Clone, Copy, Zeroable)]
struct Sections {
    /// Two entries for each word, by rank and sign.
    ranked: usize,
    singles: usize,
    pairs: usize,
}

#[derive(Zeroable)]
pub(super) struct Tables {
    pub moves: [Move; ANY_INDEX],
    pub values: [Values; ANY_INDEX],
    /// What to shift a step's 32 bits by to leave only its own.
    pub shifts: [u8; ANY_INDEX],
    /// By state.
    pub rules: [Rule; ANY_INDEX],
    /// By state plus [`Values::ALONE`]: the offset in the MCU of the coefficient just decoded.
    pub places: [u16; ANY_INDEX],
    /// The component of each block in an MCU.
    pub components: [u8; MAX_MCU_BLOCKS],
    pub mcu_blocks: usize,
    /// For the DC and the AC code of each component.
    sections: [[Sections; 2]; 3],
}

/// Entries from here up, `1 << bits` of them for each number of `bits`, are scratch for pairs.
const SECONDS: usize = 0;
const FIRST_SECTION: usize = SECONDS + (1 << PAIR_BITS);

impl Tables {
    pub fn new() -> Box<Self> {
        let mut tables: Box<Self> = bytemuck::zeroed_box();
        for block in 0..MAX_MCU_BLOCKS {
            let places = &mut tables.places[block * BLOCK + usize::from(Values::ALONE)..];
            for k in 0..FULL {
                // An end-of-block word writes its value, 0, to the first coefficient it leaves out.
                let offset = coefficient_offset(block, k) as u16;
                (places[k + 1], places[k + usize::from(END_OF_BLOCK)]) = (offset, offset);
            }
        }
        tables
    }

    pub fn load(&mut self, isa: Isa, image: &Image<'_>) {
        let has_pairs = image.scan.len() >= MIN_BYTES_FOR_PAIRS;
        let mut free = FIRST_SECTION;
        self.mcu_blocks = 0;
        for (index, component) in image.components.iter().enumerate() {
            for (class, code) in [component.dc, component.ac].into_iter().enumerate() {
                let mut earlier = image.components[..index].iter();
                let twin = earlier.position(|other| [other.dc, other.ac][class] == code);
                self.sections[index][class] = match twin {
                    Some(twin) => self.sections[twin][class],
                    None => dispatch!(isa, _simd => self.add_code(code, has_pairs, &mut free)),
                };
            }
            self.components[self.mcu_blocks..][..component.block_count()].fill(index as u8);
            self.mcu_blocks += component.block_count();
        }
        self.set_rules(has_pairs);
    }

    fn set_rules(&mut self, has_pairs: bool) {
        let rule = |state: usize, table: usize, bits: u32| Rule {
            state: state as State,
            table: table as u16,
            shift: 64 - bits as u8,
        };
        for block in 0..self.mcu_blocks {
            let [dc, ac] = self.sections[usize::from(self.components[block])];
            let start = block * BLOCK;
            let opening = rule(start, dc.singles, SINGLE_BITS);
            self.rules[start] = opening;
            for k in 1..FULL {
                // A block can end with no end-of-block word, which must not happen inside a pair.
                self.rules[start + k] = if has_pairs && k + usize::from(MAX_FIRST_RUN) + 1 < FULL {
                    rule(start + k, ac.pairs, PAIR_BITS)
                } else {
                    rule(start + k, ac.singles, SINGLE_BITS)
                };
            }
            let previous = (block + self.mcu_blocks - 1) % self.mcu_blocks * BLOCK;
            self.rules[previous + FULL..previous + PROGRESS_LIMIT].fill(opening);
        }
    }

    #[inline(always)]
    fn add_code(&mut self, code: Code<'_>, has_pairs: bool, free: &mut usize) -> Sections {
        let ranked = *free;
        let singles = ranked + 2 * MAX_WORDS;
        let pairs = singles + (1 << SINGLE_BITS);
        *free = pairs;
        for (rank, word) in code.words().enumerate() {
            for sign in 0..2 {
                let at = ranked + 2 * rank + sign as usize;
                (self.moves[at], self.values[at]) = entry(word, sign, code.is_dc);
            }
        }
        self.fill_singles(code, singles, SINGLE_BITS, UNRESOLVED);
        if has_pairs && !code.is_dc {
            self.fill_singles(code, pairs, PAIR_BITS, UNRESOLVED);
            self.fill_pairs(code, pairs);
            *free += 1 << PAIR_BITS;
        }
        for (shift, step) in self.shifts[ranked..*free].iter_mut().zip(&self.moves[ranked..]) {
            *shift = 32u8.wrapping_sub(step.length);
        }
        Sections { ranked, singles, pairs }
    }

    /// Fills a table with the words that `bits` hold along with their sign, and the rest of it with
    /// steps of `default_length` that decode nothing.
    #[inline(always)]
    fn fill_singles(&mut self, code: Code<'_>, start: usize, bits: u32, default_length: u8) {
        let moves = &mut self.moves[start..start + (1 << bits)];
        let values = &mut self.values[start..start + (1 << bits)];
        moves.fill(Move { length: default_length, advance: 0 });
        values.fill(Values { offset: 0, first: 0, first_place: Values::ALONE });
        for word in code.words().take_while(|word| word.length <= bits) {
            let sign_bits = word.size.min(1);
            let Some(spare) = (bits - word.length).checked_sub(sign_bits) else { continue };
            for sign in 0..=sign_bits {
                let (step, value) = entry(word, sign, code.is_dc);
                if step.length != UNRESOLVED {
                    let at = ((word.bits << sign_bits | sign) << spare) as usize;
                    moves[at..at + (1 << spare)].fill(step);
                    values[at..at + (1 << spare)].fill(value);
                }
            }
        }
    }

    /// Where a whole coefficient leaves bits to spare, adds the word that they hold.
    #[inline(always)]
    fn fill_pairs(&mut self, code: Code<'_>, start: usize) {
        let mut has_seconds = [false; PAIR_BITS as usize];
        for word in code.words().take_while(|word| word.length < PAIR_BITS) {
            let length = word.length + word.size;
            if length + 2 > PAIR_BITS || !(1..8).contains(&word.size) || word.run > MAX_FIRST_RUN {
                continue;
            }
            let spare = PAIR_BITS - length;
            let count = 1 << spare;
            if !std::mem::replace(&mut has_seconds[spare as usize], true) {
                self.fill_singles(code, SECONDS + count, spare, 0);
            }
            let (second_moves, moves) = self.moves.split_at_mut(start);
            let (second_values, values) = self.values.split_at_mut(start);
            let second_moves = &second_moves[SECONDS + count..][..count];
            let second_values = &second_values[SECONDS + count..][..count];
            for magnitude in 0..1 << word.size {
                let prefix = word.bits << word.size | magnitude;
                let first = magnitude.wrapping_sub(bias(word, magnitude >> (word.size - 1)));
                let moves = &mut moves[prefix as usize * count..][..count];
                let values = &mut values[prefix as usize * count..][..count];
                for at in 0..count {
                    let second = second_moves[at];
                    moves[at] = Move {
                        length: second.length + length as u8,
                        advance: second.advance + word.run + 1,
                    };
                    let last = if second.length == 0 { first } else { 0 };
                    let correction = last.wrapping_sub(prefix << second.length);
                    values[at] = Values {
                        offset: second_values[at].offset.wrapping_add(correction as u16),
                        first: first as i8,
                        first_place: Values::ALONE - second.advance,
                    };
                }
            }
        }
    }

    /// The entry for the word that `bits` start with, however long it is, if it is valid.
    pub fn search(&self, image: &Image<'_>, state: State, bits: u64) -> Option<usize> {
        let index = usize::from(self.components[usize::from(state) / BLOCK]);
        let class = usize::from(usize::from(state) % BLOCK != 0);
        let component = &image.components[index];
        let (rank, length) = [component.dc, component.ac][class].find(bits)?;
        let at = self.sections[index][class].ranked + 2 * rank + (bits << length >> 63) as usize;
        (self.moves[at].length != UNRESOLVED).then_some(at)
    }
}

/// What to take from the bits after a word to get the value. A leading 0 marks a negative one.
#[inline(always)]
fn bias(word: Word, sign: u32) -> u32 {
    if sign == 0 { (1 << word.size) - 1 } else { 0 }
}

/// The step for one word, whose value starts with the bit `sign`.
#[inline(always)]
fn entry(word: Word, sign: u32, is_dc: bool) -> (Move, Values) {
    let length = (word.length + word.size) as u8;
    let step = match (word.run, word.size) {
        (0, 0) if !is_dc => Move { length, advance: END_OF_BLOCK },
        // Only progressive scans have these symbols.
        (1..15, 0) => Move { length: UNRESOLVED, advance: 0 },
        (run, _) => Move { length, advance: run + 1 },
    };
    let offset = ((word.bits << word.size) + bias(word, sign)).wrapping_neg() as u16;
    (step, Values { offset, first: 0, first_place: Values::ALONE })
}
