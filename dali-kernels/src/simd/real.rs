//! The two types that kernels compute in.

use bytemuck::Pod;
use dali_core::{DType, Element};
use fearless_simd::prelude::*;

use super::square::transposed;
use super::{Lanes, Rows, Square, Stores};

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

    /// The columns of a square.
    #[inline(always)]
    fn columns<S: Lanes>(simd: S, rows: Rows<'_, Self>) -> Square<Vector<Self, S>> {
        transposed(simd, rows)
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

    /// Writes the lanes of `vectors` into `reals`, which is as long.
    #[inline(always)]
    fn store_reals<S: Lanes, const N: usize>(
        _simd: S,
        vectors: [Vector<Self, S>; N],
        reals: &mut [Self],
        _stores: Stores,
    ) {
        let lanes = Vector::<Self, S>::LEN;
        for (place, vector) in vectors.iter().enumerate() {
            vector.store_slice(&mut reals[place * lanes..][..lanes]);
        }
    }

    /// Rounds and saturates the lanes of `vectors` into `bytes`, which is as long.
    #[inline(always)]
    fn store_bytes<S: Lanes, const N: usize>(
        _simd: S,
        vectors: [Vector<Self, S>; N],
        bytes: &mut [u8],
        _stores: Stores,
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
    fn columns<S: Lanes>(simd: S, rows: Rows<'_, f32>) -> Square<S::f32s> {
        simd.columns(rows)
    }

    #[inline(always)]
    fn store_reals<S: Lanes, const N: usize>(
        simd: S,
        vectors: [S::f32s; N],
        reals: &mut [f32],
        stores: Stores,
    ) {
        let mut bytes = [S::u8s::splat(simd, 0); N];
        for place in 0..N {
            bytes[place] = vectors[place].bitcast();
        }
        stores.put(simd, bytes, reals);
    }

    #[inline(always)]
    fn store_bytes<S: Lanes, const N: usize>(
        simd: S,
        vectors: [S::f32s; N],
        bytes: &mut [u8],
        stores: Stores,
    ) {
        for first in (0..N).step_by(4) {
            let mut rounded = [S::i32s::splat(simd, 0); 4];
            for (to, from) in rounded.iter_mut().zip(&vectors[first..]) {
                // With 0.5 itself, the largest number below a half would round up. In this order
                // of operands, NaN passes through `min` and ends as 0.
                *to = S::f32s::splat(simd, 255.0).min(*from + 0.5f32.next_down()).to_int();
            }
            let len = (N - first).min(4) * S::f32s::LEN;
            let (packed, bytes) =
                (simd.pack_bytes(rounded), &mut bytes[first * S::f32s::LEN..][..len]);
            if N >= 4 {
                stores.put(simd, [packed], bytes);
            } else {
                bytes.copy_from_slice(&packed.as_slice()[..len]);
            }
        }
    }
}
