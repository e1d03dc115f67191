//! Which MCUs must be decoded for a region. Damage in any other goes unnoticed.

use crate::header::Image;
use crate::region::Region;

#[derive(Clone, Copy)]
pub(crate) struct Needs<'a> {
    pub image: &'a Image<'a>,
    pub region: &'a Region,
    pub has_end_marker: bool,
}

impl Needs<'_> {
    /// The first MCU from `mcu` on that must be walked for its own sake.
    pub fn next(self, mcu: usize) -> Option<usize> {
        let ([rows, columns], width) = (&self.region.mcus, self.image.mcus[1]);
        let row = (mcu / width + usize::from(mcu % width >= columns.end)).max(rows.start);
        if row < rows.end {
            return Some(mcu.max(row * width + columns.start));
        }
        // Without an end marker, only reaching the last block shows that the file is whole.
        let last = self.image.mcu_count() - 1;
        (!self.has_end_marker && mcu <= last).then_some(last)
    }

    /// The MCU after the last one needed in a restart interval that has any.
    pub fn stop(self, interval: usize) -> usize {
        let ([rows, columns], width) = (&self.region.mcus, self.image.mcus[1]);
        let end = ((interval + 1) * self.image.restart_interval).min(self.image.mcu_count());
        if end == self.image.mcu_count() && !self.has_end_marker {
            return end;
        }
        let row = ((end - 1 - columns.start) / width).min(rows.end - 1);
        end.min(row * width + columns.end)
    }
}
