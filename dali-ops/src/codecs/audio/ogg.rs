//! The pages of an Ogg file.

use std::collections::HashMap;

use dali_core::Result;
use symphonia::core::checksum::Crc32;
use symphonia::core::io::Monitor;

const HEADER_LEN: usize = 27;
const LAST_PAGE: u8 = 4;

/// Each link of a chain of streams, or what is wrong, unless the pages of each stream are whole, in
/// order and complete. What follows them, such as a tag, is ignored.
pub(super) fn split(file: &[u8]) -> Result<Vec<&[u8]>, String> {
    let (mut rest, mut next_pages) = (file, HashMap::new());
    let (mut links, mut start) = (Vec::new(), 0);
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
            links.push(&file[start..place + page.len()]);
            start = place + page.len();
            if !after.starts_with(b"OggS") {
                return Ok(links);
            }
        }
        rest = after;
    }
}

pub(super) fn holds_opus(link: &[u8]) -> bool {
    split_page(link).is_some_and(|(page, _)| {
        page[HEADER_LEN + usize::from(page[HEADER_LEN - 1])..].starts_with(b"OpusHead")
    })
}

/// The packets of the first stream. The last that ends on a page has that page's position.
#[cfg(feature = "codecs")]
pub(super) fn packets(link: &[u8]) -> Vec<(Vec<u8>, Option<i64>)> {
    let (mut packets, mut packet) = (Vec::new(), Vec::new());
    let pages = std::iter::successors(split_page(link), |(_, rest)| split_page(rest));
    for (page, _) in pages.filter(|(page, _)| page[14..18] == link[14..18]) {
        let (lengths, mut body) = page[HEADER_LEN..].split_at(page[HEADER_LEN - 1].into());
        let (position, earlier) =
            (bytemuck::pod_read_unaligned::<i64>(&page[6..14]), packets.len());
        for &len in lengths {
            packet.extend(body.split_off(..usize::from(len)).unwrap_or_default());
            if len < u8::MAX {
                packets.push((std::mem::take(&mut packet), None));
            }
        }
        if let Some(last) = packets[earlier..].last_mut() {
            last.1 = Some(i64::from_le(position));
        }
    }
    packets
}

fn split_page(bytes: &[u8]) -> Option<(&[u8], &[u8])> {
    let (header, rest) = bytes.split_first_chunk::<HEADER_LEN>()?;
    let lengths = rest.get(..header[HEADER_LEN - 1].into())?;
    let body: usize = lengths.iter().copied().map(usize::from).sum();
    bytes
        .split_at_checked(HEADER_LEN + lengths.len() + body)
        .filter(|_| header.starts_with(b"OggS"))
}
