//! File formats, for the decoders and readers.

pub(crate) mod audio;
mod boxes;
pub(crate) mod image;
pub(crate) mod video;

/// The error of a build that has left out the codec for `what`.
#[cfg(not(feature = "codecs"))]
fn left_out(what: &str) -> dali_core::Error {
    let message = format!("{what} needs the cargo feature `codecs`, which this build lacks");
    dali_core::Error::new(dali_core::ErrorKind::Decode, message)
}
