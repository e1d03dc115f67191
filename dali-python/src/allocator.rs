//! A framework's allocator, given as two Python functions.
#![allow(unsafe_code)]

use dali_ops::{Device, DeviceAllocator, Result};
use pyo3::prelude::*;

use crate::callbacks::Held;
use crate::errors::OrRaise;

pub struct Functions(pub Held, pub Held);

// SAFETY: `Pipeline` documents the same contract for the two functions.
unsafe impl DeviceAllocator for Functions {
    fn allocate(&self, len: usize, device: Device, stream: usize) -> Result<u64> {
        self.0.call((len, device.ordinal(), stream), |address| address.extract())
    }

    fn free(&self, address: u64, _: usize, _: Device) {
        let freed = self.1.call((address,), |_| Ok(()));
        if freed.is_err() {
            Python::try_attach(|py| {
                freed.or_raise().map_err(|error| error.write_unraisable(py, None))
            });
        }
    }
}
