//! TIFF, through the `tiff` crate. Of several pages, the image is the first.

use std::borrow::Cow;
use std::io::Cursor;

use dali_core::{DType, Error, Limits, Result};
use tiff::decoder::Decoder;
use tiff::tags::{SampleFormat, Tag};
use tiff::{ColorType, TiffError};

use super::Format::Tiff;
use super::pixels::unpack_rows;
use super::{Header, Model, Orientation, Pixels, check_pixels, exif};

const PHOTOMETRIC_TAG: u16 = 262;
const GRAY: u8 = 1;
const PALETTE: u8 = 3;

type Reader<'a> = Decoder<Cursor<Cow<'a, [u8]>>>;

pub(super) fn header(bytes: &[u8]) -> Result<Header> {
    let (mut decoder, has_palette) = open(bytes)?;
    let ((width, height), color) =
        (decoder.dimensions().map_err(explain)?, decoder.colortype().map_err(explain)?);
    let (bits, channels) = (color.bit_depth(), usize::from(color.num_samples()));
    let model = match color {
        ColorType::Gray(..=8) if has_palette => Some(Model::Palette(palette(&mut decoder)?)),
        _ if has_palette => None,
        ColorType::Gray(_) | ColorType::GrayA(_) | ColorType::Multiband { num_samples: 2, .. } => {
            Some(Model::Gray)
        }
        ColorType::RGB(_) | ColorType::RGBA(_) => Some(Model::Rgb),
        ColorType::CMYK(_) | ColorType::CMYKA(_) => Some(Model::Cmyk),
        ColorType::YCbCr(_) => Some(Model::YCbCr),
        _ => None,
    };
    let dtype = match (decoder.image_buffer_layout().map_err(explain)?.sample_format, bits) {
        (SampleFormat::Uint, 1 | 2 | 4) => DType::U8.name().into(),
        (SampleFormat::Uint, _) => format!("uint{bits}"),
        (SampleFormat::Int, _) => format!("int{bits}"),
        (SampleFormat::IEEEFP, _) => format!("float{bits}"),
        (other, _) => format!("{other:?}"),
    };
    let dtype: DType = dtype
        .parse()
        .map_err(|_| Tiff.damaged(format!("its values are {dtype}, which is not supported")))?;
    let has_colors = model.is_some() && matches!(dtype, DType::U8 | DType::U16);
    let white = has_colors.then(|| f64::from((1u32 << bits) - 1));
    let orientation = decoder.find_tag_unsigned(Tag::Orientation).ok().flatten();
    Ok(Header {
        size: [height as usize, width as usize],
        orientation: orientation.map_or(Orientation::UPRIGHT, Orientation::from_tag),
        pixels: Pixels { model: model.unwrap_or(Model::Gray), channels, dtype, white },
    })
}

pub(super) fn decode(
    bytes: &[u8],
    header: &Header,
    limits: &Limits,
    target: &mut [u8],
) -> Result<()> {
    let (mut decoder, _) = open(bytes)?;
    check_is_whole(&mut decoder, bytes.len())?;
    // A tile may claim to be far larger than its image.
    let (chunk_width, chunk_height) = decoder.chunk_dimensions();
    check_pixels([header.size[0].min(chunk_height as usize), chunk_width as usize], limits)?;
    let layout = decoder.image_buffer_layout().map_err(explain)?;
    let bits = decoder.colortype().map_err(explain)?.bit_depth();
    if layout.planes == 1 && bits >= 8 && layout.complete_len == target.len() {
        return decoder.read_image_bytes(target).map_err(explain);
    }
    let (channels, size) = (header.pixels.channels, header.pixels.dtype.size());
    let mut stored = vec![0; limits.sample_bytes(DType::U8, &[layout.complete_len])?];
    decoder.read_image_bytes(&mut stored).map_err(explain)?;
    match layout.plane_stride.map(usize::from) {
        _ if bits < 8 && layout.planes == 1 => {
            unpack_rows(&stored, bits, header.size[1] * channels, target)
        }
        Some(stride)
            if bits >= 8 && layout.planes >= channels && stride * channels == target.len() =>
        {
            for (at, value) in target.chunks_exact_mut(size).enumerate() {
                value.copy_from_slice(
                    &stored[at % channels * stride + at / channels * size..][..size],
                );
            }
        }
        _ => return Err(Tiff.damaged("its arrangement of channels is not supported")),
    }
    Ok(())
}

/// Also says whether the image has a palette. The library refuses those, so it is shown a copy
/// that calls the indices grey.
fn open(bytes: &[u8]) -> Result<(Reader<'_>, bool)> {
    let mut shown = Cow::from(bytes);
    let palette = exif::find_low_byte(bytes, PHOTOMETRIC_TAG).filter(|&at| bytes[at] == PALETTE);
    if let Some(at) = palette {
        shown.to_mut()[at] = GRAY;
    }
    // The caller bounds the pixels. The lists in the header stay bounded by the library's default.
    let mut limits = tiff::decoder::Limits::default();
    limits.intermediate_buffer_size = usize::MAX;
    Ok((Decoder::new(Cursor::new(shown)).map_err(explain)?.with_limits(limits), palette.is_some()))
}

fn palette(decoder: &mut Reader<'_>) -> Result<Vec<[u8; 3]>> {
    let map = decoder.get_tag_u16_vec(Tag::ColorMap).map_err(explain)?;
    let len = map.len() / 3;
    Ok((0..len)
        .map(|index| [0, 1, 2].map(|channel| (map[channel * len + index] >> 8) as u8))
        .collect())
}

/// Some decompressors make up what is missing, so each strip or tile must lie inside the file.
fn check_is_whole(decoder: &mut Reader<'_>, file_len: usize) -> Result<()> {
    for tags in [[Tag::StripOffsets, Tag::StripByteCounts], [Tag::TileOffsets, Tag::TileByteCounts]]
    {
        let [starts, lens] = tags.map(|tag| {
            decoder
                .find_tag_unsigned_vec::<u64>(tag)
                .map(Option::unwrap_or_default)
                .map_err(explain)
        });
        if starts?.iter().zip(lens?).any(|(start, len)| start.saturating_add(len) > file_len as u64)
        {
            return Err(Tiff.truncated());
        }
    }
    Ok(())
}

fn explain(error: TiffError) -> Error {
    match error {
        TiffError::IoError(error) if error.kind() == std::io::ErrorKind::UnexpectedEof => {
            Tiff.truncated()
        }
        other => Tiff.damaged(other),
    }
}
