//! CUDA: the driver and NVRTC, both loaded at run time, and queues of work on streams.
//!
//! The invariant: a [`Queue`] keeps alive all memory that its work touches until that work is done,
//! and nothing that it made reaches the user before then. So memory that goes back to a pool is
//! always idle, and a tensor that a user holds is always complete.

mod cache;
mod commands;
mod device;
pub(crate) mod driver;
mod faults;
mod kernel;
mod nvrtc;
mod queue;
mod timing;
mod transfer;

pub use device::Device;
pub(crate) use faults::Blame;
pub use kernel::{Kernel, kernels_in_use};
pub use queue::Queue;
pub(crate) use queue::Resources;
pub use timing::{time_copy, time_launches};
pub(crate) use transfer::Staging;

use crate::{Error, ErrorKind};

/// Fails if kernels cannot be compiled.
pub(crate) fn check_compiler(device: Device) -> crate::Result<()> {
    nvrtc::Nvrtc::of(device).map(drop)
}

fn device_error(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::Device, message)
}
