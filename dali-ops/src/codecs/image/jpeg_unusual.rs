//! Through a port of libjpeg-turbo: JPEG that is lossless, deep, arithmetic-coded, oddly sampled or
//! damaged.

use dali_core::{DType, Error, Result};
use dali_jpeg::segments::{END_OF_IMAGE, Segment, segments};
use libjpeg_turbo_rs::{DecodeWarning, Decoder, JpegError, PixelFormat, ScalingFactor, precision};

use super::Format::Jpeg;
use super::Header;
use super::jpeg::{LOSSLESS_FRAME, has_all_scans};

pub(super) fn decode(bytes: &[u8], header: &Header, pixels: &mut [u8]) -> Result<()> {
    let parts: Vec<Segment<'_>> = segments(bytes).collect();
    // An arithmetic decoder cannot tell that its data has ended early.
    if parts.last().is_none_or(|last| last.marker != END_OF_IMAGE) || !has_all_scans(&parts, false)
    {
        return Err(Jpeg.truncated());
    }
    let flaws = decode_with_flaws(bytes, header, 1, pixels)?;
    match flaws.iter().find(|flaw| !matches!(flaw, DecodeWarning::ExtraneousData { .. })) {
        Some(DecodeWarning::TruncatedData { .. }) => Err(Jpeg.truncated()),
        Some(flaw) => Err(Jpeg.damaged(flaw)),
        None => Ok(()),
    }
}

/// What is there of a damaged file, at 1/`divisor` of its size, which `header` has.
pub(super) fn salvage(
    bytes: &[u8],
    header: &Header,
    divisor: usize,
    pixels: &mut [u8],
) -> Result<()> {
    // libjpeg-turbo also makes up an end marker for a file that is cut.
    let last = segments(bytes).last().filter(|last| last.marker != END_OF_IMAGE);
    let ended = last.map(|last| [&bytes[..last.span().end], &[0xFF, END_OF_IMAGE]].concat());
    decode_with_flaws(ended.as_deref().unwrap_or(bytes), header, divisor, pixels).map(drop)
}

fn decode_with_flaws(
    bytes: &[u8],
    header: &Header,
    divisor: usize,
    pixels: &mut [u8],
) -> Result<Vec<DecodeWarning>> {
    // The limits were checked against one frame header, and the library may follow another.
    let mut frames = segments(bytes).filter(Segment::is_frame);
    let (Some(frame), None) = (frames.next(), frames.next()) else {
        return Err(Jpeg.damaged("it has several frame headers"));
    };
    let components = frame.frame().map_or(0, |frame| frame.components.len());
    let (image, flaws) = match header.pixels.dtype {
        dtype if frame.marker == LOSSLESS_FRAME => {
            let (image, flaws) =
                precision::decompress_lossless_arbitrary_lenient(bytes).map_err(explain)?;
            let narrow = || image.data.iter().map(|&value| value as u8).collect();
            (
                if dtype == DType::U8 {
                    narrow()
                } else {
                    bytemuck::pod_collect_to_vec(&image.data)
                },
                flaws,
            )
        }
        DType::U16 => {
            let (image, flaws) = precision::decompress_12bit_lenient(bytes).map_err(explain)?;
            (bytemuck::pod_collect_to_vec(&image.data), flaws)
        }
        _ => {
            let format = match (components, header.pixels.channels) {
                (4, _) => PixelFormat::Cmyk,
                (_, 1) => PixelFormat::Grayscale,
                _ => PixelFormat::Rgb,
            };
            let decoder = Decoder::new(bytes).map_err(explain)?.with_output_format(format);
            let scale = ScalingFactor::try_new(1, divisor as u32).map_err(explain)?;
            let decoder = decoder.with_scale(scale).with_lenient(true).with_scan_limit(MOST_SCANS);
            let image = decoder.decode_image().map_err(explain)?;
            (if components == 4 { without_inks(&image.data) } else { image.data }, image.warnings)
        }
    };
    if image.len() != pixels.len() {
        return Err(Jpeg.damaged(format!("its {components} components are not supported")));
    }
    pixels.copy_from_slice(&image);
    Ok(flaws)
}

/// Each scan is a pass over the image, so a small file with thousands would take minutes.
const MOST_SCANS: u32 = 100;

/// JPEG stores inks inverted, as the light that they let through.
fn without_inks(image: &[u8]) -> Vec<u8> {
    let to_rgb = |&[inks @ .., black]: &[u8; 4]| {
        inks.map(|ink| ((u32::from(ink) * u32::from(black) + 127) / 255) as u8)
    };
    image.as_chunks().0.iter().flat_map(to_rgb).collect()
}

fn explain(error: JpegError) -> Error {
    match error {
        JpegError::UnexpectedEof => Jpeg.truncated(),
        other => Jpeg.damaged(other),
    }
}
