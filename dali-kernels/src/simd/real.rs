//! The two types that kernels compute in.

use bytemuck::Pod;
use dali_core::{DType, Element};
use fearless_simd::prelude::*;

use super::Lanes;

/// The widest vector of `A` in the instruction set `S`.
pub(crate) type Vector<A, S> = <A as SimdFloatElement>::Native<S>;

/// `f32` or `f64`.
pub(crate) trait Real: SimdFloatElement + Element + Pod + From<u8> {
    /// `self * factor + addend`, rounded once.
    fn fused(self, factor: Self, addend: Self) -> Self;

    /// Whether every value of `dtype` is a value of this type.
    fn holds(dtype: DType) -> bool {
        dtype == Self::DTYPE || dtype.size() < size_of::<Self>()
    }

    /// Converts as many bytes as there are lanes.
    #[inline(always)]
    fn load_bytes<S: Lanes>(simd: S, bytes: &[u8]) -> Vector<Self, S> {
        let mut vector = Vector::<Self, S>::splat(simd, Self::default());
        for (lane, &byte) in vector.as_mut_slice().iter_mut().zip(bytes) {
            *lane = byte.into();
        }
        vector
    }

    /// Rounds and saturates the lanes of `vectors` into `bytes`, which is as long.
    #[inline(always)]
    fn store_bytes<S: Lanes, const N: usize>(
        _simd: S,
        vectors: [Vector<Self, S>; N],
        bytes: &mut [u8],
    ) {
        let lanes = vectors.iter().flat_map(|vector| vector.as_slice());
        bytes.iter_mut().zip(lanes).for_each(|(byte, lane)| *byte = u8::from_f64(lane.to_f64()));
    }
}

impl Real for f64 {
    #[inline(always)]
    fn fused(self, factor: Self, addend: Self) -> Self {
        self.mul_add(factor, addend)
    }
}

impl Real for f32 {
    #[inline(always)]
    fn fused(self, factor: Self, addend: Self) -> Self {
        self.mul_add(factor, addend)
    }

    #[inline(always)]
    fn store_bytes<S: Lanes, const N: usize>(simd: S, vectors: [S::f32s; N], bytes: &mut [u8]) {
        for first in (0..N).step_by(4) {
            let mut rounded = [S::i32s::splat(simd, 0); 4];
            for (to, from) in rounded.iter_mut().zip(&vectors[first..]) {
                // With 0.5 itself, the largest number below a half would round up. In this order
                // of operands, NaN passes through `min` and ends as 0.
                *to = S::f32s::splat(simd, 255.0).min(*from + 0.5f32.next_down()).to_int();
            }
            let len = (N - first).min(4) * S::f32s::LEN;
            bytes[first * S::f32s::LEN..][..len]
                .copy_from_slice(&simd.pack_bytes(rounded).as_slice()[..len]);
        }
    }
}
