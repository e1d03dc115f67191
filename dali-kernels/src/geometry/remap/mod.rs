//! Reading each pixel of an image from a point of its own.

mod elastic;
mod fields;
mod gpu;

use dali_core::{Element, Result, with_element};

use super::warp::{Border, Scattered};
use crate::scratch::Scratch;
use crate::simd::{MAX_LANES, dispatch};
use crate::tensors::cast::to_bytes;
use crate::{Cpu, Grid, View, ViewMut};

pub use elastic::Elastic;
pub use fields::Field;
pub use gpu::{launch, launch_volumes};

/// The remapping of one sample.
#[derive(Clone, Debug)]
pub struct Remap {
    /// The input, of depth 1. It has pixels, unless the border is constant.
    pub input: Grid,
    /// The output's height and width.
    pub size: [usize; 2],
    /// Where the pixels come from.
    pub field: Field,
    /// Whether four pixels are blended, or else the nearest is taken.
    pub is_linear: bool,
    /// What lies outside.
    pub border: Border,
    /// The constant border: one value, or one for each channel.
    pub fill: Vec<f64>,
}

impl Remap {
    /// Writes `output`, which has the input's type. `maps` are read only for [`Field::Maps`].
    pub fn run(
        &self,
        cpu: &Cpu,
        input: View<'_>,
        maps: [&[f32]; 2],
        output: ViewMut<'_>,
    ) -> Result<()> {
        if output.bytes.is_empty() {
            return Ok(());
        }
        let ([height, width], fill) = (self.size, to_bytes(cpu.isa, &self.pixel(), input.dtype));
        let stride = width.next_multiple_of(MAX_LANES);
        let mut points = Scratch::<f32>::new(&[2, stride], &cpu.limits)?;
        let ((xs, ys), len) = (points.split_at_mut(stride), self.input.volume_len());
        for (volume, to) in output.bytes.chunks_mut(height * width * fill.len()).enumerate() {
            let (from, edge) = (input.part(volume * len, len), (self.edge(), &fill[..]));
            let fast = Scattered::new(self.input, edge, self.is_linear, from, &cpu.limits);
            for (row, to) in to.chunks_mut(width * fill.len()).enumerate() {
                dispatch!(cpu.isa, _simd => self.find_points((volume, row), maps, [xs, ys]));
                match &fast {
                    Some(image) => image.read(cpu.isa, [xs, ys], to),
                    None => with_element!(input.dtype, T => {
                        dispatch!(cpu.isa, _simd => self.read::<T>([xs, ys], from.bytes, &fill, to))
                    }),
                }
            }
        }
        Ok(())
    }

    fn pixel(&self) -> Vec<f64> {
        self.fill.iter().copied().cycle().take(self.input.channels).collect()
    }

    /// What is left of the border once the points are folded.
    fn edge(&self) -> Border {
        match self.border {
            Border::Reflect | Border::Reflect101 => Border::Clamp,
            other => other,
        }
    }

    #[inline(always)]
    fn read<T: Element>(&self, [xs, ys]: [&[f32]; 2], from: &[u8], fill: &[u8], to: &mut [u8]) {
        let ([_, height, width], size, edge) = (self.input.size, size_of::<T>(), self.edge());
        let shift = if self.is_linear { 0.5 } else { 0.0 };
        // NaN goes to the low end.
        let split = |at: f32, extent: usize| {
            let at = if at - shift > -1.0 { (at - shift).min(extent as f32) } else { -1.0 };
            let tap = |index: i128| match index {
                _ if (0..extent as i128).contains(&index) => Some(index as usize),
                _ => (!edge.is_constant()).then(|| edge.resolve_wide(index, extent)),
            };
            let floor = i128::from(at.floor() as i64);
            ([tap(floor), tap(floor + 1)], f64::from(at - at.floor()))
        };
        for ((&x, &y), to) in xs.iter().zip(ys).zip(to.chunks_exact_mut(fill.len())) {
            let ((columns, right), (rows, down)) = (split(x, width), split(y, height));
            let tap = |place: usize| match (columns[place % 2], rows[place / 2]) {
                (Some(x), Some(y)) => &from[(y * width + x) * fill.len()..][..fill.len()],
                _ => fill,
            };
            if !self.is_linear {
                to.copy_from_slice(tap(0));
                continue;
            }
            let taps = [tap(0), tap(1), tap(2), tap(3)];
            for (channel, to) in to.chunks_exact_mut(size).enumerate() {
                let [a, b, c, d] = taps.map(|tap| {
                    bytemuck::checked::pod_read_unaligned::<T>(&tap[channel * size..][..size])
                        .to_f64()
                });
                let (top, bottom) = (a + (b - a) * right, c + (d - c) * right);
                let mut value = top + (bottom - top) * down;
                if edge == Border::Faded {
                    let inside = |taps: [Option<usize>; 2], share: f64| {
                        taps[0].map_or(0.0, |_| 1.0 - share) + taps[1].map_or(0.0, |_| share)
                    };
                    let share = inside(columns, right) * inside(rows, down);
                    let fill = (1.0 - share) * self.fill[channel % self.fill.len()];
                    value = (value - fill) * share + fill;
                }
                to.copy_from_slice(bytemuck::bytes_of(&T::from_f64(value)));
            }
        }
    }
}
