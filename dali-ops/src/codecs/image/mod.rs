//! Image files: telling their format, reading their headers, and decoding windows of them.

mod avif;
mod bitmaps;
mod color;
mod exif;
mod format;
mod gif;
mod jpeg;
#[cfg(feature = "codecs")]
mod jpeg_2000;
mod jpeg_on_gpu;
mod jpeg_region;
#[cfg(feature = "codecs")]
mod jpeg_unusual;
#[cfg(not(feature = "codecs"))]
mod left_out;
mod orientation;
mod pixels;
mod png;
mod tiff;
mod webp;

use std::ops::Range;

use dali_core::__internal::{Cache, warn};
use dali_core::{DType, Error, ErrorKind, Limits, Result, Sample};
use dali_jpeg::{Color, Scale};
use format::Format;
#[cfg(not(feature = "codecs"))]
use left_out::{jpeg_2000, jpeg_unusual};
use orientation::Orientation;
use pixels::{Model, Pixels};

pub use color::ColorSpace;
pub(crate) use jpeg::clear_orientation;
pub(crate) use jpeg_region::DIVISORS;

/// What a file says of its image.
#[derive(Clone)]
struct Header {
    /// Height and width as stored.
    size: [usize; 2],
    orientation: Orientation,
    /// What the codec writes.
    pixels: Pixels,
}

/// How an image lies in its file.
pub(crate) struct Stored {
    /// Height and width.
    pub size: [usize; 2],
    /// Whether its orientation exchanges them.
    pub swaps: bool,
    pub is_upright: bool,
}

impl Stored {
    pub(crate) fn of(bytes: &[u8]) -> Option<Self> {
        let Header { size, orientation, .. } =
            Decoding::peek(bytes, ColorSpace::Rgb, true).ok()?.header;
        Some(Self {
            size,
            swaps: orientation.swap,
            is_upright: orientation == Orientation::UPRIGHT,
        })
    }
}

/// The decoding of one window of one file.
#[derive(Clone)]
pub struct Decoding {
    format: Format,
    header: Header,
    color: ColorSpace,
    /// Rows and columns of the upright image.
    window: [Range<usize>; 2],
    /// Given if the window can be decoded alone. The header then has the size at this scale.
    region: Option<Scale>,
    divisor: u8,
    /// Whether a damaged JPEG gives what is there.
    pub(crate) is_lenient: bool,
}

impl Decoding {
    /// Reads the header, and describes the whole image, however large.
    pub(crate) fn peek(bytes: &[u8], color: ColorSpace, adjust_orientation: bool) -> Result<Self> {
        let format = Format::identify(bytes)?;
        let mut header = format.header(bytes, color)?;
        if header.size.contains(&0) {
            return Err(format.damaged("its header gives a width or height of 0"));
        }
        if !adjust_orientation {
            header.orientation = Orientation::UPRIGHT;
        }
        let window = header.orientation.upright_size(header.size).map(|extent| 0..extent);
        Ok(Self { format, header, color, window, region: None, divisor: 1, is_lenient: false })
    }

    /// Reads the header, and prepares to decode the whole image.
    pub(crate) fn new(
        bytes: &[u8],
        color: ColorSpace,
        adjust_orientation: bool,
        limits: &Limits,
    ) -> Result<Self> {
        let mut decoding = Self::peek(bytes, color, adjust_orientation)?;
        check_pixels(decoding.header.size, limits)?;
        if color != ColorSpace::AnyData {
            decoding.header.pixels.check_has_colors()?;
        }
        let has_regions =
            decoding.format == Format::Jpeg && jpeg_region::takes(bytes, decoding.header.size);
        decoding.region = has_regions.then_some(Scale::Full);
        Ok(decoding)
    }

    pub(crate) fn upright_size(&self) -> [usize; 2] {
        self.header.orientation.upright_size(self.header.size)
    }

    /// A window of the present one.
    pub(crate) fn cropped(self, inner: [Range<usize>; 2]) -> Self {
        let window = [0, 1].map(|axis| {
            self.window[axis].start + inner[axis].start..self.window[axis].start + inner[axis].end
        });
        Self { window, ..self }
    }

    /// Whether it can be [`reduced`](Self::reduced).
    pub(crate) fn has_scales(&self) -> bool {
        self.region.is_some()
    }

    /// All of the image, at 1/`divisor` of its size.
    pub(crate) fn reduced(mut self, divisor: usize) -> Self {
        if let Some(scale) = jpeg_region::reduced_scale(divisor) {
            (self.region, self.header.size) = (Some(scale), scale.apply(self.header.size));
            self.divisor = divisor as u8;
        }
        Self { window: self.upright_size().map(|extent| 0..extent), ..self }
    }

    pub(crate) fn dtype(&self) -> DType {
        if self.color == ColorSpace::AnyData { self.header.pixels.dtype } else { DType::U8 }
    }

