//! Telling apart MP3 files that have been joined. Each has its own delay and padding to trim.

use super::tags::after_tags;
use crate::codecs::boxes::number;

const KILOBITS: [[usize; 15]; 2] = [
    [0, 8, 16, 24, 32, 40, 48, 56, 64, 80, 96, 112, 128, 144, 160],
    [0, 32, 40, 48, 56, 64, 80, 96, 112, 128, 160, 192, 224, 256, 320],
];

pub(super) fn starts_frame(bytes: &[u8]) -> bool {
    matches!(bytes, [0xFF] | [0xFF, 0xE0..=0xFF, ..])
}

/// A file ends before the next Xing header, or after the frames that its own counts.
pub(super) fn split(file: &[u8]) -> Vec<&[u8]> {
    let (mut parts, mut start, mut end, mut left) = (Vec::new(), 0, 0, None);
    loop {
        let rest = after_tags(&file[end..]);
        let Some((len, count)) = frame(rest) else { break };
        if end > start && (count.is_some() || left == Some(0)) {
            parts.push(&file[start..end]);
            (start, left) = (file.len() - rest.len(), None);
        }
        left = count.or(left.map(|left: u64| left.saturating_sub(1)));
        end = file.len() - rest.len() + len;
    }
    parts.push(&file[start..]);
    parts
}

/// The length of a whole frame of layer III, and if it is a Xing header, the frames that it counts.
fn frame(bytes: &[u8]) -> Option<(usize, Option<u64>)> {
    let &[0xFF, second @ 0xE0..=0xFF, third, fourth, ..] = bytes else { return None };
    let halvings = [2, 3, 1, 0][usize::from(second >> 3 & 3)];
    let (is_mpeg_1, is_stereo) = (halvings == 0, fourth >> 6 != 3);
    let rate = [44_100, 48_000, 32_000].get(usize::from(third >> 2 & 3))? >> halvings;
    let kilobits = KILOBITS[usize::from(is_mpeg_1)].get(usize::from(third >> 4))?;
    let len =
        if is_mpeg_1 { 144_000 } else { 72_000 } * kilobits / rate + usize::from(third >> 1 & 1);
    let whole =
        bytes.get(..len).filter(|_| *kilobits > 0 && halvings < 3 && second >> 1 & 3 == 1)?;
    let data = whole
        .get([13, 21, 36][usize::from(is_mpeg_1) + usize::from(is_stereo)]..)
        .unwrap_or_default();
    let is_header = data.starts_with(b"Xing") || data.starts_with(b"Info");
    let count = number(data, 8, 4).filter(|&count| count > 0 && data[7] & 1 == 1);
    Some((len, is_header.then_some(count.unwrap_or(u64::MAX))))
}
