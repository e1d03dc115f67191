//! The headers of WAV, RF64, AIFF and NIST SPHERE files. Symphonia reads only some of these.

use std::ops::RangeInclusive;

use dali_core::Result;

use super::Format;
use super::Format::{Aiff, Sphere, Wav};
use super::pcm::{Coding, Pcm};
use crate::codecs::boxes::number;

/// A writer that cannot go back leaves 0 for a size, or a number near one of these two limits.
const STAND_INS: [RangeInclusive<u64>; 3] =
    [0x7EFF_0000..=0x8000_FFFF, 0xFFFF_0000..=0xFFFF_FFFF, 1 << 62..=u64::MAX];

/// A chunk's name, its stated size, and the rest of the file from its contents on.
type Chunk<'a> = (&'a [u8; 4], u64, &'a [u8]);

fn chunks(mut rest: &[u8], is_big_endian: bool) -> impl Iterator<Item = Chunk<'_>> {
    std::iter::from_fn(move || {
        let (name, after) = rest.split_first_chunk()?;
        let (len, contents) = after.split_first_chunk()?;
        let len = if is_big_endian { u32::from_be_bytes(*len) } else { u32::from_le_bytes(*len) };
        rest = contents.get((len as usize).next_multiple_of(2)..).unwrap_or_default();
        Some((name, len.into(), contents))
    })
}

fn little(bytes: &[u8], start: usize, len: usize) -> Option<u64> {
    Some(bytes.get(start..)?.get(..len)?.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte)))
}

/// The first `stated` bytes of `rest`, or all of its sound if that is no real size.
fn sound_in(format: Format, rest: &[u8], stated: u64) -> Result<&[u8]> {
    let is_last_chunk = |bytes: &[u8]| {
        let chunk = chunks(bytes, format == Aiff).next();
        chunk.is_some_and(|(name, len, contents)| {
            [b"LIST", b"id3 ", b"ID3 "].contains(&name)
                && (contents.len() as u64).wrapping_sub(len) <= 1
        })
    };
    match rest.get(..stated as usize) {
        Some(sound) if stated > 0 => Ok(sound),
        _ if stated == 0 || STAND_INS.iter().any(|range| range.contains(&stated)) => {
            // Tags may still have been added after the sound.
            let tags = (rest.len().saturating_sub(4096)..rest.len())
                .find(|&at| is_last_chunk(&rest[at..]));
            Ok(&rest[..tags.unwrap_or(rest.len())])
        }
        _ => Err(format.error(format!(
            "is truncated or damaged: it has {} of its {stated} bytes of sound",
            rest.len()
        ))),
    }
}

/// `None` if the sound is compressed.
pub(super) fn wav(file: &[u8]) -> Result<Option<Pcm<'_>>> {
    let cut = || Wav.error("is truncated or damaged");
    let find =
        |wanted| chunks(&file[12..], false).find(|(name, ..)| *name == wanted).ok_or_else(cut);
    let ((.., layout), (_, mut len, rest)) = (find(b"fmt ")?, find(b"data")?);
    let field = |start, len| little(layout, start, len).ok_or_else(cut);
    if !file.starts_with(b"RIFF") && len == u64::from(u32::MAX) {
        len = little(find(b"ds64")?.2, 8, 8).ok_or_else(cut)?;
    }
    let (channels, bytes) = (field(2, 2)? as usize, field(14, 2)?.div_ceil(8) as usize);
    // Some writers pad 24 bits to 32, and say so only in the size of a frame.
    let width = if bytes == 3 && field(12, 2)? == 4 * channels as u64 { 4 } else { bytes };
    let coding = match if field(0, 2)? == 0xFFFE { field(24, 2)? } else { field(0, 2)? } {
        1 if width == 1 => Coding::Unsigned,
        1 => Coding::Signed,
        3 => Coding::Float,
        6 => Coding::ALaw,
        7 => Coding::MuLaw,
        _ if len == 0 && !rest.is_empty() => {
            return Err(Wav.error("is compressed and states no length"));
        }
        _ => return Ok(None),
    };
    let (data, rate) = (sound_in(Wav, rest, len)?, field(4, 4)? as u32);
    Ok(Some(Pcm { data, coding, width, is_big_endian: false, channels, rate }))
}

