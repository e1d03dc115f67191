//! Any warp of any type, pixel by pixel.

use dali_core::{DType, Element, Result};

use super::{Border, FARTHEST, Interpolation, Mapping, Warp, row_start};
use crate::scratch::Scratch;
use crate::simd::{Real, dispatch};
use crate::tensors::cast::{narrow, widen};
use crate::{Cpu, Isa, View, ViewMut};

/// The offset of a tap in the constant border. Any sum with it is past the input.
const OUTSIDE: usize = usize::MAX / 4;
/// About this many elements are computed before they are converted.
const CHUNK: usize = 4096;

/// Warps one volume.
pub(super) fn run(
    warp: &Warp,
    cpu: &Cpu,
    input: View<'_>,
    fill: &[u8],
    output: ViewMut<'_>,
) -> Result<()> {
    match input.dtype {
        dtype if dtype == output.dtype && warp.interpolation == Interpolation::Nearest => {
            pick(warp, cpu, input, fill, output)
        }
        DType::U8 => {
            let fill = real_fill(warp, cpu, warp.fill_type(input.dtype, output.dtype), fill);
            interpolate::<u8, f32>(warp, cpu, input.bytes, &fill, output)
        }
        dtype if f32::holds(dtype) => return as_reals::<f32>(warp, cpu, input, fill, output),
        _ => return as_reals::<f64>(warp, cpu, input, fill, output),
    }
    Ok(())
}

fn real_fill<A: Real>(warp: &Warp, cpu: &Cpu, dtype: DType, fill: &[u8]) -> Vec<A> {
    let mut reals = vec![A::default(); warp.input.channels];
    let mut words = vec![0u64; reals.len()];
    let aligned = &mut bytemuck::cast_slice_mut(&mut words)[..fill.len()];
    aligned.copy_from_slice(fill);
    widen(cpu.isa, View { dtype, bytes: aligned }, &mut reals);
    reals
}

fn as_reals<A: Real + Tap<A>>(
    warp: &Warp,
    cpu: &Cpu,
    input: View<'_>,
    fill: &[u8],
    output: ViewMut<'_>,
) -> Result<()> {
    let fill = real_fill(warp, cpu, warp.fill_type(input.dtype, output.dtype), fill);
    if input.dtype == A::DTYPE {
        interpolate::<A, A>(warp, cpu, bytemuck::cast_slice(input.bytes), &fill, output);
    } else {
        let mut widened = Scratch::<A>::new(&[input.len()], &cpu.limits)?;
        widen(cpu.isa, input, &mut widened);
        interpolate::<A, A>(warp, cpu, &widened, &fill, output);
    }
    Ok(())
}

fn pick(warp: &Warp, cpu: &Cpu, input: View<'_>, fill: &[u8], output: ViewMut<'_>) {
    warp.in_bands(output, &|first_row, band| {
        dispatch!(cpu.isa, _simd => {
            for (row, pixels) in band.chunks_mut(warp.size[2] * fill.len()).enumerate() {
                let line = Line::new(warp, first_row + row, fill.len());
                for (x, pixel) in pixels.chunks_exact_mut(fill.len()).enumerate() {
                    let [across, down, deep] = line.taps::<1>(x);
                    let start = across.offsets[0] + down.offsets[0] + deep.offsets[0];
                    pixel.copy_from_slice(input.bytes.get(start..start + fill.len()).unwrap_or(fill));
                }
            }
        })
    });
}

/// An element of the input, which is summed as an `A`.
trait Tap<A: Real>: Copy + Sync + Into<A> {
    fn sample<const N: usize>(
        line: &Line,
        isa: Isa,
        left: usize,
        input: &[Self],
        fill: &[A],
        reals: &mut [A],
    );
}

impl<I: Copy + Sync + Into<f32>> Tap<f32> for I {
    fn sample<const N: usize>(
        line: &Line,
        isa: Isa,
        left: usize,
        input: &[I],
        fill: &[f32],
        reals: &mut [f32],
    ) {
        line.sample_in_quads::<I, N>(isa, left, input, fill, reals);
    }
}

impl Tap<f64> for f64 {
    fn sample<const N: usize>(
        line: &Line,
        isa: Isa,
        left: usize,
        input: &[f64],
        fill: &[f64],
        reals: &mut [f64],
    ) {
        line.sample::<f64, f64, N>(isa, left, input, fill, reals);
    }
}

fn interpolate<I: Tap<A>, A: Real>(
    warp: &Warp,
    cpu: &Cpu,
    input: &[I],
    fill: &[A],
    output: ViewMut<'_>,
) {
    let (dtype, channels) = (output.dtype, fill.len());
    let (pixel_bytes, pixels) = (channels * dtype.size(), CHUNK.div_ceil(channels));
    warp.in_bands(output, &|first_row, band| {
        let mut reals = vec![A::default(); pixels.min(warp.size[2]) * channels];
        for (row, bytes) in band.chunks_mut(warp.size[2] * pixel_bytes).enumerate() {
            let line = Line::new(warp, first_row + row, channels);
            for (chunk, bytes) in bytes.chunks_mut(pixels * pixel_bytes).enumerate() {
                let (left, reals) = (chunk * pixels, &mut reals[..bytes.len() / dtype.size()]);
                match warp.interpolation {
                    Interpolation::Nearest => {
                        line.sample::<I, A, 1>(cpu.isa, left, input, fill, reals)
                    }
                    Interpolation::Linear => {
                        I::sample::<2>(&line, cpu.isa, left, input, fill, reals)
                    }
                    Interpolation::Cubic => {
                        I::sample::<4>(&line, cpu.isa, left, input, fill, reals)
                    }
                }
                narrow(cpu.isa, reals, ViewMut::new(dtype, bytes));
            }
        }
    });
}

