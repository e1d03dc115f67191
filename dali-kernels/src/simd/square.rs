//! Squares of as many rows as a vector has lanes, and their transposition.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use bytemuck::Pod;
use fearless_simd::prelude::*;

use super::{Lanes, MAX_LANES};

/// A vector for each lane. The rest of the array is unused.
pub(crate) type Square<V> = [V; MAX_LANES];

/// The rows of a square of `T` in memory, whose bounds are checked once for all.
#[derive(Clone, Copy)]
pub(crate) struct Rows<'a, T> {
    bytes: &'a [u8],
    stride: usize,
    side: usize,
    element: PhantomData<T>,
}

#[inline(always)]
fn check(len: usize, stride: usize, side: usize, row_len: usize) {
    assert!(
        (1..=MAX_LANES).contains(&side)
            && stride < usize::MAX / (2 * MAX_LANES)
            && (side - 1) * stride + row_len <= len
    );
}

impl<'a, T: Pod> Rows<'a, T> {
    #[inline(always)]
    pub fn new(elements: &'a [T], stride: usize, side: usize) -> Self {
        Self::unaligned(bytemuck::cast_slice(elements), stride * size_of::<T>(), side)
    }

    /// Here `stride` counts bytes.
    #[inline(always)]
    pub fn unaligned(bytes: &'a [u8], stride: usize, side: usize) -> Self {
        check(bytes.len(), stride, side, side * size_of::<T>());
        Self { bytes, stride, side, element: PhantomData }
    }

    #[inline(always)]
    pub fn bytes(self, row: usize) -> &'a [u8] {
        assert!(row < self.side);
        let start = row * self.stride;
        // SAFETY: `unaligned` has checked the end of the last row.
        unsafe { self.bytes.get_unchecked(start..start + self.side * size_of::<T>()) }
    }
}

#[inline(always)]
pub(crate) fn store_square<S: Lanes, V: SimdBase<S>>(
    square: &Square<V>,
    to: &mut [V::Element],
    stride: usize,
) {
    check(to.len(), stride, V::LEN, V::LEN);
    for (row, vector) in square[..V::LEN].iter().enumerate() {
        // SAFETY: the end of the last row has been checked.
        vector.store_slice(unsafe { to.get_unchecked_mut(row * stride..row * stride + V::LEN) });
    }
}

/// The columns of `rows`, on any instruction set.
#[inline(always)]
pub(super) fn transposed<S: Simd, V: SimdBase<S, Element: Pod>>(
    simd: S,
    rows: Rows<'_, V::Element>,
) -> Square<V> {
    let mut square = [V::ByteVector::from_slice(simd, rows.bytes(0)).bitcast::<V>(); MAX_LANES];
    for (row, vector) in square[..V::LEN].iter_mut().enumerate() {
        *vector = V::ByteVector::from_slice(simd, rows.bytes(row)).bitcast();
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
