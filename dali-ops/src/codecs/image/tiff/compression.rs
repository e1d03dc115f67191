//! The codecs of TIFF's strips and tiles.

use std::borrow::Cow;
use std::io::Read;

use dali_core::{DType, Error, Limits, Result};
use hayro_ccitt::{DecodeSettings, DecoderContext, EncodingMode};
use weezl::{BitOrder, LzwStatus};

use super::Directory;
use crate::codecs::image::Format::{self, Tiff};
use crate::codecs::image::{ColorSpace, check_pixels, jpeg};

const COMPRESSION: u16 = 259;
const FILL_ORDER: u16 = 266;
const T4_OPTIONS: u16 = 292;
const JPEG_TABLES: u16 = 347;

enum Codec<'a> {
    None,
    /// With whether each row starts at a byte.
    Fax(EncodingMode, bool),
    Lzw,
    /// With the tables that all chunks share.
    Jpeg(&'a [u8]),
    Deflate,
    PackBits,
    #[cfg(feature = "codecs")]
    Lzma,
    #[cfg(feature = "codecs")]
    Zstd,
    WebP,
}

pub(super) struct Compression<'a> {
    codec: Codec<'a>,
    reverses_bits: bool,
}

impl<'a> Compression<'a> {
    pub fn new(tags: &Directory<'a>) -> Result<Self> {
        let codec = match tags.number(COMPRESSION)?.unwrap_or(1) {
            1 => Codec::None,
            2 => Codec::Fax(EncodingMode::Group3_1D, true),
            3 if tags.number(T4_OPTIONS)?.unwrap_or(0) & 1 == 0 => {
                Codec::Fax(EncodingMode::Group3_1D, false)
            }
            3 => Codec::Fax(EncodingMode::Group3_2D { k: 1 }, false),
            4 => Codec::Fax(EncodingMode::Group4, false),
            5 => Codec::Lzw,
            6 => {
                return Err(
                    Tiff.damaged("it has the JPEG compression of 1992, which is not supported")
                );
            }
            7 => Codec::Jpeg(tags.field(JPEG_TABLES)?.0),
            8 | 32946 => Codec::Deflate,
            32773 => Codec::PackBits,
            #[cfg(feature = "codecs")]
            34925 => Codec::Lzma,
            #[cfg(feature = "codecs")]
            50000 => Codec::Zstd,
            #[cfg(not(feature = "codecs"))]
            34925 | 50000 => return Err(crate::codecs::left_out("TIFF with LZMA or ZSTD")),
            50001 => Codec::WebP,
            other => return Err(Tiff.damaged(format!("its compression {other} is not supported"))),
        };
        Ok(Self { codec, reverses_bits: tags.number(FILL_ORDER)? == Some(2) })
    }

    /// Whether each chunk is an image file, which says for itself how it is sampled.
    pub fn holds_images(&self) -> bool {
        matches!(self.codec, Codec::Jpeg(_) | Codec::WebP)
    }

    /// Whether a predictor applies. Files keep the tag when they are saved with another codec.
    pub fn predicts(&self) -> bool {
        !self.holds_images()
            && !matches!(self.codec, Codec::None | Codec::PackBits | Codec::Fax(..))
    }

    /// Fills `bytes` with the start of a chunk, whose rows, columns and channels are `shape`.
    pub fn expand(
        &self,
        stored: &[u8],
        shape: [usize; 3],
        bits: usize,
        limits: &Limits,
        bytes: &mut [u8],
    ) -> Result<()> {
        let mut stored = Cow::from(stored);
        if self.reverses_bits && !self.holds_images() {
            stored.to_mut().iter_mut().for_each(|byte| *byte = byte.reverse_bits());
        }
        let stored = &stored[..];
        match self.codec {
            Codec::None => read(stored, bytes),
            Codec::Lzw => expand_lzw(stored, bytes),
            Codec::Deflate => read(flate2::bufread::ZlibDecoder::new(stored), bytes),
            Codec::PackBits => expand_runs(stored, bytes).ok_or_else(too_short),
            #[cfg(feature = "codecs")]
            Codec::Lzma => {
                read(lzma_rust2::XzReader::new_mem_limit(stored, false, 128 << 10), bytes)
            }
            #[cfg(feature = "codecs")]
            Codec::Zstd => read(zstd::Decoder::with_buffer(stored)?, bytes),
            Codec::Fax(mode, is_aligned) if bits * shape[2] == 1 => {
                expand_fax(stored, mode, is_aligned, shape, bytes)
            }
            Codec::Jpeg(tables) if bits == 8 => {
                let file = match (tables.strip_suffix(&[0xFF, 0xD9]), stored.get(2..)) {
                    (Some(tables), Some(image)) => [tables, image].concat().into(),
                    _ => Cow::from(stored),
                };
                expand_image(Format::Jpeg, &file, shape, limits, bytes)
            }
            Codec::WebP if bits == 8 => expand_image(Format::WebP, stored, shape, limits, bytes),
            _ => Err(Tiff.damaged(format!("its compression is not supported at {bits} bits"))),
        }
    }
}

