//! Nearest-neighbour resampling, which only moves bytes.

use dali_core::Result;

use super::Resampling;
use crate::geometry::gather::Offsets;
use crate::rows::planes;
use crate::scratch::Scratch;
use crate::simd::prefetch_all;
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

    let (offsets, row_bytes) = (Offsets::new(&columns), to.size[2] * pixel_bytes);
    let source_bytes = from.size[2] * pixel_bytes;
    let is_dense = source_bytes < 8 * row_bytes;
    for plane in planes(to, 0..output.bytes.len() / row_bytes) {
        let plane_start = plane.volume * from.volume_len() + nearest(0, plane.z) * from.plane_len();
        let start = |y: usize| (plane_start + nearest(1, y) * from.row_len()) * input.dtype.size();
        let (mut before, mut own) = (usize::MAX, start(0));
        for (place, y) in (plane.first..).zip(plane.ys) {
            let (at, next) = (place * row_bytes, start(y + 1));
            if own == before {
                output.bytes.copy_within(at - row_bytes..at, at);
            } else {
                // The processor does not foresee rows that lie apart.
                prefetch_all(&input.bytes[next..][..if is_dense { source_bytes } else { 0 }]);
                offsets.gather(
                    &input.bytes[own..],
                    pixel_bytes,
                    &mut output.bytes[at..][..row_bytes],
                );
            }
            (before, own) = (own, next);
        }
    }
    Ok(())
}
