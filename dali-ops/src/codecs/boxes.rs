//! The nested boxes that MP4, AVIF and JPEG 2000 files are made of.

/// The type and the contents of each box. One that runs past the end has what is there.
pub(super) fn boxes(mut rest: &[u8]) -> impl Iterator<Item = (&[u8; 4], &[u8])> {
    std::iter::from_fn(move || {
        let (len, after) = rest.split_first_chunk::<4>()?;
        let (kind, after) = after.split_first_chunk::<4>()?;
        let (len, after) = match u32::from_be_bytes(*len) {
            0 => (u64::MAX, after),
            1 => {
                let (len, after) = after.split_first_chunk()?;
                (u64::from_be_bytes(*len).checked_sub(16)?, after)
            }
            len => (u64::from(len).checked_sub(8)?, after),
        };
        let body;
        (body, rest) = after.split_at(len.min(after.len() as u64) as usize);
        Some((kind, body))
    })
}

/// The contents of the first box at `path`.
pub(super) fn find<'a>(bytes: &'a [u8], path: &[&[u8; 4]]) -> Option<&'a [u8]> {
    path.iter().try_fold(bytes, |within, wanted| {
        let (kind, body) = boxes(within).find(|(kind, _)| kind == wanted)?;
        // This one has a version and flags before its children.
        body.get(if kind == b"meta" { 4 } else { 0 }..)
    })
}

/// The big-endian number in the `len` bytes at `start`.
pub(super) fn number(bytes: &[u8], start: usize, len: usize) -> Option<u64> {
    Some(bytes.get(start..)?.get(..len)?.iter().fold(0, |sum, &byte| sum << 8 | u64::from(byte)))
}
