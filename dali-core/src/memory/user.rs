//! Memory from a framework's own allocator.
#![allow(unsafe_code)]

use std::sync::Arc;

use super::DeviceRegion;
use crate::cuda::driver::Stream;
use crate::panics::catch_panic;
use crate::{Device, Error, ErrorKind, Result};

const ALIGNMENT: u64 = 16;

/// An allocator that owns a pipeline's outputs on the GPU, such as a framework's caching allocator.
///
/// # Safety
/// `allocate` must give `len` bytes on `device` that nothing else uses, in the order of `stream`,
/// until `free` is called for them.
pub unsafe trait DeviceAllocator: Send + Sync + 'static {
    /// The address, a multiple of 16, of `len` bytes that will first be written on `stream`, a
    /// `CUstream`.
    fn allocate(&self, len: usize, device: Device, stream: usize) -> Result<u64>;

    /// Takes memory back. It is called exactly once for each allocation, on any thread, when the last
    /// tensor in it has been dropped and all work on it is done.
    fn free(&self, address: u64, len: usize, device: Device);
}

struct Loan {
    allocator: Arc<dyn DeviceAllocator>,
    address: u64,
    len: usize,
    device: Device,
}

impl Drop for Loan {
    fn drop(&mut self) {
        _ = catch_panic(|| {
            self.allocator.free(self.address, self.len, self.device);
            Ok(())
        });
    }
}

pub(crate) fn allocate_for_user(
    allocator: &Arc<dyn DeviceAllocator>,
    len: usize,
    device: Device,
    stream: Stream,
) -> Result<DeviceRegion> {
    let address = catch_panic(|| allocator.allocate(len.max(1), device, stream.raw()))
        .map_err(|error| error.prefixed("the allocator failed"))?;
    let loan = Loan { allocator: allocator.clone(), address, len: len.max(1), device };
    if !address.is_multiple_of(ALIGNMENT)
        || device.context()?.owner_of(address) != Some(device.ordinal())
    {
        let message = format!(
            "the allocator gave {address:#x}, which is not memory on {device} aligned to {ALIGNMENT} bytes"
        );
        return Err(Error::new(ErrorKind::User, message));
    }
    Ok(DeviceRegion::new(device, address, len, loan))
}

impl DeviceRegion {
    pub fn is_from_user_allocator(&self) -> bool {
        self.is_owned_by::<Loan>()
    }
}
