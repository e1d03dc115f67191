//! The path for 8-bit images. One byte shuffle picks the pixels of a vector, reverses them,
//! separates or pads their channels, and widens them.

use dali_core::{DType, Result};
use fearless_simd::prelude::*;

use super::{Channel, Rows};
use crate::scratch::Scratch;
use crate::simd::{Lanes, PICK_SLACK, Picks, Stores, dispatch};
use crate::tensors::cast::narrow;
use crate::{Cpu, ViewMut};

/// Whether the source of one vector of output always lies within one vector of bytes.
pub(super) fn applies(rows: &Rows<'_>) -> bool {
    let Rows { pixels, interleaved, .. } = rows;
    let compact_pixels =
        interleaved.len == 1 || (interleaved.len <= 4 && interleaved.input_stride == 1);
    cfg!(target_endian = "little")
        && compact_pixels
        && pixels.input_stride <= 4
        && pixels.is_inside()
}

pub(super) fn run(rows: &Rows<'_>, cpu: &Cpu, input: &[u8], mut output: ViewMut<'_>) -> Result<()> {
    let len = rows.row_len();
    let (stores, is_direct) = (Stores::for_rows(&output, len), output.dtype == DType::F32);
    let mut reals = Scratch::<f32>::new(&[if is_direct { 0 } else { len }], &cpu.limits)?;
    let mut padded = Scratch::<u8>::new(
        &[rows.pixels.len * rows.pixels.input_stride + 2 * PICK_SLACK],
        &cpu.limits,
    )?;
    dispatch!(cpu.isa, simd => {
        let mut writer = RowWriter::new(simd, rows, &mut padded);
        rows.for_each(#[inline(always)] |place, row| {
            let mut output = output.part(place * len, len);
            let (target, stores) = if is_direct { (bytemuck::cast_slice_mut(output.bytes), stores) } else { (&mut reals[..], Stores::CACHED) };
            writer.write(input, row, target, stores);
            if !is_direct {
                narrow(cpu.isa, &reals, output.part(0, len));
            }
        });
    });
    stores.finish();
    Ok(())
}

struct RowWriter<'a, S: Lanes> {
    simd: S,
    rows: &'a Rows<'a>,
    /// The pixels in one vector.
    group: usize,
    picks: Picks<S>,
    /// For a row that is too near the input's end to be read in whole vectors.
    padded: &'a mut [u8],
    /// The channel that the three vectors below start with.
    channel: usize,
    mean: S::f32s,
    factor: S::f32s,
    shift: S::f32s,
}

impl<'a, S: Lanes> RowWriter<'a, S> {
    #[inline(always)]
    fn new(simd: S, rows: &'a Rows<'a>, padded: &'a mut [u8]) -> Self {
        let Rows { pixels, interleaved, .. } = rows;
        let group = (S::f32s::LEN / interleaved.len).min(pixels.len);
        let mut sources = [None; crate::simd::MAX_LANES];
        for pixel in 0..group {
            let source = if pixels.flip { group - 1 - pixel } else { pixel };
            for channel in 0..interleaved.len.min(interleaved.input_len) {
                sources[pixel * interleaved.len + channel] =
                    Some(source * pixels.input_stride + channel);
            }
        }
        let picks = Picks::new(
            simd,
            #[inline(always)]
            |lane| sources[lane],
        )
        .expect("`applies` has checked the strides");
        let zero = S::f32s::splat(simd, 0.0);
        Self {
            simd,
            rows,
            group,
            picks,
            padded,
            channel: usize::MAX,
            mean: zero,
            factor: zero,
            shift: zero,
        }
    }

    #[inline(always)]
    fn select_channel(&mut self, first: usize) {
        let interleaved = &self.rows.interleaved;
        let channels = self.rows.channels[first..][..interleaved.len].iter().enumerate().cycle();
        for (lane, (place, &Channel { mean, factor, shift, fill })) in
            (0..S::f32s::LEN).zip(channels)
        {
            let padding = place >= interleaved.input_len;
            (self.mean[lane], self.factor[lane], self.shift[lane]) =
                if padding { (0.0, -0.0, fill) } else { (mean, factor, shift) };
        }
        self.channel = first;
    }

    #[inline(always)]
    fn write(&mut self, input: &[u8], row: super::Row, output: &mut [f32], stores: Stores) {
        let Rows { pixels, interleaved, channels, .. } = self.rows;
        let Some(offset) = row.offset else {
            let fills = channels[row.channel..][..interleaved.len].iter().cycle();
            return output.iter_mut().zip(fills).for_each(|(value, channel)| *value = channel.fill);
        };
        if self.channel != row.channel {
            self.select_channel(row.channel);
        }
        let mut input = &input[offset + pixels.start as usize * pixels.input_stride..];
        if input.len() < self.padded.len() {
            self.padded[..input.len()].copy_from_slice(input);
            input = self.padded;
        }
        let Self { simd, group, picks, mean, factor, shift, .. } = *self;
        let (last, lanes, stride) = (pixels.len - group, S::f32s::LEN, pixels.input_stride);
        let (first, step) =
            if pixels.flip { (last * stride, stride.wrapping_neg()) } else { (0, stride) };
        let mut x = 0;
        if group * interleaved.len == lanes {
            for target in output.chunks_exact_mut(2 * lanes) {
                let at = first.wrapping_add(step.wrapping_mul(x));
                let low = (picks.read(simd, input, at) - mean).mul_add_precise(factor, shift);
                let high = (picks.read(simd, input, at.wrapping_add(step.wrapping_mul(group)))
                    - mean)
                    .mul_add_precise(factor, shift);
                stores.put(simd, [low.bitcast(), high.bitcast()], target);
                x += 2 * group;
            }
        }
        while x < pixels.len {
            // The last group overlaps the one before it.
            let start = x.min(last);
            x += group;
            let values = picks.read(simd, input, first.wrapping_add(step.wrapping_mul(start)));
            let values = (values - mean).mul_add_precise(factor, shift);
            let target = &mut output[start * interleaved.len..];
            match target.get_mut(..lanes) {
                Some(target) => values.store_slice(target),
                None => target.copy_from_slice(&values.as_slice()[..target.len()]),
            }
        }
    }
}
