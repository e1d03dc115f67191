//! Dequantisation and the inverse DCT, for one block in each 128 bits of a vector.
//!
//! The factors and the two roundings are those that make the result equal libjpeg's accurate
//! integer transform, and its reduced transforms at reduced scale.

use fearless_simd::i16x8;
use fearless_simd::prelude::*;

use crate::layout::{LINE, PLACES, TILE};
use crate::simd::{Blocks, dot};

/// The fraction bits of the factors.
const FACTOR_BITS: u32 = 13;
/// The fraction bits kept between the passes.
const KEPT_BITS: u32 = 2;

/// A quantisation table in the order of a tile's lines.
pub(super) struct Quantization([[i16; 8]; 8]);

impl Quantization {
    pub fn new(zigzag: &[u16; 64]) -> Self {
        let mut lines = [[0; 8]; 8];
        for (&step, (line, place)) in zigzag.iter().zip(PLACES) {
            lines[line][place] = step as i16;
        }
        Self(lines)
    }
}

/// Where the samples of one block of each MCU go.
pub(super) struct Target<'a> {
    /// Whole rows, from the first of the blocks.
    pub rows: &'a mut [u8],
    pub row_stride: usize,
    /// Where the first block starts, in blocks.
    pub first: usize,
    /// The blocks from one MCU to the next.
    pub step: usize,
}

/// Transforms every `tile_stride`th tile to blocks of `SIDE` by `SIDE` samples, and clears it.
#[inline(always)]
pub(super) fn transform<S: Blocks, const SIDE: usize>(
    simd: S,
    tiles: &mut [[i16; TILE]],
    tile_stride: usize,
    quantization: &Quantization,
    target: Target<'_>,
) {
    let width = S::i16s::LEN;
    // Rows of one length share a bounds check.
    let mut rows: [&mut [[u8; SIDE]]; SIDE] = [(); SIDE].map(|()| Default::default());
    let mut rest = target.rows;
    for row in &mut rows {
        *row =
            rest.split_off_mut(..target.row_stride).expect("the rows are whole").as_chunks_mut().0;
    }
    let mut column = target.first;
    for tile in tiles.iter_mut().step_by(tile_stride) {
        for at in (0..LINE).step_by(width) {
            let mut lines = [S::i16s::splat(simd, 0); 8];
            for (index, line) in lines.iter_mut().enumerate() {
                let stored = &mut tile[index * LINE + at..][..width];
                let steps = S::i16s::block_splat(i16x8::simd_from(simd, quantization.0[index]));
                *line = S::i16s::from_slice(simd, stored) * steps;
                S::i16s::splat(simd, 0).store_slice(stored);
            }
            let row_pairs = blocks::<S, SIDE>(simd, lines);
            if SIDE == 8 && target.step == 1 {
                store_adjacent::<S, SIDE>(row_pairs, &mut rows, column);
            } else {
                store_apart::<S, SIDE>(row_pairs, &mut rows, column, target.step);
            }
            column += width / 8 * target.step;
        }
    }
}

/// Stores full-size blocks that touch, with one store for each row of them all.
#[inline(always)]
fn store_adjacent<S: Blocks, const SIDE: usize>(
    row_pairs: [S::i16s; 4],
    rows: &mut [&mut [[u8; SIDE]]; SIDE],
    column: usize,
) {
    let count = S::i16s::LEN / 8;
    for half in 0..2 {
        let (upper, lower) = (row_pairs[2 * half].bitcast::<S::u64s>(), row_pairs[2 * half + 1]);
        let (even, odd) = upper.deinterleave(lower.bitcast::<S::u64s>());
        let (even, odd) = (even.to_bytes(), odd.to_bytes());
        for row in 0..4 {
            let both = if row % 2 == 0 { even.as_slice() } else { odd.as_slice() };
            let blocks = &mut rows[4 * half + row][column..column + count];
            blocks.as_flattened_mut().copy_from_slice(&both[row / 2 * 8 * count..][..8 * count]);
        }
    }
}

#[inline(always)]
fn store_apart<S: Blocks, const SIDE: usize>(
    row_pairs: [S::i16s; 4],
    rows: &mut [&mut [[u8; SIDE]]; SIDE],
    column: usize,
    step: usize,
) {
    for block in 0..S::i16s::LEN / 8 {
        for row in 0..SIDE {
            let pair = row_pairs[row / 2].to_bytes();
            let values = &pair.as_slice()[16 * block + 8 * (row % 2)..][..SIDE];
            rows[row][column + block * step].copy_from_slice(values);
        }
    }
}

