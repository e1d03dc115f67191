//! Where each pixel of a remapping comes from.

use super::{Elastic, Remap};
use crate::geometry::warp::Border;

/// A point for each pixel. The origin is the corner of the first pixel.
#[derive(Clone, Debug)]
pub enum Field {
    /// Two more inputs give `x` and `y`, less `shift`.
    Maps {
        /// What is added to both.
        shift: f32,
        /// Whether the pixel's own indices are added too.
        is_relative: bool,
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
    /// The `y` of each row, and then the `x` of each column.
    Axes(Vec<f32>),
    /// The distance `r` from the centre, in units of the extents, grows by `k (r^2 + r^4)` of itself.
    Lens(f32),
    /// Each pixel's centre is shifted, and then goes through this projective map.
    Elastic(Elastic, [[f32; 3]; 3]),
}

/// SplitMix64's output for one counter.
pub(super) fn scrambled(seed: u64, counter: u64) -> u64 {
    let mut word = seed.wrapping_add(counter.wrapping_mul(0x9E37_79B9_7F4A_7C15));
    word = (word ^ word >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    word = (word ^ word >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
    word ^ word >> 31
}

impl Remap {
    /// Writes the points of row `row`, within a pixel of the input unless the border is constant.
    #[inline(always)]
    pub(super) fn find_points(
        &self,
        (volume, row): (usize, usize),
        maps: [&[f32]; 2],
        [xs, ys]: [&mut [f32]; 2],
    ) {
        let [height, width] = self.size;
        let (xs, ys, y) = (&mut xs[..width], &mut ys[..width], row as f32);
        let mut each = |point: &dyn Fn(usize) -> [f32; 2]| {
            (0..width).for_each(|column| [xs[column], ys[column]] = point(column))
        };
        // A loop for each field, which the compiler can make vectors of.
        macro_rules! each {
            (|$column:ident, $x:ident| $point:expr) => {
                for $column in 0..width {
                    let $x = $column as i32 as f32;
                    [xs[$column], ys[$column]] = $point;
                }
            };
        }
        match self.field {
            Field::Jitter { seed, spread } => each(&|column| {
                let moved = |at: usize, len: usize, word: u32| {
                    let by = ((u64::from(word) * u64::from(spread)) >> 32) as i64
                        - i64::from(spread / 2);
                    (at as i64 + by).clamp(0, len as i64 - 1) as f32 + 0.5
                };
                let word = scrambled(seed, (row * width + column) as u64);
                [moved(column, width, word as u32), moved(row, height, (word >> 32) as u32)]
            }),
            Field::Maps { shift, is_relative, volumes_per_map } => {
                let start = (volume / volumes_per_map * height + row) * width;
                let (across, down) = (&maps[0][start..][..width], &maps[1][start..][..width]);
                let own = f32::from(u8::from(is_relative));
                each!(|at, x| [across[at] + (shift + own * x), down[at] + (shift + own * y)]);
            }
            Field::Shifts(ref shifts) => {
                let (across, down) = (shifts[row], &shifts[height..][..width]);
                each!(|at, x| [x + across, y + down[at]]);
            }
            Field::Sphere => {
                let centre = [width as f32 / 2.0, height as f32 / 2.0];
                each!(|at, x| {
                    let off = [x + 0.5 - centre[0], y + 0.5 - centre[1]];
                    let radius =
                        (off[0] * off[0] + off[1] * off[1]).sqrt() / centre[0].max(centre[1]);
                    [centre[0] + off[0] * radius, centre[1] + off[1] * radius]
                });
            }
            Field::Axes(ref places) => {
                xs.copy_from_slice(&places[height..]);
                ys.fill(places[row]);
            }
            Field::Lens(k) => {
                let centre = [width as f32 / 2.0, height as f32 / 2.0];
                let unit = [1.0 / width as f32, 1.0 / height as f32];
                each!(|at, x| {
                    let off = [x - centre[0], y - centre[1]];
                    let (u, v) = (off[0] * unit[0], off[1] * unit[1]);
                    let square = u * u + v * v;
                    let growth = 1.0 + k * (square + square * square);
                    [off[0] * growth + (centre[0] + 0.5), off[1] * growth + (centre[1] + 0.5)]
                });
            }
            Field::Elastic(ref elastic, [a, b, c]) => {
                let ([left, right], share) = elastic.around(0, row);
                let ([upper, lower], _) = elastic.around(1, row);
                let [left, right, upper, lower] =
                    [&left[..width], &right[..width], &upper[..width], &lower[..width]];
                each!(|at, x| {
                    let u = x + 0.5 + (left[at] + (right[at] - left[at]) * share);
                    let v = y + 0.5 + (upper[at] + (lower[at] - upper[at]) * share);
                    let scale = 1.0 / (c[0] * u + c[1] * v + c[2]);
                    [(a[0] * u + a[1] * v + a[2]) * scale, (b[0] * u + b[1] * v + b[2]) * scale]
                });
            }
        }
        fold(self.border, self.input.size[2] as f32, xs);
        fold(self.border, self.input.size[1] as f32, ys);
    }
}

/// Moves each point to the one inside the extent that has its value.
#[inline(always)]
fn fold(border: Border, extent: f32, points: &mut [f32]) {
    let (low, len) = match border {
        Border::Wrap | Border::Reflect => (0.0, extent),
        Border::Reflect101 => (0.5, (extent - 1.0).max(f32::MIN_POSITIVE)),
        _ => return,
    };
    let period = if border == Border::Wrap { len } else { 2.0 * len };
    let inverse = 1.0 / period;
    for point in points {
        let phase = (*point - low) - ((*point - low) * inverse).floor() * period;
        let folded = low + if phase > len { period - phase } else { phase };
        *point = if *point >= low && *point < low + len { *point } else { folded };
    }
}
