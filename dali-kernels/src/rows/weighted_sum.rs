//! The inner loop of every filter: a weighted sum of shifted runs of one buffer.

use fearless_simd::prelude::*;

use super::stored::Stored;
use super::{Sink, Source};
use crate::Isa;
use crate::simd::{Lanes, Real, Stores, Vector, dispatch};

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
    final_sum(isa, source, taps, sink, Stores::CACHED);
}

/// As [`weighted_sum`], into a kernel's output.
pub(crate) fn final_sum<A: Real>(
    isa: Isa,
    source: Source<'_, A>,
    taps: &[Tap<A>],
    sink: Sink<'_, A>,
    stores: Stores,
) {
    match (source, sink) {
        (Source::Bytes(from), Sink::Bytes(to)) => {
            dispatch!(isa, simd => sum(simd, from, taps, to, stores))
        }
        (Source::Bytes(from), Sink::Reals(to)) => {
            dispatch!(isa, simd => sum(simd, from, taps, to, stores))
        }
        (Source::Reals(from), Sink::Bytes(to)) => {
            dispatch!(isa, simd => sum(simd, from, taps, to, stores))
        }
        (Source::Reals(from), Sink::Reals(to)) => {
            dispatch!(isa, simd => sum(simd, from, taps, to, stores))
        }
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
    stores: Stores,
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
    let mut at = match taps {
        _ if const { size_of::<A>() == 8 } => 0,
        [only] => sum_few(simd, source, [*only], sink, stores),
        [first, second] => sum_few(simd, source, [*first, *second], sink, stores),
        _ => 0,
    };
    // Eight independent sums hide the latency of the multiply-add.
    while at + 8 * lanes <= len {
        sum_vectors::<S, A, I, O, 8>(simd, source, taps, sink, stores, at);
        at += 8 * lanes;
    }
    if at + 4 * lanes <= len {
        sum_vectors::<S, A, I, O, 4>(simd, source, taps, sink, stores, at);
        at += 4 * lanes;
    }
    while at < len {
        sum_vectors::<S, A, I, O, 1>(simd, source, taps, sink, stores, at.min(len - lanes));
        at += lanes;
    }
}

/// Sums whole groups of vectors with the weights in registers, and gives the number of elements.
#[inline(always)]
fn sum_few<S: Lanes, A: Real, I: Stored<A>, O: Stored<A>, const TAPS: usize>(
    simd: S,
    source: &[I],
    taps: [Tap<A>; TAPS],
    sink: &mut [O],
    stores: Stores,
) -> usize {
    let (lanes, [first, last]) = (Vector::<A, S>::LEN, [taps[0], taps[TAPS - 1]]);
    let (width, len) = (8 * lanes, sink.len() / (8 * lanes) * (8 * lanes));
    let runs = |tap: Tap<A>| source[tap.offset..][..len].chunks_exact(width);
    for ((upper, lower), sink) in runs(first).zip(runs(last)).zip(sink.chunks_exact_mut(width)) {
        let mut totals = [Vector::<A, S>::splat(simd, first.weight); 8];
        for (place, total) in totals.iter_mut().enumerate() {
            *total *= I::load(simd, &upper[place * lanes..][..lanes]);
            if TAPS == 2 {
                let weight = Vector::<A, S>::splat(simd, last.weight);
                *total =
                    I::load(simd, &lower[place * lanes..][..lanes]).mul_add_precise(weight, *total);
            }
        }
        O::store(simd, totals, sink, stores);
    }
    len
}

#[inline(always)]
fn sum_vectors<S: Lanes, A: Real, I: Stored<A>, O: Stored<A>, const N: usize>(
    simd: S,
    source: &[I],
    taps: &[Tap<A>],
    sink: &mut [O],
    stores: Stores,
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
    O::store(simd, totals, &mut sink[at..][..N * lanes], stores);
}
