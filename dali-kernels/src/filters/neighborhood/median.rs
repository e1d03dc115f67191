//! The median of each element's neighbours.

use dali_core::{DType, Result};
use fearless_simd::prelude::*;

use super::Neighborhood;
use crate::simd::{Lanes, dispatch};
use crate::{Cpu, View, ViewMut};

/// The bits to flip in an element so that its order is that of unsigned integers: if its highest
/// bit is clear, and if it is set.
pub(super) fn order_flips(dtype: DType) -> [u64; 2] {
    let sign = 1 << (8 * dtype.size() - 1);
    match dtype {
        _ if dtype.is_float() => [sign, sign | (sign - 1)],
        DType::I8 | DType::I16 | DType::I32 | DType::I64 => [sign, sign],
        _ => [0, 0],
    }
}

impl Neighborhood {
    /// Writes the middle value of each window, which has an odd number of them.
    pub fn median(&self, cpu: &Cpu, input: View<'_>, mut output: ViewMut<'_>) -> Result<()> {
        if output.bytes.is_empty() {
            return Ok(());
        }
        cpu.limits.sample_bytes(DType::U64, &self.window)?;
        let offsets: Vec<usize> = self.offsets().collect();
        let (row_len, stride, size) =
            (self.output_grid().row_len(), self.padded_row_len(), input.dtype.size());
        let on_bytes = input.dtype == DType::U8 && offsets.len() <= usize::from(u8::MAX);
        self.in_bands(cpu, input, &[0; 8][..size], &mut |band| {
            for (place, row) in band.rows.enumerate() {
                let from = &band.elements.bytes[place * stride * size..];
                let to = output.part(row * row_len, row_len).bytes;
                match size {
                    1 if on_bytes => dispatch!(cpu.isa, simd => of_bytes(simd, from, &offsets, to)),
                    1 => by_selection::<u8>(input.dtype, from, &offsets, to),
                    2 => by_selection::<u16>(input.dtype, from, &offsets, to),
                    4 => by_selection::<u32>(input.dtype, from, &offsets, to),
                    _ => by_selection::<u64>(input.dtype, from, &offsets, to),
                }
            }
        })
    }
}

fn by_selection<W: bytemuck::Pod + Into<u64>>(
    dtype: DType,
    from: &[u8],
    offsets: &[usize],
    to: &mut [u8],
) {
    let (from, flips) = (bytemuck::cast_slice::<u8, W>(from), order_flips(dtype));
    let key = |&word: &W| word.into() ^ flips[(word.into() >> (8 * size_of::<W>() - 1)) as usize];
    let mut window = Vec::with_capacity(offsets.len());
    for (at, to) in bytemuck::cast_slice_mut::<u8, W>(to).iter_mut().enumerate() {
        window.clear();
        window.extend(offsets.iter().map(|offset| from[at + offset]));
        *to = *window.select_nth_unstable_by_key(offsets.len() / 2, key).1;
    }
}

#[inline(always)]
fn of_bytes<S: Lanes>(simd: S, from: &[u8], offsets: &[usize], to: &mut [u8]) {
    match (offsets.first_chunk(), offsets.first_chunk(), offsets.len()) {
        (Some(offsets), _, 9) => each_vector(
            simd,
            from,
            offsets,
            to,
            #[inline(always)]
            |window| of_nine::<S>(window),
        ),
        (_, Some(offsets), 25) => each_vector(
            simd,
            from,
            offsets,
            to,
            #[inline(always)]
            |window| of_25::<S>(window),
        ),
        _ => {
            for (place, to) in to.chunks_mut(S::u8s::LEN).enumerate() {
                let medians = bit_by_bit(simd, &from[place * S::u8s::LEN..], offsets);
                to.copy_from_slice(&medians.as_slice()[..to.len()]);
            }
        }
    }
}

#[inline(always)]
fn each_vector<S: Lanes, const N: usize>(
    simd: S,
    from: &[u8],
    offsets: &[usize; N],
    to: &mut [u8],
    median: impl Fn([S::u8s; N]) -> S::u8s,
) {
    let (width, len) = (S::u8s::LEN, to.len());
    let last = len.saturating_sub(width);
    // Runs of one length need one check of bounds between them.
    let mut runs = [from; N];
    for tap in 0..N {
        runs[tap] = &from[offsets[tap]..][..last + width];
    }
    for vector in 0..len.div_ceil(width) {
        let (x, mut window) = (last.min(vector * width), [S::u8s::splat(simd, 0); N]);
        for tap in 0..N {
            window[tap] = S::u8s::from_slice(simd, &runs[tap][x..x + width]);
        }
        let medians = median(window);
        match to.get_mut(x..x + width) {
            Some(to) => medians.store_slice(to),
            None => to.copy_from_slice(&medians.as_slice()[..len]),
        }
    }
}

