//! The orientation in EXIF data, which has the form of a TIFF file.

use super::Orientation;
use super::tiff::Directory;

/// Damaged metadata is no reason to lose the picture, so it reads as upright. The second directory
/// describes the thumbnail, so only the first counts.
pub(super) fn orientation(exif: &[u8]) -> Orientation {
    let tiff = exif.strip_prefix(b"Exif\0\0").unwrap_or(exif);
    Directory::first(tiff).map_or(Orientation::UPRIGHT, |directory| directory.orientation())
}
