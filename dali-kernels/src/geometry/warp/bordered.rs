//! A copy of the part of an image that a warp reads, with its border, so that no tap needs a test.

use dali_core::{Limits, Result};

use super::{Border, Warp};
use crate::scratch::Scratch;

/// A load may read this many bytes from any pixel on.
pub(super) const SLACK: usize = 8;

/// The lowest and highest floor of a coordinate, for `x` and `y`. They are from -1 to the extent:
/// farther out, nothing changes.
#[derive(Clone, Copy)]
pub(super) struct Reach {
    pub low: [i32; 2],
    pub high: [i32; 2],
}

impl Reach {
    /// The width and height of the copy, which has the taps after the highest floors too.
    pub fn size(&self) -> [usize; 2] {
        [0, 1].map(|axis| (self.high[axis] - self.low[axis] + 2) as usize)
    }
}

pub(super) struct Bordered {
    pub bytes: Scratch<u8>,
    pub row_bytes: usize,
}

impl Bordered {
    /// `fill` is one pixel.
    pub fn new(
        warp: &Warp,
        reach: Reach,
        input: &[u8],
        fill: &[u8],
        limits: &Limits,
    ) -> Result<Self> {
        let ([columns, rows], pixel) = (reach.size(), fill.len());
        let [_, height, width] = warp.input.size.map(|extent| extent as i32);
        let row_bytes = columns * pixel;
        let mut bytes = Scratch::<u8>::new(&[rows * row_bytes + SLACK], limits)?;
        let (left, is_constant) = (reach.low[0], warp.border == Border::Constant);
        let inside = left.max(0) as usize..(left + columns as i32).min(width) as usize;
        for (y, row) in (reach.low[1]..).zip(bytes[..rows * row_bytes].chunks_mut(row_bytes)) {
            if is_constant && !(0..height).contains(&y) {
                repeat(fill, row);
                continue;
            }
            let source_bytes = width as usize * pixel;
            let source = &input[y.clamp(0, height - 1) as usize * source_bytes..][..source_bytes];
            let (before, rest) = row.split_at_mut(usize::from(left < 0) * pixel);
            let (middle, after) = rest.split_at_mut(inside.len() * pixel);
            repeat(if is_constant { fill } else { &source[..pixel] }, before);
            middle.copy_from_slice(&source[inside.start * pixel..inside.end * pixel]);
            repeat(if is_constant { fill } else { &source[source_bytes - pixel..] }, after);
        }
        Ok(Self { bytes, row_bytes })
    }
}

fn repeat(pixel: &[u8], bytes: &mut [u8]) {
    bytes.iter_mut().zip(pixel.iter().cycle()).for_each(|(to, &from)| *to = from);
}
