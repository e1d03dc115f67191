//! Bands of rows with their border made explicit, so that a window is a list of offsets.

use dali_core::Result;

use super::Neighborhood;
use crate::scratch::Scratch;
use crate::{Cpu, View};

/// The most output rows in a band.
const BAND_ROWS: usize = 16;
/// A band is followed by this many bytes, so that a row's last vector can be read whole.
pub(super) const SLACK: usize = 64;

/// The input of some output rows of one plane.
pub(super) struct Band<'a> {
    /// The padded planes, and some slack.
    pub elements: View<'a>,
    /// The output's rows, counted through all planes and volumes.
    pub rows: std::ops::Range<usize>,
}

impl Neighborhood {
    /// The elements from one padded row to the next.
    pub(super) fn padded_row_len(&self) -> usize {
        (self.output[2] + self.window[2] - 1) * self.input.channels
    }

    fn padded_rows(&self) -> usize {
        BAND_ROWS.min(self.output[1]) + self.window[1] - 1
    }

    /// The shape of a band.
    pub(super) fn band_shape(&self) -> [usize; 3] {
        [self.window[0], self.padded_rows(), self.padded_row_len()]
    }

    /// Where the window of a band's first element has its elements, in row-major order.
    pub(super) fn offsets(&self) -> impl Iterator<Item = usize> {
        let ([_, height, width], [_, rows, row_len]) = (self.window, self.band_shape());
        let channels = self.input.channels;
        (0..self.window.iter().product()).map(move |tap: usize| {
            (tap / (height * width) * rows + tap / width % height) * row_len
                + tap % width * channels
        })
    }

    /// Gives each band of an output that is not empty to `take`. `fill` is one element.
    pub(super) fn in_bands(
        &self,
        cpu: &Cpu,
        input: View<'_>,
        fill: &[u8],
        take: &mut dyn FnMut(Band<'_>),
    ) -> Result<()> {
        let ([depth, height, _], size) = (self.output, input.dtype.size());
        let len = cpu.limits.sample_bytes(input.dtype, &self.band_shape())?;
        let mut space = Scratch::<u8>::new(&[len + SLACK], &cpu.limits)?;
        for plane in 0..self.input.volumes * depth {
            for top in (0..height).step_by(BAND_ROWS) {
                for (place, row) in
                    space[..len].chunks_mut(self.padded_row_len() * size).enumerate()
                {
                    let z = self.source(0, plane % depth + place / self.padded_rows());
                    let y = self.source(1, top + place % self.padded_rows());
                    let source = z.zip(y).map(|(z, y)| {
                        let row = (plane / depth * self.input.size[0] + z) * self.input.size[1] + y;
                        input.part(row * self.input.row_len(), self.input.row_len()).bytes
                    });
                    self.pad_row(source, fill, row, size);
                }
                let rows = plane * height + top..plane * height + height.min(top + BAND_ROWS);
                take(Band { elements: View { dtype: input.dtype, bytes: &space }, rows });
            }
        }
        Ok(())
    }

    fn source(&self, axis: usize, padded: usize) -> Option<usize> {
        self.outside.resolve(padded as isize - self.anchor[axis] as isize, self.input.size[axis])
    }

    fn pad_row(&self, source: Option<&[u8]>, fill: &[u8], row: &mut [u8], size: usize) {
        let fill_all = |bytes: &mut [u8]| {
            bytes.chunks_mut(size).for_each(|element| element.copy_from_slice(fill))
        };
        let Some(source) = source else { return fill_all(row) };
        let (pixel, left) = (self.input.channels * size, self.anchor[2]);
        row[left * pixel..][..source.len()].copy_from_slice(source);
        for x in (0..left).chain(left + self.input.size[2]..row.len() / pixel) {
            let to = &mut row[x * pixel..][..pixel];
            match self.source(2, x) {
                Some(x) => to.copy_from_slice(&source[x * pixel..][..pixel]),
                None => fill_all(to),
            }
        }
    }
}
