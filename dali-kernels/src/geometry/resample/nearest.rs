//! Nearest-neighbour resampling, which only moves bytes.

use dali_core::Result;

use super::Resampling;
use crate::rows::planes;
use crate::scratch::Scratch;
use crate::{Cpu, View, ViewMut};

pub(super) fn pick(
    resampling: &Resampling,
    cpu: &Cpu,
    input: View<'_>,
    output: ViewMut<'_>,
) -> Result<()> {
    let (from, to) = (resampling.input, resampling.output());
    let nearest = |axis: usize, index| resampling.axes[axis].nearest(index, from.size[axis]);
    let mut columns = Scratch::<u64>::new(&[to.size[2]], &cpu.limits)?;
    columns.iter_mut().enumerate().for_each(|(x, column)| *column = nearest(2, x) as u64);

    let pixel_bytes = from.channels * input.dtype.size();
    let row_bytes = to.size[2] * pixel_bytes;
    for plane in planes(to, 0..output.bytes.len() / row_bytes) {
        let plane_start = plane.volume * from.volume_len() + nearest(0, plane.z) * from.plane_len();
        for (place, y) in (plane.first..).zip(plane.ys) {
            let at = place * row_bytes;
            if y > 0 && nearest(1, y) == nearest(1, y - 1) {
                output.bytes.copy_within(at - row_bytes..at, at);
                continue;
            }
            let source =
                input.part(plane_start + nearest(1, y) * from.row_len(), from.row_len()).bytes;
            let row = &mut output.bytes[at..][..row_bytes];
            // A constant size turns each copy into a move.
            match pixel_bytes {
                1 => pick_pixels(source, &columns, 1, row),
                2 => pick_pixels(source, &columns, 2, row),
                3 => pick_pixels(source, &columns, 3, row),
                4 => pick_pixels(source, &columns, 4, row),
                8 => pick_pixels(source, &columns, 8, row),
                12 => pick_pixels(source, &columns, 12, row),
                size => pick_pixels(source, &columns, size, row),
            }
        }
    }
    Ok(())
}

#[inline(always)]
fn pick_pixels(source: &[u8], columns: &[u64], size: usize, row: &mut [u8]) {
    for (pixel, &column) in row.chunks_exact_mut(size).zip(columns) {
        pixel.copy_from_slice(&source[column as usize * size..][..size]);
    }
}
