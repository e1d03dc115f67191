//! The frames of a TFRecord file: a length and its checksum, then the data and its checksum.

use std::path::Path;

use dali_core::Result;

use crate::readers::records::damaged;
use crate::readers::records::format::refuse_compressed;
use crate::readers::records::number;
use crate::storage::{Source, Span};

const HEADER: usize = 12;
const FOOTER: usize = 4;
/// The bytes searched at a time for the next header.
const SEARCH_WINDOW: u64 = 1 << 16;

fn checksum(bytes: &[u8]) -> u64 {
    crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xA282_EAD8).into()
}

/// The length of the whole frame, if `bytes` starts with a sound header.
fn frame_len(bytes: &[u8]) -> Option<u64> {
    let is_sound = number::<4>(bytes, 8)? == checksum(&bytes[..8]);
    number::<8>(bytes, 0).filter(|_| is_sound)?.checked_add((HEADER + FOOTER) as u64)
}

pub(in crate::readers::records) fn is_start(bytes: &[u8; HEADER]) -> bool {
    frame_len(bytes).is_some()
}

/// Finds each frame. What lies between a damaged header and the next sound one counts as a
/// frame, which fails when it is read.
pub(in crate::readers::records) fn scan(source: &Source) -> Result<Vec<Span>> {
    let (mut start, mut spans) = (0, Vec::new());
    while start < source.len {
        let header = &mut [0; HEADER][..(source.len - start).min(HEADER as u64) as usize];
        source.read_at(start, header)?;
        let len = match frame_len(header) {
            Some(len) => len,
            None if start > 0 => next_header(source, start)? - start,
            None => {
                refuse_compressed(source)?;
                return Err(damaged("it is not a TFRecord file, or its start is damaged"));
            }
        };
        spans.push(Span { start, len });
        start = start.saturating_add(len);
    }
    Ok(spans)
}

/// The place of the first sound header from `start` on, or the end of the file.
fn next_header(source: &Source, start: u64) -> Result<u64> {
    for start in (start..source.len).step_by(SEARCH_WINDOW as usize) {
        let mut bytes = vec![0; (source.len - start).min(SEARCH_WINDOW + HEADER as u64) as usize];
        source.read_at(start, &mut bytes)?;
        // One place in 2^32 passes the checksum by chance, but hardly with a length below 2^32.
        let is_header = |bytes: &[u8]| bytes[4..8] == [0; 4] && frame_len(bytes).is_some();
        if let Some(place) = bytes.windows(HEADER).position(is_header) {
            return Ok(start + place as u64);
        }
    }
    Ok(source.len)
}

/// The frames that an index lists, each as a line of start and length.
pub(super) fn parse_index(text: &str, path: &Path) -> Result<Vec<Span>> {
    let mut spans = Vec::new();
    for (line, text) in (1..).zip(text.lines()) {
        match Vec::from_iter(text.split_whitespace().map(str::parse))[..] {
            [] => {}
            [Ok(start), Ok(len)] => spans.push(Span { start, len }),
            _ => return Err(damaged(format!("line {line} of {} is not valid", path.display()))),
        }
    }
    Ok(spans)
}

/// The data of a frame, if both checksums hold.
pub(super) fn contents(frame: &[u8]) -> Result<&[u8]> {
    match frame_len(frame) {
        None => Err(damaged("the checksum of its length is wrong")),
        Some(len) if len != frame.len() as u64 => {
            Err(damaged(format!("it has {len} bytes, but the index says {}", frame.len())))
        }
        Some(_) => match frame[HEADER..].split_at(frame.len() - HEADER - FOOTER) {
            (data, footer) if number::<4>(footer, 0) == Some(checksum(data)) => Ok(data),
            _ => Err(damaged("the checksum of its data is wrong")),
        },
    }
}
