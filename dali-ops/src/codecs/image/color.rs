//! From decoded pixels to the colour space that was asked for.

use dali_core::choices;

choices! {
    /// The channels of an image.
    pub enum ColorSpace {
        /// Red, green, blue.
        Rgb = "rgb",
        /// Blue, green, red.
        Bgr = "bgr",
        /// One channel of BT.601 luma, from 0 to 255.
        Gray = "gray",
        /// BT.601 luma from 16 to 235, and chroma from 16 to 240.
        YCbCr = "ycbcr",
        /// As stored: with alpha, in the stored type and range, and palette images as their indices.
        AnyData = "any_data",
    }
}

/// The weights of red, green and blue, and an offset.
pub(super) const LUMA: [f32; 4] = [0.299, 0.587, 0.114, 0.0];
pub(super) const STUDIO_YCBCR: [[f32; 4]; 3] = [
    [0.256_788, 0.504_129, 0.097_906, 16.0],
    [-0.148_223, -0.290_993, 0.439_216, 128.0],
    [0.439_216, -0.367_788, -0.071_427, 128.0],
];

impl ColorSpace {
    /// `None` if the file decides.
    pub(super) fn channels(self) -> Option<usize> {
        match self {
            Self::AnyData => None,
            Self::Gray => Some(1),
            _ => Some(3),
        }
    }

    /// Whether plain pixels of `channels` channels need no conversion.
    pub(super) fn is_stored_as(self, channels: usize) -> bool {
        matches!((self, channels), (Self::Gray, 1) | (Self::Rgb, 3) | (Self::AnyData, _))
    }

    /// Fills `row` from the pixels of `stored`, of `size` bytes, at `first`, `first + step` and so on.
    pub(super) fn convert_run(
        self,
        stored: &[u8],
        size: usize,
        first: usize,
        step: isize,
        row: &mut [u8],
    ) {
        if step == 1 && self.is_stored_as(size) {
            return row.copy_from_slice(&stored[first * size..][..row.len()]);
        }
        let starts = (0..).map(|x: isize| first.wrapping_add_signed(x * step) * size);
        let colors = starts.clone().map(|at| {
            if size < 3 { [stored[at]; 3] } else { [stored[at], stored[at + 1], stored[at + 2]] }
        });
        match self {
            Self::AnyData => row
                .chunks_exact_mut(size)
                .zip(starts)
                .for_each(|(to, at)| to.copy_from_slice(&stored[at..][..size])),
            Self::Rgb => write(row, colors),
            Self::Bgr => write(row, colors.map(|[red, green, blue]| [blue, green, red])),
            Self::Gray => write(row, colors.map(|rgb| [mix(rgb, LUMA)])),
            Self::YCbCr => write(row, colors.map(|rgb| STUDIO_YCBCR.map(|row| mix(rgb, row)))),
        }
    }
}

fn write<const N: usize>(row: &mut [u8], pixels: impl Iterator<Item = [u8; N]>) {
    row.as_chunks_mut().0.iter_mut().zip(pixels).for_each(|(to, pixel)| *to = pixel);
}

fn mix(rgb: [u8; 3], [weights @ .., offset]: [f32; 4]) -> u8 {
    rgb.into_iter()
        .zip(weights)
        .fold(offset + 0.5, |sum, (value, weight)| sum + f32::from(value) * weight) as u8
}
