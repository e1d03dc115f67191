//! The few vector operations that are worth writing for each instruction set.
#![allow(unsafe_code)]

use fearless_simd::prelude::*;

use super::MAX_LANES;
use super::square::{Rows, Square, transposed};

/// An instruction set.
pub(crate) trait Lanes: dali_simd::Blocks {
    /// The parts of a vector that a byte shuffle cannot cross: 1 or 2.
    const WINDOWS: usize = 1;

    /// Loads each part from its own start, and shuffles it. Index 255 gives 0.
    #[inline(always)]
    fn shuffle_windows(self, bytes: &[u8], starts: [usize; 2], indices: Self::u8s) -> Self::u8s {
        Self::u8s::from_slice(self, &bytes[starts[0]..][..Self::u8s::LEN])
            .swizzle_dyn_precise(indices)
    }

    /// The columns of a square. It moves bits alone.
    #[inline(always)]
    fn columns(self, rows: Rows<'_, f32>) -> Square<Self::f32s> {
        transposed(self, rows)
    }

    /// Stores past the caches.
    ///
    /// # Safety
    /// `output` is one aligned vector, and a store fence comes before any other access to it.
    #[inline(always)]
    unsafe fn stream(self, vector: Self::u8s, output: &mut [u8]) {
        vector.store_slice(output);
    }

    /// Narrows each vector to bytes, saturating. Those past its lanes are unspecified.
    #[inline(always)]
    fn pack_rows(self, vectors: [Self::i32s; 4]) -> [[u8; MAX_LANES]; 4] {
        let (packed, mut rows) = (self.pack_bytes(vectors), [[0; MAX_LANES]; 4]);
        for (row, bytes) in rows.iter_mut().zip(packed.as_slice().chunks_exact(Self::i32s::LEN)) {
            row[..bytes.len()].copy_from_slice(bytes);
        }
        rows
    }

    /// Narrows four vectors to bytes, in order, saturating.
    #[inline(always)]
    fn pack_bytes(self, [a, b, c, d]: [Self::i32s; 4]) -> Self::u8s {
        let low = a.saturating_narrow(b).max(Self::i16s::splat(self, 0));
        let high = c.saturating_narrow(d).max(Self::i16s::splat(self, 0));
        low.bitcast::<Self::u16s>().saturating_narrow(high.bitcast())
    }
}

impl Lanes for super::Baseline {}

#[cfg(target_arch = "x86_64")]
mod x86 {
    use std::arch::x86_64::*;

    use fearless_simd::prelude::*;
    use fearless_simd::{Avx2, Avx512, f32x4, kernel, u8x16};

    use super::{Lanes, MAX_LANES, Rows, Square};

    // Transposes the left halves of four vectors, and the right halves.
    kernel!(
        #[inline(always)]
        fn transpose_halves(simd: Avx2, v: [__m256; 4]) -> [__m256; 4] {
            let (a, b) = (_mm256_unpacklo_ps(v[0], v[1]), _mm256_unpacklo_ps(v[2], v[3]));
            let (c, d) = (_mm256_unpackhi_ps(v[0], v[1]), _mm256_unpackhi_ps(v[2], v[3]));
            [
                _mm256_shuffle_ps::<0x44>(a, b),
                _mm256_shuffle_ps::<0xEE>(a, b),
                _mm256_shuffle_ps::<0x44>(c, d),
                _mm256_shuffle_ps::<0xEE>(c, d),
            ]
        }
    );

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

    kernel!(
        #[inline(always)]
        fn pack_pairs(simd: Avx2, v: [__m256i; 4]) -> [__m128i; 2] {
            let bytes =
                _mm256_packus_epi16(_mm256_packs_epi32(v[0], v[1]), _mm256_packs_epi32(v[2], v[3]));
            let (low, high) = (_mm256_castsi256_si128(bytes), _mm256_extracti128_si256::<1>(bytes));
            let (mut a, mut b) = (_mm_unpacklo_epi32(low, high), _mm_unpackhi_epi32(low, high));
            // SAFETY: it is empty. It keeps the compiler from choosing slow shuffles across the vector.
            unsafe {
                std::arch::asm!("/* {} {} */", inout(xmm_reg) a, inout(xmm_reg) b, options(pure, nomem, nostack, preserves_flags));
            }
            [a, b]
        }
    );

