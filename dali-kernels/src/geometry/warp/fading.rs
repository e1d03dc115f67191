//! The edge of [`Border::Faded`](super::Border::Faded).

use dali_core::{Element, with_element};

use super::{Warp, row_start};
use crate::ViewMut;

/// Weights the input's share in each pixel of the edge once more. `output` has a constant border so far.
pub(super) fn fade(warp: &Warp, output: ViewMut<'_>) {
    let (matrix, [_, height, width]) = (warp.index_matrix(), warp.size);
    let (channels, size) = (warp.input.channels, output.dtype.size());
    for (row, bytes) in output.bytes.chunks_mut(width * channels * size).enumerate() {
        let starts = matrix.map(|entries| row_start(entries, row % height, 0));
        let covered = |x: usize| {
            let point = [0, 1, 2].map(|axis| matrix[axis][0] * x as f32 + starts[axis]);
            let along = |axis: usize| {
                let at = if warp.is_perspective() { point[axis] / point[2] } else { point[axis] };
                (at + 1.0).min(warp.input.size[2 - axis] as f32 - at).clamp(0.0, 1.0)
            };
            f64::from(along(0) * along(1))
        };
        // What is wholly covered is one run of the row.
        let mut fade_until_covered = |x: usize| {
            let share = covered(x);
            if share > 0.0 && share < 1.0 {
                let pixel = bytes[x * channels * size..][..channels * size].chunks_exact_mut(size);
                with_element!(output.dtype, T => for (channel, to) in pixel.enumerate() {
                    let fill = (1.0 - share) * warp.fill_of(channel);
                    let value = bytemuck::checked::pod_read_unaligned::<T>(to).to_f64();
                    to.copy_from_slice(bytemuck::bytes_of(&T::from_f64((value - fill) * share + fill)));
                });
            }
            share == 1.0
        };
        if let Some(first) = (0..width).find(|&x| fade_until_covered(x)) {
            (first..width).rfind(|&x| fade_until_covered(x));
        }
    }
}
