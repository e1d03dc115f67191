//! BMP and PNM, through the `image` crate.

use std::io::Cursor;

use dali_core::{DType, Error, Limits, Result};
use image::codecs::bmp::BmpDecoder;
use image::codecs::pnm::PnmDecoder;
use image::{ImageDecoder, ImageError};

use super::Format::{self, Bmp, Pnm};
use super::{Header, Model, Orientation, Pixels};

/// A depth of 8 bits, and no compression.
const UNCOMPRESSED_BYTES: [u8; 6] = [8, 0, 0, 0, 0, 0];

pub(super) fn bmp_header(bytes: &[u8]) -> Result<Header> {
    let decoder = open_bmp(bytes)?;
    let mut header = describe(&decoder);
    if let Some(palette) = decoder.get_palette() {
        header.pixels = Pixels::new(Model::Palette(palette.into()), 1, 8);
    }
    Ok(header)
}

pub(super) fn decode_bmp(bytes: &[u8], limits: &Limits, target: &mut [u8]) -> Result<()> {
    let (mut decoder, explain) = (open_bmp(bytes)?, |error| explain(Bmp, error));
    let is_indexed = decoder.get_palette().is_some();
    let number = |at: usize| u32::from_le_bytes([0, 1, 2, 3].map(|byte| bytes[at + byte])) as usize;
    let (data, palette, is_oldest) = (number(10), 14 + number(14), number(14) == 12);
    if !is_indexed || (!is_oldest && data > palette && bytes[28..34] == UNCOMPRESSED_BYTES) {
        decoder.set_indexed_color(is_indexed);
        return decoder.read_image(target).map_err(explain);
    }
    // The library gives indices only where they are plain bytes. So it is shown a copy of the file in
    // which each colour is its own index.
    let (mut copy, mut data) = (bytes.to_vec(), data);
    if data == palette && !is_oldest {
        // Some writers leave the palette out of the offset of the pixels.
        data += 4 * Some(number(46)).filter(|&colors| colors > 0).unwrap_or(1 << bytes[28].min(8));
        copy[10..14].copy_from_slice(&(data as u32).to_le_bytes());
    }
    let colors = copy.get_mut(palette..data).ok_or_else(|| Bmp.truncated())?;
    let colors = colors.chunks_exact_mut(if is_oldest { 3 } else { 4 });
    colors.zip(0..=255).for_each(|(color, index)| color.fill(index));
    // Run-length data may leave pixels out, which then have index 0.
    let mut image = vec![0; limits.sample_bytes(DType::U8, &[target.len(), 3])?];
    open_bmp(&copy)?.read_image(&mut image).map_err(explain)?;
    target.iter_mut().zip(image.iter().step_by(3)).for_each(|(to, index)| *to = *index);
    Ok(())
}

fn open_bmp(bytes: &[u8]) -> Result<BmpDecoder<Cursor<&[u8]>>> {
    BmpDecoder::new(Cursor::new(bytes)).map_err(|error| explain(Bmp, error))
}

pub(super) fn pnm_header(bytes: &[u8]) -> Result<Header> {
    let decoder = open_pnm(bytes)?;
    let mut header = describe(&decoder);
    header.pixels.white = Some(decoder.header().maximal_sample().into());
    Ok(header)
}

pub(super) fn decode_pnm(bytes: &[u8], target: &mut [u8]) -> Result<()> {
    let decoder = open_pnm(bytes)?;
    let white = decoder.header().maximal_sample();
    decoder.read_image(target).map_err(|error| explain(Pnm, error))?;
    // The library stretches values to the whole range of their type, which can be undone exactly.
    let shrink = |value: u16, full: u32| (u32::from(value) * white + full / 2) / full;
    match white {
        255 | 65535 => {}
        ..255 => target.iter_mut().for_each(|value| *value = shrink((*value).into(), 255) as u8),
        _ => bytemuck::cast_slice_mut(target)
            .iter_mut()
            .for_each(|value: &mut u16| *value = shrink(*value, 65535) as u16),
    }
    Ok(())
}

fn open_pnm(bytes: &[u8]) -> Result<PnmDecoder<&[u8]>> {
    PnmDecoder::new(bytes).map_err(|error| explain(Pnm, error))
}

fn describe(decoder: &impl ImageDecoder) -> Header {
    let ((width, height), color) = (decoder.dimensions(), decoder.color_type());
    let bits = 8 * color.bytes_per_pixel() / color.channel_count();
    Header {
        size: [height as usize, width as usize],
        orientation: Orientation::UPRIGHT,
        pixels: Pixels::direct(color.channel_count().into(), bits),
    }
}

fn explain(format: Format, error: ImageError) -> Error {
    match error {
        ImageError::IoError(_) => format.truncated(),
        other => format.damaged(other),
    }
}