pub(super) fn aiff(file: &[u8]) -> Result<Pcm<'_>> {
    let cut = || Aiff.error("is truncated or damaged");
    let find =
        |wanted| chunks(&file[12..], true).find(|(name, ..)| *name == wanted).ok_or_else(cut);
    let ((.., layout), (_, len, rest)) = (find(b"COMM")?, find(b"SSND")?);
    let field = |start, len| number(layout, start, len).ok_or_else(cut);
    // The rate is a float of 80 bits.
    let rate =
        (field(10, 8)? as f64 * (field(8, 2)? as f64 - 16383.0 - 63.0).exp2()).round() as u32;
    let kind = if &file[8..12] == b"AIFC" { layout.get(18..22).ok_or_else(cut)? } else { b"NONE" };
    let (channels, bytes) = (field(0, 2)? as usize, field(6, 2)?.div_ceil(8) as usize);
    let (coding, width) = match &kind.to_ascii_lowercase()[..] {
        b"none" | b"twos" | b"sowt" | b"in24" | b"in32" => (Coding::Signed, bytes),
        b"raw " => (Coding::Unsigned, 1),
        b"fl32" => (Coding::Float, 4),
        b"fl64" => (Coding::Float, 8),
        b"alaw" => (Coding::ALaw, 1),
        b"ulaw" => (Coding::MuLaw, 1),
        _ => {
            return Err(Aiff.error(format!(
                "has the compression {}, which is not supported",
                kind.escape_ascii()
            )));
        }
    };
    let contents = sound_in(Aiff, rest, len)?;
    let data = number(contents, 0, 4)
        .and_then(|offset| contents.get(8 + offset as usize..))
        .ok_or_else(cut)?;
    let stated = Some(field(2, 4)? as usize * channels * width).filter(|&len| len > 0);
    let data = stated.and_then(|len| data.get(..len)).unwrap_or(data);
    Ok(Pcm { data, coding, width, is_big_endian: kind != b"sowt", channels, rate })
}

/// Its header is text: its own length, and then a name, a type and a value on each line.
pub(super) fn sphere(file: &[u8]) -> Result<Pcm<'_>> {
    let cut = || Sphere.error("is truncated or damaged");
    let len = file.get(8..16).and_then(|line| str::from_utf8(line).ok()?.trim().parse().ok());
    let (header, rest) = len.and_then(|len| file.split_at_checked(len)).ok_or_else(cut)?;
    let header = String::from_utf8_lossy(header);
    let text = |name| {
        let mut lines = header.lines().map(str::split_whitespace);
        lines.find_map(|mut words| words.next().filter(|&it| it == name).and(words.nth(1)))
    };
    let field = |name| text(name).and_then(|text| text.parse::<f64>().ok()).map(|it| it as u32);
    let (coding, usual_width) = match text("sample_coding").unwrap_or("pcm") {
        "pcm" => (Coding::Signed, 2),
        "ulaw" | "mu-law" => (Coding::MuLaw, 1),
        "alaw" => (Coding::ALaw, 1),
        other => {
            return Err(Sphere.error(format!(
                "has the coding {other}, which is not supported; convert it with sph2pipe"
            )));
        }
    };
    let (channels, width) =
        (field("channel_count").unwrap_or(1), field("sample_n_bytes").unwrap_or(usual_width));
    let is_big_endian = match text("sample_byte_format").unwrap_or("01") {
        "1" | "01" | "012" | "0123" => false,
        "10" | "210" | "3210" => true,
        other => {
            return Err(
                Sphere.error(format!("has the byte format {other}, which is not supported"))
            );
        }
    };
    let frame = u64::from(channels) * u64::from(width);
    let data =
        sound_in(Sphere, rest, frame.saturating_mul(field("sample_count").unwrap_or(0).into()))?;
    let (channels, width) = (channels as usize, width as usize);
    Ok(Pcm {
        data,
        coding,
        width,
        is_big_endian,
        channels,
        rate: field("sample_rate").unwrap_or(0),
    })
}
