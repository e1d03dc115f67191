//! The path for any type and any order of axes: each row is gathered through a table of offsets.

use dali_core::{Element, Result, with_element};

use super::{Channel, Rows};
use crate::scratch::Scratch;
use crate::simd::{Real, dispatch};
use crate::tensors::cast::{narrow, widen};
use crate::{Cpu, View, ViewMut};

const OUTSIDE: u64 = u64::MAX;

pub(super) fn run<A: Real>(
    rows: &Rows<'_>,
    cpu: &Cpu,
    input: View<'_>,
    mut output: ViewMut<'_>,
) -> Result<()> {
    let (len, pixel_len) = (rows.row_len(), rows.interleaved.len);
    let mut offsets = Scratch::<u64>::new(&[len], &cpu.limits)?;
    for (x, pixel) in offsets.chunks_exact_mut(pixel_len).enumerate() {
        for (channel, offset) in pixel.iter_mut().enumerate() {
            let parts = rows.pixels.offset(x).zip(rows.interleaved.offset(channel));
            *offset = parts.map_or(OUTSIDE, |(pixel, channel)| (pixel + channel) as u64);
        }
    }
    let offsets = &offsets[..];
    let has_padding = offsets.contains(&OUTSIDE);
    let is_run = !has_padding && offsets.windows(2).all(|pair| pair[1] == pair[0] + 1);

    let mut buffers = Scratch::<A>::new(&[5, len], &cpu.limits)?;
    let [values, means, factors, shifts, fills] = cut(&mut buffers, len);
    let mut spread_channel = usize::MAX;
    rows.for_each(|place, row| {
        if std::mem::replace(&mut spread_channel, row.channel) != row.channel {
            let channels = rows.channels[row.channel..][..pixel_len].iter().cycle();
            for (at, &Channel { mean, factor, shift, fill }) in (0..len).zip(channels) {
                [means[at], factors[at], shifts[at], fills[at]] = [mean, factor, shift, fill].map(|x| A::from_f64(x.into()));
            }
        }
        let Some(start) = row.offset else { return narrow(cpu.isa, fills, output.part(place * len, len)) };
        if is_run {
            widen(cpu.isa, input.part(start + offsets[0] as usize, len), values);
        } else {
            gather(input, start, offsets, values);
        }
        dispatch!(cpu.isa, _simd => for (((value, &mean), &factor), &shift) in values.iter_mut().zip(&*means).zip(&*factors).zip(&*shifts) {
            *value = (*value - mean).fused(factor, shift);
        });
        if has_padding {
            (0..len).filter(|&at| offsets[at] == OUTSIDE).for_each(|at| values[at] = fills[at]);
        }
        narrow(cpu.isa, values, output.part(place * len, len));
    });
    Ok(())
}

fn cut<A, const N: usize>(buffer: &mut [A], len: usize) -> [&mut [A]; N] {
    let mut parts = buffer.chunks_exact_mut(len);
    std::array::from_fn(|_| parts.next().expect("the buffer has N parts"))
}

fn gather<A: Real>(input: View<'_>, start: usize, offsets: &[u64], values: &mut [A]) {
    with_element!(input.dtype, T => {
        for (value, &offset) in values.iter_mut().zip(offsets).filter(|(_, offset)| **offset != OUTSIDE) {
            let bytes = &input.bytes[(start + offset as usize) * size_of::<T>()..][..size_of::<T>()];
            *value = A::from_f64(Element::to_f64(bytemuck::checked::pod_read_unaligned::<T>(bytes)));
        }
    });
}
