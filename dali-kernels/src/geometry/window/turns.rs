//! Strided copies that mirror or transpose small pixels, through byte shuffles.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use crate::simd::{BLOCK, Lanes, prefetch_all};

/// Rows of pixels. The output's pixels lie end to end. Strides are in bytes.
#[derive(Clone, Copy)]
pub(super) struct Sheet {
    pub rows: usize,
    pub columns: usize,
    /// The input's strides from row to row of the output, and from column to column.
    pub down: isize,
    pub across: isize,
    pub output_stride: usize,
}

impl Sheet {
    /// Copies pixels of `UNIT` bytes, where `across` is `-UNIT`. `from` is the first one's place.
    #[inline(always)]
    pub fn mirror<S: Lanes, const UNIT: usize>(
        self,
        simd: S,
        input: &[u8],
        from: usize,
        output: &mut [u8],
    ) {
        const TOGETHER: usize = 4;
        let (step, len) = (BLOCK / UNIT * UNIT, self.columns * UNIT);
        let order = u8x16::from_fn(simd, |byte| {
            (BLOCK + byte % UNIT).wrapping_sub((byte / UNIT + 1) * UNIT) as u8 % 16
        });
        // A store's last bytes belong to the next pixel, which replaces them.
        let span = (TOGETHER - 1) * step + BLOCK;
        for row in 0..self.rows {
            let start = from.wrapping_add_signed(row as isize * self.down) + UNIT - len;
            let (source, target) =
                (&input[start..][..len], &mut output[row * self.output_stride..][..len]);
            // The processor does not foresee rows that are read backwards.
            let next = start.wrapping_add_signed(2 * self.down);
            prefetch_all(input.get(next..next.wrapping_add(len)).unwrap_or_default());
            let mut done = 0;
            while done + span <= len {
                let (source, target) =
                    (&source[len - done - span..][..span], &mut target[done..][..span]);
                for part in 0..TOGETHER {
                    let bytes =
                        u8x16::from_slice(simd, &source[span - part * step - BLOCK..][..BLOCK]);
                    bytes
                        .swizzle_dyn_within_blocks(order)
                        .store_slice(&mut target[part * step..][..BLOCK]);
                }
                done += TOGETHER * step;
            }
            for (to, from) in
                target[done..].chunks_exact_mut(UNIT).zip(source[..len - done].rchunks_exact(UNIT))
            {
                to.copy_from_slice(from);
            }
        }
    }

    /// The same where `down` is `UNIT` or `-UNIT`, and `UNIT` is at most 4. Squares of 4 by 4 pixels
    /// are widened to words, and transposed.
    #[inline(always)]
    pub fn transpose<S: Lanes, const UNIT: usize>(
        self,
        simd: S,
        input: &[u8],
        from: usize,
        output: &mut [u8],
    ) {
        /// The columns that are written together, so that the lines that they read stay in the cache.
        const STRIP: usize = 128;
        let is_upwards = self.down < 0;
        let widen = S::u8s::from_fn(simd, |byte| {
            let (pixel, part) = (byte % BLOCK / 4, (byte % 4).min(UNIT - 1));
            ((if is_upwards { 3 - pixel } else { pixel }) * UNIT + part) as u8
        });
        let narrow = S::u8s::from_fn(simd, |byte| {
            ((byte % BLOCK / UNIT * 4 + byte % BLOCK % UNIT) % BLOCK) as u8
        });
        let place = |row: usize, column: usize| {
            from.wrapping_add_signed(row as isize * self.down + column as isize * self.across)
        };
        let one_by_one =
            |rows: std::ops::Range<usize>, columns: std::ops::Range<usize>, output: &mut [u8]| {
                for row in rows {
                    for column in columns.clone() {
                        let to = &mut output[row * self.output_stride + column * UNIT..][..UNIT];
                        to.copy_from_slice(&input[place(row, column)..][..UNIT]);
                    }
                }
            };
        // Each block takes four rows more. A store may not pass the end of its row.
        let height = S::u8s::LEN / 4;
        let rows = self.rows / height * height;
        let columns = (self.columns * UNIT + 4 * UNIT).saturating_sub(BLOCK) / (4 * UNIT) * 4;
        let reach = (height - 4) * UNIT + BLOCK;
        for left in (0..columns).step_by(STRIP) {
            for top in (0..rows).step_by(height) {
                let lowest = if is_upwards { top + height - 1 } else { top };
                let (first, stride) = match is_upwards {
                    true => (top + height - 4, (4 * self.output_stride).wrapping_neg()),
                    false => (top, 4 * self.output_stride),
                };
                for column in (left..columns.min(left + STRIP)).step_by(4) {
                    let starts: [usize; 4] = std::array::from_fn(|at| place(lowest, column + at));
                    if starts[0].max(starts[3]) + reach > input.len() {
                        one_by_one(top..top + height, column..column + 4, output);
                        continue;
                    }
                    let mut square = [S::i16s::splat(simd, 0); 4];
                    for (words, start) in square.iter_mut().zip(starts) {
                        let bytes = simd.load_blocks(&input[start..start + reach], 0, 4 * UNIT);
                        *words = bytes.swizzle_dyn_within_blocks(widen).bitcast();
                    }
                    for (row, words) in simd.transpose_4(square).iter().enumerate() {
                        let bytes = words.bitcast::<S::u8s>().swizzle_dyn_within_blocks(narrow);
                        simd.store_blocks(
                            bytes,
                            output,
                            (first + row) * self.output_stride + column * UNIT,
                            stride,
                        );
                    }
                }
            }
        }
        one_by_one(0..rows, columns..self.columns, output);
        one_by_one(rows..self.rows, 0..self.columns, output);
    }
}
