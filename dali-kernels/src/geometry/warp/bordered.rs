//! A copy of the part of an image that a warp reads, with its border, so that no tap needs a test.

use dali_core::{Limits, Result};

use super::Border;
use crate::Grid;
use crate::scratch::Scratch;

/// A load may read this many bytes from any pixel on.
pub(super) const SLACK: usize = 8;

/// The lowest and highest floor of a coordinate, for `x` and `y`. In a constant or clamped border they
/// are from -1 to the extent: farther out, nothing changes.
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
        grid: Grid,
        border: Border,
        reach: Reach,
        input: &[u8],
        fill: &[u8],
        limits: &Limits,
    ) -> Result<Self> {
        let ([columns, rows], pixel) = (reach.size(), fill.len());
        let [_, height, width] = grid.size;
        let row_bytes = columns * pixel;
        let mut bytes = Scratch::<u8>::new(&[rows * row_bytes + SLACK], limits)?;
        let left = i64::from(reach.low[0]);
        let within = |x: i64| (x - left).clamp(0, columns as i64) as usize;
        let inside = within(0)..within(width as i64);
        let source_of = |column: usize| match border.is_constant() {
            true => None,
            false => Some(border.resolve_wide((left + column as i64).into(), width) * pixel),
        };
        let outside = (0..inside.start).chain(inside.end..columns);
        let outside: Vec<_> = outside.map(|column| (column * pixel, source_of(column))).collect();
        for (y, row) in (reach.low[1]..).zip(bytes[..rows * row_bytes].chunks_mut(row_bytes)) {
            if border.is_constant() && !(0..height as i32).contains(&y) {
                repeat(fill, row);
                continue;
            }
            let source = &input[border.resolve_wide(y.into(), height) * width * pixel..];
            let middle = &mut row[inside.start * pixel..inside.end * pixel];
            middle.copy_from_slice(
                &source[(left.clamp(0, width as i64) as usize) * pixel..][..middle.len()],
            );
            for &(to, from) in &outside {
                match (
                    &mut row[to..to + pixel],
                    from.map_or(fill, |from| &source[from..from + pixel]),
                ) {
                    ([a, b, c], [x, y, z]) => (*a, *b, *c) = (*x, *y, *z),
                    (to, from) => to.copy_from_slice(from),
                }
            }
        }
        Ok(Self { bytes, row_bytes })
    }
}

fn repeat(pixel: &[u8], bytes: &mut [u8]) {
    bytes.iter_mut().zip(pixel.iter().cycle()).for_each(|(to, &from)| *to = from);
}
