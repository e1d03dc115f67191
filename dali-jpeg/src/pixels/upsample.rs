//! Enlarges a row of a subsampled component.
//!
//! Doubling is linear: 3 parts of the nearest sample and 1 of the next. Halves round up and down in
//! turn, as in libjpeg. Input rows start one sample before the first, and all rows have a vector to
//! spare at the end.

use fearless_simd::prelude::*;

use crate::simd::load;

/// Doubles the columns.
#[inline(always)]
pub(super) fn double_across<S: Simd>(simd: S, row: &[u8], output: &mut [u8]) {
    for (index, output) in output.chunks_exact_mut(2 * S::u8s::LEN).enumerate() {
        let at = index * S::u8s::LEN;
        let taps = [widen(simd, row, at), widen(simd, row, at + 1), widen(simd, row, at + 2)];
        store_doubled::<S>(taps, [1, 2], 2, output);
    }
}

/// Doubles the columns, between the rows `near` and `far`.
#[inline(always)]
pub(super) fn double_both<S: Simd>(simd: S, near: &[u8], far: &[u8], output: &mut [u8]) {
    for (index, output) in output.chunks_exact_mut(2 * S::u8s::LEN).enumerate() {
        let at = index * S::u8s::LEN;
        let taps =
            [mix(simd, near, far, at), mix(simd, near, far, at + 1), mix(simd, near, far, at + 2)];
        store_doubled::<S>(taps, [8, 7], 4, output);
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
        let [low, high] = mix(simd, near, far, index * S::u8s::LEN + 1);
        ((low + bias) >> 2).narrow((high + bias) >> 2).store_slice(output);
    }
}

/// Repeats each sample.
#[inline(always)]
pub(super) fn repeat<const TIMES: usize>(row: &[u8], output: &mut [u8]) {
    for (copies, &sample) in output.as_chunks_mut().0.iter_mut().zip(&row[1..]) {
        *copies = [sample; TIMES];
    }
}

#[inline(always)]
fn widen<S: Simd>(simd: S, row: &[u8], at: usize) -> [S::u16s; 2] {
    load(simd, row, at).widen().into()
}

#[inline(always)]
fn mix<S: Simd>(simd: S, near: &[u8], far: &[u8], at: usize) -> [S::u16s; 2] {
    let (near, far) = (widen(simd, near, at), widen(simd, far, at));
    [near[0] * 3 + far[0], near[1] * 3 + far[1]]
}

#[inline(always)]
fn store_doubled<S: Simd>(
    [left, middle, right]: [[S::u16s; 2]; 3],
    biases: [u16; 2],
    shift: u32,
    output: &mut [u8],
) {
    for half in 0..2 {
        let even = (middle[half] * 3 + left[half] + biases[0]) >> shift;
        let odd = (middle[half] * 3 + right[half] + biases[1]) >> shift;
        (even | odd << 8).to_bytes().store_slice(&mut output[half * S::u8s::LEN..][..S::u8s::LEN]);
    }
}
