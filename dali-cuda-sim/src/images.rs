//! Which compiled images a driver of the simulated version takes.
//!
//! Machine code cannot be interpreted. A cubin is checked, and then the PTX that the driver has just
//! refused as too new runs in its place, provided that the cubin has code for its kernels.

use std::cell::RefCell;

use crate::device::MODELS;
use crate::error::{Code, Result, ensure, error};
use crate::settings::{DRIVER_VERSION, parse_version};

pub(crate) const ELF_MAGIC: &[u8] = b"\x7fELF";
pub(crate) const ELF_HEADER_BYTES: usize = 64;

thread_local!(static REFUSED: RefCell<Option<String>> = const { RefCell::new(None) });

/// The version of CUDA that NVRTC notes in its PTX.
fn release_of(ptx: &str) -> Option<u32> {
    parse_version(ptx.split_once("Cuda compilation tools, release ")?.1.split_once(',')?.0)
}

pub(crate) fn admit_ptx(ptx: &str) -> Result<String> {
    if release_of(ptx).is_none_or(|release| release <= *DRIVER_VERSION) {
        return Ok(ptx.into());
    }
    REFUSED.set(Some(ptx.into()));
    Err(Code::UnsupportedPtxVersion.into())
}

fn field<const N: usize>(header: &[u8], at: usize) -> usize {
    header[at..at + N].iter().rev().fold(0, |value, &byte| value << 8 | usize::from(byte))
}

/// The bytes up to the end of the sections' headers, which follow the sections.
pub(crate) fn cubin_len(header: &[u8]) -> usize {
    field::<8>(header, 0x28) + field::<2>(header, 0x3a) * field::<2>(header, 0x3c)
}

/// The PTX that stands in for `cubin`.
pub(crate) fn admit_cubin(cubin: &[u8], device: usize) -> Result<String> {
    let ptx = REFUSED.take().ok_or_else(|| {
        error!(NoBinaryForGpu, "a cubin runs here only in the place of PTX that was too new")
    })?;
    let is_of_a_later_major = release_of(&ptx).is_some_and(|it| it / 1000 > *DRIVER_VERSION / 1000);
    ensure!(!is_of_a_later_major, NoBinaryForGpu, "the cubin is of a later major version of CUDA");
    // Version 8 of the ABI moved the architecture up by a byte in the flags.
    let built_for = u32::from(cubin[0x30 + usize::from(cubin[8] >= 8)]);
    let own = MODELS[device].architecture;
    ensure!(
        built_for / 10 == own / 10 && built_for <= own,
        NoBinaryForGpu,
        "a cubin for sm_{built_for} does not run on sm_{own}"
    );
    for (name, _) in ptx.split(".entry ").skip(1).filter_map(|rest| rest.split_once('(')) {
        let section = format!(".text.{name}\0");
        let has_code = cubin.windows(section.len()).any(|bytes| bytes == section.as_bytes());
        ensure!(has_code, NoBinaryForGpu, "the cubin has no code for `{name}`");
    }
    Ok(ptx)
}
