//! GIF, through the `gif` crate. The image is the first frame, on a canvas of the background colour.

use std::io::ErrorKind;

use dali_core::{Error, Result};
use gif::{DecodeOptions, Decoder, DecodingError};

use super::Format::Gif;
use super::{Header, Model, Orientation, Pixels};

/// The first frame's rows and columns.
type Window = [std::ops::Range<usize>; 2];

pub(super) fn header(bytes: &[u8]) -> Result<Header> {
    let (decoder, [rows, columns]) = open(bytes)?;
    let palette = decoder.palette().map_err(explain)?.as_chunks().0.into();
    // As in browsers, a canvas that is too small for the frame grows.
    let size = [rows.end.max(decoder.height().into()), columns.end.max(decoder.width().into())];
    Ok(Header {
        size,
        orientation: Orientation::UPRIGHT,
        pixels: Pixels::new(Model::Palette(palette), 1, 8),
    })
}

pub(super) fn decode(bytes: &[u8], [_, width]: [usize; 2], target: &mut [u8]) -> Result<()> {
    let (mut decoder, [rows, columns]) = open(bytes)?;
    let mut frame = vec![0; rows.len() * columns.len()];
    decoder.read_into_buffer(&mut frame).map_err(explain)?;
    target.fill(decoder.bg_color().unwrap_or(0) as u8);
    for (y, row) in rows.zip(frame.chunks_exact(columns.len().max(1))) {
        target[y * width..][columns.clone()].copy_from_slice(row);
    }
    Ok(())
}

fn open(bytes: &[u8]) -> Result<(Decoder<&[u8]>, Window)> {
    let mut decoder = DecodeOptions::new().read_info(bytes).map_err(explain)?;
    let frame = decoder
        .next_frame_info()
        .map_err(explain)?
        .ok_or_else(|| Gif.damaged("it has no frame"))?;
    let span = |start: u16, len: u16| usize::from(start)..usize::from(start) + usize::from(len);
    let window = [span(frame.top, frame.height), span(frame.left, frame.width)];
    Ok((decoder, window))
}

fn explain(error: DecodingError) -> Error {
    match error {
        DecodingError::UnexpectedEof => Gif.truncated(),
        DecodingError::Io(error) if error.kind() == ErrorKind::UnexpectedEof => Gif.truncated(),
        other => Gif.damaged(other),
    }
}
