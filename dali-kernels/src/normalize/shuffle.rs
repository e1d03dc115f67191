//! The path for 8-bit images. One byte shuffle picks the pixels of a vector, reverses them,
//! separates or pads their channels, and widens them.

use dali_core::{DType, Result};
use fearless_simd::prelude::*;

use super::{Channel, Rows};
use crate::cast::narrow;
use crate::scratch::Scratch;
use crate::simd::{Lanes, dispatch};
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
    if output.dtype == DType::F32 {
        let output: &mut [f32] = bytemuck::cast_slice_mut(output.bytes);
        dispatch!(cpu.isa, simd => {
            let mut writer = RowWriter::new(simd, rows);
            rows.for_each(#[inline(always)] |place, row| writer.write(input, row, &mut output[place * len..][..len]));
        });
        return Ok(());
    }
    let mut reals = Scratch::<f32>::new(&[len], &cpu.limits)?;
    dispatch!(cpu.isa, simd => {
        let mut writer = RowWriter::new(simd, rows);
        rows.for_each(#[inline(always)] |place, row| {
            writer.write(input, row, &mut reals);
            narrow(cpu.isa, &reals, output.part(place * len, len));
        });
    });
    Ok(())
}

struct RowWriter<'a, S: Lanes> {
    simd: S,
    rows: &'a Rows<'a>,
    /// The pixels in one vector.
    group: usize,
    indices: S::u8s,
    /// The channel that the three vectors below start with.
    channel: usize,
    mean: S::f32s,
    factor: S::f32s,
    shift: S::f32s,
}

impl<'a, S: Lanes> RowWriter<'a, S> {
    #[inline(always)]
    fn new(simd: S, rows: &'a Rows<'a>) -> Self {
        let Rows { pixels, interleaved, .. } = rows;
        let group = (S::f32s::LEN / interleaved.len).min(pixels.len);
        // An index past the vector gives 0, which fills the upper three bytes of each lane.
        let mut indices = S::u8s::splat(simd, u8::MAX);
        for pixel in 0..group {
            let source = if pixels.flip { group - 1 - pixel } else { pixel };
            for channel in 0..interleaved.len.min(interleaved.input_len) {
                indices[4 * (pixel * interleaved.len + channel)] =
                    (source * pixels.input_stride + channel) as u8;
            }
        }
        let zero = S::f32s::splat(simd, 0.0);
        Self {
            simd,
            rows,
            group,
            indices,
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
    fn write(&mut self, input: &[u8], row: super::Row, output: &mut [f32]) {
        let Rows { pixels, interleaved, channels, .. } = self.rows;
        let Some(offset) = row.offset else {
            let fills = channels[row.channel..][..interleaved.len].iter().cycle();
            return output.iter_mut().zip(fills).for_each(|(value, channel)| *value = channel.fill);
        };
        if self.channel != row.channel {
            self.select_channel(row.channel);
        }
        let input = &input[offset + pixels.start as usize * pixels.input_stride..];
        let (last, mut next) = (pixels.len - self.group, 0);
        while next < pixels.len {
            // The last group overlaps the one before it.
            let x = next.min(last);
            next += self.group;
            let source = &input[(if pixels.flip { last - x } else { x }) * pixels.input_stride..];
            let bytes = match source.get(..S::u8s::LEN) {
                Some(bytes) => S::u8s::from_slice(self.simd, bytes),
                None => {
                    let mut bytes = S::u8s::splat(self.simd, 0);
                    bytes.as_mut_slice()[..source.len()].copy_from_slice(source);
                    bytes
                }
            };
            let values: S::f32s =
                bytes.swizzle_dyn_precise(self.indices).bitcast::<S::i32s>().to_float();
            let values = (values - self.mean).mul_add_precise(self.factor, self.shift);
            let target = &mut output[x * interleaved.len..];
            match target.get_mut(..S::f32s::LEN) {
                Some(target) => values.store_slice(target),
                None => target.copy_from_slice(&values.as_slice()[..target.len()]),
            }
        }
    }
}
