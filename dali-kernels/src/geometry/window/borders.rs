//! Windows whose outside repeats the input.

use std::ops::Range;

use dali_core::{Error, ErrorKind, Result};

use super::{Assembly, Region, Strides, strides};
use crate::geometry::warp::Border;

const MOST_PIECES: usize = 1 << 14;

/// Places of the output whose sources are evenly spaced.
struct Piece {
    to: Range<usize>,
    first: usize,
    step: isize,
}

fn pieces(border: Border, start: i64, len: usize, extent: usize) -> Vec<Piece> {
    let (mut pieces, mut at) = (Vec::new(), 0);
    let source = |at: usize| border.resolve_wide(i128::from(start) + at as i128, extent);
    while at < len && pieces.len() <= MOST_PIECES {
        let (first, place) = (source(at), i128::from(start) + at as i128);
        let (step, run) = match source(at + 1) as isize - first as isize {
            _ if extent == 1 => (0, len),
            1 => (1, extent - first),
            -1 => (-1, if border == Border::Wrap { 1 } else { first + 1 }),
            0 if border == Border::Clamp && place < 0 => (0, place.unsigned_abs() as usize),
            0 if border == Border::Clamp => (0, len),
            _ => (0, 1),
        };
        let end = len.min(at.saturating_add(run));
        pieces.push(Piece { to: at..end, first, step });
        at = end;
    }
    pieces
}

impl Assembly {
    /// As [`window`](Self::window), with any border.
    pub fn bordered_window(
        &mut self,
        source: usize,
        input: &[usize],
        start: &[i64],
        border: Border,
    ) -> Result<()> {
        if border.is_constant() || self.shape.contains(&0) {
            self.window(source, input, start);
            return Ok(());
        }
        if input.contains(&0) {
            return Err(Error::input("an empty sample has nothing for `border_mode` to repeat"));
        }
        let along = |axis: usize| pieces(border, start[axis], self.shape[axis], input[axis]);
        let axes: Vec<_> = (0..input.len()).map(along).collect();
        let count = axes.iter().map(Vec::len).fold(1, usize::saturating_mul);
        if count > MOST_PIECES {
            let message = format!(
                "`border_mode` would need over {MOST_PIECES} copies of parts of the sample, of shape {input:?}"
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let dense = strides(input);
        for mut number in 0..count {
            let (mut to, mut from, mut steps) = (Region::new(), 0, Strides::new());
            for (pieces, stride) in axes.iter().zip(&dense) {
                let piece = &pieces[number % pieces.len()];
                number /= pieces.len();
                to.push(piece.to.clone());
                steps.push(piece.step * stride);
                from += piece.first * *stride as usize;
            }
            self.add(Some(source), from, &steps, &to);
        }
        Ok(())
    }
}
