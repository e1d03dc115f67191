//! The strips or tiles of a TIFF image, and how their bytes become its values.

use dali_core::{DType, Limits, Result};

use super::Directory;
use super::compression::Compression;
use crate::codecs::image::Format::Tiff;
use crate::codecs::image::pixels::unpack_rows;
use crate::codecs::image::{Header, check_pixels};

const STRIP_OFFSETS: u16 = 273;
const ROWS_PER_STRIP: u16 = 278;
const STRIP_BYTE_COUNTS: u16 = 279;
const PLANAR_CONFIGURATION: u16 = 284;
const PREDICTOR: u16 = 317;
const TILE_WIDTH: u16 = 322;
const TILE_LENGTH: u16 = 323;
const TILE_OFFSETS: u16 = 324;
const TILE_BYTE_COUNTS: u16 = 325;
const YCBCR_SUBSAMPLING: u16 = 530;
const GDAL_NO_DATA: u16 = 42113;

const DIFFERENCES: u64 = 2;
const FLOAT_DIFFERENCES: u64 = 3;

pub(super) struct Chunks<'a> {
    tags: &'a Directory<'a>,
    header: &'a Header,
    compression: Compression<'a>,
    /// The rows, columns and channels of each.
    shape: [usize; 3],
    bits: usize,
    predictor: u64,
    /// The rows and columns that share their chroma.
    block: [usize; 2],
}

impl<'a> Chunks<'a> {
    pub fn new(
        tags: &'a Directory<'a>,
        header: &'a Header,
        bits: usize,
        is_ycbcr: bool,
    ) -> Result<Self> {
        let ([height, width], compression) = (header.size, Compression::new(tags)?);
        let extent = |tag, default: usize| match tags.number(tag)? {
            Some(extent @ 1..) => Result::<usize>::Ok(extent.min(u32::MAX.into()) as usize),
            _ => Ok(default),
        };
        let is_planar = tags.number(PLANAR_CONFIGURATION)? == Some(2);
        let shape = [
            extent(TILE_LENGTH, extent(ROWS_PER_STRIP, height)?)?,
            extent(TILE_WIDTH, width)?,
            if is_planar { 1 } else { header.pixels.channels },
        ];
        let mut factors = tags.numbers(YCBCR_SUBSAMPLING)?.map(|factor| factor as usize);
        let block = match [factors.next().unwrap_or(2), factors.next().unwrap_or(2)] {
            _ if !is_ycbcr || (compression.holds_images() && !is_planar) => [1, 1],
            [1, 1] => [1, 1],
            [across @ (1 | 2 | 4), down @ (1 | 2 | 4)] if bits == 8 && !is_planar => [down, across],
            _ => return Err(Tiff.damaged("its kind of subsampling is not supported")),
        };
        let predictor = tags.number(PREDICTOR)?.filter(|_| compression.predicts()).unwrap_or(1);
        let is_plain = bits == 8 * header.pixels.dtype.size() && block == [1, 1];
        if predictor > FLOAT_DIFFERENCES || (predictor > 1 && !is_plain) {
            return Err(Tiff.damaged(format!("its predictor {predictor} is not supported here")));
        }
        Ok(Self { tags, header, compression, shape, bits, predictor, block })
    }

    pub fn decode(&self, limits: &Limits, target: &mut [u8]) -> Result<()> {
        let ([height, width], [rows, columns, samples]) = (self.header.size, self.shape);
        let (dtype, channels) = (self.header.pixels.dtype, self.header.pixels.channels);
        let (pixel, run) = (channels * dtype.size(), samples * dtype.size());
        // A tile may claim to be far larger than its image.
        check_pixels([height, columns], limits)?;
        let is_in_place = columns == width && samples == channels;
        let len = limits.sample_bytes(dtype, &[rows.min(height), columns, samples])?;
        let (mut apart, mut packed) = (vec![0; if is_in_place { 0 } else { len }], Vec::new());
        let mut stored = self.stored()?;
        for plane in 0..channels / samples {
            for top in (0..height).step_by(rows) {
                let rows = rows.min(height - top);
                let band = &mut target[top * width * pixel..][..rows * width * pixel];
                for left in (0..width).step_by(columns) {
                    let lacking = || Err(Tiff.damaged("it lists too few strips or tiles"));
                    let stored = stored.next().unwrap_or_else(lacking)?;
                    if is_in_place {
                        self.decode_one(stored, limits, &mut packed, band)?;
                        continue;
                    }
                    let values = &mut apart[..rows * columns * run];
                    self.decode_one(stored, limits, &mut packed, values)?;
                    let lines = band.chunks_exact_mut(width * pixel);
                    for (line, from) in lines.zip(values.chunks_exact(columns * run)) {
                        let line = &mut line[left * pixel..width.min(left + columns) * pixel];
                        if run == pixel {
                            line.copy_from_slice(&from[..line.len()]);
                            continue;
                        }
                        for (to, from) in line.chunks_exact_mut(pixel).zip(from.chunks(run)) {
                            to[plane * run..][..run].copy_from_slice(from);
                        }
                    }
                }
            }
        }
        Ok(())
    }

