//! The formats, told apart by their first bytes.

use std::fmt::Display;

use dali_core::__internal::catch_panic;
use dali_core::{Error, ErrorKind, Limits, Result};

use super::{ColorSpace, Header, avif, bitmaps, gif, jpeg, jpeg_2000, png, tiff, webp};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Jpeg,
    Png,
    WebP,
    Tiff,
    Bmp,
    Gif,
    Pnm,
    Jpeg2000,
    Avif,
}

impl Format {
    pub fn identify(bytes: &[u8]) -> Result<Self> {
        Ok(match bytes {
            [0xFF, 0xD8, ..] => Self::Jpeg,
            [0x89, b'P', b'N', b'G', ..] => Self::Png,
            [b'R', b'I', b'F', b'F', rest @ ..]
                if rest.len() < 8 || rest[4..].starts_with(b"WEBP") =>
            {
                Self::WebP
            }
            [b'I', b'I', 42 | 43, 0, ..] | [b'M', b'M', 0, 42 | 43, ..] => Self::Tiff,
            [b'B', b'M', ..] => Self::Bmp,
            [b'G', b'I', b'F', b'8', ..] => Self::Gif,
            [b'P', b'1'..=b'7', b' ' | b'\t' | b'\r' | b'\n' | b'#', ..] => Self::Pnm,
            [0, 0, 0, 12, b'j', b'P', ..] | [0xFF, 0x4F, 0xFF, 0x51, ..] => Self::Jpeg2000,
            [_, _, _, _, b'f', b't', b'y', b'p', ..] if avif::has_brand(bytes) => Self::Avif,
            _ => return Err(Error::new(ErrorKind::Decode, explain_unknown(bytes))),
        })
    }

    pub fn header(self, bytes: &[u8], color: ColorSpace) -> Result<Header> {
        self.guarded(|| match self {
            Self::Jpeg => jpeg::header(bytes, color),
            Self::Png => png::header(bytes),
            Self::WebP => webp::header(bytes),
            Self::Tiff => tiff::header(bytes),
            Self::Bmp => bitmaps::bmp_header(bytes),
            Self::Gif => gif::header(bytes),
            Self::Pnm => bitmaps::pnm_header(bytes),
            Self::Jpeg2000 => jpeg_2000::header(bytes),
            Self::Avif => avif::header(bytes, color),
        })
    }

    /// Fills `target` with the whole image, as `header` describes it.
    pub fn decode(
        self,
        bytes: &[u8],
        header: &Header,
        limits: &Limits,
        target: &mut [u8],
    ) -> Result<()> {
        self.guarded(|| match self {
            Self::Jpeg => jpeg::decode(bytes, header, target),
            Self::Png => png::decode(bytes, target),
            Self::WebP => webp::decode(bytes, target),
            Self::Tiff => tiff::decode(bytes, header, limits, target),
            Self::Bmp => bitmaps::decode_bmp(bytes, limits, target),
            Self::Gif => gif::decode(bytes, header.size, target),
            Self::Pnm => bitmaps::decode_pnm(bytes, target),
            Self::Jpeg2000 => jpeg_2000::decode(bytes, header, limits, target),
            Self::Avif => avif::decode(bytes, header, limits, target),
        })
    }

    /// A library that panics on a damaged file has found a bad sample, which can be skipped.
    pub fn guarded<T>(self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        catch_panic(work).map_err(|error| match error.kind() {
            ErrorKind::Panic => self.damaged("its data makes the decoder fail"),
            _ => error,
        })
    }

    fn name(self) -> &'static str {
        ["JPEG", "PNG", "WebP", "TIFF", "BMP", "GIF", "PNM", "JPEG 2000", "AVIF"][self as usize]
    }

    pub fn truncated(self) -> Error {
        Error::new(ErrorKind::Decode, format!("the {} file is truncated", self.name()))
    }

    pub fn damaged(self, cause: impl Display) -> Error {
        Error::new(
            ErrorKind::Decode,
            format!("cannot decode the {} file: {}", self.name(), cause.to_string().trim()),
        )
    }
}

fn explain_unknown(bytes: &[u8]) -> String {
    let start = &bytes[..bytes.len().min(1024)];
    let text = start.to_ascii_lowercase();
    let mentions = |word: &[u8]| memchr::memmem::find(&text, word).is_some();
    let unsupported =
        |name: &str| format!("the file is {name}, which is not supported; convert it");
    match bytes {
        [] => "the file is empty".into(),
        _ if start.iter().all(|&byte| byte == 0) => {
            "the file starts with zeros alone, as after an interrupted copy".into()
        }
        [_, _, _, _, b'f', b't', b'y', b'p', ..] => unsupported("HEIF or a video"),
        [_, _, _, _, b'J', b'X', b'L', ..] | [0xFF, 0x0A, ..] => unsupported("JPEG XL"),
        _ if mentions(b"<html") || mentions(b"<!doctype html") => {
            "the file is an HTML page, not an image".into()
        }
        _ if mentions(b"git-lfs") => {
            "the file is a Git LFS pointer, not an image; run `git lfs pull`".into()
        }
        _ => format!(
            "the file is not JPEG, PNG, WebP, TIFF, BMP, GIF, PNM, JPEG 2000 or AVIF; it starts with \"{}\"",
            bytes[..bytes.len().min(12)].escape_ascii()
        ),
    }
}
