//! The header of NumPy's `.npy` files, versions 1 to 3.

use dali_core::{DType, Result};

use crate::readers::records::damaged;
use crate::readers::records::number;
use crate::storage::Source;

const MAGIC: &[u8] = b"\x93NUMPY";
/// Only the headers of structured types are longer.
const LONGEST_HEADER: u64 = 1 << 17;

pub(super) struct Header {
    pub dtype: DType,
    pub shape: Vec<usize>,
    /// Whether the first axis varies fastest.
    pub is_column_major: bool,
    /// Whether the bytes of an element are in the other order than this machine's.
    pub is_swapped: bool,
    pub data_start: u64,
}

impl Header {
    /// Reads the header, and checks that the file has the data that it promises.
    pub fn read(source: &Source) -> Result<Self> {
        let (text, data_start) = text(source)?;
        let (dtype, is_swapped) = element_type(&text)?;
        let shape = shape(&text).ok_or_else(|| damaged("the header has no valid shape"))?;
        let needed = shape
            .iter()
            .try_fold(dtype.size() as u64, |bytes, &extent| bytes.checked_mul(extent as u64));
        let len = source.len - data_start;
        if needed != Some(len) {
            let is_short = needed.is_none_or(|needed| needed > len);
            let fault = if is_short { "is truncated" } else { "is too long" };
            return Err(damaged(format!(
                "the file {fault}: it has {len} bytes of data for {dtype}{shape:?}"
            )));
        }
        let is_column_major = match field(&text, "fortran_order") {
            Some(value) if value.starts_with("True") => true,
            Some(value) if value.starts_with("False") => false,
            _ => return Err(damaged("the header has no valid fortran_order")),
        };
        Ok(Self { dtype, shape, is_column_major, is_swapped, data_start })
    }
}

/// The header's text, and where it ends.
fn text(source: &Source) -> Result<(String, u64)> {
    let prefix = &mut [0; 12][..source.len.min(12) as usize];
    source.read_at(0, prefix)?;
    let (len, start) = match prefix.strip_prefix(MAGIC) {
        _ if prefix.is_empty() => return Err(damaged("the file is empty")),
        None => return Err(damaged("this is not a .npy file")),
        Some([version @ (0 | 4..), ..]) => {
            return Err(damaged(format!("unknown .npy version {version}")));
        }
        Some([1, ..]) => (number::<2>(prefix, 8), 10),
        Some(_) => (number::<4>(prefix, 8), 12),
    };
    let len = len.ok_or_else(|| damaged("the file is truncated"))?;
    if len > LONGEST_HEADER {
        return Err(damaged(format!("the header has {len} bytes, too many for a plain array")));
    }
    let mut text = vec![0; len as usize];
    source.read_at(start, &mut text)?;
    Ok((String::from_utf8_lossy(&text).replace('"', "'"), start + len))
}

/// The text from the value of `key` onwards.
fn field<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    Some(header.split_once(&format!("'{key}'"))?.1.trim_start().strip_prefix(':')?.trim_start())
}

fn element_type(header: &str) -> Result<(DType, bool)> {
    let descr = field(header, "descr")
        .and_then(|value| Some(value.strip_prefix('\'')?.split_once('\'')?.0));
    let descr = descr.ok_or_else(|| damaged("the header names no plain element type"))?;
    let code = descr.trim_start_matches(['<', '>', '|', '=']).as_bytes();
    let has_code = |dtype: &&DType| code == [dtype.name().as_bytes()[0], b'0' + dtype.size() as u8];
    let dtype = DType::ALL.iter().find(has_code).ok_or_else(|| {
        damaged(format!("the type {descr} is not bool, an integer or a float of up to 64 bits"))
    })?;
    Ok((*dtype, descr.starts_with(if cfg!(target_endian = "big") { '<' } else { '>' })))
}

fn shape(header: &str) -> Option<Vec<usize>> {
    let extents =
        field(header, "shape")?.strip_prefix('(')?.split_once(')')?.0.split(',').map(str::trim);
    // Python 2 wrote long integers with a suffix.
    extents
        .filter(|extent| !extent.is_empty())
        .map(|extent| extent.trim_end_matches('L').parse::<isize>().ok()?.try_into().ok())
        .collect()
}
