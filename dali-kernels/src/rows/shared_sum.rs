//! Weighted sums of several output rows at once, which load each input row once for all.

use fearless_simd::prelude::*;

use super::Sink;
use super::stored::Stored;
use crate::Isa;
use crate::simd::{Ahead, Lanes, Real, Stores, Vector, dispatch};

/// The output rows. With `VECTORS` of each, the sums and weights just fill AVX2's registers.
pub(crate) const SHARED_ROWS: usize = 3;
const VECTORS: usize = 4;

/// An input row, and its weight in each output row.
#[derive(Clone, Copy)]
pub(crate) struct SharedTap<A> {
    pub offset: usize,
    weights: [A; SHARED_ROWS],
    /// A bit for each output row that uses it.
    users: u8,
}

impl<A: Real> SharedTap<A> {
    pub fn new(offset: usize, weights: [Option<f64>; SHARED_ROWS]) -> Self {
        let users =
            weights.iter().rev().fold(0, |bits, weight| bits << 1 | u8::from(weight.is_some()));
        Self { offset, weights: weights.map(|weight| A::from_f64(weight.unwrap_or(0.0))), users }
    }

    /// Whether [`shared_sum`] takes rows of `len` elements.
    pub fn suits(isa: Isa, len: usize) -> bool {
        size_of::<A>() == 4 && len >= VECTORS * isa.lanes::<A>()
    }
}

/// Gives each of the rows in `sink` the bits that [`weighted_sum`](super::weighted_sum) gives for
/// its own taps. Meanwhile it fetches the bytes `ahead`.
pub(crate) fn shared_sum<A: Real>(
    isa: Isa,
    source: &[A],
    taps: &[SharedTap<A>],
    sink: Sink<'_, A>,
    stores: Stores,
    ahead: &[u8],
) {
    if const { size_of::<A>() == 4 } {
        match sink {
            Sink::Bytes(to) => dispatch!(isa, simd => sum(simd, source, taps, to, stores, ahead)),
            Sink::Reals(to) => dispatch!(isa, simd => sum(simd, source, taps, to, stores, ahead)),
        }
    } else {
        unreachable!("the caller asks `suits` first");
    }
}

type Totals<A, S> = [[Vector<A, S>; VECTORS]; SHARED_ROWS];

#[inline(always)]
fn sum<S: Lanes, A: Real, O: Stored<A>>(
    simd: S,
    source: &[A],
    taps: &[SharedTap<A>],
    sink: &mut [O],
    stores: Stores,
    ahead: &[u8],
) {
    let (width, len) = (VECTORS * Vector::<A, S>::LEN, sink.len() / SHARED_ROWS);
    let mut ahead = Ahead::new(ahead, len / width);
    for block in 0..len.div_ceil(width) {
        ahead.fetch();
        // The last block overlaps the one before it.
        let at = (block * width).min(len - width);
        let source = &source[at..];
        // One comparison for each tap then stands for both of a slice's.
        let last_start = source.len().checked_sub(width).expect("a block fits");
        let mut totals = [[Vector::<A, S>::splat(simd, A::from_f64(-0.0)); VECTORS]; SHARED_ROWS];
        for tap in taps {
            assert!(tap.offset <= last_start);
            let run = &source[tap.offset..][..width];
            if tap.users == 0b111 {
                add::<S, A, 0b111>(simd, run, tap, &mut totals);
                continue;
            }
            if tap.users & 1 != 0 {
                add::<S, A, 1>(simd, run, tap, &mut totals);
            }
            if tap.users & 2 != 0 {
                add::<S, A, 2>(simd, run, tap, &mut totals);
            }
            if tap.users & 4 != 0 {
                add::<S, A, 4>(simd, run, tap, &mut totals);
            }
        }
        O::store(simd, totals[0], &mut sink[at..][..width], stores);
        O::store(simd, totals[1], &mut sink[len + at..][..width], stores);
        O::store(simd, totals[2], &mut sink[2 * len + at..][..width], stores);
    }
}

#[inline(always)]
fn add<S: Lanes, A: Real, const USERS: u8>(
    simd: S,
    run: &[A],
    tap: &SharedTap<A>,
    totals: &mut Totals<A, S>,
) {
    let lanes = Vector::<A, S>::LEN;
    for place in 0..VECTORS {
        let value = Vector::<A, S>::from_slice(simd, &run[place * lanes..][..lanes]);
        for (row, totals) in totals.iter_mut().enumerate() {
            if USERS >> row & 1 != 0 {
                totals[place] = value
                    .mul_add_precise(Vector::<A, S>::splat(simd, tap.weights[row]), totals[place]);
            }
        }
    }
}
