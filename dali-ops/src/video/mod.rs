//! Operators that decode video. They exist with the feature `video`.

#[cfg(feature = "video")]
mod codec;
#[cfg(feature = "video")]
mod decoder;
#[cfg(feature = "video")]
mod padding;
#[cfg(feature = "video")]
mod reader;
#[cfg(feature = "video")]
mod sequences;

#[cfg(feature = "video")]
pub use {decoder::DecodeVideo, padding::VideoPadding, reader::VideoReader};

#[cfg(feature = "video")]
operators!(DecodeVideo, VideoReader; VideoPadding);
#[cfg(not(feature = "video"))]
operators!();
