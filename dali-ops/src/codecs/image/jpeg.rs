//! JPEG headers, and through zune-jpeg the ordinary files that the region decoder does not take.
//!
//! The library's lenient mode fills what is missing with grey, and its strict mode refuses harmless
//! flaws. So those flaws are mended first, and then it decodes strictly.

use std::borrow::Cow;

use dali_core::Result;
use dali_jpeg::segments::{
    ADOBE, END_OF_IMAGE, Frame, PROGRESSIVE_FRAME, START_OF_SCAN, Segment, segments,
};
use zune_jpeg::JpegDecoder;
use zune_jpeg::errors::DecodeErrors;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace as Stored;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::Format::Jpeg;
use super::tiff::Directory;
use super::{ColorSpace, Header, Orientation, Pixels, exif, jpeg_unusual};

pub(super) const LOSSLESS_FRAME: u8 = 0xC3;
const APP1: u8 = 0xE1;
/// 32 one-bits, as a scan stores them.
const ONES: [u8; 8] = [0xFF, 0, 0xFF, 0, 0xFF, 0, 0xFF, 0];

pub(super) fn header(bytes: &[u8], color: ColorSpace) -> Result<Header> {
    let (mut frame, mut orientation, mut untransformed) = (None, None, false);
    for segment in segments(bytes) {
        match segment.marker {
            APP1 if segment.body.starts_with(b"Exif\0") => {
                _ = orientation.get_or_insert_with(|| exif::orientation(segment.body))
            }
            ADOBE => untransformed = segment.body.get(11) == Some(&0),
            START_OF_SCAN | END_OF_IMAGE => {
                let (is_usual, Frame { size, components, precision }) =
                    frame.ok_or_else(|| Jpeg.damaged("it has no frame header"))?;
                // A luma plane is already the grey image.
                let is_rgb = untransformed || components.iter().map(|it| it[0]).eq(*b"RGB");
                let has_luma = components.len() == 3 && !is_rgb && is_usual;
                let channels = if components.len() == 1 || (has_luma && color == ColorSpace::Gray) {
                    1
                } else {
                    3
                };
                return Ok(Header {
                    size,
                    orientation: orientation.unwrap_or(Orientation::UPRIGHT),
                    pixels: Pixels::direct(channels, precision),
                });
            }
            _ if segment.is_frame() => {
                frame = Some((is_usual(&segment), supported_frame(&segment)?))
            }
            _ => {}
        }
    }
    Err(Jpeg.truncated())
}

/// Has a JPEG file say that it is upright, if it says anything.
pub(crate) fn clear_orientation(file: &mut [u8]) -> Option<()> {
    let is_exif =
        |segment: &Segment<'_>| segment.marker == APP1 && segment.body.starts_with(b"Exif\0");
    let exif =
        segments(file).find(is_exif).filter(|_| file.starts_with(&[0xFF, 0xD8]))?.body.get(6..)?;
    let (value, low_byte) = Directory::first(exif)?.orientation_bytes()?;
    let start = value.as_ptr() as usize - file.as_ptr() as usize;
    file[start + low_byte] = 1;
    Some(())
}

fn supported_frame<'a>(segment: &Segment<'a>) -> Result<Frame<'a>> {
    let frame = segment.frame().ok_or_else(|| Jpeg.damaged("its frame header is too short"))?;
    Err(Jpeg.damaged(match (segment.marker, frame.precision) {
        (0xC5..=0xC7 | 0xCB.., _) => {
            "it is hierarchical, or both lossless and arithmetic-coded, which is not supported"
                .into()
        }
        _ if frame.size.contains(&0) => "its header gives a width or height of 0".into(),
        (LOSSLESS_FRAME, 2..=16) | (_, 8 | 12) => return Ok(frame),
        (_, bits) => format!("it states {bits} bits a sample"),
    }))
}

/// Whether a frame has 8 bits, and is Huffman-coded and lossy.
fn is_usual(frame: &Segment<'_>) -> bool {
    frame.marker <= PROGRESSIVE_FRAME && frame.body.first() == Some(&8)
}

pub(super) fn decode(bytes: &[u8], header: &Header, pixels: &mut [u8]) -> Result<()> {
    let frame = segments(bytes).find(Segment::is_frame).ok_or_else(|| Jpeg.truncated())?;
    let components = frame.frame().map_or(&[][..], |frame| frame.components);
    let has_thirds =
        components.iter().any(|[_, factors, _]| factors >> 4 == 3 || factors & 15 == 3);
    if !is_usual(&frame) || has_thirds {
        return jpeg_unusual::decode(bytes, header, pixels);
    }
    let output = if header.pixels.channels == 1 { Stored::Luma } else { Stored::RGB };
    // zune-jpeg refuses some sound files, so the slower library has the last word.
    decode_usual(bytes, Some(output), pixels)
        .or_else(|error| jpeg_unusual::decode(bytes, header, pixels).map_err(|_| error))
}

