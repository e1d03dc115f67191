//! Image files: telling their format, reading their headers, and decoding windows of them.

mod color;
mod exif;
mod jpeg;
mod jpeg_segments;
mod orientation;
mod png;

use std::ops::Range;

use dali_core::{DType, Error, ErrorKind, Layout, Limits, Plan, Result, Sample};

pub use color::ColorSpace;
use orientation::Orientation;

#[derive(Clone, Copy)]
enum Format {
    Jpeg,
    Png,
}

/// What a file says of its image.
struct Header {
    /// Height and width as stored.
    size: [usize; 2],
    orientation: Orientation,
    /// The 8-bit channels that the codec writes: grey or RGB, then perhaps alpha.
    channels: usize,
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
    /// Reads the header, and prepares to decode the whole image.
    pub(crate) fn new(
        bytes: &[u8],
        color: ColorSpace,
        adjust_orientation: bool,
        limits: &Limits,
    ) -> Result<Self> {
        let format = identify(bytes)?;
        let mut header = match format {
            Format::Jpeg => jpeg::header(bytes, color)?,
            Format::Png => png::header(bytes)?,
        };
        let [height, width] = header.size;
        if (height as u64).saturating_mul(width as u64) > limits.max_pixels {
            let message = format!(
                "the image is {width} by {height}, over the limit of {} pixels; raise `max_pixels` to allow it",
                limits.max_pixels
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
        if !adjust_orientation {
            header.orientation = Orientation::UPRIGHT;
        }
        let window = header.orientation.upright_size(header.size).map(|extent| 0..extent);
        Ok(Self { format, header, color, window })
    }

    pub(crate) fn upright_size(&self) -> [usize; 2] {
        self.header.orientation.upright_size(self.header.size)
    }

    pub(crate) fn cropped(self, window: [Range<usize>; 2]) -> Self {
        Self { window, ..self }
    }

    pub(crate) fn into_plan(self) -> Result<Plan<Self>> {
        let shape = [self.window[0].len(), self.window[1].len(), self.color.channels()];
        Ok(Plan::new(self).output(DType::U8, &shape, Layout::new("HWC")?))
    }

    pub(crate) fn run(&self, bytes: &[u8], sample: &Sample<'_>, output: &mut [u8]) -> Result<()> {
        let Header { size: [height, width], orientation, channels } = self.header;
        let decode = |pixels: &mut [u8]| match self.format {
            Format::Jpeg => jpeg::decode(bytes, channels, pixels),
            Format::Png => png::decode(bytes, pixels),
        };
        if orientation == Orientation::UPRIGHT
            && self.window == [0..height, 0..width]
            && self.color.is_stored_as(channels)
        {
            return decode(output);
        }
        let mut stored = sample.allocate(DType::U8, &[height, width, channels], Layout::NONE)?;
        let stored = stored.bytes_mut();
        decode(stored)?;
        let [rows, columns] = self.window.clone();
        for (y, row) in rows.zip(output.chunks_exact_mut(columns.len() * self.color.channels())) {
            let (first, step) = orientation.stored_run(self.header.size, y, columns.start);
            self.color.convert_run(stored, channels, first, step, row);
        }
        Ok(())
    }
}

fn identify(bytes: &[u8]) -> Result<Format> {
    let text = bytes[..bytes.len().min(1024)].to_ascii_lowercase();
    let mentions = |word: &[u8]| memchr::memmem::find(&text, word).is_some();
    let cause = match bytes {
        [0xFF, 0xD8, ..] => return Ok(Format::Jpeg),
        [0x89, b'P', b'N', b'G', ..] => return Ok(Format::Png),
        [] => "the file is empty".into(),
        _ if mentions(b"<html") || mentions(b"<!doctype html") => {
            "the file is an HTML page, not an image".into()
        }
        _ if mentions(b"git-lfs") => {
            "the file is a Git LFS pointer, not an image; run `git lfs pull`".into()
        }
        _ => format!(
            "the file is neither JPEG nor PNG; it starts with \"{}\"",
            bytes[..bytes.len().min(12)].escape_ascii()
        ),
    };
    Err(Error::new(ErrorKind::Decode, cause))
}

fn truncated(format: &str) -> Error {
    Error::new(ErrorKind::Decode, format!("the {format} file is truncated"))
}

fn damaged(format: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(
        ErrorKind::Decode,
        format!("cannot decode the {format} file: {}", cause.to_string().trim()),
    )
}
