//! Look-up tables that decode up to two coefficients in a step.

use std::num::NonZeroU32;

use bytemuck::Zeroable;

use super::code::{Code, Finder};
use super::entry::{Move, Rule, UNRESOLVED, Values, bias, entry};
use super::state::{self, BLOCK, END_OF_BLOCK, FULL, PROGRESS_LIMIT, State};
use crate::header::{Component, Image, MAX_MCU_BLOCKS};
use crate::layout::coefficient_offset;
use crate::simd::{Isa, dispatch};

/// The most bits that index a table.
const MAX_BITS: u32 = 12;
/// The longest run before the first coefficient of a pair.
const MAX_FIRST_RUN: u8 = 3;

/// The bits that index the tables of single words, and those of pairs.
#[derive(Clone, Copy, PartialEq, Zeroable)]
struct Widths {
    singles: u32,
    pairs: Option<NonZeroU32>,
}

impl Widths {
    /// Wider tables take fewer steps, but only enough data repays building them.
    fn for_bytes(bytes: usize) -> Self {
        let (singles, pairs) = match bytes {
            ..6_000 => (9, 0),
            6_000..20_000 => (9, 10),
            20_000..80_000 => (10, 11),
            _ => (10, MAX_BITS),
        };
        Self { singles, pairs: NonZeroU32::new(pairs) }
    }
}

/// An array this long needs no bounds check for a `u16` plus a small offset. Only the pages in use
/// are ever touched.
const ANY_INDEX: usize = (1 << 16) + (1 << 12);

/// Where the entries of one code start.
#[derive(Clone, Copy, Zeroable)]
struct Sections {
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
    finders: [[Finder; 2]; 3],
    widths: Widths,
    /// How many components, from the first, have the standard codes.
    standard_components: usize,
}

/// An entry for each length of step, whose bits are replaced by the coefficient itself.
const LITERALS: usize = 0;
/// Scratch for the second words of pairs: for each `count` of entries, as many from `count` on.
const SECONDS: usize = LITERALS + 32;
const FIRST_SECTION: usize = SECONDS + (1 << (MAX_BITS - 1));

