//! A linear function of each pixel's channels.

use dali_core::DType;
use fearless_simd::prelude::*;

use super::bytes::{Thirds, load, map_groups, owners};
use super::chain::through_reals;
use crate::simd::{Lanes, Real, dispatch};
use crate::{Isa, View, ViewMut};

/// The shares of red, green and blue in BT.601 luma.
pub const LUMA: [f64; 3] = [0.299, 0.587, 0.114];

const REVERSAL: [[f64; 4]; 3] = [[0.0, 0.0, 1.0, 0.0], [0.0, 1.0, 0.0, 0.0], [1.0, 0.0, 0.0, 0.0]];
const REPETITION: [[f64; 4]; 3] = [[1.0, 0.0, 0.0, 0.0]; 3];

/// Each output channel is a weighted sum of the input channels, plus an offset.
#[derive(Clone, Copy, Debug)]
pub struct Matrix {
    pub(super) inputs: usize,
    pub(super) outputs: usize,
    pub(super) rows: [[f64; 4]; 3],
    pub(super) fixed: Option<Fixed>,
}

/// The form for bytes, with `shift` bits of fraction. Its sums are within 0.1 of the exact ones.
#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Fixed {
    pub rows: [[i32; 4]; 3],
    pub shift: u32,
}

impl Matrix {
    /// A row is three weights and an offset. Each side has 1 or 3 channels, and one side has 3. The
    /// weights of absent inputs are 0.
    pub fn new(inputs: usize, outputs: usize, rows: [[f64; 4]; 3]) -> Self {
        assert!(matches!((inputs, outputs), (3, 3) | (3, 1) | (1, 3)));
        Self { inputs, outputs, rows, fixed: Fixed::new(&rows) }
    }

    pub(super) fn run(&self, isa: Isa, input: View<'_>, output: ViewMut<'_>) {
        let on_bytes = input.dtype == DType::U8 && output.dtype == DType::U8;
        let bytes = input.bytes;
        match (self.fixed.filter(|_| on_bytes), self.inputs, self.outputs) {
            (Some(_), 3, 3) if self.rows == REVERSAL => {
                dispatch!(isa, simd => reverse(simd, bytes, output))
            }
            (Some(_), 1, 3) if self.rows == REPETITION => {
                dispatch!(isa, simd => repeat(simd, bytes, output))
            }
            (Some(fixed), 3, 3) => {
                dispatch!(isa, simd => fixed.to_color::<_, 3>(simd, bytes, output))
            }
            (Some(fixed), 1, 3) => {
                dispatch!(isa, simd => fixed.to_color::<_, 1>(simd, bytes, output))
            }
            (Some(fixed), ..) => dispatch!(isa, simd => fixed.to_gray(simd, bytes, output)),
            _ if f32::holds(input.dtype) => self.run_in::<f32>(isa, input, output),
            _ => self.run_in::<f64>(isa, input, output),
        }
    }

    fn run_in<A: Real>(&self, isa: Isa, input: View<'_>, output: ViewMut<'_>) {
        let rows = self.rows.map(|row| row.map(A::from_f64));
        let channels = [self.inputs, self.outputs];
        through_reals::<A>(isa, channels, input, output, &|from, to| {
            dispatch!(isa, _simd => match channels {
                [3, 3] => multiply::<A, 3, 3>(rows, from, to),
                [3, 1] => multiply::<A, 3, 1>(rows, from, to),
                _ => multiply::<A, 1, 3>(rows, from, to),
            })
        });
    }
}

#[inline(always)]
fn multiply<A: Real, const IN: usize, const OUT: usize>(
    rows: [[A; 4]; 3],
    from: &[A],
    to: &mut [A],
) {
    for (to, from) in to.as_chunks_mut::<OUT>().0.iter_mut().zip(from.as_chunks::<IN>().0) {
        for (to, row) in to.iter_mut().zip(&rows) {
            *to =
                from.iter().zip(row).fold(row[3], |sum, (value, &weight)| value.fused(weight, sum));
        }
    }
}

impl Fixed {
    fn new(rows: &[[f64; 4]; 3]) -> Option<Self> {
        let fits = |&shift: &u32| {
            let one = f64::from(1 << shift);
            rows.iter().all(|row| {
                row[..3].iter().all(|weight| weight.abs() * one < 32767.0)
                    && row[3].abs() * one < 1e9
            })
        };
        let shift = (11..=15).rev().find(fits)?;
        let one = f64::from(1 << shift);
        let rows = rows.map(|row| {
            let mut scaled = row.map(|weight| (weight * one).round());
            // The offset makes up for the weights' rounding at mid-grey, which halves its effect.
            let lost: f64 = (0..3).map(|place| row[place] * one - scaled[place]).sum();
            scaled[3] = (row[3] + 0.5) * one + 127.5 * lost;
            scaled.map(|number| number.round() as i32)
        });
        Some(Self { rows, shift })
    }

    #[inline(always)]
    fn to_gray<S: Lanes>(self, simd: S, input: &[u8], output: ViewMut<'_>) {
        let sums = Sums::<S, 3>::new(simd, &self);
        map_groups::<S, 3, 1>(
            simd,
            input,
            output,
            #[inline(always)]
            |bytes| [sums.channel(simd, 0, &sums.pairs(simd, bytes))],
        );
    }

