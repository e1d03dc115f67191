//! Linear interpolation of bytes, with a pixel in each lane. One load has both neighbours in a row.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;

use super::bordered::Bordered;
use super::planar::{Places, RUN};
use crate::simd::Lanes;

/// The bytes of a run, and of one store past it.
pub(super) const STAGED: usize = 4 * RUN + 16;

/// An instruction set.
pub(super) trait Pairs: Lanes {
    /// For each lane, the first four and the next four bytes at its offset.
    ///
    /// # Safety
    /// Each offset has eight bytes from it on.
    #[inline(always)]
    unsafe fn gather(self, bytes: &[u8], offsets: &[i32]) -> [Self::u32s; 2] {
        let half = Self::u64s::LEN;
        let (mut low, mut high) = (Self::u64s::splat(self, 0), Self::u64s::splat(self, 0));
        for lane in 0..half {
            // SAFETY: the caller's promise.
            (low[lane], high[lane]) =
                unsafe { (load(bytes, offsets[lane]), load(bytes, offsets[half + lane])) };
        }
        low.bitcast::<Self::u32s>().deinterleave(high.bitcast::<Self::u32s>()).into()
    }
}

/// # Safety
/// The offset has eight bytes from it on.
#[inline(always)]
unsafe fn load(bytes: &[u8], offset: i32) -> u64 {
    debug_assert!(offset as u32 as usize + 8 <= bytes.len());
    // SAFETY: the caller's promise.
    unsafe { bytes.as_ptr().add(offset as u32 as usize).cast::<u64>().read_unaligned() }
}

impl Pairs for crate::simd::Baseline {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{Avx2, Avx512};

    use super::{Pairs, load};

    /// # Safety
    /// As for [`Pairs::gather`].
    // The loads must be in here: words that are passed in go through the stack, and stall.
    #[inline]
    #[target_feature(enable = "avx2")]
    unsafe fn halves(bytes: &[u8], offsets: &[i32]) -> [__m256i; 2] {
        // SAFETY: the caller's promise.
        let w = |lane: usize| unsafe { load(bytes, offsets[lane]) } as i64;
        // In this order of words, no shuffle crosses the middle of a vector.
        let a = _mm256_castsi256_ps(_mm256_setr_epi64x(w(0), w(1), w(4), w(5)));
        let b = _mm256_castsi256_ps(_mm256_setr_epi64x(w(2), w(3), w(6), w(7)));
        [
            _mm256_castps_si256(_mm256_shuffle_ps::<0x88>(a, b)),
            _mm256_castps_si256(_mm256_shuffle_ps::<0xDD>(a, b)),
        ]
    }

    impl Pairs for Avx2 {
        #[inline(always)]
        unsafe fn gather(self, bytes: &[u8], offsets: &[i32]) -> [Self::u32s; 2] {
            // SAFETY: the token proves AVX2, and the caller promises the rest.
            let [first, next] = unsafe { halves(bytes, &offsets[..8]) };
            [first.simd_into(self), next.simd_into(self)]
        }
    }

    impl Pairs for Avx512 {}
}

/// Writes at least `len` pixels of `C` channels.
#[inline(always)]
pub(super) fn interpolate<S: Pairs, const C: usize>(
    simd: S,
    image: &Bordered,
    places: &Places,
    len: usize,
    staged: &mut [u8; STAGED],
) {
    let lanes = S::f32s::LEN;
    let (upper, lower) = (&image.bytes[..], &image.bytes[image.row_bytes..]);
    // Moves the first `C` bytes of each lane together, in each block of four lanes.
    let compact = S::u8s::from_fn(simd, |byte| ((byte % 16 / C * 4 + byte % 16 % C) % 16) as u8);
    for vector in 0..len.min(RUN).div_ceil(lanes) {
        let first = vector * lanes;
        let offsets = &places.offsets[first..][..lanes];
        // SAFETY: each offset is of a pixel above the last row, and the copy has eight bytes of slack.
        let (upper, lower) = unsafe { (simd.gather(upper, offsets), simd.gather(lower, offsets)) };
        let across = S::f32s::from_slice(simd, &places.fractions[0][first..][..lanes]);
        let down = S::f32s::from_slice(simd, &places.fractions[1][first..][..lanes]);
        let mut pixels = S::i32s::splat(simd, 0);
        for channel in 0..C {
            let top = mix::<S>(byte::<S>(upper, channel), byte::<S>(upper, C + channel), across);
            let bottom = mix::<S>(byte::<S>(lower, channel), byte::<S>(lower, C + channel), across);
            // With 0.5 itself, the largest number below a half would round up.
            let rounded: S::i32s = (mix::<S>(top, bottom, down) + 0.5f32.next_down()).to_int();
            pixels |= rounded << (8 * channel as u32);
        }
        let packed = pixels.bitcast::<S::u8s>().swizzle_dyn_within_blocks(compact);
        for block in 0..lanes / 4 {
            staged[(first + 4 * block) * C..][..16]
                .copy_from_slice(&packed.as_slice()[16 * block..][..16]);
        }
    }
}

#[inline(always)]
fn byte<S: Pairs>(words: [S::u32s; 2], index: usize) -> S::f32s {
    ((words[index / 4] >> (8 * (index % 4) as u32)) & 255).bitcast::<S::i32s>().to_float()
}

#[inline(always)]
fn mix<S: Pairs>(from: S::f32s, to: S::f32s, fraction: S::f32s) -> S::f32s {
    (to - from).mul_add_precise(fraction, from)
}
