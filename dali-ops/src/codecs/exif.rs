//! The orientation in EXIF data.

use super::Orientation;

const ORIENTATION_TAG: u32 = 0x0112;
const LONG_TYPE: u32 = 4;
const ENTRY_BYTES: usize = 12;

/// Damaged metadata is no reason to lose the picture, so it reads as upright.
pub(super) fn orientation(exif: &[u8]) -> Orientation {
    let tag = find_tag(exif.strip_prefix(b"Exif\0\0").unwrap_or(exif));
    tag.and_then(|value| value.try_into().ok()).map_or(Orientation::UPRIGHT, Orientation::from_tag)
}

/// Looks only in the first directory: the second describes the thumbnail.
fn find_tag(tiff: &[u8]) -> Option<u32> {
    let big_endian = match tiff.get(..2)? {
        b"MM" => true,
        b"II" => false,
        _ => return None,
    };
    let number = |at: usize, len: usize| {
        let (bytes, push) = (tiff.get(at..)?.get(..len)?.iter(), |number: u32, &byte: &u8| {
            number << 8 | u32::from(byte)
        });
        Some(if big_endian { bytes.fold(0, push) } else { bytes.rev().fold(0, push) })
    };
    let directory = number(4, 4)? as usize;
    let mut entries =
        (0..number(directory, 2)? as usize).map(|index| directory + 2 + index * ENTRY_BYTES);
    let entry = entries.find(|&entry| number(entry, 2) == Some(ORIENTATION_TAG))?;
    number(entry + 8, if number(entry + 2, 2)? == LONG_TYPE { 4 } else { 2 })
}
