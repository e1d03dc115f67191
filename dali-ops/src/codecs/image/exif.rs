//! Small tags in the first directory of TIFF data, which is also the form of EXIF.

use super::Orientation;

const ORIENTATION_TAG: u16 = 0x0112;
const LONG_TYPE: usize = 4;
const ENTRY_BYTES: usize = 12;

/// Damaged metadata is no reason to lose the picture, so it reads as upright.
pub(super) fn orientation(exif: &[u8]) -> Orientation {
    let tiff = exif.strip_prefix(b"Exif\0\0").unwrap_or(exif);
    find_low_byte(tiff, ORIENTATION_TAG)
        .map_or(Orientation::UPRIGHT, |at| Orientation::from_tag(tiff[at].into()))
}

/// Where the value of `tag` is, if it is below 256. The second directory describes the thumbnail,
/// so only the first counts.
pub(super) fn find_low_byte(tiff: &[u8], tag: u16) -> Option<usize> {
    let big_endian = match tiff.get(..2)? {
        b"MM" => true,
        b"II" => false,
        _ => return None,
    };
    let number = |at: usize, len: usize| {
        let bytes = tiff.get(at..)?.get(..len)?.iter();
        let push = |number: usize, &byte: &u8| number << 8 | usize::from(byte);
        Some(if big_endian { bytes.fold(0, push) } else { bytes.rev().fold(0, push) })
    };
    let directory = number(4, 4)?;
    let mut entries = (0..number(directory, 2)?).map(|index| directory + 2 + index * ENTRY_BYTES);
    let entry = entries.find(|&entry| number(entry, 2) == Some(tag.into()))?;
    let len = if number(entry + 2, 2)? == LONG_TYPE { 4 } else { 2 };
    (number(entry + 8, len)? < 256).then_some(entry + 8 + if big_endian { len - 1 } else { 0 })
}
