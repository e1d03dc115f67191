//! NumPy's `.npy` files, versions 1 to 3.

use std::io::{self, Write};
use std::path::Path;

use dali_ops::{DType, Error, ErrorKind, Result, Tensor};

const MAGIC: &[u8] = b"\x93NUMPY";
const HEADER_ALIGNMENT: usize = 64;

pub fn load(path: &Path) -> Result<Tensor> {
    let bytes = std::fs::read(path).map_err(|error| Error::io("read", path, error))?;
    let tensor = parse(&bytes)
        .map_err(|cause| Error::new(ErrorKind::Decode, format!("{}: {cause}", path.display())))?;
    Ok(tensor.with_path(path))
}

pub fn save(path: &Path, tensor: &Tensor) -> Result<()> {
    let bytes = tensor.bytes()?;
    let write = || {
        let mut file = std::fs::File::create(path)?;
        file.write_all(&header(tensor)?)?;
        file.write_all(bytes)
    };
    write().map_err(|error| Error::io("write", path, error))
}

/// NumPy's code for a type, without the byte order.
fn type_code(dtype: DType) -> String {
    format!("{}{}", &dtype.name()[..1], dtype.size())
}

fn header(tensor: &Tensor) -> io::Result<Vec<u8>> {
    let order = if cfg!(target_endian = "big") { '>' } else { '<' };
    let shape: String = tensor.shape().iter().map(|extent| format!("{extent},")).collect();
    let text = format!(
        "{{'descr': '{order}{}', 'fortran_order': False, 'shape': ({shape})}}",
        type_code(tensor.dtype())
    );
    let prefix = MAGIC.len() + 4;
    let len = (prefix + text.len() + 1).next_multiple_of(HEADER_ALIGNMENT) - prefix;
    let field = u16::try_from(len)
        .map_err(|_| io::Error::other("the sample has too many axes for NumPy"))?;
    Ok([
        MAGIC,
        &[1, 0],
        &field.to_le_bytes(),
        format!("{text:width$}\n", width = len - 1).as_bytes(),
    ]
    .concat())
}

fn parse(bytes: &[u8]) -> Result<Tensor, String> {
    let (header, data) = split(bytes)?;
    let (dtype, swapped) = element_type(&header)?;
    let shape = shape(&header).ok_or("the header has no valid shape")?;
    let needed = shape.iter().try_fold(dtype.size(), |bytes, &extent| bytes.checked_mul(extent));
    if needed != Some(data.len()) {
        let fault = if needed.is_none_or(|needed| needed > data.len()) {
            "is truncated"
        } else {
            "is too long"
        };
        return Err(format!(
            "the file {fault}: it has {} bytes of data for {dtype}{shape:?}",
            data.len()
        ));
    }
    let mut data = match field(&header, "fortran_order") {
        Some(value) if value.starts_with("True") => to_row_major(data, &shape, dtype.size()),
        Some(value) if value.starts_with("False") => data.to_vec(),
        _ => return Err("the header has no valid fortran_order".into()),
    };
    if swapped {
        data.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
    }
    Tensor::from_bytes(dtype, &shape, &data).map_err(|error| error.to_string())
}

fn split(bytes: &[u8]) -> Result<(String, &[u8]), String> {
    let (len, rest) = match bytes.strip_prefix(MAGIC) {
        _ if bytes.is_empty() => return Err("the file is empty".into()),
        None => return Err("this is not a .npy file".into()),
        Some([1, _, low, high, rest @ ..]) => (u32::from_le_bytes([*low, *high, 0, 0]), rest),
        Some([2 | 3, _, a, b, c, d, rest @ ..]) => (u32::from_le_bytes([*a, *b, *c, *d]), rest),
        Some([version @ (0 | 4..), ..]) => return Err(format!("unknown .npy version {version}")),
        Some(_) => return Err("the file is truncated".into()),
    };
    let (header, data) = rest.split_at_checked(len as usize).ok_or("the file is truncated")?;
    Ok((String::from_utf8_lossy(header).replace('"', "'"), data))
}

/// The text from the value of `key` onwards.
fn field<'a>(header: &'a str, key: &str) -> Option<&'a str> {
    Some(header.split_once(&format!("'{key}'"))?.1.trim_start().strip_prefix(':')?.trim_start())
}

/// The type, and whether its bytes are in the other order than this machine's.
fn element_type(header: &str) -> Result<(DType, bool), String> {
    let descr = field(header, "descr")
        .and_then(|value| Some(value.strip_prefix('\'')?.split_once('\'')?.0));
    let descr = descr.ok_or("the header names no plain element type")?;
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let dtype = DType::ALL.iter().find(|&&dtype| type_code(dtype) == code);
    let dtype = dtype.ok_or_else(|| {
        format!("the type {descr} is not bool, an integer or a float of up to 64 bits")
    })?;
    Ok((*dtype, descr.starts_with(if cfg!(target_endian = "big") { '<' } else { '>' })))
}

fn shape(header: &str) -> Option<Vec<usize>> {
    let extents =
        field(header, "shape")?.strip_prefix('(')?.split_once(')')?.0.split(',').map(str::trim);
    // Python 2 wrote long integers with a suffix.
    extents
        .filter(|extent| !extent.is_empty())
        .map(|extent| extent.trim_end_matches('L').parse().ok())
        .collect()
}

fn to_row_major(data: &[u8], shape: &[usize], size: usize) -> Vec<u8> {
    let shape: Vec<usize> = shape.iter().copied().filter(|&extent| extent != 1).collect();
    let source = |index: usize| {
        let place = |(rest, source): (usize, usize), &extent: &usize| {
            (rest / extent, source * extent + rest % extent)
        };
        shape.iter().rev().fold((index, 0), place).1
    };
    (0..data.len() / size)
        .flat_map(|index| &data[source(index) * size..][..size])
        .copied()
        .collect()
}
