//! The integer operations that portable SIMD lacks.

use fearless_simd::prelude::*;

use crate::Baseline;

/// The bytes in a block.
pub const BLOCK: usize = 16;

/// Operations that treat each 128 bits of a vector on their own. The defaults are for vectors of
/// that width.
pub trait Blocks: Simd {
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
    fn pack_halves(self, a: Self::i16s, b: Self::i16s) -> Self::i16s {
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
    fn scale(self, a: Self::i16s, fraction: impl SimdInto<Self::i16s, Self>) -> Self::i16s {
        let fraction: Self::i16s = fraction.simd_into(self);
        let (low, high) = a.widening_mul(fraction);
        ((low + (1 << 14)) >> 15).saturating_narrow((high + (1 << 14)) >> 15)
    }

    /// Loads each block from a place of its own: from `start`, and then every `stride` bytes.
    #[inline(always)]
    fn load_blocks(self, bytes: &[u8], start: usize, _stride: usize) -> Self::u8s {
        Self::u8s::from_slice(self, &bytes[start..start + BLOCK])
    }

    /// Stores the blocks in the same way.
    #[inline(always)]
    fn store_blocks(self, vector: Self::u8s, bytes: &mut [u8], start: usize, stride: usize) {
        for block in 0..Self::u8s::LEN / BLOCK {
            let at = start + block * stride;
            bytes[at..at + BLOCK].copy_from_slice(&vector.as_slice()[block * BLOCK..][..BLOCK]);
        }
    }

    /// Transposes squares of 4 by 4 elements of 32 bits.
    #[inline(always)]
    fn transpose_4(self, [a, b, c, d]: [Self::i16s; 4]) -> [Self::i16s; 4] {
        let ([ab0, ab1], [cd0, cd1]) = (self.zip::<32>(a, b), self.zip::<32>(c, d));
        let ([a, b], [c, d]) = (self.zip::<64>(ab0, cd0), self.zip::<64>(ab1, cd1));
        [a, b, c, d]
    }

    /// Transposes squares of 8 by 8 elements of 16 bits.
    #[inline(always)]
    fn transpose_8(self, [a, b, c, d, e, f, g, h]: [Self::i16s; 8]) -> [Self::i16s; 8] {
        let ([ab0, ab1], [cd0, cd1]) = (self.zip::<16>(a, b), self.zip::<16>(c, d));
        let ([ef0, ef1], [gh0, gh1]) = (self.zip::<16>(e, f), self.zip::<16>(g, h));
        let [a, b, c, d] = self.transpose_4([ab0, cd0, ef0, gh0]);
        let [e, f, g, h] = self.transpose_4([ab1, cd1, ef1, gh1]);
        [a, b, c, d, e, f, g, h]
    }
}

impl Blocks for Baseline {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{Avx2, Avx512, kernel, u8x16, u8x32, u8x64};

    #[inline(always)]
    fn two<S: Simd>(simd: S, bytes: &[u8], start: usize, stride: usize) -> u8x32<S> {
        let (first, second) =
            (&bytes[start..start + 16], &bytes[start + stride..start + stride + 16]);
        u8x16::from_slice(simd, first).combine(u8x16::from_slice(simd, second))
    }

    #[inline(always)]
    fn four<S: Simd>(simd: S, bytes: &[u8], start: usize, stride: usize) -> u8x64<S> {
        two(simd, bytes, start, stride).combine(two(simd, bytes, start + 2 * stride, stride))
    }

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
            $pack_words:ident, $pack_halves:ident, $weigh_pairs:ident, $scale:ident, $load:ident,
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
                fn pack_halves(self, a: Self::i16s, b: Self::i16s) -> Self::i16s {
                    call!($token, $raw, $pack_halves(self, a, b))
                }

                #[inline(always)]
                fn weigh_pairs(self, pairs: Self::u8s, weights: [u8; 2]) -> Self::u16s {
                    let weights = Self::u16s::splat(self, u16::from_le_bytes(weights));
                    call!($token, $raw, $weigh_pairs(self, pairs, weights))
                }

                #[inline(always)]
                fn scale(self, a: Self::i16s, fraction: impl SimdInto<Self::i16s, Self>) -> Self::i16s {
                    let fraction: Self::i16s = fraction.simd_into(self);
                    call!($token, $raw, $scale(self, a, fraction))
                }

                #[inline(always)]
                fn load_blocks(self, bytes: &[u8], start: usize, stride: usize) -> Self::u8s {
                    $load(self, bytes, start, stride)
                }
            }
        };
    }

    blocks!(
        Avx2, __m256i,
        _mm256_packs_epi32, _mm256_packus_epi16, _mm256_maddubs_epi16, _mm256_mulhrs_epi16, two,
        8 => [_mm256_unpacklo_epi8, _mm256_unpackhi_epi8],
        16 => [_mm256_unpacklo_epi16, _mm256_unpackhi_epi16],
        32 => [_mm256_unpacklo_epi32, _mm256_unpackhi_epi32],
        _ => [_mm256_unpacklo_epi64, _mm256_unpackhi_epi64],
    );

    blocks!(
        Avx512, __m512i,
        _mm512_packs_epi32, _mm512_packus_epi16, _mm512_maddubs_epi16, _mm512_mulhrs_epi16, four,
        8 => [_mm512_unpacklo_epi8, _mm512_unpackhi_epi8],
        16 => [_mm512_unpacklo_epi16, _mm512_unpackhi_epi16],
        32 => [_mm512_unpacklo_epi32, _mm512_unpackhi_epi32],
        _ => [_mm512_unpacklo_epi64, _mm512_unpackhi_epi64],
    );
}
