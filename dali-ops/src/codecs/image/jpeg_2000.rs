//! JPEG 2000 files and bare code streams, through OpenJPEG. The header is read here, so that the
//! limits apply before the library allocates anything.

use dali_core::{DType, Element, Limits, Result, with_element};
use jpeg2k::{DecodeParameters, Image};

use super::Format::Jpeg2000;
use super::{Header, Model, Orientation, Pixels};
use crate::codecs::boxes::{find, number};

const STREAM_START: [u8; 4] = [0xFF, 0x4F, 0xFF, 0x51];
const CMYK: u64 = 12;
const SYCC: u64 = 18;
/// OpenJPEG takes about a kilobyte for each component of each tile.
const MOST_TILE_COMPONENTS: u64 = 1 << 18;
const SMALLEST_TILE_BYTES: u64 = 14;

pub(super) fn header(bytes: &[u8]) -> Result<Header> {
    let stream =
        if bytes.starts_with(&STREAM_START) { Some(bytes) } else { find(bytes, &[b"jp2c"]) };
    let stream = stream.ok_or_else(|| Jpeg2000.truncated())?;
    let field = |start, len| number(stream, start, len).ok_or_else(|| Jpeg2000.truncated());
    let count = field(40, 2)? as usize;
    // Each has its sign and depth, and its steps across and down.
    let components = stream[42..].as_chunks::<3>().0.get(..count);
    let components = components.ok_or_else(|| Jpeg2000.truncated())?;
    let Some(&[mut depth, across, down]) = components.first().filter(|it| it[1] > 0 && it[2] > 0)
    else {
        return Err(Jpeg2000.damaged("its header is damaged"));
    };
    let (mut size, mut tiles) = ([0; 2], 1u64);
    for (extent, (at, step)) in size.iter_mut().zip([(12, down), (8, across)]) {
        let [end, start, tile, first_tile] = [0, 8, 16, 24].map(|offset| field(at + offset, 4));
        let (end, step) = (end?, u64::from(step));
        *extent = end.div_ceil(step).saturating_sub(start?.div_ceil(step)) as usize;
        tiles *= end.saturating_sub(first_tile?).div_ceil(tile?.max(1));
    }
    if tiles > stream.len() as u64 / SMALLEST_TILE_BYTES {
        return Err(Jpeg2000.truncated());
    }
    if tiles.saturating_mul(count as u64) > MOST_TILE_COMPONENTS {
        return Err(Jpeg2000
            .damaged(format!("it has {tiles} tiles of {count} channels, which is too many")));
    }
    let mut channels = count;
    if let Some(&[_, _, columns @ 1..=255, first_depth, ..]) = find(bytes, &[b"jp2h", b"pclr"]) {
        (channels, depth) = (columns.into(), first_depth);
    }
    let color = find(bytes, &[b"jp2h", b"colr"]).filter(|color| color.first() == Some(&1));
    let is_subsampled = components.get(1).is_some_and(|second| second[1..] != [across, down]);
    let model = match (color.and_then(|color| number(color, 3, 4)), channels) {
        (_, 1 | 2) => Model::Gray,
        (Some(CMYK), 4..) => Model::Cmyk,
        (Some(SYCC), _) => Model::ycbcr(Model::BT601, Model::FULL_RANGES),
        (None, _) if is_subsampled => Model::ycbcr(Model::BT601, Model::FULL_RANGES),
        _ => Model::Rgb,
    };
    let (bits, is_signed) = ((depth & 0x7F) + 1, depth >= 0x80);
    let dtype = match (bits, is_signed) {
        (..=8, false) => DType::U8,
        (..=8, true) => DType::I8,
        (..=16, false) => DType::U16,
        (..=16, true) => DType::I16,
        (..=31, false) => DType::U32,
        (..=31, true) => DType::I32,
        _ => return Err(Jpeg2000.damaged(format!("its {bits} bits a sample are not supported"))),
    };
    let white = (!is_signed).then(|| f64::from((1u32 << bits) - 1));
    let pixels = Pixels { model, channels, dtype, white };
    Ok(Header { size, orientation: Orientation::UPRIGHT, pixels })
}

pub(super) fn decode(
    bytes: &[u8],
    header: &Header,
    limits: &Limits,
    target: &mut [u8],
) -> Result<()> {
    let ([height, width], Pixels { channels, dtype, white, .. }) = (header.size, &header.pixels);
    // The library keeps every value as an `int32`.
    limits.sample_bytes(DType::I32, &[height, width, *channels])?;
    // It also takes a file that ends between two tiles for a whole one.
    if !find(bytes, &[b"jp2c"]).unwrap_or(bytes).ends_with(&[0xFF, 0xD9])
        && memchr::memmem::rfind(&bytes[bytes.len().saturating_sub(64)..], &[0xFF, 0xD9]).is_none()
    {
        return Err(Jpeg2000.truncated());
    }
    let image = Image::from_bytes_with(bytes, DecodeParameters::new().strict(true))
        .map_err(|_| Jpeg2000.damaged("it is truncated or damaged"))?;
    let planes = image.components();
    if planes.len() != *channels || planes.iter().any(|it| it.width() == 0 || it.height() == 0) {
        return Err(Jpeg2000.damaged("its headers disagree on its channels"));
    }
    for (channel, plane) in planes.iter().enumerate() {
        let [rows, columns] = [plane.height(), plane.width()].map(|extent| extent as usize);
        // A subsampled plane is repeated, and one of another depth is scaled.
        let step = |whole: usize, own: usize| (whole as f64 / own as f64).round().max(1.0) as usize;
        let [down, across] = [step(height, rows), step(width, columns)];
        let scale = white.map_or(1.0, |white| white / (f64::from(plane.precision()).exp2() - 1.0));
        with_element!(*dtype, T => {
            let lines = bytemuck::checked::cast_slice_mut::<u8, T>(target).chunks_exact_mut(width * channels);
            for (y, line) in lines.enumerate() {
                let from = &plane.data()[(y / down).min(rows - 1) * columns..][..columns];
                for (x, to) in line[channel..].iter_mut().step_by(*channels).enumerate() {
                    let x = if across == 1 { x } else { x / across };
                    *to = Element::from_f64(f64::from(from[x.min(columns - 1)]) * scale);
                }
            }
        });
    }
    Ok(())
}
