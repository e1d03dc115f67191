//! Chooses the legs to walk, and joins their trails into the one true sequence of MCUs.

use super::replay::{Destination, replay};
use super::stream::Intervals;
use super::trail::{MAX_STEPS, Trail};
use super::walk::{Leg, Walker};
use super::{Bookmarks, Needs};
use crate::error::{Error, Result};
use crate::layout;
use crate::region::Region;
use crate::simd::{Isa, dispatch};

/// The walks that take turns.
pub(super) const LEGS: usize = 4;
/// The steps planned for a leg. The rest of a trail is for data that takes more than expected.
const LEG_STEPS: usize = MAX_STEPS * 5 / 8;
/// The bits by which a leg overlaps the next, for that one to fall into step.
const OVERLAP: usize = 512;
/// The fewest bits in a leg that is worth a guess.
const MIN_LEG: usize = 2 * OVERLAP;

/// All that is needed to resume decoding at an MCU.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Cursor {
    /// The MCU, in the order of the file.
    pub(super) mcu: usize,
    /// Its first bit, not counting stuffed bytes and markers.
    pub(super) bit: usize,
    /// The last DC coefficient of each component.
    pub(super) predictors: [i16; 3],
}

/// One pass over the coded data.
pub(super) struct Scan<'a> {
    pub isa: Isa,
    pub walker: Walker<'a>,
    pub intervals: &'a Intervals,
    pub region: &'a Region,
    pub cursor: Cursor,
    pub bookmarks: &'a mut Bookmarks,
    pub row: &'a mut [i16],
    pub on_row: &'a mut dyn FnMut(&mut [i16]),
}

impl Scan<'_> {
    pub fn run(&mut self, trails: &mut [Trail; LEGS], bridge: &mut [Trail; 1]) -> Result<()> {
        let (isa, walker) = (self.isa, self.walker);
        // A step seldom averages fewer than 6 bits.
        let mut leg_bits = 6 * LEG_STEPS;
        while self.seek() {
            let (legs, planned) = self.plan(leg_bits);
            if planned == 1 {
                self.walk_alone(legs[0].goal, bridge)?;
                continue;
            }
            dispatch!(isa, simd => walker.walk(simd, legs, trails));
            for trail in &trails[..planned] {
                while self.seek() && self.cursor.bit < trail.end() {
                    if let Some(mcu) = trail.find(walker.tables, self.cursor.bit) {
                        self.follow(trail, mcu)?;
                        break;
                    }
                    self.walk_alone(trail.positions[0], bridge)?;
                }
            }
            let last = &trails[planned - 1];
            leg_bits = (last.end() - last.positions[0]) * LEG_STEPS / last.steps;
        }
        Ok(())
    }

    /// Moves the cursor by at least one MCU, towards the bit `goal`, with no guess.
    fn walk_alone(&mut self, goal: usize, trail: &mut [Trail; 1]) -> Result<()> {
        let leg = Leg { start: self.cursor.bit, goal };
        dispatch!(self.isa, simd => self.walker.walk(simd, [leg], trail));
        self.follow(&trail[0], 0)
    }

    fn needs(&self) -> Needs<'_> {
        let has_end_marker = self.intervals.has_end_marker();
        Needs { image: self.walker.image, region: self.region, has_end_marker }
    }

    /// Jumps over restart intervals that are not needed, and gives whether anything is.
    fn seek(&mut self) -> bool {
        let Some(needed) = self.needs().next(self.cursor.mcu) else { return false };
        let length = self.walker.image.restart_interval;
        let interval = needed / length;
        if self.cursor.mcu <= interval * length {
            let bit = self.intervals.start(interval);
            self.cursor = Cursor { mcu: interval * length, bit, predictors: [0; 3] };
        }
        true
    }

    /// Legs of about `leg_bits` from the cursor on, and how many are useful. They start at restart
    /// markers where they can.
    fn plan(&self, leg_bits: usize) -> ([Leg; LEGS], usize) {
        let image = self.walker.image;
        let length = image.restart_interval;
        let (mut mcu, mut start) = (self.cursor.mcu, self.cursor.bit);
        let mut legs = [Leg { start, goal: start }; LEGS];
        let mut planned = 0;
        while planned < LEGS {
            let interval = mcu / length;
            let end = ((interval + 1) * length).min(image.mcu_count());
            let bits = self.intervals.end(interval).saturating_sub(start);
            // Supposes that the MCUs left in the interval have equal lengths.
            let bits = (bits as u64 * (self.needs().stop(interval) - mcu) as u64)
                .div_ceil((end - mcu) as u64);
            let bits = bits as usize;
            let is_last = self.needs().next(end).is_none();
            let wanted = bits.div_ceil(leg_bits).max(1);
            let count =
                if is_last { wanted.max((bits / MIN_LEG).min(LEGS - planned)) } else { wanted };
            for part in 0..count.min(LEGS - planned) {
                let span = bits.div_ceil(count);
                let is_followed = part + 1 < count && planned + 1 < LEGS;
                let goal = start + span + if is_followed { OVERLAP } else { 0 };
                legs[planned] = Leg { start, goal };
                (start, planned) = (start + span, planned + 1);
            }
            let Some(needed) = self.needs().next(end) else { break };
            (mcu, start) = (needed - needed % length, self.intervals.start(needed / length));
        }
        (legs, planned)
    }

    /// Moves the cursor along a trail, from its MCU `first`, which is the one at the cursor.
    fn follow(&mut self, trail: &Trail, first: usize) -> Result<()> {
        let (image, tables, region) = (self.walker.image, self.walker.tables, self.region);
        let interval = self.cursor.mcu / image.restart_interval;
        let end = trail.mcus(tables).min(first + self.needs().stop(interval) - self.cursor.mcu);
        self.cursor.bit = trail.position(tables, end);
        // The first fault decides the error, wherever the legs began.
        let is_whole = |mcu: &usize| trail.position(tables, *mcu) <= self.intervals.end(interval);
        let whole = (first..=end).rev().find(is_whole).unwrap_or(first);
        if dispatch!(self.isa, _simd => trail.has_invalid_block(tables, first..whole)) {
            return Err(Error::Damaged("its coded data is invalid"));
        }
        if self.cursor.bit > self.intervals.end(interval) {
            return Err(self.intervals.shortage(interval));
        }
        let ([rows, columns], width) = (&region.mcus, image.mcus[1]);
        let mut mcu = first;
        while mcu < end {
            let (row, column) = (self.cursor.mcu / width, self.cursor.mcu % width);
            if column == 0 {
                self.bookmarks.pass(
                    image,
                    row,
                    || trail.position(tables, mcu),
                    self.cursor.predictors,
                );
            }
            let is_inside = rows.contains(&row) && columns.contains(&column);
            let boundary = [columns.start, columns.end].into_iter().find(|&edge| edge > column);
            let count = (boundary.unwrap_or(width) - column).min(end - mcu);
            let (blocks, predictors) = (region.mcu_blocks, &mut self.cursor.predictors);
            let destination = is_inside.then(|| Destination {
                row: self.row,
                column: column - columns.start,
                blocks,
            });
            let mcus = mcu..mcu + count;
            dispatch!(self.isa, _simd => replay(tables, trail, mcus, predictors, destination));
            if is_inside && column + count == columns.end {
                (self.on_row)(&mut self.row[..layout::row_len(columns.len(), blocks)]);
            }
            (mcu, self.cursor.mcu) = (mcu + count, self.cursor.mcu + count);
        }
        Ok(())
    }
}
