//! Cropping, flipping, padding, reordering of axes and normalising, in one pass.

mod gather;
mod gpu;
mod shuffle;

use std::ops::Range;

use dali_core::{DType, Result};
use smallvec::SmallVec;

use crate::simd::Real;
use crate::{Cpu, View, ViewMut};
pub use gpu::launch;

/// One axis of the output, and where it lies in the input.
#[derive(Clone, Copy, Debug)]
pub struct CropAxis {
    /// The output's extent.
    pub len: usize,
    /// The window's first index in the input. The window may reach outside on either side.
    pub start: i64,
    /// Whether the window is read backwards.
    pub flip: bool,
    /// The input's extent.
    pub input_len: usize,
    /// The elements between neighbours in the input.
    pub input_stride: usize,
}

impl CropAxis {
    const UNIT: Self = Self { len: 1, start: 0, flip: false, input_len: 1, input_stride: 0 };

    /// The offset in the input of output index `index`, unless it is outside.
    #[inline(always)]
    fn offset(&self, index: usize) -> Option<usize> {
        let source = self.start + (if self.flip { self.len - 1 - index } else { index }) as i64;
        (0..self.input_len as i64).contains(&source).then(|| source as usize * self.input_stride)
    }

    fn is_inside(&self) -> bool {
        self.start >= 0 && self.start as usize + self.len <= self.input_len
    }
}

/// What becomes of one channel: `(x - mean) * factor + shift` inside the input, `fill` outside.
#[derive(Clone, Copy, Debug)]
#[expect(missing_docs, reason = "the formula explains the fields")]
pub struct Channel {
    pub mean: f32,
    pub factor: f32,
    pub shift: f32,
    pub fill: f32,
}

/// The work on one sample.
#[derive(Clone, Debug)]
pub struct Normalization {
    /// The output's axes, outermost first.
    pub axes: SmallVec<[CropAxis; 5]>,
    /// Which of them has the channels. Without one, there is one channel.
    pub channel_axis: Option<usize>,
    /// One entry for each channel of the output.
    pub channels: SmallVec<[Channel; 4]>,
}

impl Normalization {
    /// Writes all of `output`.
    pub fn run(&self, cpu: &Cpu, input: View<'_>, output: ViewMut<'_>) -> Result<()> {
        Rows::new(self).run(cpu, input, output)
    }

    /// Writes some rows of an image, from an `input` that has those rows alone. The output's axes
    /// are CHW or HWC, and the window has all rows of the input.
    pub fn run_band(
        &self,
        cpu: &Cpu,
        band: Range<usize>,
        input: View<'_>,
        output: ViewMut<'_>,
    ) -> Result<()> {
        Rows { band: Some(band), ..Rows::new(self) }.run(cpu, input, output)
    }
}

/// The output as rows of pixels. A pixel has all channels if they come last, and one if not.
struct Rows<'a> {
    outer: &'a [CropAxis],
    /// The place of the channels among the outer axes.
    outer_channel: Option<usize>,
    pixels: CropAxis,
    interleaved: CropAxis,
    channels: &'a [Channel],
    /// The part of the last outer axis that the input has, if not all.
    band: Option<Range<usize>>,
}

/// Where one row comes from.
#[derive(Clone, Copy)]
struct Row {
    /// `None` if the row is outside the input.
    offset: Option<usize>,
    /// The channel of its first element.
    channel: usize,
}

impl<'a> Rows<'a> {
    fn new(normalization: &'a Normalization) -> Self {
        let Normalization { axes, channel_axis, channels } = normalization;
        let (interleaved, rest, outer_channel) = match axes.split_last() {
            Some((last, rest)) if *channel_axis == Some(rest.len()) => (*last, rest, None),
            _ => (CropAxis::UNIT, &axes[..], *channel_axis),
        };
        let (pixels, outer) = rest.split_last().unwrap_or((&CropAxis::UNIT, &[]));
        Self { outer, outer_channel, pixels: *pixels, interleaved, channels, band: None }
    }

    fn run(&self, cpu: &Cpu, input: View<'_>, output: ViewMut<'_>) -> Result<()> {
        if output.bytes.is_empty() {
            Ok(())
        } else if input.dtype == DType::U8 && shuffle::applies(self) {
            shuffle::run(self, cpu, input.bytes, output)
        } else if f32::holds(input.dtype) {
            gather::run::<f32>(self, cpu, input, output)
        } else {
            gather::run::<f64>(self, cpu, input, output)
        }
    }

    fn row_len(&self) -> usize {
        self.pixels.len * self.interleaved.len
    }

    /// Calls `write` with each row's place and source, in order.
    #[inline(always)]
    fn for_each(&self, mut write: impl FnMut(usize, Row)) {
        let (inner, sheets) = self.outer.split_last().unwrap_or((&CropAxis::UNIT, &[]));
        for sheet in 0..sheets.iter().map(|axis| axis.len).product() {
            let (mut rest, mut offset, mut channel) = (sheet, Some(0), 0);
            for (place, axis) in sheets.iter().enumerate().rev() {
                let index = rest % axis.len;
                rest /= axis.len;
                offset = offset.zip(axis.offset(index)).map(|(sum, part)| sum + part);
                if self.outer_channel == Some(place) {
                    channel = index;
                }
            }
            let band = self.band.clone().unwrap_or(0..inner.len);
            for index in band.clone() {
                let offset =
                    offset.zip(inner.offset(index - band.start)).map(|(sum, part)| sum + part);
                let channel =
                    if self.outer_channel == Some(sheets.len()) { index } else { channel };
                write(sheet * inner.len + index, Row { offset, channel });
            }
        }
    }
}
