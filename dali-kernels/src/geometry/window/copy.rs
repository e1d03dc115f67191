//! A strided copy on the CPU, as rows of units: runs of bytes that stay together.

use fearless_simd::prelude::*;
use fearless_simd::u8x16;

use super::turns::Sheet;
use super::{Axis, Block};
use crate::Isa;
use crate::simd::dispatch;

/// The bytes that one shuffle sees.
const WINDOW: usize = 16;

impl Block {
    /// `size` is the bytes of an element.
    pub(super) fn copy(&self, isa: Isa, size: usize, input: &[u8], output: &mut [u8]) {
        let (unit, axes) = match self.axes.split_last() {
            Some((&Axis { len, from: 1, to: 1 }, outer)) => (len * size, outer),
            _ => (size, &self.axes[..]),
        };
        let (&along, outer) = axes.split_last().unwrap_or((&Axis { len: 1, from: 1, to: 1 }, &[]));
        let row = Row {
            len: along.len,
            unit,
            from: along.from * size as isize,
            to: along.to as usize * size,
        };
        if self.turn(isa, size, row, outer, input, output) {
            return;
        }
        if let (Some((rows, sheets)), 0, true) =
            (outer.split_last(), row.from, (row.to, unit) == (1, 1))
            && rows.from == 0
        {
            return for_each_start(sheets, self.from, self.to, &mut |from, to| {
                let starts = output[to..].chunks_mut(rows.to as usize).take(rows.len);
                starts.for_each(|start| start[..row.len].fill(input[from]));
            });
        }
        let shuffle = row.shuffle();
        for_each_start(outer, self.from, self.to, &mut |from, to| {
            let (from, output) = (from * size, &mut output[to * size..]);
            match &shuffle {
                _ if row.from == 0 && row.to == unit => {
                    repeat(&input[from..][..unit], &mut output[..row.len * unit])
                }
                Some(shuffle) => {
                    dispatch!(isa, simd => row.shuffled(simd, shuffle, input, from, output))
                }
                None => row.unit_by_unit(0, input, from, output),
            }
        });
    }

    /// Does the copy if it mirrors or transposes small pixels, and says whether it did.
    fn turn(
        &self,
        isa: Isa,
        size: usize,
        row: Row,
        outer: &[Axis],
        input: &[u8],
        output: &mut [u8],
    ) -> bool {
        let (rows, sheets) = outer.split_last().unwrap_or((&Axis { len: 1, from: 0, to: 0 }, &[]));
        let (down, output_stride) = (rows.from * size as isize, rows.to as usize * size);
        let sheet =
            Sheet { rows: rows.len, columns: row.len, down, across: row.from, output_stride };
        let is_mirror = row.from == -(row.unit as isize);
        let is_transpose = down.unsigned_abs() == row.unit && row.from.unsigned_abs() >= WINDOW;
        if row.to != row.unit || row.unit > 4 || !(is_mirror || is_transpose) {
            return false;
        }
        for_each_start(sheets, self.from, self.to, &mut |from, to| {
            let (from, output) = (from * size, &mut output[to * size..]);
            macro_rules! by_unit {
                ($method:ident) => {
                    dispatch!(isa, simd => match row.unit {
                        1 => sheet.$method::<_, 1>(simd, input, from, output),
                        2 => sheet.$method::<_, 2>(simd, input, from, output),
                        3 => sheet.$method::<_, 3>(simd, input, from, output),
                        _ => sheet.$method::<_, 4>(simd, input, from, output),
                    })
                };
            }
            if is_mirror { by_unit!(mirror) } else { by_unit!(transpose) }
        });
        true
    }
}

pub(super) fn for_each_start(
    axes: &[Axis],
    from: usize,
    to: usize,
    visit: &mut dyn FnMut(usize, usize),
) {
    let Some((axis, inner)) = axes.split_first() else { return visit(from, to) };
    for index in 0..axis.len as isize {
        let (from, to) =
            (from.wrapping_add_signed(index * axis.from), to.wrapping_add_signed(index * axis.to));
        for_each_start(inner, from, to, visit);
    }
}

fn repeat(unit: &[u8], output: &mut [u8]) {
    if unit.iter().all(|&byte| byte == unit[0]) {
        return output.fill(unit[0]);
    }
    output[..unit.len()].copy_from_slice(unit);
    let mut done = unit.len();
    while done < output.len() {
        let more = done.min(output.len() - done);
        output.copy_within(..more, done);
        done += more;
    }
}

/// Sizes and strides are in bytes.
#[derive(Clone, Copy)]
struct Row {
    len: usize,
    unit: usize,
    from: isize,
    to: usize,
}

/// Brings together the units in one window of the input.
struct Shuffle {
    units: usize,
    /// The place in the window of the first of them.
    first: usize,
    indices: [u8; WINDOW],
}

impl Row {
    fn shuffle(&self) -> Option<Shuffle> {
        let stride = self.from.unsigned_abs();
        if self.to != self.unit || stride < self.unit || stride + self.unit > WINDOW {
            return None;
        }
        let units = (WINDOW - self.unit) / stride + 1;
        let first = if self.from < 0 { WINDOW - self.unit } else { 0 };
        let index = |byte: usize| {
            let unit = (byte / self.unit).min(units - 1) as isize;
            (first.wrapping_add_signed(unit * self.from) + byte % self.unit) as u8
        };
        Some(Shuffle { units, first, indices: std::array::from_fn(index) })
    }

    /// A store may write bytes of later units, but none past the row.
    #[inline(always)]
    fn shuffled<S: Simd>(
        &self,
        simd: S,
        shuffle: &Shuffle,
        input: &[u8],
        from: usize,
        output: &mut [u8],
    ) {
        let (indices, row_bytes) =
            (u8x16::from_slice(simd, &shuffle.indices), self.len * self.unit);
        let (mut done, mut start) = (0, from.wrapping_sub(shuffle.first));
        while let Some(to) =
            output[..row_bytes].get_mut(done * self.unit..done * self.unit + WINDOW)
            && let Some(window) = input.get(start..start.wrapping_add(WINDOW))
        {
            u8x16::from_slice(simd, window).swizzle_dyn_within_blocks(indices).store_slice(to);
            done += shuffle.units;
            start = start.wrapping_add_signed(shuffle.units as isize * self.from);
        }
        self.unit_by_unit(done, input, from, output);
    }

    fn unit_by_unit(&self, first: usize, input: &[u8], from: usize, output: &mut [u8]) {
        macro_rules! copy {
            ($unit:expr) => {
                for index in first..self.len {
                    let start = from.wrapping_add_signed(index as isize * self.from);
                    output[index * self.to..][..$unit].copy_from_slice(&input[start..][..$unit]);
                }
            };
        }
        // A constant size makes each copy a few moves.
        match self.unit {
            1 => copy!(1),
            2 => copy!(2),
            3 => copy!(3),
            4 => copy!(4),
            8 => copy!(8),
            12 => copy!(12),
            unit => copy!(unit),
        }
    }
}
