//! Readers of record formats.

pub(super) mod caffe;
mod index;
pub(super) mod numpy;
mod protobuf;
pub(super) mod tfrecord;
pub(super) mod webdataset;

use std::path::PathBuf;

use dali_core::{DType, Error, ErrorKind, Result};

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
fn required<'a, T>(name: &str, list: &'a Option<Vec<T>>) -> Result<&'a [T]> {
    match list.as_deref() {
        None => Err(Error::argument(format!("`{name}` is required"))),
        Some([]) => Err(Error::argument(format!("`{name}` is empty"))),
        Some(values) => Ok(values),
    }
}

/// Checks that there are files, and either no index files or one for each.
fn check_paths(
    (name, paths): (&str, &Option<Vec<PathBuf>>),
    (index_name, indices): (&str, &Option<Vec<PathBuf>>),
) -> Result<()> {
    let count = required(name, paths)?.len();
    match indices {
        Some(indices) if indices.len() != count => Err(Error::argument(format!(
            "`{index_name}` has {} files, but `{name}` has {count}",
            indices.len()
        ))),
        _ => Ok(()),
    }
}
