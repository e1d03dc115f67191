//! Pixels as files store them, and their conversion to plain ones: 8-bit grey or RGB.

use dali_core::{DType, Element, Error, ErrorKind, Result, with_element};

/// What the channels mean. Any further ones, such as alpha, are left out of a colour.
#[derive(Clone)]
pub(super) enum Model {
    Gray,
    Rgb,
    Cmyk,
    /// As in JPEG, with the full range.
    YCbCr,
    /// One channel of indices. An index past the end is black.
    Palette(Vec<[u8; 3]>),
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
            let colors = stored
                .iter()
                .map(|&index| palette.get(usize::from(index)).copied().unwrap_or_default());
            return plain
                .as_chunks_mut()
                .0
                .iter_mut()
                .zip(colors)
                .for_each(|(to, color)| *to = color);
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
        let color = match self.model {
            Model::Gray | Model::Palette(_) => [level(0); 3],
            Model::Rgb => [0, 1, 2].map(level),
            Model::Cmyk => [0, 1, 2].map(|ink| (255.0 - level(ink)) * (255.0 - level(3)) / 255.0),
            Model::YCbCr => {
                let (luma, blue, red) = (level(0), level(1) - 128.0, level(2) - 128.0);
                [luma + 1.402 * red, luma - 0.344_136 * blue - 0.714_136 * red, luma + 1.772 * blue]
            }
        };
        to.iter_mut().zip(color).for_each(|(to, level)| *to = (level + 0.5) as u8);
    }
}

/// Spreads rows of `bits`-bit values, which start at byte boundaries, to one value a byte.
pub(super) fn unpack_rows(packed: &[u8], bits: u8, row_len: usize, target: &mut [u8]) {
    let bits = usize::from(bits);
    for (row, packed) in
        target.chunks_exact_mut(row_len).zip(packed.chunks_exact((row_len * bits).div_ceil(8)))
    {
        for (x, value) in row.iter_mut().enumerate() {
            *value = packed[x * bits / 8] << (x * bits % 8) >> (8 - bits);
        }
    }
}
