//! Squares of as many rows as a vector has lanes, and their transposition.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;

use super::{Lanes, MAX_LANES};

/// A vector for each lane. The rest of the array is unused.
pub(crate) type Square<V> = [V; MAX_LANES];

/// The rows of a square in memory, whose bounds are checked once for all.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a, T> {
    elements: &'a [T],
    stride: usize,
    side: usize,
}

#[inline(always)]
fn check(len: usize, stride: usize, side: usize) {
    assert!(
        (1..=MAX_LANES).contains(&side)
            && stride < usize::MAX / (2 * MAX_LANES)
            && (side - 1) * stride + side <= len
    );
}

impl<'a, T> Rows<'a, T> {
    #[inline(always)]
    pub fn new(elements: &'a [T], stride: usize, side: usize) -> Self {
        check(elements.len(), stride, side);
        Self { elements, stride, side }
    }

    #[inline(always)]
    pub fn get(self, row: usize) -> &'a [T] {
        assert!(row < self.side);
        // SAFETY: `new` has checked the end of the last row.
        unsafe { self.elements.get_unchecked(row * self.stride..row * self.stride + self.side) }
    }
}

#[inline(always)]
pub(crate) fn store_square<S: Lanes, V: SimdBase<S>>(
    square: &Square<V>,
    to: &mut [V::Element],
    stride: usize,
) {
    check(to.len(), stride, V::LEN);
    for (row, vector) in square[..V::LEN].iter().enumerate() {
        // SAFETY: the end of the last row has been checked.
        vector.store_slice(unsafe { to.get_unchecked_mut(row * stride..row * stride + V::LEN) });
    }
}

/// The columns of `rows`, on any instruction set.
#[inline(always)]
pub(super) fn transposed<S: Simd, V: SimdBase<S>>(
    simd: S,
    rows: Rows<'_, V::Element>,
) -> Square<V> {
    let mut square = [V::from_slice(simd, rows.get(0)); MAX_LANES];
    for (row, vector) in square[..V::LEN].iter_mut().enumerate() {
        *vector = V::from_slice(simd, rows.get(row));
    }
    // A perfect shuffle rotates the bits of an element's index by one, so log2(lanes) of them
    // swap row and column. Written as a loop, they would not stay in registers.
    square = shuffle(square);
    if V::LEN >= 4 {
        square = shuffle(square);
    }
    if V::LEN >= 8 {
        square = shuffle(square);
    }
    if V::LEN >= 16 {
        square = shuffle(square);
    }
    square
}

#[inline(always)]
fn shuffle<S: Simd, V: SimdBase<S>>(square: Square<V>) -> Square<V> {
    let (half, mut shuffled) = (V::LEN / 2, square);
    for row in 0..half {
        (shuffled[2 * row], shuffled[2 * row + 1]) = square[row].interleave(square[row + half]);
    }
    shuffled
}
