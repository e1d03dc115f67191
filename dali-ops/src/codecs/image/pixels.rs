//! Pixels as files store them, and their conversion to plain ones: 8-bit grey or RGB.

use dali_core::{DType, Element, Error, ErrorKind, Result, with_element};

/// What the channels mean. Any further ones, such as alpha, are left out of a colour.
#[derive(Clone)]
pub(super) enum Model {
    Gray,
    Rgb,
    Cmyk,
    /// For red, green and blue: the weights of the three channels, and an offset.
    YCbCr(Box<[[f32; 4]; 3]>),
    /// The first channel is an index. An index past the end is black.
    Palette(Vec<[u8; 3]>),
}

impl Model {
    pub const BT601: [f32; 3] = [0.299, 0.587, 0.114];
    pub const FULL_RANGES: [[f32; 2]; 3] = [[0.0, 255.0], [128.0, 255.0], [128.0, 255.0]];

    /// From luma's weights of red, green and blue, and each channel's levels of none and of full.
    pub fn ycbcr([red, green, blue]: [f32; 3], ranges: [[f32; 2]; 3]) -> Self {
        let (to_red, to_blue) = (2.0 - 2.0 * red, 2.0 - 2.0 * blue);
        let to_green = [1.0, -to_blue * blue / green, -to_red * red / green];
        Self::YCbCr(Box::new([[1.0, 0.0, to_red], to_green, [1.0, to_blue, 0.0]].map(|weights| {
            let scaled = [(0, 255.0), (1, 127.0), (2, 127.0)]
                .map(|(at, full)| weights[at] * full / (ranges[at][1] - ranges[at][0]));
            let offset: f32 = scaled.iter().zip(ranges).map(|(it, [zero, _])| it * zero).sum();
            [scaled[0], scaled[1], scaled[2], -offset]
        })))
    }
}

#[derive(Clone)]
pub(super) struct Pixels {
    pub model: Model,
    pub channels: usize,
    pub dtype: DType,
    /// The value of full intensity, if the type has one.
    pub white: Option<f64>,
}

impl Pixels {
    /// Unsigned integers of 1 to 16 bits, each in a byte or two.
    pub fn new(model: Model, channels: usize, bits: u8) -> Self {
        let dtype = if bits > 8 { DType::U16 } else { DType::U8 };
        Self { model, channels, dtype, white: Some(f64::from((1u32 << bits) - 1)) }
    }

    /// Grey or RGB by the number of channels, then perhaps alpha.
    pub fn direct(channels: usize, bits: u8) -> Self {
        Self::new(if channels < 3 { Model::Gray } else { Model::Rgb }, channels, bits)
    }

    pub fn are_plain(&self) -> bool {
        self.white == Some(255.0)
            && matches!((&self.model, self.channels), (Model::Gray, 1 | 2) | (Model::Rgb, 3..))
    }

    pub fn check_has_colors(&self) -> Result<()> {
        if self.white.is_some() {
            return Ok(());
        }
        let message = format!(
            "the image has {} channels of {}, which are no colours; read it with `output_type` any_data",
            self.channels, self.dtype
        );
        Err(Error::new(ErrorKind::Decode, message))
    }

    pub fn color_channels(&self) -> usize {
        if matches!(self.model, Model::Gray) { 1 } else { 3 }
    }

    /// Fills `plain` with pixels of `color_channels` bytes.
    pub fn make_plain(&self, stored: &[u8], plain: &mut [u8]) {
        if let Model::Palette(palette) = &self.model {
            let size = self.dtype.size();
            let pixels = stored.chunks_exact(self.channels * size);
            for (to, from) in plain.as_chunks_mut().0.iter_mut().zip(pixels) {
                let index = from[..size].iter().rfold(0, |sum, &byte| sum << 8 | usize::from(byte));
                *to = palette.get(index).copied().unwrap_or_default();
            }
            return;
        }
        let scale = (255.0 / self.white.unwrap_or(255.0)) as f32;
        with_element!(self.dtype, T => {
            let pixels = bytemuck::checked::cast_slice::<u8, T>(stored).chunks_exact(self.channels);
            for (to, from) in plain.chunks_exact_mut(self.color_channels()).zip(pixels) {
                self.convert(|channel| Element::to_f64(from[channel]) as f32 * scale, to);
            }
        });
    }

    /// `level` gives a channel from 0 to 255.
    #[inline]
    fn convert(&self, level: impl Fn(usize) -> f32, to: &mut [u8]) {
        let color = match &self.model {
            Model::Gray | Model::Palette(_) => [level(0); 3],
            Model::Rgb => [0, 1, 2].map(level),
            Model::Cmyk => [0, 1, 2].map(|ink| (255.0 - level(ink)) * (255.0 - level(3)) / 255.0),
            Model::YCbCr(rows) => rows.map(|[luma, blue, red, offset]| {
                luma * level(0) + blue * level(1) + red * level(2) + offset
            }),
        };
        to.iter_mut().zip(color).for_each(|(to, level)| *to = (level + 0.5) as u8);
    }
}

/// Spreads rows of `bits`-bit values, which start at byte boundaries, to the narrowest integers that
/// hold them.
pub(super) fn unpack_rows(packed: &[u8], bits: u8, row_len: usize, target: &mut [u8]) {
    let (bits, size) = (usize::from(bits), usize::from(bits.div_ceil(8).next_power_of_two()));
    let packed = packed.chunks_exact((row_len * bits).div_ceil(8));
    for (row, packed) in target.chunks_exact_mut(row_len * size).zip(packed) {
        let (mut bytes, mut held, mut count) = (packed.iter(), 0u64, 0);
        for value in row.chunks_exact_mut(size) {
            while count < bits {
                (held, count) = (held << 8 | u64::from(*bytes.next().unwrap_or(&0)), count + 8);
            }
            count -= bits;
            let number = (held >> count & ((1 << bits) - 1)).to_le_bytes();
            value.iter_mut().zip(number).for_each(|(to, byte)| *to = byte);
        }
    }
}
