//! Decoded frames as upright pixels of three bytes, with the values that the `ffmpeg` command gives.

use dali_core::Result;

use super::ffmpeg::{Frame, Picture, Scaler};

/// How stored frames become upright: first reverse their axes, then swap them.
#[derive(Clone, Copy, Default, PartialEq)]
pub(super) struct Turn {
    reverses_rows: bool,
    reverses_columns: bool,
    pub swaps: bool,
}

impl Turn {
    /// The nearest to a matrix that shows the stored point `(x, y)` at `(ax + cy, bx + dy)`.
    pub fn from_display_matrix([a, b, _, c, d, ..]: [i32; 9]) -> Self {
        let swaps = b.unsigned_abs() > a.unsigned_abs();
        let [rows, columns] = if swaps { [c, b] } else { [d, a] };
        Self { reverses_rows: rows < 0, reverses_columns: columns < 0, swaps }
    }
}

pub(super) struct Converter {
    size: [u32; 2],
    turn: Turn,
    picture: Picture,
    scaler: Scaler,
}

impl Converter {
    pub fn new(size: [u32; 2], turn: Turn, picture: Picture) -> Result<Self> {
        Ok(Self { size, turn, picture, scaler: Scaler::new(size, picture)? })
    }

    pub fn write(&mut self, frame: &Frame, output: &mut [u8]) -> Result<()> {
        let ([height, width], turn) = (self.size.map(|extent| extent as usize), self.turn);
        let (row, output) = (self.scaler.run(frame)?, output.as_chunks_mut::<3>().0);
        let mut interleaved = Vec::new();
        for y in 0..height {
            let pixels = if self.picture == Picture::YCbCr {
                let planes = [0, 1, 2].map(|plane| row(plane, y));
                interleaved.clear();
                interleaved.extend((0..width).map(|x| planes.map(|plane| plane[x])));
                &interleaved[..]
            } else {
                row(0, y).as_chunks().0
            };
            let y = if turn.reverses_rows { height - 1 - y } else { y };
            if !turn.swaps && !turn.reverses_columns {
                output[y * width..][..width].copy_from_slice(pixels);
                continue;
            }
            let (start, step) = if turn.swaps { (y, height) } else { (y * width, 1) };
            for (x, pixel) in pixels.iter().enumerate() {
                let x = if turn.reverses_columns { width - 1 - x } else { x };
                output[start + x * step] = *pixel;
            }
        }
        Ok(())
    }
}
