//! Reading each pixel of an image from a point of its own.

mod gpu;

use dali_core::{Element, with_element};

use crate::simd::dispatch;
use crate::tensors::cast::to_bytes;
use crate::{Grid, Isa, View, ViewMut};

pub use gpu::launch;

/// Coordinates are clamped to this, so that they fit an `i32`.
const FARTHEST: f32 = (1 << 30) as f32;

/// Where each pixel comes from. The origin is the corner of the first pixel.
#[derive(Clone, Debug)]
pub enum Field {
    /// Two more inputs give `x` and `y`, less `shift`.
    Maps {
        /// What is added to both.
        shift: f32,
        /// The volumes that share one pair of maps.
        volumes_per_map: usize,
    },
    /// A pixel's index is shifted along `x` by its row's value, and along `y` by its column's. The
    /// rows' values come first.
    Shifts(Vec<f32>),
    /// The distance from the centre is squared, in units of half the longer side.
    Sphere,
    /// A pixel moves by whole numbers below `spread`, less half of that, and stays in the image.
    Jitter {
        /// What the moves are drawn from.
        seed: u64,
        /// At least 1.
        spread: u32,
    },
}

/// The remapping of one sample.
#[derive(Clone, Debug)]
pub struct Remap {
    /// The input, of depth 1.
    pub input: Grid,
    /// The output's height and width.
    pub size: [usize; 2],
    /// Where the pixels come from.
    pub field: Field,
    /// Whether four pixels are blended, or else the nearest is taken.
    pub is_linear: bool,
    /// What lies outside.
    pub fill: f64,
}

/// SplitMix64's output for one counter.
fn scrambled(seed: u64, counter: u64) -> u64 {
    let mut word = seed.wrapping_add(counter.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    word = (word ^ word >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    word = (word ^ word >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    word ^ word >> 31
}

impl Remap {
    /// Writes `output`, which has the input's type. `maps` are read only for [`Field::Maps`].
    pub fn run(&self, isa: Isa, input: View<'_>, maps: [&[f32]; 2], output: ViewMut<'_>) {
        if output.bytes.is_empty() {
            return;
        }
        let ([height, width], size) = (self.size, input.dtype.size());
        let fill = to_bytes(isa, &vec![self.fill; self.input.channels], input.dtype);
        let mut points = vec![[0.0; 2]; width];
        for (row, to) in output.bytes.chunks_mut(width * fill.len()).enumerate() {
            let (volume, len) = (row / height, self.input.volume_len() * size);
            let from = &input.bytes[volume * len..][..len];
            self.find_points(volume, row % height, maps, &mut points);
            if self.is_linear {
                with_element!(input.dtype, T => dispatch!(isa, _simd => self.blend::<T>(&points, from, &fill, to)));
            } else {
                dispatch!(isa, _simd => self.pick(&points, from, &fill, to));
            }
        }
    }

    fn find_points(&self, volume: usize, y: usize, maps: [&[f32]; 2], points: &mut [[f32; 2]]) {
        let [height, width] = self.size;
        let points = points.iter_mut().enumerate();
        match self.field {
            Field::Maps { shift, volumes_per_map } => {
                let start = (volume / volumes_per_map * height + y) * width;
                points.for_each(|(x, point)| *point = maps.map(|map| map[start + x] + shift));
            }
            Field::Shifts(ref shifts) => points.for_each(|(x, point)| {
                *point = [x as f32 + shifts[y], y as f32 + shifts[height + x]]
            }),
            Field::Sphere => {
                let centre = [width as f32 / 2.0, height as f32 / 2.0];
                for (x, point) in points {
                    let off = [x as f32 + 0.5 - centre[0], y as f32 + 0.5 - centre[1]];
                    let radius =
                        (off[0] * off[0] + off[1] * off[1]).sqrt() / centre[0].max(centre[1]);
                    *point = [0, 1].map(|axis| centre[axis] + off[axis] * radius);
                }
            }
            Field::Jitter { seed, spread } => {
                let moved = |at: usize, len: usize, word: u32| {
                    let by = ((u64::from(word) * u64::from(spread)) >> 32) as i64
                        - i64::from(spread / 2);
                    (at as i64 + by).clamp(0, len as i64 - 1) as f32 + 0.5
                };
                for (x, point) in points {
                    let word = scrambled(seed, (y * width + x) as u64);
                    *point = [moved(x, width, word as u32), moved(y, height, (word >> 32) as u32)];
                }
            }
        }
    }

    /// The bytes of the pixel at an index, which may be outside.
    #[inline(always)]
    fn pixel<'a>(&self, [x, y]: [i32; 2], from: &'a [u8], fill: &'a [u8]) -> &'a [u8] {
        let ([_, height, width], x, y) = (self.input.size, x as usize, y as usize);
        if x < width && y < height {
            &from[(y * width + x) * fill.len()..][..fill.len()]
        } else {
            fill
        }
    }

    #[inline(always)]
    fn pick(&self, points: &[[f32; 2]], from: &[u8], fill: &[u8], to: &mut [u8]) {
        for (point, to) in points.iter().zip(to.chunks_exact_mut(fill.len())) {
            let pixel = self.pixel(point.map(|at| bounded(at).floor() as i32), from, fill);
            match (to, pixel) {
                ([a, b, c], [x, y, z]) => (*a, *b, *c) = (*x, *y, *z),
                (to, pixel) => to.copy_from_slice(pixel),
            }
        }
    }

    #[inline(always)]
    fn blend<T: Element>(&self, points: &[[f32; 2]], from: &[u8], fill: &[u8], to: &mut [u8]) {
        let size = size_of::<T>();
        for (point, to) in points.iter().zip(to.chunks_exact_mut(fill.len())) {
            let point = point.map(|at| bounded(at) - 0.5);
            let ([x, y], [right, down]) =
                (point.map(|at| at.floor() as i32), point.map(|at| f64::from(at - at.floor())));
            let taps = [[x, y], [x + 1, y], [x, y + 1], [x + 1, y + 1]]
                .map(|at| self.pixel(at, from, fill));
            for (channel, to) in to.chunks_exact_mut(size).enumerate() {
                let [a, b, c, d] = taps.map(|tap| {
                    bytemuck::checked::pod_read_unaligned::<T>(&tap[channel * size..][..size])
                        .to_f64()
                });
                let (top, bottom) = (a + (b - a) * right, c + (d - c) * right);
                to.copy_from_slice(bytemuck::bytes_of(&T::from_f64(top + (bottom - top) * down)));
            }
        }
    }
}

/// NaN lands far outside.
#[inline(always)]
fn bounded(at: f32) -> f32 {
    if at > -FARTHEST { at.min(FARTHEST) } else { -FARTHEST }
}
