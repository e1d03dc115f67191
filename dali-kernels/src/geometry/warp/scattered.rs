//! The fast readers of [`planar`](super::planar), for points that no matrix gives.

use dali_core::{DType, Limits};
use fearless_simd::prelude::*;

use super::Border;
use super::bordered::{Bordered, Reach, SLACK};
use super::bytes::{Pairs, STAGED};
use super::planar::{Places, RUN, read_run};
use crate::simd::dispatch;
use crate::{Grid, Isa, View};

/// One image, ready to be read anywhere up to a pixel past its edges. Farther points move in to that.
pub(crate) struct Scattered {
    image: Bordered,
    reach: Reach,
    pixel: usize,
    is_linear: bool,
}

impl Scattered {
    /// `None` unless it takes the nearest pixels, or blends a few channels of bytes.
    pub fn new(
        grid: Grid,
        (border, fill): (Border, &[u8]),
        is_linear: bool,
        input: View<'_>,
        limits: &Limits,
    ) -> Option<Self> {
        let [_, height, width] = grid.size;
        let copied = (height + 3).checked_mul(width + 3)?.checked_mul(fill.len())?;
        let is_common = !is_linear || (input.dtype == DType::U8 && grid.channels <= 4);
        let fits = copied < i32::MAX as usize - SLACK && height.max(width) <= super::LARGEST_EXTENT;
        let is_plain = !(is_linear && border == Border::Faded);
        (is_common
            && is_plain
            && fits
            && !input.bytes.is_empty()
            && cfg!(target_endian = "little"))
        .then_some(())?;
        let reach = Reach { low: [-1; 2], high: [width as i32, height as i32] };
        let image = Bordered::new(grid, border, reach, input.bytes, fill, limits).ok()?;
        Some(Self { image, reach, pixel: fill.len(), is_linear })
    }

    /// Writes a pixel for each point. `x` and `y` have whole vectors, and their origin is a corner.
    pub fn read(&self, isa: Isa, [x, y]: [&[f32]; 2], output: &mut [u8]) {
        dispatch!(isa, simd => self.read_runs(simd, [x, y], output));
    }

    #[inline(always)]
    fn read_runs<S: Pairs>(&self, simd: S, points: [&[f32]; 2], output: &mut [u8]) {
        let mut places = Places { offsets: [0; RUN], fractions: [[0.0; RUN]; 2] };
        let (mut staged, lanes) = ([0; STAGED], S::f32s::LEN);
        let strides = [self.pixel as i32, self.image.row_bytes as i32];
        let (lowest, shift) = (S::f32s::splat(simd, -1.0), if self.is_linear { 0.5 } else { 0.0 });
        let highest = self.reach.high.map(|high| ((high + 1) as f32).next_down());
        for (run, output) in output.chunks_mut(RUN * self.pixel).enumerate() {
            for first in (0..output.len() / self.pixel).step_by(lanes) {
                let mut offset = S::i32s::splat(simd, strides[0] + strides[1]);
                for axis in 0..2 {
                    let given = &points[axis][run * RUN + first..][..lanes];
                    let point = S::f32s::from_slice(simd, given) - shift;
                    // NaN goes to the low end.
                    let point = point.simd_gt(lowest).select(point, lowest).min(highest[axis]);
                    let floor = point.floor();
                    (point - floor).store_slice(&mut places.fractions[axis][first..][..lanes]);
                    offset += floor.to_int::<S::i32s>() * strides[axis];
                }
                offset.store_slice(&mut places.offsets[first..][..lanes]);
            }
            read_run(simd, (&self.image, self.pixel), &places, self.is_linear, &mut staged, output);
        }
    }
}
