//! Why a file was not decoded.

use std::fmt;

pub(crate) type Result<T> = std::result::Result<T, Error>;

/// Why a file was not decoded. Each reason is a clause about the file, such as "it is progressive".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Error {
    /// It is a kind of JPEG that needs a general decoder.
    Unsupported(&'static str),
    /// It ends before its last block.
    Truncated,
    /// It breaks the rules of the format.
    Damaged(&'static str),
    /// The window or the output buffer does not fit it.
    BadRequest(&'static str),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unsupported(reason) => write!(f, "the JPEG file is not supported: {reason}"),
            Self::Truncated => write!(f, "the JPEG file is truncated"),
            Self::Damaged(reason) => write!(f, "the JPEG file is damaged: {reason}"),
            Self::BadRequest(reason) => write!(f, "cannot decode the JPEG file: {reason}"),
        }
    }
}

impl std::error::Error for Error {}