fn too_short() -> Error {
    Tiff.damaged("a strip or tile has too little data")
}

fn read(mut stream: impl Read, bytes: &mut [u8]) -> Result<()> {
    // One more read reaches the stream's checksum.
    let read = stream.read_exact(bytes).and_then(|()| stream.read(&mut [0]));
    read.map(drop).map_err(|error| match error.kind() {
        std::io::ErrorKind::UnexpectedEof => too_short(),
        _ => Tiff.damaged(error),
    })
}

fn expand_lzw(mut stored: &[u8], mut bytes: &mut [u8]) -> Result<()> {
    // Early writers put the low bits first, which shows in the opening code.
    let configuration = match stored {
        [0, second, ..] if second & 1 == 1 => weezl::decode::Configuration::new(BitOrder::Lsb, 8),
        _ => weezl::decode::Configuration::with_tiff_size_switch(BitOrder::Msb, 8),
    };
    let mut decoder = configuration.with_yield_on_full_buffer(true).build();
    while !bytes.is_empty() {
        let step = decoder.decode_bytes(stored, bytes);
        (stored, bytes) = (&stored[step.consumed_in..], &mut bytes[step.consumed_out..]);
        match step.status {
            _ if bytes.is_empty() => {}
            Ok(LzwStatus::Ok) => {}
            Ok(LzwStatus::NoProgress) if step.consumed_out > 0 => {}
            Ok(_) => return Err(too_short()),
            Err(error) => return Err(Tiff.damaged(error)),
        }
    }
    Ok(())
}

fn expand_runs(mut stored: &[u8], mut bytes: &mut [u8]) -> Option<()> {
    while !bytes.is_empty() {
        let code = *stored.split_off_first()? as i8;
        let len = (usize::from(code.unsigned_abs()) + 1).min(bytes.len());
        match code {
            i8::MIN => {}
            -127..0 => bytes.split_off_mut(..len)?.fill(*stored.split_off_first()?),
            _ => bytes.split_off_mut(..len)?.copy_from_slice(stored.split_off(..len)?),
        }
    }
    Some(())
}

/// Rows of bits, in which black is 1.
struct FaxRows<'a> {
    bytes: &'a mut [u8],
    bit: usize,
}

impl hayro_ccitt::Decoder for FaxRows<'_> {
    fn push_pixel(&mut self, white: bool) {
        if let Some(byte) = self.bytes.get_mut(self.bit / 8) {
            *byte |= u8::from(!white) << (7 - self.bit % 8);
        }
        self.bit += 1;
    }

    fn push_pixel_chunk(&mut self, white: bool, count: u32) {
        let run = self.bytes.iter_mut().skip(self.bit / 8).take(count as usize);
        run.for_each(|byte| *byte = if white { 0 } else { 0xFF });
        self.bit += 8 * count as usize;
    }

    fn next_line(&mut self) {
        self.bit = self.bit.next_multiple_of(8);
    }
}

fn expand_fax(
    stored: &[u8],
    encoding: EncodingMode,
    rows_are_byte_aligned: bool,
    [rows, columns, _]: [usize; 3],
    bytes: &mut [u8],
) -> Result<()> {
    let mut context = DecoderContext::new(DecodeSettings {
        columns: columns as u32,
        rows: rows as u32,
        end_of_block: true,
        end_of_line: false,
        rows_are_byte_aligned,
        encoding,
        invert_black: false,
    });
    bytes.fill(0);
    let mut rows = FaxRows { bytes, bit: 0 };
    hayro_ccitt::decode(stored, &mut rows, &mut context).map_err(|error| Tiff.damaged(error))?;
    (rows.bit >= 8 * rows.bytes.len()).then_some(()).ok_or_else(too_short)
}

/// The image may be larger than what is wanted of it.
fn expand_image(
    format: Format,
    file: &[u8],
    [rows, columns, channels]: [usize; 3],
    limits: &Limits,
    bytes: &mut [u8],
) -> Result<()> {
    let header = format.header(file, ColorSpace::AnyData)?;
    check_pixels(header.size, limits)?;
    let [height, width] = header.size;
    let stored = if format == Format::Jpeg { channels } else { header.pixels.channels };
    // WebP leaves out an alpha that is opaque.
    if height < rows || width < columns || (stored != channels && [stored, channels] != [3, 4]) {
        return Err(Tiff.damaged("a strip or tile has another shape than it should"));
    }
    let mut image = vec![0; limits.sample_bytes(DType::U8, &[height, width, stored])?];
    match format {
        Format::Jpeg => jpeg::decode_components(file, &mut image)?,
        _ => format.decode(file, &header, limits, &mut image)?,
    }
    for (row, from) in bytes.chunks_exact_mut(columns * channels).zip(image.chunks(width * stored))
    {
        if stored == channels {
            row.copy_from_slice(&from[..row.len()]);
            continue;
        }
        for (to, &[red, green, blue]) in row.as_chunks_mut().0.iter_mut().zip(from.as_chunks().0) {
            *to = [red, green, blue, 255];
        }
    }
    Ok(())
}