/// The samples as bytes, two rows of 8 in each 128 bits.
#[inline(always)]
fn blocks<S: Blocks, const SIDE: usize>(simd: S, lines: [S::i16s; 8]) -> [S::i16s; 4] {
    let [a, b, c, d, e, f, g, h] = lines;
    let [a, b, c, d, e, f, g, h] =
        pass::<S, SIDE>(simd, [[a, b, c, d], [e, f, g, h]], FACTOR_BITS - KEPT_BITS, 0);
    let halves = [transpose_pairs(simd, [a, b, c, d]), transpose_pairs(simd, [e, f, g, h])];
    // Each pass gains a factor of the square root of 8.
    let [a, b, c, d, e, f, g, h] = pass::<S, SIDE>(simd, halves, FACTOR_BITS + KEPT_BITS + 3, 128);
    let (left, right) = (join_columns(simd, [a, b, c, d]), join_columns(simd, [e, f, g, h]));
    let ([a, b], [c, d]) = (simd.zip::<32>(left[0], right[0]), simd.zip::<32>(left[1], right[1]));
    [a, b, c, d]
}

/// Transforms along one axis. Each half has four places along the other axis.
#[inline(always)]
fn pass<S: Blocks, const SIDE: usize>(
    simd: S,
    [low, high]: [[S::i16s; 4]; 2],
    shift: u32,
    level: i32,
) -> [S::i16s; 8] {
    // At a reduced scale, each sum is over two samples or over four.
    let shift = shift + (8 / SIDE.max(2)).ilog2();
    let bias = (level << shift) + (1 << (shift - 1));
    let (low, high) = (sums::<S, SIDE>(simd, low, bias), sums::<S, SIDE>(simd, high, bias));
    let mut samples = [S::i16s::splat(simd, 0); 8];
    for at in 0..SIDE {
        samples[at] = simd.pack_words(low[at] >> shift, high[at] >> shift);
    }
    samples
}

/// The first `SIDE` results, from the pairs of frequencies (0, 4), (2, 6), (1, 3) and (5, 7).
#[inline(always)]
fn sums<S: Blocks, const SIDE: usize>(simd: S, pairs: [S::i16s; 4], bias: i32) -> [S::i32s; 8] {
    let [f04, f26, f13, f57] = pairs;
    let one = 1 << FACTOR_BITS;
    // The even frequencies are symmetric about the middle, and the odd ones change sign there.
    let (even, odd): (&[S::i32s], &[[[i16; 2]; 2]]) = match SIDE {
        8 => {
            let (sum, difference) =
                (dot(simd, f04, [one, one]) + bias, dot(simd, f04, [one, -one]) + bias);
            let (outer, inner) = (dot(simd, f26, [10703, 4433]), dot(simd, f26, [4433, -10704]));
            (
                &[sum + outer, difference + inner, difference - inner, sum - outer],
                &[
                    [[11363, 9633], [6437, 2260]],
                    [[9633, -2259], [-11362, -6436]],
                    [[6437, -11362], [2261, 9633]],
                    [[2260, -6436], [9633, -11363]],
                ],
            )
        }
        4 => {
            let (mean, outer) =
                (dot(simd, f04, [2 * one, 0]) + bias, dot(simd, f26, [15137, -6270]));
            (
                &[mean + outer, mean - outer],
                &[[[20995, 7373], [-4926, -4176]], [[8697, -17799], [11893, -1730]]],
            )
        }
        _ => (
            &[(dot(simd, f04, [one, 0]) << 2) + bias],
            if SIDE == 2 { &[[[29692, -10426], [6967, -5906]]] } else { &[] },
        ),
    };
    let mut results = [even[0]; 8];
    for at in 0..SIDE / 2 {
        let odd = dot(simd, f13, odd[at][0]) + dot(simd, f57, odd[at][1]);
        (results[at], results[SIDE - 1 - at]) = (even[at] + odd, even[at] - odd);
    }
    results
}

/// Transposes 4 by 4 pairs.
#[inline(always)]
fn transpose_pairs<S: Blocks>(simd: S, [a, b, c, d]: [S::i16s; 4]) -> [S::i16s; 4] {
    let (upper, lower) = (simd.zip::<32>(a, b), simd.zip::<32>(c, d));
    let ([a, b], [c, d]) = (simd.zip::<64>(upper[0], lower[0]), simd.zip::<64>(upper[1], lower[1]));
    [a, b, c, d]
}

/// Turns four columns into rows of four bytes: the upper four rows, then the lower.
#[inline(always)]
fn join_columns<S: Blocks>(simd: S, [a, b, c, d]: [S::i16s; 4]) -> [S::i16s; 2] {
    let [left, right] = simd.zip::<8>(simd.pack_halves(a, c), simd.pack_halves(b, d));
    simd.zip::<16>(left, right)
}