    #[inline(always)]
    fn to_color<S: Lanes, const IN: usize>(self, simd: S, input: &[u8], output: ViewMut<'_>) {
        let (sums, thirds) = (Sums::<S, IN>::new(simd, &self), Thirds::new(simd));
        let orders = [thirds.order(simd, 0), thirds.order(simd, 1), thirds.order(simd, 2)];
        map_groups::<S, IN, 3>(
            simd,
            input,
            output,
            #[inline(always)]
            |bytes| {
                let pairs = sums.pairs(simd, bytes);
                thirds.pixels([
                    sums.channel(simd, 0, &pairs).swizzle_dyn(orders[0]),
                    sums.channel(simd, 1, &pairs).swizzle_dyn(orders[1]),
                    sums.channel(simd, 2, &pairs).swizzle_dyn(orders[2]),
                ])
            },
        );
    }
}

/// For each quarter of a group's pixels: red and green in pairs of words, and blue paired with 0.
type Pairs<S> = [[<S as Simd>::i16s; 2]; 4];

/// A matrix in vectors, for groups of as many pixels of `IN` channels as a vector has bytes.
struct Sums<S: Lanes, const IN: usize> {
    picks: [[S::u8s; 2]; 4],
    weights: [[S::i16s; 2]; 3],
    offsets: [S::i32s; 3],
    shift: S::i32s,
}

impl<S: Lanes, const IN: usize> Sums<S, IN> {
    const WINDOW: usize = S::u8s::LEN / S::WINDOWS;

    /// Where a window's pixels start, and where its load does, which must stay in the group.
    #[inline(always)]
    fn window(quarter: usize, window: usize) -> (usize, usize) {
        let first = IN * (quarter * S::i32s::LEN + window * Self::WINDOW / 4);
        (first, first.min(IN * S::u8s::LEN - Self::WINDOW))
    }

    #[inline(always)]
    fn new(simd: S, fixed: &Fixed) -> Self {
        let mut sums = Self {
            picks: [[S::u8s::splat(simd, u8::MAX); 2]; 4],
            weights: [[S::i16s::splat(simd, 0); 2]; 3],
            offsets: [S::i32s::splat(simd, 0); 3],
            shift: S::i32s::splat(simd, fixed.shift as i32),
        };
        let low_byte = usize::from(cfg!(target_endian = "big"));
        for quarter in 0..4 {
            for pair in 0..2 {
                sums.picks[quarter][pair] = S::u8s::from_fn(
                    simd,
                    #[inline(always)]
                    |byte| {
                        let (first, start) = Self::window(quarter, byte / Self::WINDOW);
                        let (pixel, channel) = (byte % Self::WINDOW / 4, 2 * pair + byte % 4 / 2);
                        let is_picked = byte % 2 == low_byte && channel < IN;
                        if is_picked {
                            (first - start + IN * pixel + channel) as u8
                        } else {
                            u8::MAX
                        }
                    },
                );
            }
        }
        for (place, row) in fixed.rows.iter().enumerate() {
            sums.weights[place] = [
                S::i16s::from_fn(simd, |lane| row[lane % 2] as i16),
                S::i16s::splat(simd, row[2] as i16),
            ];
            sums.offsets[place] = S::i32s::splat(simd, row[3]);
        }
        sums
    }

    #[inline(always)]
    fn pairs(&self, simd: S, bytes: &[u8]) -> Pairs<S> {
        let mut pairs = [[S::i16s::splat(simd, 0); 2]; 4];
        for (quarter, (pairs, picks)) in pairs.iter_mut().zip(&self.picks).enumerate() {
            let starts = [Self::window(quarter, 0).1, Self::window(quarter, 1).1];
            pairs[0] = simd.shuffle_windows(bytes, starts, picks[0]).bitcast();
            pairs[1] = simd.shuffle_windows(bytes, starts, picks[1]).bitcast();
        }
        pairs
    }

    #[inline(always)]
    fn channel(&self, simd: S, channel: usize, pairs: &Pairs<S>) -> S::u8s {
        let (mut sums, weights) = ([self.offsets[channel]; 4], self.weights[channel]);
        for (sum, pair) in sums.iter_mut().zip(pairs) {
            *sum += pair[0].pairwise_dot_product(weights[0]);
            if IN == 3 {
                *sum += pair[1].pairwise_dot_product(weights[1]);
            }
            *sum >>= self.shift;
        }
        simd.pack_bytes(sums)
    }
}

#[inline(always)]
fn reverse<S: Lanes>(simd: S, input: &[u8], output: ViewMut<'_>) {
    let (thirds, len) = (Thirds::new(simd), S::u8s::LEN);
    map_groups::<S, 3, 3>(
        simd,
        input,
        output,
        #[inline(always)]
        |bytes| {
            let (first, last) = (load(simd, bytes, 0), load(simd, bytes, 2 * len));
            [
                thirds.pixels_at(
                    0,
                    [load(simd, bytes, 2), first, first.shift_elements_right::<2>(0)],
                ),
                thirds.pixels_at(
                    1,
                    [
                        load(simd, bytes, len + 2),
                        load(simd, bytes, len),
                        load(simd, bytes, len - 2),
                    ],
                ),
                thirds.pixels_at(
                    2,
                    [last.shift_elements_left::<2>(0), last, load(simd, bytes, 2 * len - 2)],
                ),
            ]
        },
    );
}

#[inline(always)]
fn repeat<S: Lanes>(simd: S, input: &[u8], output: ViewMut<'_>) {
    let [first, second, third] = owners(simd);
    map_groups::<S, 1, 3>(
        simd,
        input,
        output,
        #[inline(always)]
        |bytes| {
            let gray = load(simd, bytes, 0);
            [gray.swizzle_dyn(first), gray.swizzle_dyn(second), gray.swizzle_dyn(third)]
        },
    );
}