/// A step, as a trail records it.
pub(super) struct Step {
    pub bits: u32,
    pub entry: usize,
    pub state: State,
}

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
        for length in 0..32 {
            tables.moves[LITERALS + length].length = length as u8;
            tables.values[LITERALS + length] = Values::single(0);
        }
        tables
    }

    pub fn load(&mut self, isa: Isa, image: &Image<'_>) {
        let widths = Widths::for_bytes(image.scan.len());
        let is_standard = |(component, slot): &(&Component<'_>, usize)| {
            Code::standard(true, *slot) == Some(component.dc)
                && Code::standard(false, *slot) == Some(component.ac)
        };
        let standard = image.components.iter().zip([0, 1, 1]).take_while(is_standard).count();
        // Building the tables takes much of a small image's time, and most have the standard codes.
        if widths != self.widths || standard.min(self.standard_components) < image.channels() {
            self.add_codes(isa, image, widths);
            (self.widths, self.standard_components) = (widths, standard);
        }
        self.mcu_blocks = 0;
        for (index, component) in image.components.iter().enumerate() {
            self.components[self.mcu_blocks..][..component.block_count()].fill(index as u8);
            self.mcu_blocks += component.block_count();
        }
        self.set_rules(widths);
    }

    fn add_codes(&mut self, isa: Isa, image: &Image<'_>, widths: Widths) {
        let mut free = FIRST_SECTION;
        for (index, component) in image.components.iter().enumerate() {
            for (class, code) in [component.dc, component.ac].into_iter().enumerate() {
                self.finders[index][class] = Finder::new(code);
                let mut earlier = image.components[..index].iter();
                let twin = earlier.position(|other| [other.dc, other.ac][class] == code);
                self.sections[index][class] = match twin {
                    Some(twin) => self.sections[twin][class],
                    None => dispatch!(isa, _simd => self.add_code(code, widths, &mut free)),
                };
            }
        }
    }

    fn set_rules(&mut self, widths: Widths) {
        let rule = |state: usize, table: usize, bits: u32| Rule {
            state_and_table: (state << 16 | table) as u32,
            shift: 64 - bits as u8,
        };
        for block in 0..self.mcu_blocks {
            let [dc, ac] = self.sections[usize::from(self.components[block])];
            let start = block * BLOCK;
            let opening = rule(start, dc.singles, widths.singles);
            self.rules[start] = opening;
            for k in 1..FULL {
                // A block can end with no end-of-block word, which must not happen inside a pair.
                let has_room = k + usize::from(MAX_FIRST_RUN) + 1 < FULL;
                self.rules[start + k] = match widths.pairs {
                    Some(bits) if has_room => rule(start + k, ac.pairs, bits.get()),
                    _ => rule(start + k, ac.singles, widths.singles),
                };
            }
            let previous = (block + self.mcu_blocks - 1) % self.mcu_blocks * BLOCK;
            self.rules[previous + FULL..previous + PROGRESS_LIMIT].fill(opening);
        }
    }

    #[inline(always)]
    fn add_code(&mut self, code: Code<'_>, widths: Widths, free: &mut usize) -> Sections {
        let (singles, pairs) = (*free, *free + (1 << widths.singles));
        *free = pairs;
        self.fill_singles(code, singles, widths.singles, UNRESOLVED);
        if let Some(bits) = widths.pairs.map(NonZeroU32::get).filter(|_| !code.is_dc) {
            self.fill_singles(code, pairs, bits, UNRESOLVED);
            self.fill_pairs(code, pairs, bits);
            *free += 1 << bits;
        }
        for (shift, step) in self.shifts[singles..*free].iter_mut().zip(&self.moves[singles..]) {
            *shift = 32u8.wrapping_sub(step.length);
        }
        Sections { singles, pairs }
    }

    /// Fills a table with the words that `bits` hold along with their sign, and the rest of it with
    /// steps of `default_length` that decode nothing.
    #[inline(always)]
    fn fill_singles(&mut self, code: Code<'_>, start: usize, bits: u32, default_length: u8) {
        let moves = &mut self.moves[start..start + (1 << bits)];
        let values = &mut self.values[start..start + (1 << bits)];
        moves.fill(Move { length: default_length, advance: 0 });
        values.fill(Values::single(0));
        for word in code.words().take_while(|word| word.length <= bits) {
            let sign_bits = word.size.min(1);
            let Some(spare) = (bits - word.length).checked_sub(sign_bits) else { continue };
            for sign in 0..=sign_bits {
                let (step, value) = entry(word, sign, code.is_dc);
                if step.length != UNRESOLVED {
                    let at = ((word.bits << sign_bits | sign) << spare) as usize;
                    let range = at..at + (1 << spare);
                    fill_power_of_two(&mut moves[range.clone()], step);
                    fill_power_of_two(&mut values[range], value);
                }
            }
        }
    }

    /// Where a whole coefficient leaves bits to spare, adds the word that they hold.
    #[inline(always)]
    fn fill_pairs(&mut self, code: Code<'_>, start: usize, bits: u32) {
        let mut has_seconds = [false; MAX_BITS as usize];
        for word in code.words().take_while(|word| word.length < bits) {
            let length = word.length + word.size;
            if length + 2 > bits || !(1..8).contains(&word.size) || word.run > MAX_FIRST_RUN {
                continue;
            }
            let spare = bits - length;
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
                    let offset = second_values[at].last(correction) as u32;
                    values[at] = Values::pair(first, Values::ALONE - second.advance, offset);
                }
            }
        }
    }

    /// The step from `state` over the word that `bits` start with, whatever that is.
    #[inline(always)]
    pub fn step(&self, image: &Image<'_>, state: State, bits: u64) -> Step {
        let (state, at) = self.rules[usize::from(state)].apply(bits);
        let at = usize::from(at);
        if self.moves[at].length != UNRESOLVED {
            let state = state + State::from(self.moves[at].advance);
            return Step { bits: (bits >> 32) as u32, entry: at, state };
        }
        let index = usize::from(self.components[usize::from(state) / BLOCK]);
        let (component, is_dc) = (&image.components[index], usize::from(state) % BLOCK == 0);
        let code = if is_dc { component.dc } else { component.ac };
        let word = self.finders[index][usize::from(!is_dc)].find(code, bits);
        match word.map(|word| entry(word, (bits << word.length >> 63) as u32, is_dc)) {
            Some((step, values)) if step.length != UNRESOLVED => Step {
                bits: values.last((bits >> (64 - step.length)) as u32) as u32,
                entry: LITERALS + usize::from(step.length),
                state: state + State::from(step.advance),
            },
            _ => Step { bits: 0, entry: LITERALS + 16, state: state::invalid(state) },
        }
    }
}

/// Most ranges are so short that setting up a general loop would take longer than filling them.
#[inline(always)]
fn fill_power_of_two<T: Copy>(range: &mut [T], value: T) {
    match range.len() {
        ..=2 => (range[0], range[range.len() - 1]) = (value, value),
        4 => range[..4].copy_from_slice(&[value; 4]),
        _ => range.as_chunks_mut().0.fill([value; 8]),
    }
}
