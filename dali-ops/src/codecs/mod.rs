//! File formats, for the decoders and readers.

pub(crate) mod audio;
pub(crate) mod image;
#[cfg(feature = "video")]
pub(crate) mod video;
