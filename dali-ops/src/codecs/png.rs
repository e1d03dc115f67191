//! PNG, through the `png` crate.

use std::io::Cursor;

use dali_core::{Error, Result};
use png::{Decoder, DecodingError, Reader, Transformations};

use super::{Header, Orientation, damaged, exif, truncated};

pub(super) fn header(bytes: &[u8]) -> Result<Header> {
    let reader = open(bytes)?;
    let info = reader.info();
    Ok(Header {
        size: [info.height as usize, info.width as usize],
        orientation: find_chunk(bytes, b"eXIf").map_or(Orientation::UPRIGHT, exif::orientation),
        channels: reader.output_color_type().0.samples(),
    })
}

pub(super) fn decode(bytes: &[u8], pixels: &mut [u8]) -> Result<()> {
    let frame = open(bytes)?.next_frame(pixels).map_err(explain)?;
    if frame.buffer_size() != pixels.len() {
        return Err(damaged("PNG", "its first frame is smaller than the image"));
    }
    Ok(())
}

fn open(bytes: &[u8]) -> Result<Reader<Cursor<&[u8]>>> {
    // The caller bounds the pixels, and the chunks that could inflate without bound are skipped.
    let mut decoder =
        Decoder::new_with_limits(Cursor::new(bytes), png::Limits { bytes: usize::MAX });
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
    decoder.set_transformations(Transformations::normalize_to_color8());
    decoder.read_info().map_err(explain)
}

/// The data of the first chunk of a kind. The library sees only those before the pixels.
fn find_chunk<'a>(bytes: &'a [u8], kind: &[u8; 4]) -> Option<&'a [u8]> {
    let mut rest = bytes.get(8..)?;
    loop {
        let (length, after) = rest.split_first_chunk()?;
        let (found, after) = after.split_first_chunk::<4>()?;
        let (data, after) = after.split_at_checked(u32::from_be_bytes(*length) as usize)?;
        if found == kind {
            return Some(data);
        }
        rest = after.get(4..)?;
    }
}

fn explain(error: DecodingError) -> Error {
    match error {
        DecodingError::IoError(_) => truncated("PNG"),
        other => damaged("PNG", other),
    }
}