    kernel!(
        #[inline(always)]
        fn pack_quarters(simd: Avx512, v: [__m512i; 4]) -> __m512i {
            let mut bytes = pack_512(simd, v);
            // SAFETY: it is empty. It keeps the compiler from permuting once for each quarter.
            unsafe {
                std::arch::asm!("/* {} */", inout(zmm_reg) bytes, options(pure, nomem, nostack, preserves_flags));
            }
            bytes
        }
    );

    impl Lanes for Avx2 {
        const WINDOWS: usize = 2;

        #[inline(always)]
        fn pack_rows(self, [a, b, c, d]: [Self::i32s; 4]) -> [[u8; MAX_LANES]; 4] {
            let [[a, b], [c, d]]: [[f64; 2]; 2] =
                bytemuck::cast(pack_pairs(self, [a.into(), b.into(), c.into(), d.into()]));
            bytemuck::cast([[a, 0.0], [b, 0.0], [c, 0.0], [d, 0.0]])
        }

        // Shuffles across the middle of a vector are slow, so the loads do that part.
        #[inline(always)]
        fn columns(self, rows: Rows<'_, f32>) -> Square<Self::f32s> {
            let mut square = [Self::f32s::splat(self, 0.0); _];
            for left in [0, 4] {
                let mut pairs: [__m256; 4] = [square[0].into(); 4];
                for (row, pair) in pairs.iter_mut().enumerate() {
                    let upper = u8x16::from_slice(self, &rows.bytes(row)[4 * left..][..16]);
                    let lower = u8x16::from_slice(self, &rows.bytes(row + 4)[4 * left..][..16]);
                    *pair = upper
                        .bitcast::<f32x4<Self>>()
                        .combine(lower.bitcast::<f32x4<Self>>())
                        .into();
                }
                for (place, column) in transpose_halves(self, pairs).into_iter().enumerate() {
                    square[left + place] = column.simd_into(self);
                }
            }
            square
        }

        #[inline(always)]
        fn shuffle_windows(
            self,
            bytes: &[u8],
            starts: [usize; 2],
            indices: Self::u8s,
        ) -> Self::u8s {
            let low = u8x16::from_slice(self, &bytes[starts[0]..][..16]);
            low.combine(u8x16::from_slice(self, &bytes[starts[1]..][..16]))
                .swizzle_dyn_within_blocks(indices)
        }

        #[inline(always)]
        unsafe fn stream(self, vector: Self::u8s, output: &mut [u8]) {
            // SAFETY: the token proves AVX, and the caller promises the rest.
            unsafe { _mm256_stream_si256(output.as_mut_ptr().cast(), vector.into()) }
        }

        #[inline(always)]
        fn pack_bytes(self, [a, b, c, d]: [Self::i32s; 4]) -> Self::u8s {
            pack_256(self, [a.into(), b.into(), c.into(), d.into()]).simd_into(self)
        }
    }

    impl Lanes for Avx512 {
        #[inline(always)]
        fn pack_rows(self, [a, b, c, d]: [Self::i32s; 4]) -> [[u8; MAX_LANES]; 4] {
            let packed = pack_quarters(self, [a.into(), b.into(), c.into(), d.into()]);
            let (packed, mut rows): (Self::u8s, _) = (packed.simd_into(self), [[0; MAX_LANES]; 4]);
            packed.store_slice(rows.as_flattened_mut());
            rows
        }

        #[inline(always)]
        unsafe fn stream(self, vector: Self::u8s, output: &mut [u8]) {
            // SAFETY: the token proves AVX-512, and the caller promises the rest.
            unsafe { _mm512_stream_si512(output.as_mut_ptr().cast(), vector.into()) }
        }

        #[inline(always)]
        fn pack_bytes(self, [a, b, c, d]: [Self::i32s; 4]) -> Self::u8s {
            pack_512(self, [a.into(), b.into(), c.into(), d.into()]).simd_into(self)
        }
    }
}