    /// The compressed bytes of each, or `None` where GDAL has left out one that is all zeros.
    fn stored(&self) -> Result<impl Iterator<Item = Result<Option<&'a [u8]>>>> {
        let tags = self.tags;
        let either = |tiles, strips| match tags.number(tiles)? {
            Some(_) => tags.numbers(tiles),
            None => tags.numbers(strips),
        };
        let starts = either(TILE_OFFSETS, STRIP_OFFSETS)?;
        let mut lens = either(TILE_BYTE_COUNTS, STRIP_BYTE_COUNTS)?;
        Ok(starts.map(move |start| match (start, lens.next()) {
            (0, Some(0)) => match tags.field(GDAL_NO_DATA)?.0 {
                b"" | b"0\0" => Ok(None),
                _ => Err(Tiff.damaged("it is sparse, with a no-data value other than 0")),
            },
            (_, len) => {
                let len = len.unwrap_or((tags.file.len() as u64).saturating_sub(start));
                tags.part(start, len).map(Some).ok_or_else(|| Tiff.truncated())
            }
        }))
    }

    /// Fills `values` with a chunk's first rows.
    fn decode_one(
        &self,
        stored: Option<&[u8]>,
        limits: &Limits,
        packed: &mut Vec<u8>,
        values: &mut [u8],
    ) -> Result<()> {
        let Some(stored) = stored else {
            values.fill(0);
            return Ok(());
        };
        let (size, [_, columns, samples]) = (self.header.pixels.dtype.size(), self.shape);
        let (row_len, [down, across]) = (columns * samples, self.block);
        let shape = [values.len() / (row_len * size), columns, samples];
        if self.bits == 8 * size && self.block == [1, 1] {
            self.compression.expand(stored, shape, self.bits, limits, values)?;
            values.chunks_exact_mut(row_len * size).for_each(|row| self.restore(row, packed));
            return Ok(());
        }
        let [lines, line_len] = match self.block {
            [1, 1] => [shape[0], (row_len * self.bits).div_ceil(8)],
            _ => [shape[0].div_ceil(down), columns.div_ceil(across) * (down * across + 2)],
        };
        packed.resize(limits.sample_bytes(DType::U8, &[lines, line_len])?, 0);
        self.compression.expand(stored, shape, self.bits, limits, packed)?;
        if self.block == [1, 1] {
            // Odd depths are a stream of bits in either byte order, but whole bytes follow that order.
            if self.bits == 24 && !self.tags.is_big_endian {
                packed.chunks_exact_mut(3).for_each(<[u8]>::reverse);
            }
            unpack_rows(packed, self.bits as u8, row_len, values);
            return Ok(());
        }
        for (y, row) in values.chunks_exact_mut(row_len).enumerate() {
            let blocks = packed[y / down * line_len..].chunks_exact(down * across + 2);
            for (pixels, block) in row.as_chunks_mut().0.chunks_mut(across).zip(blocks) {
                let (luma, chroma) = block.split_at(down * across);
                for (pixel, &luma) in pixels.iter_mut().zip(&luma[y % down * across..]) {
                    *pixel = [luma, chroma[0], chroma[1]];
                }
            }
        }
        Ok(())
    }

    /// Undoes a row's prediction and its byte order.
    fn restore(&self, row: &mut [u8], spare: &mut Vec<u8>) {
        let (size, samples) = (self.header.pixels.dtype.size(), self.shape[2]);
        if self.predictor == FLOAT_DIFFERENCES {
            // The values' bytes lie in planes, the highest first.
            accumulate::<1>(row, samples);
            row[..].clone_into(spare);
            for (byte, plane) in spare.chunks_exact(row.len() / size).rev().enumerate() {
                row[byte..].iter_mut().step_by(size).zip(plane).for_each(|(to, from)| *to = *from);
            }
            return;
        }
        if self.tags.is_big_endian && size > 1 {
            row.chunks_exact_mut(size).for_each(<[u8]>::reverse);
        }
        match size {
            _ if self.predictor != DIFFERENCES => {}
            1 => accumulate::<1>(row, samples),
            2 => accumulate::<2>(row, samples),
            4 => accumulate::<4>(row, samples),
            _ => accumulate::<8>(row, samples),
        }
    }
}

/// Adds to each integer of `N` bytes the one that is `distance` before it.
fn accumulate<const N: usize>(row: &mut [u8], distance: usize) {
    let wide = |value: [u8; N]| value.iter().rfold(0, |sum, &byte| sum << 8 | u64::from(byte));
    let values = row.as_chunks_mut::<N>().0;
    for at in distance..values.len() {
        let sum = wide(values[at]).wrapping_add(wide(values[at - distance]));
        values[at].copy_from_slice(&sum.to_le_bytes()[..N]);
    }
}
