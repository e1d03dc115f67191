//! AVIF. Its picture is a frame of video, which FFmpeg decodes; its properties are read here.

use dali_core::{ErrorKind, Limits, Result, Tensor};

use super::Format::Avif;
use super::{ColorSpace, Header, Orientation, Pixels};
use crate::codecs::boxes::{boxes, find, number};
use crate::codecs::video;

pub(super) fn has_brand(bytes: &[u8]) -> bool {
    let brands = boxes(bytes).next().map_or(&[][..], |(_, brands)| brands.as_chunks::<4>().0);
    brands.iter().any(|brand| brand == b"avif" || brand == b"avis")
}

pub(super) fn header(bytes: &[u8], color: ColorSpace) -> Result<Header> {
    let properties =
        primary_properties(bytes).ok_or_else(|| Avif.damaged("it is truncated or damaged"))?;
    let (mut size, mut orientation, mut flags) = ([0; 2], Orientation::UPRIGHT, None);
    for (kind, body) in properties {
        match (kind, body) {
            (b"ispe", _) => size = [8, 4].map(|at| number(body, at, 4).unwrap_or(0) as usize),
            (b"av1C", [_, _, third, ..]) => flags = Some(*third),
            // Quarter turns, anticlockwise.
            (b"irot", [turns, ..]) => {
                orientation = Orientation::from_tag([1, 8, 3, 6][usize::from(turns & 3)])
            }
            // An axis of the image as it has been turned.
            (b"imir", [axis, ..]) => {
                orientation.reverse[usize::from(axis & 1) ^ usize::from(orientation.swap)] ^= true
            }
            _ => {}
        }
    }
    let flags =
        flags.ok_or_else(|| Avif.damaged("it is a grid of images, which is not supported"))?;
    let (is_deep, is_gray) = (flags & 0x40 != 0, flags & 0x10 != 0);
    let has_alpha = find(bytes, &[b"meta", b"iprp", b"ipco", b"auxC"]).is_some();
    if color == ColorSpace::AnyData && (is_deep || has_alpha) {
        return Err(
            Avif.damaged("`any_data` is not supported for its alpha or its more than 8 bits")
        );
    }
    Ok(Header { size, orientation, pixels: Pixels::direct(if is_gray { 1 } else { 3 }, 8) })
}

pub(super) fn decode(
    bytes: &[u8],
    header: &Header,
    limits: &Limits,
    target: &mut [u8],
) -> Result<()> {
    let file = Tensor::new(&[bytes.len()], bytes)?;
    video::decode_still(video::Source::Memory(&file), header.size, limits, target).map_err(
        |error| match error.kind() {
            ErrorKind::Decode => Avif.damaged(error.message().replace("the video", "it")),
            _ => error,
        },
    )
}

/// The boxes that describe the main image, in the order in which they apply.
fn primary_properties(bytes: &[u8]) -> Option<Vec<(&[u8; 4], &[u8])>> {
    let primary = find(bytes, &[b"meta", b"pitm"])?;
    let primary = number(primary, 4, if *primary.first()? == 0 { 2 } else { 4 })?;
    let all: Vec<_> = boxes(find(bytes, &[b"meta", b"iprp", b"ipco"])?).collect();
    let table = find(bytes, &[b"meta", b"iprp", b"ipma"])?;
    let (id_len, index_len) =
        (if *table.first()? == 0 { 2 } else { 4 }, 1 + usize::from(table.get(3)? & 1));
    let mut rest = table.get(8..)?;
    loop {
        let (id, count) = (number(rest, 0, id_len)?, usize::from(*rest.get(id_len)?));
        let indices;
        (indices, rest) = rest[id_len + 1..].split_at_checked(count * index_len)?;
        if id == primary {
            // The top bit says whether a reader may ignore it, and indices count from 1.
            let index = |bytes| {
                Some(number(bytes, 0, index_len)? as usize & ((1 << (8 * index_len - 1)) - 1))
            };
            let property = |bytes| all.get(index(bytes)?.checked_sub(1)?).copied();
            return Some(indices.chunks(index_len).filter_map(property).collect());
        }
    }
}
