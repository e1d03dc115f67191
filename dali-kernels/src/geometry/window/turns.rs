//! Strided copies that mirror or transpose small pixels, through byte shuffles.

use fearless_simd::prelude::*;

use crate::simd::{BLOCK, Lanes, Strided, prefetch};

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
    /// Copies pixels of `UNIT` bytes, at most 4, where `across` is `-UNIT`. `from` is the first one's place.
    #[inline(always)]
    pub fn mirror<S: Lanes, const UNIT: usize>(
        self,
        simd: S,
        input: &[u8],
        from: usize,
        output: &mut [u8],
    ) {
        let (width, len) = (S::u8s::LEN, self.columns * UNIT);
        // Triples do not fit a vector. Each swaps its ends, which are two bytes apart, and then all
        // bytes are reversed. Three vectors are whole pixels, and the first and last are left out.
        let (span, margin) = if UNIT == 3 { (3 * width, 3) } else { (width, 0) };
        let mut places = [S::u8s::splat(simd, 0); 3];
        for (part, places) in places.iter_mut().enumerate() {
            *places = S::u8s::from_fn(simd, |byte| ((part * width + byte) % 3) as u8);
        }
        for row in 0..self.rows {
            let start = from.wrapping_add_signed(row as isize * self.down) + UNIT - len;
            let (source, target) =
                (&input[start..][..len], &mut output[row * self.output_stride..][..len]);
            let Some(last) = len.checked_sub(span + 2 * margin) else {
                let pixels = target.chunks_exact_mut(UNIT).zip(source.rchunks_exact(UNIT));
                pixels.for_each(|(to, from)| to.copy_from_slice(from));
                continue;
            };
            for group in 0..=last.div_ceil(span) {
                let x = last.saturating_sub(group * span);
                let (source, target) =
                    (&source[x..][..span + 2 * margin], &mut target[last - x + margin..][..span]);
                for part in (0..span / width).rev() {
                    let at = margin + part * width;
                    let bytes = S::u8s::from_slice(simd, &source[at..][..width]);
                    let mirrored: S::u8s = match UNIT {
                        1 => bytes.reverse(),
                        2 => bytes.bitcast::<S::u16s>().reverse().bitcast(),
                        4 => bytes.bitcast::<S::u32s>().reverse().bitcast(),
                        _ => {
                            let later = S::u8s::from_slice(simd, &source[at + 2..][..width]);
                            let earlier = S::u8s::from_slice(simd, &source[at - 2..][..width]);
                            let bytes = places[part].simd_eq(0).select(later, bytes);
                            places[part].simd_eq(2).select(earlier, bytes).reverse()
                        }
                    };
                    mirrored.store_slice(&mut target[span - (part + 1) * width..][..width]);
                }
                // The processor does not foresee rows that are read backwards.
                let next = source.as_ptr().wrapping_offset(2 * self.down);
                (0..span).step_by(64).for_each(|at| prefetch(next.wrapping_add(at)));
            }
            target[..margin].copy_from_slice(&source[len - margin..]);
            target[len - margin..].copy_from_slice(&source[..margin]);
        }
    }

    /// The same where `down` is `UNIT` or `-UNIT`. Squares of 4 by 4 pixels are widened to words, and
    /// transposed.
    #[inline(always)]
    pub fn transpose<S: Lanes, const UNIT: usize>(
        self,
        simd: S,
        input: &[u8],
        from: usize,
        output: &mut [u8],
    ) {
        /// The rows that are written together, so that whole lines of the input are used.
        const TILE: usize = 64;
        let widen = S::u8s::from_fn(simd, |byte| {
            (byte % BLOCK / 4 * UNIT + (byte % 4).min(UNIT - 1)) as u8
        });
        let narrow = S::u8s::from_fn(simd, |byte| {
            ((byte % BLOCK / UNIT * 4 + byte % BLOCK % UNIT) % BLOCK) as u8
        });
        // Taking the output's rows from the last makes the input's pixels ascend.
        let (from, first, stride) = match self.down < 0 {
            true => (
                from - (self.rows - 1) * UNIT,
                (self.rows - 1) * self.output_stride,
                -(self.output_stride as isize),
            ),
            false => (from, 0, self.output_stride as isize),
        };
        let input = Strided::new(input, from, self.across, [self.columns, self.rows * UNIT]);
        let mut output = Strided::new_mut(output, first, stride, [self.rows, self.columns * UNIT]);
        // Each block takes four rows more. No load or store may pass the end of its row.
        let height = S::u8s::LEN / 4;
        let whole = |pixels: usize, step: usize| {
            ((pixels + 4) * UNIT).saturating_sub(BLOCK) / (step * UNIT) * step
        };
        let (rows, columns) = (whole(self.rows, height), whole(self.columns, 4));
        for tile in (0..rows).step_by(TILE) {
            let tile = tile..rows.min(tile + TILE);
            for column in (0..columns).step_by(4) {
                for (ahead, line) in
                    (8..12).flat_map(|ahead| (0..=UNIT).map(move |line| (ahead, line)))
                {
                    prefetch(input.address(column + ahead, tile.start * UNIT + 64 * line));
                }
                for top in tile.clone().step_by(height) {
                    let mut square = [S::i16s::splat(simd, 0); 4];
                    for (at, words) in square.iter_mut().enumerate() {
                        let bytes = input.get(column + at, top * UNIT, (height - 4) * UNIT + BLOCK);
                        *words = simd
                            .load_blocks(bytes, 0, 4 * UNIT)
                            .swizzle_dyn_within_blocks(widen)
                            .bitcast();
                    }
                    for (row, words) in simd.transpose_4(square).iter().enumerate() {
                        let bytes = words.bitcast::<S::u8s>().swizzle_dyn_within_blocks(narrow);
                        for (block, bytes) in bytes.as_slice().chunks_exact(BLOCK).enumerate() {
                            output
                                .get_mut(top + 4 * block + row, column * UNIT, BLOCK)
                                .copy_from_slice(bytes);
                        }
                    }
                }
            }
        }
        for row in 0..self.rows {
            for column in if row < rows { columns } else { 0 }..self.columns {
                output.get_mut(row, column * UNIT, UNIT).copy_from_slice(input.get(
                    column,
                    row * UNIT,
                    UNIT,
                ));
            }
        }
    }
}
