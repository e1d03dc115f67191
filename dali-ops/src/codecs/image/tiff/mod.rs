//! TIFF. Of several pages, the image is the first. No Rust library reads all the layouts in common
//! use, so the layout is ours, and libraries decompress.

mod chunks;
mod compression;
mod directory;

use dali_core::{DType, Limits, Result};

use self::chunks::Chunks;
pub(super) use self::directory::Directory;
use super::Format::Tiff;
use super::{Header, Model, Pixels};

const WIDTH: u16 = 256;
const HEIGHT: u16 = 257;
const BITS_PER_SAMPLE: u16 = 258;
const PHOTOMETRIC: u16 = 262;
const SAMPLES_PER_PIXEL: u16 = 277;
const COLOR_MAP: u16 = 320;
const SAMPLE_FORMAT: u16 = 339;
const YCBCR_COEFFICIENTS: u16 = 529;
const REFERENCE_BLACK_WHITE: u16 = 532;

const WHITE_IS_ZERO: u64 = 0;
const YCBCR: u64 = 6;

pub(super) fn header(bytes: &[u8]) -> Result<Header> {
    let tags = open(bytes)?;
    let extent = |tag| match tags.number(tag)?.map(u32::try_from) {
        Some(Ok(extent)) => Ok(extent as usize),
        _ => Err(Tiff.damaged("it states no width or no height")),
    };
    let size = [extent(HEIGHT)?, extent(WIDTH)?];
    let channels = match tags.number(SAMPLES_PER_PIXEL)?.unwrap_or(1) {
        channels @ 1..=0xFFFF => channels as usize,
        other => return Err(Tiff.damaged(format!("it states {other} channels"))),
    };
    let bits = same_for_all(&tags, BITS_PER_SAMPLE, channels)?;
    let format = same_for_all(&tags, SAMPLE_FORMAT, channels)?;
    let dtype = match (format, bits) {
        (1 | 4, 1..=32 | 64) => format!("uint{}", bits.next_power_of_two().max(8)),
        (2, _) => format!("int{bits}"),
        (3, _) => format!("float{bits}"),
        _ => format!("of format {format} and {bits} bits"),
    };
    let dtype: DType = dtype
        .parse()
        .map_err(|_| Tiff.damaged(format!("its values are {dtype}, which is not supported")))?;
    let model = match (tags.number(PHOTOMETRIC)?, channels) {
        (None | Some(0 | 1), 1 | 2) => Some(Model::Gray),
        (None | Some(2), 3..) => Some(Model::Rgb),
        (Some(3), _) => Some(palette(&tags)?),
        (Some(5), 4..) => Some(Model::Cmyk),
        (Some(YCBCR), 1) => Some(Model::Gray),
        (Some(YCBCR), 3..) => Some(ycbcr(&tags, bits)?),
        _ => None,
    };
    let has_colors = model.is_some() && matches!(dtype, DType::U8 | DType::U16 | DType::U32);
    let white = has_colors.then(|| ((1u64 << bits) - 1) as f64);
    let pixels = Pixels { model: model.unwrap_or(Model::Gray), channels, dtype, white };
    Ok(Header { size, orientation: tags.orientation(), pixels })
}

pub(super) fn decode(
    bytes: &[u8],
    header: &Header,
    limits: &Limits,
    target: &mut [u8],
) -> Result<()> {
    let (tags, Pixels { channels, dtype, white, .. }) = (open(bytes)?, &header.pixels);
    let photometric = tags.number(PHOTOMETRIC)?;
    let bits = same_for_all(&tags, BITS_PER_SAMPLE, *channels)? as usize;
    let is_ycbcr = photometric == Some(YCBCR) && *channels == 3;
    Chunks::new(&tags, header, bits, is_ycbcr)?.decode(limits, target)?;
    if let Some(white) = white.filter(|_| photometric == Some(WHITE_IS_ZERO)) {
        let ones = &(white as u32).to_le_bytes()[..dtype.size()];
        for pixel in target.chunks_exact_mut(channels * ones.len()) {
            pixel.iter_mut().zip(ones).for_each(|(byte, ones)| *byte ^= ones);
        }
    }
    Ok(())
}

fn open(bytes: &[u8]) -> Result<Directory<'_>> {
    Directory::first(bytes).filter(|tags| tags.is_whole).ok_or_else(|| Tiff.truncated())
}

/// The value of a tag that has one for each channel, and 1 by default.
fn same_for_all(tags: &Directory<'_>, tag: u16, channels: usize) -> Result<u64> {
    let mut values = tags.numbers(tag)?.take(channels);
    let first = values.next().unwrap_or(1);
    let are_equal = values.all(|value| value == first);
    are_equal.then_some(first).ok_or_else(|| Tiff.damaged("its channels differ in depth or type"))
}

fn palette(tags: &Directory<'_>) -> Result<Model> {
    let map: Vec<u64> = tags.numbers(COLOR_MAP)?.take(3 << 16).collect();
    // Some writers store bytes in place of 16 bits.
    let (len, shift) = (map.len() / 3, if map.iter().all(|&level| level < 256) { 0 } else { 8 });
    let color = |index| [0, 1, 2].map(|channel| (map[channel * len + index] >> shift) as u8);
    match len {
        0 => Err(Tiff.damaged("its palette is missing")),
        _ => Ok(Model::Palette((0..len).map(color).collect())),
    }
}

fn ycbcr(tags: &Directory<'_>, bits: u64) -> Result<Model> {
    let weights = tags.fractions(YCBCR_COEFFICIENTS)?.unwrap_or(Model::BT601);
    let scale = 255.0 / ((bits as f32).exp2() - 1.0);
    let ranges = match tags.fractions::<6>(REFERENCE_BLACK_WHITE)? {
        Some(levels) => [0, 2, 4].map(|at| [levels[at] * scale, levels[at + 1] * scale]),
        None => Model::FULL_RANGES,
    };
    let is_sound = weights.iter().all(|weight| (0.001..1.0).contains(weight))
        && ranges.iter().all(|[black, white]| (white - black).is_normal());
    let model = is_sound.then(|| Model::ycbcr(weights, ranges));
    model.ok_or_else(|| Tiff.damaged("its YCbCr coefficients or ranges make no sense"))
}
