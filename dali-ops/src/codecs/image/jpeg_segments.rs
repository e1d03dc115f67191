//! The marker structure of a JPEG file (ITU-T T.81, annex B).

use std::ops::Range;

pub(super) const START_OF_SCAN: u8 = 0xDA;
pub(super) const END_OF_IMAGE: u8 = 0xD9;
pub(super) const APP1: u8 = 0xE1;

/// A marker with its parameters.
pub(super) struct Segment<'a> {
    pub marker: u8,
    pub body: &'a [u8],
    /// Its bytes in the file, with a scan's entropy-coded data.
    pub span: Range<usize>,
}

impl Segment<'_> {
    /// Whether it is a frame header. Three markers in their range are something else.
    pub fn is_frame(&self) -> bool {
        matches!(self.marker, 0xC0..=0xCF) && !matches!(self.marker, 0xC4 | 0xC8 | 0xCC)
    }
}

/// The whole segments after the start marker, up to the end marker. Stray bytes are skipped.
pub(super) fn segments(bytes: &[u8]) -> impl Iterator<Item = Segment<'_>> {
    let mut next = Some(2);
    std::iter::from_fn(move || {
        let start = find_marker(bytes, next.take()?)?;
        let marker = bytes[start + 1];
        if marker == END_OF_IMAGE {
            return Some(Segment { marker, body: &[], span: start..start + 2 });
        }
        let length = u16::from_be_bytes(*bytes[start + 2..].first_chunk()?);
        let mut end = start + 2 + usize::from(length.max(2));
        let body = bytes.get(start + 4..end)?;
        if marker == START_OF_SCAN {
            end = find_marker(bytes, end).unwrap_or(bytes.len());
        }
        next = Some(end);
        Some(Segment { marker, body, span: start..end })
    })
}

/// The next marker that starts a segment or ends the image. Stuffed bytes, fill bytes and markers
/// with no parameters do neither.
fn find_marker(bytes: &[u8], from: usize) -> Option<usize> {
    let mut candidates = memchr::memchr_iter(0xFF, &bytes[from..]).map(|offset| from + offset);
    candidates.find(|&at| {
        bytes.get(at + 1).is_some_and(|code| !matches!(code, 0x00 | 0x01 | 0xD0..=0xD8 | 0xFF))
    })
}
