//! Whether a file is as long as its container says. FFmpeg takes an early end for the end.

use std::io::{self, Read, Seek, SeekFrom};

const MATROSKA_SEGMENT: [u8; 4] = [0x18, 0x53, 0x80, 0x67];
const MP4_BOXES: [&[u8]; 9] =
    [b"ftyp", b"moov", b"mdat", b"moof", b"free", b"wide", b"sidx", b"styp", b"meta"];

/// Walks the outermost parts of an MP4, Matroska or AVI file. Other files pass.
pub(super) fn is_cut_short(file: &mut (impl Read + Seek)) -> io::Result<bool> {
    let (len, mut place) = (file.seek(SeekFrom::End(0))?, 0);
    while place < len {
        let mut head = Vec::new();
        file.seek(SeekFrom::Start(place))?;
        file.by_ref().take(16).read_to_end(&mut head)?;
        let Some(part) = part_len(&head).filter(|&part| part >= 8) else { return Ok(false) };
        place = place.saturating_add(part);
    }
    Ok(place > len)
}

/// The length of the part that starts with `head`, if it is of a known kind and states one.
fn part_len(head: &[u8]) -> Option<u64> {
    let big_endian = |bytes: &[u8]| bytes.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte));
    match (head.first_chunk::<4>()?, head.get(4..8)?) {
        (&[0x1A, 0x45, 0xDF, 0xA3] | &MATROSKA_SEGMENT, _) => {
            let width = head[4].leading_zeros() as usize + 1;
            let unknown = (1 << (7 * width)) - 1;
            let size = big_endian(head.get(4..4 + width)?) & unknown;
            (size != unknown).then_some(4 + width as u64 + size)
        }
        (b"RIFF", size) => {
            let size = u32::from_le_bytes(size.try_into().ok()?);
            (size != u32::MAX).then_some(8 + u64::from(size))
        }
        (_, kind) if !MP4_BOXES.contains(&kind) => None,
        ([0, 0, 0, 1], _) => head.get(8..16).map(big_endian),
        (size, _) => Some(big_endian(size)),
    }
}
