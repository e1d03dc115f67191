//! The common warps of images: nearest for any type, and linear for bytes.
//!
//! For a run of pixels, one loop finds offsets and fractions in vectors, and another reads there.

use dali_core::{DType, Result};
use fearless_simd::prelude::*;

use super::bordered::{Bordered, Reach, SLACK};
use super::bytes::{self, Pairs};
use super::{Border, Interpolation, Mapping, Warp, row_start};
use crate::geometry::gather::Offsets;
use crate::simd::dispatch;
use crate::{Cpu, View, ViewMut};

/// The pixels in a run: a multiple of every vector's lanes.
pub(super) const RUN: usize = 256;
/// Copying more bytes than this for each output pixel costs more than testing each tap.
const MOST_COPIED: usize = 512;

/// Where the pixels of a run are in a bordered image. Every offset is that of one of its pixels, and
/// not of one in its last row or column.
#[repr(align(64))]
pub(super) struct Places {
    pub offsets: [i32; RUN],
    pub fractions: [[f32; RUN]; 2],
}

/// What the warp reads, if it is one for this module.
pub(super) fn reach(warp: &Warp, from: DType, to: DType) -> Option<Reach> {
    let is_common = match warp.interpolation {
        Interpolation::Nearest => true,
        Interpolation::Linear => from == DType::U8 && warp.input.channels <= 4,
        Interpolation::Cubic => false,
    };
    let has_plain_border = matches!(warp.border, Border::Constant | Border::Clamp);
    if !(is_common
        && (has_plain_border || !warp.is_perspective())
        && from == to
        && cfg!(target_endian = "little"))
        || matches!(warp.mapping, Mapping::Volume(_))
        || warp.input.size.contains(&0)
    {
        return None;
    }
    let (matrix, [_, height, width]) = (warp.index_matrix(), warp.size);
    let [x, y] = [0, 1].map(|axis| {
        let (row, extent) = (matrix[axis], warp.input.size[2 - axis] as f32);
        // Rounding keeps order, so an affine map has its extremes at the corners.
        let corners = [(0, 0), (width - 1, 0), (0, height - 1), (width - 1, height - 1)]
            .map(|(x, y)| row[0].mul_add(x as f32, row_start(row, y, 0)).floor());
        if !has_plain_border {
            let is_near = corners.iter().all(|corner| corner.abs() < super::LARGEST_EXTENT as f32);
            return is_near.then(|| {
                [f32::min, f32::max].map(|pick| corners.into_iter().fold(corners[0], pick) as i32)
            });
        }
        if warp.is_perspective() || !corners.iter().all(|corner| corner.is_finite()) {
            return Some([-1, extent as i32]);
        }
        Some(
            [f32::min, f32::max]
                .map(|pick| corners.into_iter().fold(corners[0], pick).clamp(-1.0, extent) as i32),
        )
    });
    let (x, y) = (x?, y?);
    let reach = Reach { low: [x[0], y[0]], high: [x[1], y[1]] };
    let copied =
        reach.size().into_iter().fold(warp.input.channels * from.size(), usize::saturating_mul);
    // A border that repeats the image is copied pixel by pixel.
    let most = if has_plain_border { MOST_COPIED } else { MOST_COPIED / 8 };
    (copied < (i32::MAX as usize - SLACK).min(most.saturating_mul(height * width))).then_some(reach)
}

/// Warps one image.
pub(super) fn run(
    warp: &Warp,
    cpu: &Cpu,
    reach: Reach,
    input: View<'_>,
    fill: &[u8],
    output: ViewMut<'_>,
) -> Result<()> {
    // The border alone must not take a sample over the limit.
    let Ok(image) = Bordered::new(warp.input, warp.border, reach, input.bytes, fill, &cpu.limits)
    else {
        return super::any::run(warp, cpu, input, fill, output);
    };
    let job = Job { warp, matrix: warp.index_matrix(), reach, image, pixel: fill.len() };
    warp.in_bands(
        output,
        &|first_row, band| dispatch!(cpu.isa, simd => job.write_band(simd, first_row, band)),
    );
    Ok(())
}