#[inline(always)]
fn load<S: Lanes>(simd: S, from: &[u8], offset: usize) -> S::u8s {
    S::u8s::from_slice(simd, &from[offset..][..S::u8s::LEN])
}

#[inline(always)]
fn of_three<S: Lanes>([a, b, c]: [S::u8s; 3]) -> S::u8s {
    a.min(b).max(a.max(b).min(c))
}

/// Of three sorted triples, it is the median of the highest low, the middle middle and the lowest high.
#[inline(always)]
fn of_nine<S: Lanes>([a, b, c, d, e, f, g, h, i]: [S::u8s; 9]) -> S::u8s {
    let low = a.min(b).min(c).max(d.min(e).min(f)).max(g.min(h).min(i));
    let high = a.max(b).max(c).min(d.max(e).max(f)).min(g.max(h).max(i));
    let middles = [of_three::<S>([a, b, c]), of_three::<S>([d, e, f]), of_three::<S>([g, h, i])];
    of_three::<S>([low, of_three::<S>(middles), high])
}

#[inline(always)]
fn sorted<S: Lanes>(mut five: [S::u8s; 5]) -> [S::u8s; 5] {
    macro_rules! order {
        ($(($a:literal, $b:literal))*) => {
            $((five[$a], five[$b]) = (five[$a].min(five[$b]), five[$a].max(five[$b]));)*
        };
    }
    order!((0, 1)(3, 4)(2, 4)(2, 3)(1, 4)(0, 3)(0, 2)(1, 3)(1, 2));
    five
}

/// In a square whose rows and columns are sorted, the median is on the middle diagonal or beside it.
/// The compiler drops the comparisons that only the other places need.
#[inline(always)]
fn of_25<S: Lanes>(window: [S::u8s; 25]) -> S::u8s {
    let rows = window.as_chunks::<5>().0;
    let [a, b, c] = [sorted::<S>(rows[0]), sorted::<S>(rows[1]), sorted::<S>(rows[2])];
    let [d, e] = [sorted::<S>(rows[3]), sorted::<S>(rows[4])];
    macro_rules! columns {
        ($($at:literal)*) => { [$(sorted::<S>([a[$at], b[$at], c[$at], d[$at], e[$at]])),*] };
    }
    let [a, b, c, d, e] = columns!(0 1 2 3 4);
    let low = a[3].max(b[2]).max(c[1]).max(d[0]);
    let high = b[4].min(c[3]).min(d[2]).min(e[1]);
    of_three::<S>([low, sorted::<S>([a[4], b[3], c[2], d[1], e[0]])[2], high])
}

/// The median is the largest value that more than half of the window reaches.
#[inline(always)]
fn bit_by_bit<S: Lanes>(simd: S, from: &[u8], offsets: &[usize]) -> S::u8s {
    let (zero, one) = (S::u8s::splat(simd, 0), S::u8s::splat(simd, 1));
    let mut median = zero;
    for bit in (0..8).rev() {
        let (guess, mut reaching) = (median | (1u8 << bit), zero);
        for &offset in offsets {
            reaching += load(simd, from, offset).simd_ge(guess).select(one, zero);
        }
        median = reaching.simd_gt((offsets.len() / 2) as u8).select(guess, median);
    }
    median
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Isa;

    /// Comparisons that are right for all zeros and ones are right for all values, and once the rows
    /// are sorted, only each row's number of ones is left to vary.
    #[test]
    fn the_network_for_25_is_right_for_every_input() {
        dispatch!(Isa::selected().unwrap(), simd => check_networks(simd));
    }

    fn check_networks<S: Lanes>(simd: S) {
        let vector = |is_one: bool| S::u8s::splat(simd, is_one.into());
        for bits in 0..32 {
            let five = sorted::<S>(std::array::from_fn(|at| vector(bits >> at & 1 == 1)));
            assert!(five.map(|it| it[0]).is_sorted());
        }
        for pattern in 0..6usize.pow(5) {
            let is_one = |at: usize| at % 5 < pattern / 6usize.pow(at as u32 / 5) % 6;
            let median = of_25::<S>(std::array::from_fn(|at| vector(is_one(at))));
            assert_eq!(median[0] == 1, (0..25).filter(|&at| is_one(at)).count() > 12);
        }
    }
}
