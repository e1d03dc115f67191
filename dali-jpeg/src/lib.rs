//! A fast decoder for regions of baseline JPEG images.
//!
//! It reads sequential, Huffman-coded, 8-bit files with one scan, in grey, YCbCr or RGB, and gives
//! the pixels that libjpeg-turbo gives by default. [`Image::parse`] reports any other kind of file
//! as [`Error::Unsupported`].
//!
//! ```
//! use dali_jpeg::{Color, Decoder, Image, Request};
//!
//! # let file = include_bytes!("../tests/fixtures/420.jpg");
//! let image = Image::parse(file)?;
//! let request = Request::new(Color::Rgb).window(4..20, 8..32);
//! let mut pixels = vec![0; 16 * 24 * 3];
//! Decoder::new().decode(&image, &request, &mut pixels)?;
//! # Ok::<(), dali_jpeg::Error>(())
//! ```
//!
//! # Bad files
//!
//! Nothing is ever filled in: a decode gives the pixels that the file codes, or an error.
//!
//! - A file that was cut short is [`Error::Truncated`] for every window. One that lacks only its
//!   end marker decodes.
//! - In a file with an end marker, the headers and the number and order of the restart markers are
//!   always checked. The coded data is checked only up to the window's last block, less the restart
//!   intervals that the window does not touch, so damage further on goes unnoticed.
//! - JPEG has no checksum. Damage that leaves valid codes gives other pixels, and no error.
//!
//! The outcome depends only on the file and the request. If the whole image decodes, so does every
//! window.

#![forbid(unsafe_code)]

mod decoder;
mod entropy;
mod error;
mod header;
mod layout;
#[doc(hidden)]
pub mod offload;
mod pixels;
mod region;
mod request;
#[doc(hidden)]
pub mod segments;
mod simd;

pub use decoder::Decoder;
pub use entropy::Bookmarks;
pub use error::Error;
pub use fearless_simd::Level;
pub use header::Image;
pub use request::{Color, Request, Scale};
