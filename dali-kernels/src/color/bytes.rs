//! The loop of the kernels from bytes to bytes, and the sorting of three interleaved channels.

use fearless_simd::prelude::*;

use crate::ViewMut;
use crate::simd::{Lanes, Stores};

/// Three of the widest vectors.
const LARGEST_GROUP: usize = 3 * 64;

/// Makes `OUT` vectors of the output from each `IN` vectors of the input. The last group is padded.
#[inline(always)]
pub(super) fn map_groups<S: Lanes, const IN: usize, const OUT: usize>(
    simd: S,
    input: &[u8],
    output: ViewMut<'_>,
    map: impl Fn(&[u8]) -> [S::u8s; OUT],
) {
    let stores = Stores::for_rows(&output, 0);
    let mut inputs = input.chunks_exact(IN * S::u8s::LEN);
    let mut outputs = output.bytes.chunks_exact_mut(OUT * S::u8s::LEN);
    for (from, to) in (&mut inputs).zip(&mut outputs) {
        stores.put(simd, map(from), to);
    }
    stores.finish();
    let (from, to) = (inputs.remainder(), outputs.into_remainder());
    if !to.is_empty() {
        let (mut padded, mut mapped) = ([0; LARGEST_GROUP], [0u8; LARGEST_GROUP]);
        padded[..from.len()].copy_from_slice(from);
        Stores::CACHED.put(simd, map(&padded[..IN * S::u8s::LEN]), &mut mapped);
        to.copy_from_slice(&mapped[..to.len()]);
    }
}

/// A vector's length is no multiple of 3, so in three consecutive vectors each lane meets each
/// channel once. Selections alone then sort the bytes by channel, though not by pixel.
#[derive(Clone, Copy)]
pub(super) struct Thirds<S: Lanes> {
    /// The lanes whose index leaves each remainder by 3.
    lanes: [<S::u8s as SimdBase<S>>::Mask; 3],
}

impl<S: Lanes> Thirds<S> {
    #[inline(always)]
    pub fn new(simd: S) -> Self {
        let remainders = S::u8s::from_fn(simd, |lane| (lane % 3) as u8);
        Self { lanes: [remainders.simd_eq(0), remainders.simd_eq(1), remainders.simd_eq(2)] }
    }

    /// The lanes in which the vector at `place` has `channel`.
    #[inline(always)]
    fn mask(&self, place: usize, channel: usize) -> <S::u8s as SimdBase<S>>::Mask {
        self.lanes[(channel + 2 * place * S::u8s::LEN) % 3]
    }

    /// One channel's bytes from three vectors of pixels.
    #[inline(always)]
    pub fn channel(&self, channel: usize, [first, second, third]: [S::u8s; 3]) -> S::u8s {
        self.mask(0, channel).select(first, self.mask(1, channel).select(second, third))
    }

    /// The vector of pixels at `place`, from the three channels.
    #[inline(always)]
    pub fn pixels_at(&self, place: usize, [red, green, blue]: [S::u8s; 3]) -> S::u8s {
        self.mask(place, 0).select(red, self.mask(place, 1).select(green, blue))
    }

    /// The inverse of [`channel`](Self::channel).
    #[inline(always)]
    pub fn pixels(&self, channels: [S::u8s; 3]) -> [S::u8s; 3] {
        [self.pixels_at(0, channels), self.pixels_at(1, channels), self.pixels_at(2, channels)]
    }

    /// The pixel that each lane of a sorted channel belongs to.
    #[inline(always)]
    pub fn order(&self, simd: S, channel: usize) -> S::u8s {
        self.channel(channel, owners(simd))
    }
}

/// The pixel that each byte of three vectors belongs to.
#[inline(always)]
pub(super) fn owners<S: Lanes>(simd: S) -> [S::u8s; 3] {
    let len = S::u8s::LEN;
    [
        S::u8s::from_fn(simd, |lane| (lane / 3) as u8),
        S::u8s::from_fn(simd, |lane| ((len + lane) / 3) as u8),
        S::u8s::from_fn(simd, |lane| ((2 * len + lane) / 3) as u8),
    ]
}

/// The vector that starts at `bytes[start]`.
#[inline(always)]
pub(super) fn load<S: Lanes>(simd: S, bytes: &[u8], start: usize) -> S::u8s {
    S::u8s::from_slice(simd, &bytes[start..][..S::u8s::LEN])
}
