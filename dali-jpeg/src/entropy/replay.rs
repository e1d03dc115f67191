//! Turns the steps of a trail into coefficients.

use std::ops::Range;

use super::entry::Values;
use super::tables::Tables;
use super::trail::Trail;
use crate::layout::{TILE, mcu_offset};

/// What a row of coefficients must have to spare, so that any `u16` is an index from any MCU.
pub(super) const ROW_SLACK: usize = 1 << 16;

/// Where the coefficients of some MCUs go.
pub(super) struct Destination<'a> {
    /// Zeros, from `column` on.
    pub row: &'a mut [i16],
    /// The place of the first MCU in the row.
    pub column: usize,
    /// The blocks to keep of each MCU, from the first.
    pub blocks: usize,
}

/// Updates the last DC coefficient of each component over `mcus`, and stores their coefficients if
/// there is a destination.
#[inline(always)]
pub(super) fn replay(
    tables: &Tables,
    trail: &Trail,
    mcus: Range<usize>,
    predictors: &mut [i16; 3],
    destination: Option<Destination<'_>>,
) {
    // With a constant layout, the loop over blocks unrolls and the predictors stay in registers.
    match &tables.components[..tables.mcu_blocks] {
        [0, 1, 2] => replay_as(&[0, 1, 2], tables, trail, mcus, predictors, destination),
        [0, 0, 0, 0, 1, 2] => {
            replay_as(&[0, 0, 0, 0, 1, 2], tables, trail, mcus, predictors, destination)
        }
        other => replay_as(other, tables, trail, mcus, predictors, destination),
    }
}

#[inline(always)]
fn replay_as(
    components: &[u8],
    tables: &Tables,
    trail: &Trail,
    mcus: Range<usize>,
    predictors: &mut [i16; 3],
    destination: Option<Destination<'_>>,
) {
    let (count, mut dcs) = (components.len(), *predictors);
    let mut next_dc = |component: u8, start: u16| {
        let (dc, step) = (&mut dcs[usize::from(component)], usize::from(start));
        *dc = dc.wrapping_add(last_value(tables, trail.entries[step], trail.bits[step]));
        *dc
    };
    let starts = &trail.starts[mcus.start * count..=mcus.end * count];
    let mcus = starts.windows(count + 1).step_by(count);
    if let Some(Destination { row, column, blocks }) = destination {
        for (starts, column) in mcus.zip(column..) {
            let output = row[mcu_offset(column, blocks)..].first_chunk_mut().expect("it has slack");
            scatter(tables, trail, starts[0].into()..starts[blocks].into(), output);
            for block in 0..count {
                let dc = next_dc(components[block], starts[block]);
                if block < blocks {
                    output[block * TILE] = dc;
                }
            }
        }
    } else {
        for starts in mcus {
            for block in 0..count {
                next_dc(components[block], starts[block]);
            }
        }
    }
    *predictors = dcs;
}

#[inline(always)]
fn scatter(tables: &Tables, trail: &Trail, steps: Range<usize>, output: &mut [i16; ROW_SLACK]) {
    let records = trail.bits[steps.clone()].iter().zip(&trail.entries[steps.clone()]);
    for ((&bits, &entry), &state) in records.zip(&trail.states[steps]) {
        let (values, last) = (tables.values[usize::from(entry)], last_value(tables, entry, bits));
        let place = |from: usize| usize::from(tables.places[usize::from(state) + from]);
        let (first_place, last_place) = (place(values.first_place()), place(Values::ALONE.into()));
        output[first_place] = values.first();
        output[last_place] = last;
    }
}

#[inline(always)]
fn last_value(tables: &Tables, entry: u16, bits: u32) -> i16 {
    let entry = usize::from(entry);
    tables.values[entry].last(bits.wrapping_shr(tables.shifts[entry].into()))
}
