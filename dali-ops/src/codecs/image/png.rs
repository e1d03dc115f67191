//! PNG, through the `png` crate.

use std::io::Cursor;

use dali_core::{Error, Result};
use png::{ColorType, Decoder, DecodingError, Reader};

use super::Format::Png;
use super::pixels::unpack_rows;
use super::{Header, Model, Orientation, Pixels, exif};

pub(super) fn header(bytes: &[u8]) -> Result<Header> {
    let reader = open(bytes)?;
    let (info, bits) = (reader.info(), reader.info().bit_depth as u8);
    let pixels = match (info.color_type, &info.palette) {
        (ColorType::Indexed, Some(palette)) => {
            Pixels::new(Model::Palette(palette.as_chunks().0.into()), 1, bits)
        }
        (ColorType::Indexed, None) => return Err(Png.damaged("it has no palette")),
        (direct, _) => Pixels::direct(direct.samples(), bits),
    };
    Ok(Header {
        size: [info.height as usize, info.width as usize],
        orientation: find_chunk(bytes, b"eXIf").map_or(Orientation::UPRIGHT, exif::orientation),
        pixels,
    })
}

pub(super) fn decode(bytes: &[u8], target: &mut [u8]) -> Result<()> {
    let mut reader = open(bytes)?;
    let (size, bits) = (reader.info().size(), reader.info().bit_depth as u8);
    let mut packed = vec![0; if bits < 8 { reader.output_buffer_size().unwrap_or(0) } else { 0 }];
    let frame = reader.next_frame(if bits < 8 { &mut packed } else { target }).map_err(explain)?;
    match bits {
        _ if (frame.width, frame.height) != size => {
            return Err(Png.damaged("its first frame is smaller than the image"));
        }
        ..8 => unpack_rows(&packed, bits, size.0 as usize, target),
        16 => target
            .as_chunks_mut()
            .0
            .iter_mut()
            .for_each(|value| *value = u16::from_be_bytes(*value).to_ne_bytes()),
        _ => {}
    }
    Ok(())
}

fn open(bytes: &[u8]) -> Result<Reader<Cursor<&[u8]>>> {
    // The caller bounds the pixels, and the chunks that could inflate without bound are skipped.
    let mut decoder =
        Decoder::new_with_limits(Cursor::new(bytes), png::Limits { bytes: usize::MAX });
    decoder.set_ignore_text_chunk(true);
    decoder.set_ignore_iccp_chunk(true);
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
        DecodingError::IoError(_) => Png.truncated(),
        other => Png.damaged(other),
    }
}
