//! The marker structure of a JPEG file (ITU-T T.81, annex B), of any kind.

use std::ops::Range;

pub const PROGRESSIVE_FRAME: u8 = 0xC2;
pub const END_OF_IMAGE: u8 = 0xD9;
pub const START_OF_SCAN: u8 = 0xDA;
pub const ADOBE: u8 = 0xEE;

/// A marker with its parameters.
pub struct Segment<'a> {
    pub marker: u8,
    pub body: &'a [u8],
    /// The rest of the file.
    pub after: &'a [u8],
    bytes: Range<usize>,
}

#[derive(Clone, Copy)]
pub struct Frame<'a> {
    pub precision: u8,
    pub size: [usize; 2],
    /// The identifier, sampling factors and quantisation table of each.
    pub components: &'a [[u8; 3]],
}

impl<'a> Segment<'a> {
    /// Whether it is a frame header. Three markers in their range are something else.
    pub fn is_frame(&self) -> bool {
        matches!(self.marker, 0xC0..=0xCF) && !matches!(self.marker, 0xC4 | 0xC8 | 0xCC)
    }

    /// What a frame header says, unless it is too short.
    pub fn frame(&self) -> Option<Frame<'a>> {
        let (&[precision, size @ .., count], rest) = self.body.split_first_chunk::<6>()?;
        let size = [0, 2].map(|at| usize::from(u16::from_be_bytes([size[at], size[at + 1]])));
        Some(Frame { precision, size, components: rest.as_chunks().0.get(..count.into())? })
    }

    /// Its bytes in the file, with a scan's entropy-coded data.
    pub fn span(&self) -> Range<usize> {
        let coded = if self.marker == START_OF_SCAN { self.after } else { &[] };
        self.bytes.start..self.bytes.end + find_marker(coded, 0).unwrap_or(coded.len())
    }
}

/// The whole segments after the start marker, up to the end marker. Stray bytes are skipped.
pub fn segments(file: &[u8]) -> impl Iterator<Item = Segment<'_>> {
    let mut next = Some(2);
    std::iter::from_fn(move || {
        let start = find_marker(file, next.take()?)?;
        let marker = file[start + 1];
        if marker == END_OF_IMAGE {
            return Some(Segment { marker, body: &[], after: &[], bytes: start..start + 2 });
        }
        let length = u16::from_be_bytes(*file[start + 2..].first_chunk()?);
        let end = *next.insert(start + 2 + usize::from(length.max(2)));
        Some(Segment {
            marker,
            body: file.get(start + 4..end)?,
            after: &file[end..],
            bytes: start..end,
        })
    })
}

/// The next marker that starts a segment or ends the image. Stuffed bytes, fill bytes and markers
/// with no parameters do neither.
fn find_marker(bytes: &[u8], from: usize) -> Option<usize> {
    let mut candidates = memchr::memchr_iter(0xFF, bytes.get(from..)?).map(|offset| from + offset);
    candidates.find(|&at| {
        bytes.get(at + 1).is_some_and(|code| !matches!(code, 0x00 | 0x01 | 0xD0..=0xD8 | 0xFF))
    })
}
