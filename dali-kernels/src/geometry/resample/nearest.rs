//! Nearest-neighbour resampling, which only moves bytes.

use dali_core::Result;

use super::Resampling;
use crate::geometry::gather::gather_pixels;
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
    let pixel_bytes = from.channels * input.dtype.size();
    for (x, column) in columns.iter_mut().enumerate() {
        *column = (nearest(2, x) * pixel_bytes) as u64;
    }

    let row_bytes = to.size[2] * pixel_bytes;
    for plane in planes(to, 0..output.bytes.len() / row_bytes) {
        let plane_start = plane.volume * from.volume_len() + nearest(0, plane.z) * from.plane_len();
        for (place, y) in (plane.first..).zip(plane.ys) {
            let at = place * row_bytes;
            if y > 0 && nearest(1, y) == nearest(1, y - 1) {
                output.bytes.copy_within(at - row_bytes..at, at);
                continue;
            }
            let start = (plane_start + nearest(1, y) * from.row_len()) * input.dtype.size();
            let row = &mut output.bytes[at..][..row_bytes];
            gather_pixels(&input.bytes[start..], &columns, pixel_bytes, row);
        }
    }
    Ok(())
}
