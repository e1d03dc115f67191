//! Loading and saving NumPy's `.npy` files.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use dali_ops::{DType, Eager, Error, Limits, NumpyReader, Result, Tensor};

const MAGIC: &[u8] = b"\x93NUMPY";
const HEADER_ALIGNMENT: usize = 64;

pub fn load(paths: &[PathBuf]) -> Result<Vec<Tensor>> {
    let name_file = |error: Error| match error.path() {
        Some(path) => Error::new(error.kind(), format!("{}: {}", path.display(), error.message())),
        None => error,
    };
    // A file's own size bounds the memory that it takes.
    let mut limits = Limits::default();
    limits.max_sample_bytes = isize::MAX as u64;
    limits.scope(|| {
        let batches = NumpyReader::new().files(paths).batches(1)?;
        batches.map(|batch| Ok(batch.map_err(name_file)?[0].clone())).collect()
    })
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
