//! The frames that an AAC encoder puts before the sound. Symphonia reads neither record of them.

use crate::codecs::boxes::{boxes, find, number};

/// In the units of the first sound track's times.
pub(super) fn delay(file: &[u8]) -> Option<u64> {
    let movie = find(file, &[b"moov"])?;
    edited_start(movie).filter(|&start| start > 0).or_else(|| noted_by_apple(movie))
}

fn edited_start(movie: &[u8]) -> Option<u64> {
    let is_sound = |track: &&[u8]| {
        find(track, &[b"mdia", b"hdlr"]).is_some_and(|it| it.get(8..12) == Some(b"soun"))
    };
    let track = boxes(movie).map(|(_, track)| track).find(is_sound)?;
    let list = find(track, &[b"edts", b"elst"])?;
    let width = if *list.first()? == 1 { 8 } else { 4 };
    // Each edit has a length, a start and a rate. A start of -1 is a pause.
    let mut starts =
        list.get(8..)?.chunks(2 * width + 4).filter_map(|edit| number(edit, width, width));
    starts.find(|start| start >> (8 * width - 1) == 0)
}

/// The tag's text is numbers in hexadecimal, of which the delay is the second.
fn noted_by_apple(movie: &[u8]) -> Option<u64> {
    let tags = boxes(find(movie, &[b"udta", b"meta", b"ilst"])?).map(|(_, tag)| tag);
    let mut tags =
        tags.filter(|tag| find(tag, &[b"name"]).is_some_and(|name| name.ends_with(b"iTunSMPB")));
    let text = str::from_utf8(find(tags.next()?, &[b"data"])?.get(8..)?).ok()?;
    u64::from_str_radix(text.split_whitespace().nth(1)?, 16).ok()
}
