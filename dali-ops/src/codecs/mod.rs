//! Image files: telling their format, reading their headers, and decoding windows of them.

mod bitmaps;
mod color;
mod exif;
mod format;
mod gif;
mod jpeg;
mod jpeg_segments;
mod orientation;
mod pixels;
mod png;
mod tiff;
mod webp;

use std::ops::Range;

use dali_core::{DType, Error, ErrorKind, Layout, Limits, Plan, Result, Sample};

pub use color::ColorSpace;
use format::Format;
use orientation::Orientation;
use pixels::{Model, Pixels};

/// What a file says of its image.
struct Header {
    /// Height and width as stored.
    size: [usize; 2],
    orientation: Orientation,
    /// What the codec writes.
    pixels: Pixels,
}

/// The decoding of one window of one file.
pub struct Decoding {
    format: Format,
    header: Header,
    color: ColorSpace,
    /// Rows and columns of the upright image.
    window: [Range<usize>; 2],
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
        Ok(Self { format, header, color, window })
    }

    /// Reads the header, and prepares to decode the whole image.
    pub(crate) fn new(
        bytes: &[u8],
        color: ColorSpace,
        adjust_orientation: bool,
        limits: &Limits,
    ) -> Result<Self> {
        let decoding = Self::peek(bytes, color, adjust_orientation)?;
        check_pixels(decoding.header.size, limits)?;
        if color != ColorSpace::AnyData {
            decoding.header.pixels.check_has_colors()?;
        }
        Ok(decoding)
    }

    pub(crate) fn upright_size(&self) -> [usize; 2] {
        self.header.orientation.upright_size(self.header.size)
    }

    pub(crate) fn cropped(self, window: [Range<usize>; 2]) -> Self {
        Self { window, ..self }
    }

    pub(crate) fn shape(&self) -> [usize; 3] {
        [
            self.window[0].len(),
            self.window[1].len(),
            self.color.channels().unwrap_or(self.header.pixels.channels),
        ]
    }

    pub(crate) fn into_plan(self) -> Result<Plan<Self>> {
        let dtype =
            if self.color == ColorSpace::AnyData { self.header.pixels.dtype } else { DType::U8 };
        let shape = self.shape();
        Ok(Plan::new(self).output(dtype, &shape, Layout::new("HWC")?))
    }

    pub(crate) fn run(&self, bytes: &[u8], sample: &Sample<'_>, output: &mut [u8]) -> Result<()> {
        let Header { size: [height, width], orientation, ref pixels } = self.header;
        let decode =
            |target: &mut [u8]| self.format.decode(bytes, &self.header, sample.limits(), target);
        let keeps_values = self.color == ColorSpace::AnyData || pixels.are_plain();
        if orientation == Orientation::UPRIGHT
            && self.window == [0..height, 0..width]
            && keeps_values
            && self.color.is_stored_as(pixels.channels)
        {
            return decode(output);
        }
        let mut stored =
            sample.allocate(pixels.dtype, &[height, width, pixels.channels], Layout::NONE)?;
        decode(stored.bytes_mut())?;
        let mut pixel_bytes = pixels.channels * pixels.dtype.size();
        if !keeps_values {
            pixel_bytes = pixels.color_channels();
            let mut plain =
                sample.allocate(DType::U8, &[height, width, pixel_bytes], Layout::NONE)?;
            pixels.make_plain(stored.bytes_mut(), plain.bytes_mut());
            stored = plain;
        }
        let ([rows, columns], stored) = (self.window.clone(), &*stored.bytes_mut());
        let row_bytes = output.len() / rows.len().max(1);
        for (y, row) in rows.zip(output.chunks_exact_mut(row_bytes.max(1))) {
            let (first, step) = orientation.stored_run(self.header.size, y, columns.start);
            self.color.convert_run(stored, pixel_bytes, first, step, row);
        }
        Ok(())
    }
}

fn check_pixels([height, width]: [usize; 2], limits: &Limits) -> Result<()> {
    if (height as u64).saturating_mul(width as u64) <= limits.max_pixels {
        return Ok(());
    }
    let message = format!(
        "the image is {width} by {height}, over the limit of {} pixels; raise `max_pixels` to allow it",
        limits.max_pixels
    );
    Err(Error::new(ErrorKind::Limit, message))
}
