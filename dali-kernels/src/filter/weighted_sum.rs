//! The inner loop of every filter: a weighted sum of shifted runs of one buffer.

use dali_core::Element;
use fearless_simd::prelude::*;

use super::{Sink, Source};
use crate::Isa;
use crate::simd::{Lanes, Real, Vector, dispatch};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Tap<A> {
    pub offset: usize,
    pub weight: A,
}

/// Sets `sink[i]` to the sum over `taps`, in their order, of `weight * source[offset + i]`.
pub(crate) fn weighted_sum<A: Real>(
    isa: Isa,
    source: Source<'_, A>,
    taps: &[Tap<A>],
    sink: Sink<'_, A>,
) {
    match (source, sink) {
        (Source::Bytes(from), Sink::Bytes(to)) => dispatch!(isa, simd => sum(simd, from, taps, to)),
        (Source::Bytes(from), Sink::Reals(to)) => dispatch!(isa, simd => sum(simd, from, taps, to)),
        (Source::Reals(from), Sink::Bytes(to)) => dispatch!(isa, simd => sum(simd, from, taps, to)),
        (Source::Reals(from), Sink::Reals(to)) => dispatch!(isa, simd => sum(simd, from, taps, to)),
    }
}

/// Fills `sink` from the start of `source`.
pub(crate) fn copy_row<A: Real>(isa: Isa, source: Source<'_, A>, sink: Sink<'_, A>) {
    weighted_sum(isa, source, &[Tap { offset: 0, weight: A::from(1u8) }], sink);
}

#[inline(always)]
fn sum<S: Lanes, A: Real, I: Stored<A>, O: Stored<A>>(
    simd: S,
    source: &[I],
    taps: &[Tap<A>],
    sink: &mut [O],
) {
    let (lanes, len) = (Vector::<A, S>::LEN, sink.len());
    if len < lanes {
        for (at, element) in sink.iter_mut().enumerate() {
            let mut total = source[taps[0].offset + at].to_real() * taps[0].weight;
            for tap in &taps[1..] {
                total = source[tap.offset + at].to_real().fused(tap.weight, total);
            }
            *element = O::from_real(total);
        }
        return;
    }
    let mut at = 0;
    // Eight independent sums hide the latency of the multiply-add.
    while at + 8 * lanes <= len {
        sum_vectors::<S, A, I, O, 8>(simd, source, taps, sink, at);
        at += 8 * lanes;
    }
    if at + 4 * lanes <= len {
        sum_vectors::<S, A, I, O, 4>(simd, source, taps, sink, at);
        at += 4 * lanes;
    }
    while at < len {
        sum_vectors::<S, A, I, O, 1>(simd, source, taps, sink, at.min(len - lanes));
        at += lanes;
    }
}

#[inline(always)]
fn sum_vectors<S: Lanes, A: Real, I: Stored<A>, O: Stored<A>, const N: usize>(
    simd: S,
    source: &[I],
    taps: &[Tap<A>],
    sink: &mut [O],
    at: usize,
) {
    let lanes = Vector::<A, S>::LEN;
    let source = &source[at..];
    let mut totals = [Vector::<A, S>::splat(simd, taps[0].weight); N];
    let run = &source[taps[0].offset..][..N * lanes];
    for (place, total) in totals.iter_mut().enumerate() {
        *total *= I::load(simd, &run[place * lanes..][..lanes]);
    }
    for tap in &taps[1..] {
        let weight = Vector::<A, S>::splat(simd, tap.weight);
        let run = &source[tap.offset..][..N * lanes];
        for (place, total) in totals.iter_mut().enumerate() {
            *total = I::load(simd, &run[place * lanes..][..lanes]).mul_add_precise(weight, *total);
        }
    }
    O::store(simd, totals, &mut sink[at..][..N * lanes]);
}

/// An element in memory, which is an `A` in a register.
trait Stored<A: Real>: Copy {
    fn to_real(self) -> A;
    fn from_real(real: A) -> Self;
    fn load<S: Lanes>(simd: S, elements: &[Self]) -> Vector<A, S>;
    fn store<S: Lanes, const N: usize>(simd: S, vectors: [Vector<A, S>; N], elements: &mut [Self]);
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
    fn store<S: Lanes, const N: usize>(simd: S, vectors: [Vector<A, S>; N], elements: &mut [Self]) {
        A::store_bytes(simd, vectors, elements);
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
    fn store<S: Lanes, const N: usize>(_: S, vectors: [Vector<A, S>; N], elements: &mut [Self]) {
        let lanes = Vector::<A, S>::LEN;
        for (place, vector) in vectors.iter().enumerate() {
            vector.store_slice(&mut elements[place * lanes..][..lanes]);
        }
    }
}
