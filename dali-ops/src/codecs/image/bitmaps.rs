//! BMP and PNM, through the `image` crate.

use std::io::Cursor;

use dali_core::{Error, Result};
use image::codecs::bmp::BmpDecoder;
use image::codecs::pnm::PnmDecoder;
use image::{ImageDecoder, ImageError};

use super::Format::{self, Bmp, Pnm};
use super::{Header, Model, Orientation, Pixels};

pub(super) fn bmp_header(bytes: &[u8]) -> Result<Header> {
    let decoder = open_bmp(bytes)?;
    let mut header = describe(&decoder);
    if let Some(palette) = decoder.get_palette() {
        header.pixels.model = Model::Palette(palette.into());
    }
    Ok(header)
}

pub(super) fn decode_bmp(bytes: &[u8], target: &mut [u8]) -> Result<()> {
    // Run-length data may leave pixels out.
    target.fill(0);
    open_bmp(bytes)?.read_image(target).map_err(|error| explain(Bmp, error))
}

fn open_bmp(bytes: &[u8]) -> Result<BmpDecoder<Cursor<&[u8]>>> {
    let mut decoder = BmpDecoder::new(Cursor::new(bytes)).map_err(|error| explain(Bmp, error))?;
    decoder.set_indexed_color(decoder.get_palette().is_some());
    Ok(decoder)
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
