//! Readers of record formats.

pub(super) mod caffe;
mod format;
pub(super) mod indexing;
mod manifest;
pub(super) mod mxnet;
pub(crate) mod numpy;
#[cfg(feature = "parquet")]
pub(super) mod parquet;
mod protobuf;
mod shard;
mod shards;
pub(super) mod tfrecord;
pub(super) mod webdataset;

use dali_core::{DType, Error, ErrorKind, Layout, Result, Sample, Tensor};

fn damaged(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Decode, message)
}

/// Makes bytes from a file into values of `dtype`: a `bool` must be 0 or 1.
fn make_valid(dtype: DType, bytes: &mut [u8]) {
    if dtype == DType::Bool {
        bytes.iter_mut().for_each(|byte| *byte = u8::from(*byte != 0));
    }
}

/// The values of a list argument that must have some.
pub(super) fn required<'a, T>(name: &str, list: &'a Option<Vec<T>>) -> Result<&'a [T]> {
    match list.as_deref() {
        None => Err(Error::argument(format!("`{name}` is required"))),
        Some([]) => Err(Error::argument(format!("`{name}` is empty"))),
        Some(values) => Ok(values),
    }
}

pub(super) fn prefixed(prefix: impl std::fmt::Display, error: &Error) -> Error {
    // A store's failure names its object itself.
    if error.kind() == ErrorKind::Storage && error.message().contains("://") {
        return error.clone();
    }
    Error::new(error.kind(), format!("{prefix}: {}", error.message()))
}

/// A sample of bytes, in pooled memory.
fn byte_tensor(
    bytes: &[u8],
    shape: &[usize],
    layout: Layout,
    sample: &Sample<'_>,
) -> Result<Tensor> {
    let mut tensor = sample.allocate(DType::U8, shape, layout)?;
    tensor.bytes_mut().copy_from_slice(bytes);
    Ok(tensor.freeze())
}

/// The little-endian number of `N` bytes at `at`, if `bytes` is long enough.
fn number<const N: usize>(bytes: &[u8], at: usize) -> Option<u64> {
    let bytes: &[u8; N] = bytes.get(at..)?.first_chunk()?;
    Some(bytes.iter().rev().fold(0, |value, &byte| value << 8 | u64::from(byte)))
}
