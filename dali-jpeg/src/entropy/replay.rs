//! Turns the steps of a trail into coefficients.

use std::ops::Range;

use super::state;
use super::tables::{Tables, Values};
use super::trail::Trail;
use crate::error::{Error, Result};
use crate::layout::{TILE, mcu_offset};

/// What a row of coefficients must have to spare, so that any `u16` is an index from any MCU.
pub(super) const ROW_SLACK: usize = 1 << 16;

const INVALID: Error = Error::Damaged("its coded data is invalid");

pub(super) struct Replay<'a> {
    pub tables: &'a Tables,
    pub trail: &'a Trail,
    /// The last DC coefficient of each component.
    pub predictors: &'a mut [i16; 3],
}

impl Replay<'_> {
    /// Passes over MCUs. Only their DC coefficients matter, because the next ones build on them.
    #[inline(always)]
    pub fn skip(&mut self, mcus: Range<usize>) -> Result<()> {
        let mut is_invalid = false;
        for mcu in mcus {
            is_invalid |= self.follow_blocks(mcu, |_, _| {});
        }
        if is_invalid { Err(INVALID) } else { Ok(()) }
    }

    /// Writes the first `blocks` of each MCU to a row of zeros, from its MCU `column` on.
    #[inline(always)]
    pub fn store(
        &mut self,
        mcus: Range<usize>,
        blocks: usize,
        row: &mut [i16],
        column: usize,
    ) -> Result<()> {
        let (tables, trail) = (self.tables, self.trail);
        let mut is_invalid = false;
        for (mcu, column) in mcus.zip(column..) {
            let output: &mut [i16; ROW_SLACK] =
                row[mcu_offset(column, blocks)..].first_chunk_mut().expect("the row has slack");
            let starts = &trail.starts[mcu * tables.mcu_blocks..];
            let steps = usize::from(starts[0])..usize::from(starts[blocks]);
            let records = trail.bits[steps.clone()].iter().zip(&trail.entries[steps.clone()]);
            for ((&bits, &entry), &state) in records.zip(&trail.states[steps]) {
                let values = &tables.values[usize::from(entry)];
                let place = |from: u8| tables.places[usize::from(state) + usize::from(from)];
                output[usize::from(place(values.first_place))] = values.first.into();
                output[usize::from(place(Values::ALONE))] = last_value(tables, entry, bits);
            }
            is_invalid |= self.follow_blocks(mcu, |block, dc| {
                if block < blocks {
                    output[block * TILE] = dc;
                }
            });
        }
        if is_invalid { Err(INVALID) } else { Ok(()) }
    }

    /// Reports the DC coefficient of each block in an MCU, and gives whether any block is invalid.
    #[inline(always)]
    fn follow_blocks(&mut self, mcu: usize, mut report: impl FnMut(usize, i16)) -> bool {
        let (tables, trail) = (self.tables, self.trail);
        let components = &tables.components[..tables.mcu_blocks];
        let starts = &trail.starts[mcu * components.len()..][..components.len() + 1];
        let mut is_invalid = false;
        for (block, &component) in components.iter().enumerate() {
            let (start, end) = (usize::from(starts[block]), usize::from(starts[block + 1]));
            let dc = &mut self.predictors[usize::from(component)];
            *dc = dc.wrapping_add(last_value(tables, trail.entries[start], trail.bits[start]));
            report(block, *dc);
            is_invalid |= state::is_invalid(trail.states[end - 1]);
        }
        is_invalid
    }
}

#[inline(always)]
fn last_value(tables: &Tables, entry: u16, bits: u32) -> i16 {
    let length = u32::from(tables.moves[usize::from(entry)].length);
    let number = bits.wrapping_shr(length.wrapping_neg()) as u16;
    number.wrapping_add(tables.values[usize::from(entry)].offset) as i16
}