/// With no conversion of colours.
pub(super) fn decode_components(bytes: &[u8], pixels: &mut [u8]) -> Result<()> {
    decode_usual(bytes, None, pixels)
}

fn decode_usual(bytes: &[u8], output: Option<Stored>, pixels: &mut [u8]) -> Result<()> {
    let segments: Vec<Segment<'_>> = segments(bytes).collect();
    let has_end = segments.last().is_some_and(|last| last.marker == END_OF_IMAGE);
    let progressive = segments.iter().any(|segment| segment.marker == PROGRESSIVE_FRAME);
    if !has_all_scans(&segments, progressive && !has_end) {
        return Err(Jpeg.truncated());
    }
    let decode = |filler: &[u8], pixels: &mut [u8]| {
        decode_strictly(&mend(bytes, &segments, filler), output, pixels).map_err(
            |error| match error {
                DecodeErrors::ExhaustedData => Jpeg.truncated(),
                _ if !has_end => Jpeg.truncated(),
                other => Jpeg.damaged(other),
            },
        )
    };
    if !progressive {
        return decode(&[], pixels);
    }
    // The library reads zeros past the end of a progressive scan. Ones are no Huffman code, so they
    // make it fail; where only raw bits are missing, they make another picture than zeros do.
    decode(&ONES, pixels)?;
    if !has_end {
        let with_ones = pixels.to_vec();
        decode(&[], pixels)?;
        if with_ones != pixels {
            return Err(Jpeg.truncated());
        }
    }
    Ok(())
}

fn decode_strictly(
    bytes: &[u8],
    output: Option<Stored>,
    pixels: &mut [u8],
) -> Result<(), DecodeErrors> {
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(u16::MAX.into())
        .set_max_height(u16::MAX.into())
        .jpeg_set_out_colorspace(output.unwrap_or(Stored::RGB));
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(bytes), options);
    decoder.decode_headers()?;
    if let (None, Some(stored)) = (output, decoder.input_colorspace()) {
        decoder.set_options(options.jpeg_set_out_colorspace(stored));
    }
    if decoder.output_buffer_size() != Some(pixels.len()) {
        return Err(DecodeErrors::FormatStatic("its headers disagree on the image's size"));
    }
    decoder.decode_into(pixels)
}

/// The file without stray bytes, with `filler` after its last scan, and with an end marker.
fn mend<'a>(bytes: &'a [u8], segments: &[Segment<'_>], filler: &[u8]) -> Cow<'a, [u8]> {
    let has_end = segments.last().is_some_and(|last| last.marker == END_OF_IMAGE);
    let mut spans = segments.iter().map(Segment::span);
    let unbroken_end = spans.try_fold(2, |end, span| (span.start == end).then_some(span.end));
    if let Some(end) = unbroken_end.filter(|_| has_end && filler.is_empty()) {
        return bytes[..end].into();
    }
    let last_scan =
        segments.iter().rposition(|segment| segment.marker == START_OF_SCAN).unwrap_or(0);
    let mut mended = bytes[..2].to_vec();
    segments[..=last_scan]
        .iter()
        .for_each(|segment| mended.extend_from_slice(&bytes[segment.span()]));
    // What is left of a marker would swallow the filler.
    while mended.pop_if(|byte| *byte == 0xFF).is_some() {}
    mended.extend(filler.iter().chain(&[0xFF, END_OF_IMAGE]));
    mended.into()
}

/// Whether every component has been sent. An encoder may leave out fine detail, but then it writes
/// an end marker; without one, every bit of every coefficient must be there.
pub(super) fn has_all_scans(segments: &[Segment<'_>], every_bit: bool) -> bool {
    let frame = segments.iter().find(|segment| segment.is_frame()).and_then(Segment::frame);
    let Some(frame) = frame else { return false };
    frame.components.iter().all(|[component, ..]| {
        let mut complete = [false; 64];
        for scan in segments.iter().filter(|segment| segment.marker == START_OF_SCAN) {
            let [_, selectors @ .., first, last, approximation] = scan.body else { continue };
            if !selectors.iter().step_by(2).any(|selector| selector == component) {
                continue;
            }
            if !every_bit {
                return true;
            }
            if approximation & 0x0F == 0 {
                complete
                    .iter_mut()
                    .take(usize::from(*last) + 1)
                    .skip(usize::from(*first))
                    .for_each(|done| *done = true);
            }
        }
        complete == [true; 64]
    })
}