    pub(crate) fn shape(&self) -> [usize; 3] {
        [
            self.window[0].len(),
            self.window[1].len(),
            self.color.channels().unwrap_or(self.header.pixels.channels),
        ]
    }

    /// What a JPEG file is decoded to, before any conversion.
    fn own_color(&self) -> Color {
        if self.header.pixels.channels == 1 { Color::Gray } else { Color::Rgb }
    }

    /// A `cache` keeps what makes the next window of the file faster.
    pub(crate) fn run(
        &self,
        bytes: &[u8],
        cache: Option<&Cache>,
        sample: &Sample<'_>,
        output: &mut [u8],
    ) -> Result<()> {
        let region = self.region.filter(|_| !output.is_empty());
        let strict =
            self.write(region.is_some(), sample, output, |color, window, target| match region {
                Some(scale) => self
                    .format
                    .guarded(|| jpeg_region::decode(bytes, color, scale, window, cache, target)),
                None => self.format.decode(bytes, &self.header, sample.limits(), target),
            });
        match strict {
            Err(error) if self.is_lenient && self.is_salvageable(&error) => {
                self.write(false, sample, output, |_, _, target| {
                    self.format.guarded(|| {
                        jpeg_unusual::salvage(bytes, &self.header, self.divisor.into(), target)
                    })
                })?;
                let path = sample.input(0).origin().path();
                let name = path.map_or_else(|| "an image".into(), |path| path.to_string_lossy());
                warn(format_args!("decoded what is there of {name}: {}", error.message()));
                Ok(())
            }
            strict => strict.map_err(|error| self.advise(error)),
        }
    }

    fn is_salvageable(&self, error: &Error) -> bool {
        self.format == Format::Jpeg && error.kind() == ErrorKind::Decode
    }

    fn advise(&self, error: Error) -> Error {
        if !self.is_salvageable(&error) {
            return error;
        }
        Error::new(error.kind(), format!("{}; `lenient` decodes what is there", error.message()))
    }

    /// Writes the window from what `decode` gives: the stored window if `is_region`, and else the image.
    fn write(
        &self,
        is_region: bool,
        sample: &Sample<'_>,
        output: &mut [u8],
        decode: impl Fn(Color, [Range<usize>; 2], &mut [u8]) -> Result<()>,
    ) -> Result<()> {
        let Header { size, orientation, ref pixels } = self.header;
        let mut decoded = size.map(|extent| 0..extent);
        let wanted = orientation.stored_window(size, self.window.clone());
        if is_region {
            decoded.clone_from(&wanted);
        }
        let [height, width] = decoded.clone().map(|axis| axis.len());
        let is_direct = orientation == Orientation::UPRIGHT && wanted == decoded;
        let decode = |color, target: &mut [u8]| decode(color, decoded.clone(), target);
        let own_color = self.own_color();
        let keeps_values = self.color == ColorSpace::AnyData || pixels.are_plain();
        match self.color {
            ColorSpace::Rgb if is_direct && is_region => return decode(Color::Rgb, output),
            ColorSpace::Bgr if is_direct && is_region => return decode(Color::Bgr, output),
            color if is_direct && keeps_values && color.is_stored_as(pixels.channels) => {
                return decode(own_color, output);
            }
            _ => {}
        }
        let mut stored = sample.scratch(pixels.dtype, &[height, width, pixels.channels])?;
        decode(own_color, stored.bytes_mut())?;
        let mut pixel_bytes = pixels.channels * pixels.dtype.size();
        if !keeps_values {
            pixel_bytes = pixels.color_channels();
            let mut plain = sample.scratch(DType::U8, &[height, width, pixel_bytes])?;
            pixels.make_plain(stored.bytes_mut(), plain.bytes_mut());
            stored = plain;
        }
        let alone = self.window.clone().map(|axis| 0..axis.len());
        let ([rows, columns], stored) =
            (if is_region { alone } else { self.window.clone() }, &*stored.bytes_mut());
        let row_bytes = output.len() / rows.len().max(1);
        for (y, row) in rows.zip(output.chunks_exact_mut(row_bytes.max(1))) {
            let (first, step) = orientation.stored_run([height, width], y, columns.start);
            self.color.convert_run(stored, pixel_bytes, first, step, row);
        }
        Ok(())
    }
}

pub(crate) fn check_pixels([height, width]: [usize; 2], limits: &Limits) -> Result<()> {
    if (height as u64).saturating_mul(width as u64) <= limits.max_pixels {
        return Ok(());
    }
    let message = format!(
        "the image is {width} by {height}, over the limit of {} pixels; raise `max_pixels` to allow it",
        limits.max_pixels
    );
    Err(Error::new(ErrorKind::Limit, message))
}
