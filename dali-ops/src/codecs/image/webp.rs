//! WebP, through image-webp. Of an animation, the image is the first frame.

use std::io::Cursor;

use dali_core::Result;
use image_webp::WebPDecoder;

use super::Format::WebP;
use super::{Header, Orientation, Pixels, exif};

pub(super) fn header(bytes: &[u8]) -> Result<Header> {
    let mut decoder = open(bytes)?;
    let (width, height) = decoder.dimensions();
    let exif = decoder.exif_metadata().ok().flatten();
    Ok(Header {
        size: [height as usize, width as usize],
        orientation: exif.map_or(Orientation::UPRIGHT, |exif| exif::orientation(&exif)),
        pixels: Pixels::direct(3 + usize::from(decoder.has_alpha()), 8),
    })
}

pub(super) fn decode(bytes: &[u8], target: &mut [u8]) -> Result<()> {
    open(bytes)?.read_image(target).map_err(|error| WebP.damaged(error))
}

fn open(bytes: &[u8]) -> Result<WebPDecoder<Cursor<&[u8]>>> {
    // The library reads zeros past the end of lossy data, so the container's own length decides.
    let stated = bytes[4..].first_chunk().map(|length| u64::from(u32::from_le_bytes(*length)));
    if stated.is_none_or(|stated| stated + 8 > bytes.len() as u64) {
        return Err(WebP.truncated());
    }
    let mut decoder = WebPDecoder::new(Cursor::new(bytes)).map_err(|error| WebP.damaged(error))?;
    // This bounds the chunks of metadata, whose lengths come from the file.
    decoder.set_memory_limit(bytes.len());
    Ok(decoder)
}
