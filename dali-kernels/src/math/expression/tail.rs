//! The last steps of an expression, where each is `f32` arithmetic on the one before. Their values
//! stay in the processor's registers, and go from there to the output.

use fearless_simd::prelude::*;

use super::Function::{self, *};
use crate::simd::{Ahead, Lanes, Real, Stores};

const VECTORS: usize = 8;
/// The elements that [`run`] takes a multiple of.
pub(super) const GROUP: usize = VECTORS * crate::simd::MAX_LANES;

/// One step. The value so far is its first operand, or with `swapped` its second.
#[derive(Clone, Copy)]
pub(super) struct Link<'a> {
    pub function: Function,
    pub swapped: bool,
    pub other: Other<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Other<'a> {
    Scalar(f32),
    Elements(&'a [f32]),
}

pub(super) fn takes(function: Function) -> bool {
    matches!(function, Add | Sub | Mul | Div | Min | Max)
}

/// Takes `start` through `links` into `output`. Meanwhile it fetches the bytes `ahead`.
#[inline(always)]
pub(super) fn run<S: Lanes>(
    simd: S,
    start: &[f32],
    links: &[Link<'_>],
    output: &mut [f32],
    stores: Stores,
    ahead: &[u8],
) {
    let (lanes, width) = (S::f32s::LEN, VECTORS * S::f32s::LEN);
    let mut ahead = Ahead::new(ahead, output.len() / width);
    for (group, (start, output)) in
        start.chunks_exact(width).zip(output.chunks_exact_mut(width)).enumerate()
    {
        ahead.fetch();
        let mut values = [S::f32s::splat(simd, 0.0); VECTORS];
        for (place, value) in values.iter_mut().enumerate() {
            *value = S::f32s::from_slice(simd, &start[place * lanes..][..lanes]);
        }
        for link in links {
            match link.other {
                Other::Scalar(other) => apply::<S>(
                    link,
                    &mut values,
                    #[inline(always)]
                    |_| S::f32s::splat(simd, other),
                ),
                Other::Elements(others) => {
                    let others = &others[group * width..][..width];
                    apply::<S>(
                        link,
                        &mut values,
                        #[inline(always)]
                        |place| S::f32s::from_slice(simd, &others[place * lanes..][..lanes]),
                    );
                }
            }
        }
        f32::store_reals(simd, values, output, stores);
    }
}

#[inline(always)]
fn apply<S: Lanes>(
    link: &Link<'_>,
    values: &mut [S::f32s; VECTORS],
    other: impl Fn(usize) -> S::f32s,
) {
    macro_rules! each {
        ($value:ident, $other:ident => $result:expr) => {
            for (place, value) in values.iter_mut().enumerate() {
                let ($value, $other) = (*value, other(place));
                *value = $result;
            }
        };
    }
    match (link.function, link.swapped) {
        (Add, _) => each!(a, b => a + b),
        (Mul, _) => each!(a, b => a * b),
        (Sub, false) => each!(a, b => a - b),
        (Sub, true) => each!(b, a => a - b),
        (Div, false) => each!(a, b => a / b),
        (Div, true) => each!(b, a => a / b),
        (Min, false) => each!(a, b => a.simd_lt(b).select(a, b)),
        (Min, true) => each!(b, a => a.simd_lt(b).select(a, b)),
        (_, false) => each!(a, b => a.simd_gt(b).select(a, b)),
        (_, true) => each!(b, a => a.simd_gt(b).select(a, b)),
    }
}
