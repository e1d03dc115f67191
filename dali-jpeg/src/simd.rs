//! The operations that portable SIMD lacks.

use dali_simd::Baseline;
pub(crate) use dali_simd::{Token as Isa, dispatch};
use fearless_simd::prelude::*;

#[cfg(target_endian = "big")]
compile_error!("dali-jpeg reads pairs of bytes as little-endian words");

/// The bytes in the widest vector.
pub(crate) const MAX_VECTOR: usize = 64;

/// Operations that treat each 128 bits of a vector on their own. The defaults are for vectors of
/// that width.
pub(crate) trait Blocks: Simd {
    /// Interleaves elements of `BITS` bits: those of the low halves, then of the high halves.
    #[inline(always)]
    fn zip<const BITS: u32>(self, a: Self::i16s, b: Self::i16s) -> [Self::i16s; 2] {
        macro_rules! zip_as {
            ($vector:ty) => {{
                let (low, high) = a.bitcast::<$vector>().interleave(b.bitcast::<$vector>());
                [low.bitcast(), high.bitcast()]
            }};
        }
        match BITS {
            8 => zip_as!(Self::u8s),
            16 => zip_as!(Self::u16s),
            32 => zip_as!(Self::u32s),
            _ => zip_as!(Self::u64s),
        }
    }

    /// Narrows `a`, then `b`, saturating.
    #[inline(always)]
    fn pack_words(self, a: Self::i32s, b: Self::i32s) -> Self::i16s {
        a.saturating_narrow(b)
    }

    /// Narrows `a`, then `b`, to unsigned bytes, saturating.
    #[inline(always)]
    fn pack_bytes(self, a: Self::i16s, b: Self::i16s) -> Self::i16s {
        (a.saturating_sub(128).saturating_narrow(b.saturating_sub(128)) ^ i8::MIN).bitcast()
    }

    /// `a * first + b * second` for each pair of neighbours `(a, b)`, with small weights.
    #[inline(always)]
    fn weigh_pairs(self, pairs: Self::u8s, [first, second]: [u8; 2]) -> Self::u16s {
        let pairs: Self::u16s = pairs.bitcast();
        (pairs & 0xFF) * u16::from(first) + (pairs >> 8) * u16::from(second)
    }

    /// `a * fraction / 2^15`, with halves rounded up.
    #[inline(always)]
    fn scale(self, a: Self::i16s, fraction: i16) -> Self::i16s {
        let (low, high) = a.widening_mul(fraction);
        ((low + (1 << 14)) >> 15).saturating_narrow((high + (1 << 14)) >> 15)
    }
}

impl Blocks for Baseline {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{Avx2, Avx512, kernel};

    /// Calls an intrinsic that takes two vectors.
    macro_rules! call {
        ($token:ident, $raw:ident, $intrinsic:ident($simd:expr, $a:expr, $b:expr)) => {{
            kernel!(
                #[inline(always)]
                fn call(simd: $token, a: $raw, b: $raw) -> $raw {
                    $intrinsic(a, b)
                }
            );
            call($simd, $a.into(), $b.into()).simd_into($simd)
        }};
    }

    macro_rules! blocks {
        (
            $token:ident, $raw:ident,
            $pack_words:ident, $pack_bytes:ident, $weigh_pairs:ident, $scale:ident,
            $($bits:pat => [$low:ident, $high:ident],)*
        ) => {
            impl super::Blocks for $token {
                #[inline(always)]
                fn zip<const BITS: u32>(self, a: Self::i16s, b: Self::i16s) -> [Self::i16s; 2] {
                    match BITS {
                        $($bits => [
                            call!($token, $raw, $low(self, a, b)),
                            call!($token, $raw, $high(self, a, b)),
                        ],)*
                    }
                }

                #[inline(always)]
                fn pack_words(self, a: Self::i32s, b: Self::i32s) -> Self::i16s {
                    call!($token, $raw, $pack_words(self, a, b))
                }

                #[inline(always)]
                fn pack_bytes(self, a: Self::i16s, b: Self::i16s) -> Self::i16s {
                    call!($token, $raw, $pack_bytes(self, a, b))
                }

                #[inline(always)]
                fn weigh_pairs(self, pairs: Self::u8s, weights: [u8; 2]) -> Self::u16s {
                    let weights = Self::u16s::splat(self, u16::from_le_bytes(weights));
                    call!($token, $raw, $weigh_pairs(self, pairs, weights))
                }

                #[inline(always)]
                fn scale(self, a: Self::i16s, fraction: i16) -> Self::i16s {
                    call!($token, $raw, $scale(self, a, Self::i16s::splat(self, fraction)))
                }
            }
        };
    }

    blocks!(
        Avx2, __m256i,
        _mm256_packs_epi32, _mm256_packus_epi16, _mm256_maddubs_epi16, _mm256_mulhrs_epi16,
        8 => [_mm256_unpacklo_epi8, _mm256_unpackhi_epi8],
        16 => [_mm256_unpacklo_epi16, _mm256_unpackhi_epi16],
        32 => [_mm256_unpacklo_epi32, _mm256_unpackhi_epi32],
        _ => [_mm256_unpacklo_epi64, _mm256_unpackhi_epi64],
    );

    blocks!(
        Avx512, __m512i,
        _mm512_packs_epi32, _mm512_packus_epi16, _mm512_maddubs_epi16, _mm512_mulhrs_epi16,
        8 => [_mm512_unpacklo_epi8, _mm512_unpackhi_epi8],
        16 => [_mm512_unpacklo_epi16, _mm512_unpackhi_epi16],
        32 => [_mm512_unpacklo_epi32, _mm512_unpackhi_epi32],
        _ => [_mm512_unpacklo_epi64, _mm512_unpackhi_epi64],
    );
}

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
