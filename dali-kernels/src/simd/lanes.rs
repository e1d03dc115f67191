//! The few vector operations that are worth writing for each instruction set.

use fearless_simd::prelude::*;

/// An instruction set.
pub(crate) trait Lanes: Simd {
    /// Narrows four vectors to bytes, in order, saturating.
    #[inline(always)]
    fn pack_bytes(self, [a, b, c, d]: [Self::i32s; 4]) -> Self::u8s {
        let low = a.saturating_narrow(b).max(Self::i16s::splat(self, 0));
        let high = c.saturating_narrow(d).max(Self::i16s::splat(self, 0));
        low.bitcast::<Self::u16s>().saturating_narrow(high.bitcast())
    }
}

impl Lanes for super::isa::Baseline {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{Avx2, Avx512, kernel};

    use super::Lanes;

    // The pack instructions work within 128-bit blocks, so one permutation restores the order.
    kernel!(
        #[inline(always)]
        fn pack_256(simd: Avx2, v: [__m256i; 4]) -> __m256i {
            let bytes =
                _mm256_packus_epi16(_mm256_packs_epi32(v[0], v[1]), _mm256_packs_epi32(v[2], v[3]));
            _mm256_permutevar8x32_epi32(bytes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7))
        }
    );

    kernel!(
        #[inline(always)]
        fn pack_512(simd: Avx512, v: [__m512i; 4]) -> __m512i {
            let bytes =
                _mm512_packus_epi16(_mm512_packs_epi32(v[0], v[1]), _mm512_packs_epi32(v[2], v[3]));
            _mm512_permutexvar_epi32(
                _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15),
                bytes,
            )
        }
    );

    impl Lanes for Avx2 {
        #[inline(always)]
        fn pack_bytes(self, [a, b, c, d]: [Self::i32s; 4]) -> Self::u8s {
            pack_256(self, [a.into(), b.into(), c.into(), d.into()]).simd_into(self)
        }
    }

    impl Lanes for Avx512 {
        #[inline(always)]
        fn pack_bytes(self, [a, b, c, d]: [Self::i32s; 4]) -> Self::u8s {
            pack_512(self, [a.into(), b.into(), c.into(), d.into()]).simd_into(self)
        }
    }
}