/// The path of one output row through the input. Arrays go `x`, `y`, `z`.
pub(super) struct Line {
    pub start: [f32; 3],
    pub step: [f32; 3],
    pub extents: [i32; 3],
    pub strides: [usize; 3],
    pub border: Border,
    pub is_perspective: bool,
    pub is_volume: bool,
}

impl Line {
    /// Offsets count `pixel` for each pixel.
    fn new(warp: &Warp, row: usize, pixel: usize) -> Self {
        let (matrix, [depth, height, width]) = (warp.index_matrix(), warp.input.size);
        Self {
            start: matrix.map(|entries| row_start(entries, row % warp.size[1], row / warp.size[1])),
            step: matrix.map(|entries| entries[0]),
            extents: [width, height, depth].map(|extent| extent as i32),
            strides: [pixel, width * pixel, height * width * pixel],
            border: warp.border,
            is_perspective: warp.is_perspective(),
            is_volume: matches!(warp.mapping, Mapping::Volume(_)),
        }
    }

    #[inline(always)]
    fn taps<const N: usize>(&self, x: usize) -> [Taps<N>; 3] {
        let mut point = self.start;
        for (coordinate, step) in point.iter_mut().zip(self.step) {
            *coordinate = step.mul_add(x as i32 as f32, *coordinate);
        }
        if self.is_perspective {
            point = [point[0] / point[2], point[1] / point[2], 0.0];
        }
        [self.along(0, point[0]), self.along(1, point[1]), self.along(2, point[2])]
    }

    #[inline(always)]
    fn along<const N: usize>(&self, axis: usize, coordinate: f32) -> Taps<N> {
        // NaN goes to the low end.
        let coordinate = if coordinate > -FARTHEST { coordinate.min(FARTHEST) } else { -FARTHEST };
        let floor = coordinate.floor();
        let first = floor as i32 - Taps::<N>::BEFORE as i32;
        let mut offsets = [OUTSIDE; N];
        for (tap, offset) in offsets.iter_mut().enumerate() {
            if let Some(index) = resolve(self.border, first + tap as i32, self.extents[axis]) {
                *offset = index as usize * self.strides[axis];
            }
        }
        Taps { offsets, fraction: coordinate - floor }
    }

    /// Fills `reals` with the pixels from `left` on.
    pub fn sample<I: Copy + Into<A>, A: Real, const N: usize>(
        &self,
        isa: Isa,
        left: usize,
        input: &[I],
        fill: &[A],
        reals: &mut [A],
    ) {
        dispatch!(isa, _simd => self.sample_each::<I, A, N>(left, input, fill, reals));
    }

    #[inline(always)]
    fn sample_each<I: Copy + Into<A>, A: Real, const N: usize>(
        &self,
        left: usize,
        input: &[I],
        fill: &[A],
        reals: &mut [A],
    ) {
        for (x, pixel) in reals.chunks_exact_mut(fill.len()).enumerate() {
            let [across, down, deep] = self.taps::<N>(left + x);
            for (channel, (real, fill)) in pixel.iter_mut().zip(fill).enumerate() {
                *real = deep.blend(
                    #[inline(always)]
                    |plane| {
                        down.blend(
                            #[inline(always)]
                            |row| {
                                across.blend(
                                    #[inline(always)]
                                    |x| {
                                        input
                                            .get(plane + row + x + channel)
                                            .map_or(*fill, |&tap| tap.into())
                                    },
                                )
                            },
                        )
                    },
                );
            }
        }
    }
}

/// The pixels around a point along one axis.
struct Taps<const N: usize> {
    offsets: [usize; N],
    fraction: f32,
}

impl<const N: usize> Taps<N> {
    /// The taps before the one at the point's floor.
    const BEFORE: usize = (N - 1) / 2;

    /// A point on a pixel takes that alone, so that a NaN beside it stays there.
    #[inline(always)]
    fn blend<A: Real>(&self, value: impl Fn(usize) -> A) -> A {
        let own = value(self.offsets[Self::BEFORE]);
        if N == 1 || self.fraction == 0.0 {
            return own;
        }
        let (t, rest) = (self.fraction, 1.0 - self.fraction);
        let cubic = [
            -0.75 * t * rest * rest,
            0.0,
            (1.25 * rest - 2.25) * rest * rest + 1.0,
            -0.75 * rest * t * t,
        ];
        let mut sum = own;
        for (tap, &offset) in self.offsets.iter().enumerate() {
            if tap != Self::BEFORE {
                let weight = if N == 2 { t } else { cubic[tap] };
                sum = (value(offset) - own).fused(<A as Element>::from_f64(weight.into()), sum);
            }
        }
        sum
    }
}

/// The pixel that stands at `index`, unless it is the constant border.
#[inline(always)]
fn resolve(border: Border, index: i32, extent: i32) -> Option<i32> {
    if (0..extent).contains(&index) {
        return Some(index);
    }
    Some(match border {
        Border::Constant | Border::Faded => return None,
        Border::Clamp => index.max(0).min(extent - 1),
        Border::Wrap => index.rem_euclid(extent),
        Border::Reflect => {
            let place = index.rem_euclid(2 * extent);
            place.min(2 * extent - 1 - place)
        }
        Border::Reflect101 => {
            let place = index.rem_euclid((2 * extent - 2).max(1));
            place.min(2 * extent - 2 - place)
        }
    })
}
