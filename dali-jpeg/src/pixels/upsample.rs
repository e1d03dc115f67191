//! Enlarges a row of a subsampled component.
//!
//! Doubling is linear: 3 parts of the nearest sample and 1 of the next. Halves round up and down in
//! turn, as in libjpeg. Input rows start one sample before the first, and all rows have a vector to
//! spare at the end.

use fearless_simd::prelude::*;

use crate::simd::{Blocks, load};

/// Doubles the columns.
#[inline(always)]
pub(super) fn double_across<S: Blocks>(simd: S, row: &[u8], output: &mut [u8]) {
    for (index, output) in output.chunks_exact_mut(2 * S::u8s::LEN).enumerate() {
        store_doubled::<S>(weigh(simd, row, index, 1), [1, 2], 2, output);
    }
}

/// Doubles the columns, between the rows `near` and `far`.
#[inline(always)]
pub(super) fn double_both<S: Blocks>(simd: S, near: &[u8], far: &[u8], output: &mut [u8]) {
    for (index, output) in output.chunks_exact_mut(2 * S::u8s::LEN).enumerate() {
        let (near, far) = (weigh(simd, near, index, 3), weigh(simd, far, index, 1));
        let sums = [near[0] + far[0], near[1] + far[1], near[2] + far[2], near[3] + far[3]];
        store_doubled::<S>(sums, [8, 7], 4, output);
    }
}

/// The row between `near` and `far`, which is the upper or lower of the two that `near` becomes.
#[inline(always)]
pub(super) fn double_down<S: Simd>(
    simd: S,
    near: &[u8],
    far: &[u8],
    is_lower: bool,
    output: &mut [u8],
) {
    let bias = 1 + u16::from(is_lower);
    for (index, output) in output.chunks_exact_mut(S::u8s::LEN).enumerate() {
        let at = index * S::u8s::LEN + 1;
        let (near, far) = (load(simd, near, at).widen(), load(simd, far, at).widen());
        let (low, high) = (near.0 * 3 + far.0 + bias, near.1 * 3 + far.1 + bias);
        (low >> 2).narrow(high >> 2).store_slice(output);
    }
}

/// Repeats each sample.
#[inline(always)]
pub(super) fn repeat<const TIMES: usize>(row: &[u8], output: &mut [u8]) {
    for (copies, &sample) in output.as_chunks_mut().0.iter_mut().zip(&row[1..]) {
        *copies = [sample; TIMES];
    }
}

/// For each two samples in vector `index` of a row, the weighted sums for their four pixels.
#[inline(always)]
fn weigh<S: Blocks>(simd: S, row: &[u8], index: usize, weight: u8) -> [S::u16s; 4] {
    let row = &row[index * S::u8s::LEN..][..S::u8s::LEN + 2];
    let (rising, falling) = ([weight, 3 * weight], [3 * weight, weight]);
    [
        simd.weigh_pairs(load(simd, row, 0), rising),
        simd.weigh_pairs(load(simd, row, 1), falling),
        simd.weigh_pairs(load(simd, row, 1), rising),
        simd.weigh_pairs(load(simd, row, 2), falling),
    ]
}

#[inline(always)]
fn store_doubled<S: Simd>(
    sums: [S::u16s; 4],
    [even, odd]: [u16; 2],
    shift: u32,
    output: &mut [u8],
) {
    let first = ((sums[0] + even) >> shift) | ((sums[1] + odd) >> shift << 8);
    let second = ((sums[2] + even) >> shift) | ((sums[3] + odd) >> shift << 8);
    let ((low, high), (left, right)) = (first.interleave(second), output.split_at_mut(S::u8s::LEN));
    low.to_bytes().store_slice(left);
    high.to_bytes().store_slice(right);
}
