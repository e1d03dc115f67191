//! Small helpers on vectors.

pub(crate) use dali_simd::{Blocks, Token as Isa, dispatch};
use fearless_simd::prelude::*;

#[cfg(target_endian = "big")]
compile_error!("dali-jpeg reads pairs of bytes as little-endian words");

/// The bytes in the widest vector.
pub(crate) const MAX_VECTOR: usize = 64;

/// `a * first + b * second` for each pair of neighbours `(a, b)`.
#[inline(always)]
pub(crate) fn dot<S: Simd>(simd: S, pairs: S::i16s, [first, second]: [i16; 2]) -> S::i32s {
    let factors = i32::from(second) << 16 | i32::from(first as u16);
    pairs.pairwise_dot_product(S::i32s::splat(simd, factors).bitcast::<S::i16s>())
}

/// The vector that starts at `at`.
#[inline(always)]
pub(crate) fn load<S: Simd>(simd: S, bytes: &[u8], at: usize) -> S::u8s {
    S::u8s::from_slice(simd, &bytes[at..at + S::u8s::LEN])
}

/// A slice of at least `len` elements that starts on a cache line, and has whatever `buffer` held.
pub(crate) fn aligned<T: Copy + Default>(buffer: &mut Vec<T>, len: usize) -> &mut [T] {
    if buffer.len() < len + MAX_VECTOR {
        buffer.resize(len + MAX_VECTOR, T::default());
    }
    let start = buffer.as_ptr().align_offset(MAX_VECTOR).min(MAX_VECTOR);
    &mut buffer[start..]
}
