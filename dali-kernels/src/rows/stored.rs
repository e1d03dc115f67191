//! The two kinds of element that filters load and store directly.

use dali_core::Element;
use fearless_simd::prelude::*;

use crate::simd::{Lanes, Real, Stores, Vector};

/// An element in memory, which is an `A` in a register.
pub(super) trait Stored<A: Real>: Copy {
    fn to_real(self) -> A;
    fn from_real(real: A) -> Self;
    fn load<S: Lanes>(simd: S, elements: &[Self]) -> Vector<A, S>;
    fn store<S: Lanes, const N: usize>(
        simd: S,
        vectors: [Vector<A, S>; N],
        elements: &mut [Self],
        stores: Stores,
    );
}

impl<A: Real> Stored<A> for u8 {
    #[inline(always)]
    fn to_real(self) -> A {
        self.into()
    }

    #[inline(always)]
    fn from_real(real: A) -> Self {
        Self::from_f64(real.to_f64())
    }

    #[inline(always)]
    fn load<S: Lanes>(simd: S, elements: &[Self]) -> Vector<A, S> {
        A::load_bytes(simd, elements)
    }

    #[inline(always)]
    fn store<S: Lanes, const N: usize>(
        simd: S,
        vectors: [Vector<A, S>; N],
        elements: &mut [Self],
        stores: Stores,
    ) {
        A::store_bytes(simd, vectors, elements, stores);
    }
}

impl<A: Real> Stored<A> for A {
    #[inline(always)]
    fn to_real(self) -> A {
        self
    }

    #[inline(always)]
    fn from_real(real: A) -> Self {
        real
    }

    #[inline(always)]
    fn load<S: Lanes>(simd: S, elements: &[Self]) -> Vector<A, S> {
        Vector::<A, S>::from_slice(simd, elements)
    }

    #[inline(always)]
    fn store<S: Lanes, const N: usize>(
        simd: S,
        vectors: [Vector<A, S>; N],
        elements: &mut [Self],
        stores: Stores,
    ) {
        A::store_reals(simd, vectors, elements, stores);
    }
}
