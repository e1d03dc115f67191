//! What the caller asks for.

use std::ops::Range;

/// The channels of the output, which are interleaved.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Color {
    /// Red, green, blue.
    Rgb,
    /// Blue, green, red.
    Bgr,
    /// Luma alone.
    Gray,
}

impl Color {
    /// The bytes in a pixel.
    pub fn channels(self) -> usize {
        if self == Self::Gray { 1 } else { 3 }
    }
}

/// How much the image shrinks along each axis while it is decoded. A pixel is close to the mean of
/// the full-size pixels that it covers.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Scale {
    /// The stored size.
    Full,
    /// 1/2.
    Half,
    /// 1/4.
    Quarter,
    /// 1/8.
    Eighth,
}

impl Scale {
    /// The height and width at this scale, rounded up.
    pub fn apply(self, size: [usize; 2]) -> [usize; 2] {
        size.map(|length| length.div_ceil(8 / self.block_side()))
    }

    /// The output pixels along the side of a block.
    pub(crate) fn block_side(self) -> usize {
        match self {
            Self::Full => 8,
            Self::Half => 4,
            Self::Quarter => 2,
            Self::Eighth => 1,
        }
    }
}

/// Which pixels to decode, and in what form.
#[derive(Clone, Debug)]
pub struct Request {
    pub(crate) color: Color,
    pub(crate) scale: Scale,
    pub(crate) window: Option<[Range<usize>; 2]>,
}

impl Request {
    /// The whole image at full scale.
    pub fn new(color: Color) -> Self {
        Self { color, scale: Scale::Full, window: None }
    }

    /// Only these pixels, counted in the stored orientation and after scaling. It must not be empty.
    #[must_use]
    pub fn window(self, rows: Range<usize>, columns: Range<usize>) -> Self {
        Self { window: Some([rows, columns]), ..self }
    }

    /// A reduced scale.
    #[must_use]
    pub fn scale(self, scale: Scale) -> Self {
        Self { scale, ..self }
    }
}