struct Job<'a> {
    warp: &'a Warp,
    matrix: [[f32; 4]; 3],
    reach: Reach,
    image: Bordered,
    /// The bytes of a pixel.
    pixel: usize,
}

impl Job<'_> {
    #[inline(always)]
    fn write_band<S: Pairs>(&self, simd: S, first_row: usize, band: &mut [u8]) {
        let mut places = Places { offsets: [0; RUN], fractions: [[0.0; RUN]; 2] };
        let mut staged = [0; bytes::STAGED];
        let (width, image) = (self.warp.size[2], &self.image);
        for left in (0..width).step_by(RUN) {
            let len = RUN.min(width - left);
            for (row, output) in band.chunks_mut(width * self.pixel).enumerate() {
                let output = &mut output[left * self.pixel..][..len * self.pixel];
                let (at, is_nearest) =
                    ([left, first_row + row], self.warp.interpolation == Interpolation::Nearest);
                match (self.warp.is_perspective(), is_nearest) {
                    (true, _) => self.locate::<S, true, true>(simd, at, len, &mut places),
                    (false, false) => self.locate::<S, false, true>(simd, at, len, &mut places),
                    (false, true) => self.locate::<S, false, false>(simd, at, len, &mut places),
                }
                read_run(simd, (image, self.pixel), &places, !is_nearest, &mut staged, output);
            }
        }
    }

    #[inline(always)]
    fn locate<S: Pairs, const PERSPECTIVE: bool, const FRACTIONS: bool>(
        &self,
        simd: S,
        [left, y]: [usize; 2],
        len: usize,
        places: &mut Places,
    ) {
        let (lanes, matrix) = (S::f32s::LEN, &self.matrix);
        let starts =
            [row_start(matrix[0], y, 0), row_start(matrix[1], y, 0), row_start(matrix[2], y, 0)];
        let Reach { low, high } = self.reach;
        let strides = [self.pixel as i32, self.image.row_bytes as i32];
        // Sums wrap, and end inside the copy.
        let origin = low[0].wrapping_mul(strides[0]).wrapping_add(low[1].wrapping_mul(strides[1]));
        let highest = [((high[0] + 1) as f32).next_down(), ((high[1] + 1) as f32).next_down()];
        let mut x = S::f32s::from_fn(simd, |lane| lane as f32) + left as f32;
        for vector in 0..len.min(RUN).div_ceil(lanes) {
            let mut offset = S::i32s::splat(simd, origin.wrapping_neg());
            for axis in 0..2 {
                let mut point = x.mul_add_precise(matrix[axis][0], starts[axis]);
                if PERSPECTIVE {
                    point /= x.mul_add_precise(matrix[2][0], starts[2]);
                }
                // NaN goes to the low end.
                let lowest = S::f32s::splat(simd, low[axis] as f32);
                let point = point.simd_gt(lowest).select(point, lowest).min(highest[axis]);
                let floor = point.floor();
                if FRACTIONS {
                    (point - floor)
                        .store_slice(&mut places.fractions[axis][vector * lanes..][..lanes]);
                }
                offset += floor.to_int::<S::i32s>() * strides[axis];
            }
            offset.store_slice(&mut places.offsets[vector * lanes..][..lanes]);
            x += lanes as f32;
        }
    }
}

/// Writes the pixels, of `pixel` bytes each, that are at `places`.
#[inline(always)]
pub(super) fn read_run<S: Pairs>(
    simd: S,
    (image, pixel): (&Bordered, usize),
    places: &Places,
    is_linear: bool,
    staged: &mut [u8; bytes::STAGED],
    output: &mut [u8],
) {
    let len = output.len() / pixel;
    if !is_linear {
        let offsets = Offsets::<u32>::new(bytemuck::cast_slice(&places.offsets[..len]));
        return offsets.gather(&image.bytes, pixel, output);
    }
    match pixel {
        1 => bytes::interpolate::<S, 1>(simd, image, places, len, staged),
        2 => bytes::interpolate::<S, 2>(simd, image, places, len, staged),
        3 => bytes::interpolate::<S, 3>(simd, image, places, len, staged),
        _ => bytes::interpolate::<S, 4>(simd, image, places, len, staged),
    }
    output.copy_from_slice(&staged[..output.len()]);
}
