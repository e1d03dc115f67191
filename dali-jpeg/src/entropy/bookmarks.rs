//! Places in a file's coded data, which let a later decode start near its window.

use bytemuck::{Pod, Zeroable};

use super::Cursor;
use crate::header::Image;

/// How far down the image each place is, in sixteenths. Most random crops start near the top.
const DEPTHS: [usize; 8] = [1, 2, 3, 4, 5, 6, 8, 10];

/// The places that decodes of one file have passed. It starts as all zeros.
#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
pub struct Bookmarks([Bookmark; DEPTHS.len()]);

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C, packed)]
struct Bookmark {
    /// 0 if the place is not known.
    bit: u32,
    predictors: [i16; 3],
}

impl Bookmarks {
    /// Whether a window that starts this far down `image`, from 0 to 1, can gain from any.
    pub fn help(image: &Image<'_>, top: f64) -> bool {
        // Restart markers are better still.
        image.restart_interval >= image.mcu_count() && 16.0 * top >= DEPTHS[0] as f64
    }

    /// The last known place that is not below the MCUs of `row`.
    pub(crate) fn before(&self, image: &Image<'_>, row: usize) -> Cursor {
        let mut known = rows(image).zip(self.0).filter(|&(at, mark)| at <= row && mark.bit != 0);
        known.next_back().map_or_else(Cursor::default, |(row, Bookmark { bit, predictors })| {
            Cursor { mcu: row * image.mcus[1], bit: bit as usize, predictors }
        })
    }

    /// Notes the start of a row of MCUs, if that is one of the places.
    pub(super) fn pass(
        &mut self,
        image: &Image<'_>,
        row: usize,
        bit: impl Fn() -> usize,
        predictors: [i16; 3],
    ) {
        for (_, mark) in rows(image).zip(&mut self.0).filter(|&(at, _)| at == row) {
            *mark = Bookmark { bit: bit().try_into().unwrap_or(0), predictors };
        }
    }
}

fn rows(image: &Image<'_>) -> std::array::IntoIter<usize, { DEPTHS.len() }> {
    DEPTHS.map(|depth| depth * image.mcus[0] / 16).into_iter()
}
