//! Checking that an Ogg file has all its pages.

use std::collections::HashMap;

use dali_core::Result;
use symphonia::core::checksum::Crc32;
use symphonia::core::io::Monitor;

const HEADER_LEN: usize = 27;
const LAST_PAGE: u8 = 4;

/// Says what is wrong, unless the pages of each stream are whole, in order and complete. What
/// follows them, such as a tag, is ignored.
pub(super) fn check_pages(file: &[u8]) -> Result<(), String> {
    let (mut rest, mut next_pages) = (file, HashMap::new());
    loop {
        let place = file.len() - rest.len();
        let (page, after) =
            split_page(rest).ok_or_else(|| format!("is truncated or damaged at byte {place}"))?;
        let number = |at: usize| u32::from_le_bytes([0, 1, 2, 3].map(|byte| page[at + byte]));
        let (stream, sequence, checksum) = (number(14), number(18), number(22));
        let mut sum = Crc32::new(0);
        [&page[..22], &[0; 4], &page[26..]].iter().for_each(|part| sum.process_buf_bytes(part));
        let expected = next_pages.insert(stream, sequence.wrapping_add(1));
        if sum.crc() != checksum || expected.is_some_and(|expected| expected != sequence) {
            return Err(format!("is damaged at byte {place}"));
        }
        if page[5] & LAST_PAGE != 0 {
            next_pages.remove(&stream);
        }
        if next_pages.is_empty() {
            return Ok(());
        }
        rest = after;
    }
}

fn split_page(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (header, rest) = bytes.split_first_chunk::<HEADER_LEN>()?;
    let lengths = rest.get(..header[HEADER_LEN - 1].into())?;
    let body: usize = lengths.iter().copied().map(usize::from).sum();
    bytes
        .split_at_checked(HEADER_LEN + lengths.len() + body)
        .filter(|_| header.starts_with(b"OggS"))
}
