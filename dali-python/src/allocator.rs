//! A framework's allocator, given as two Python functions.
#![allow(unsafe_code)]

use dali_ops::{Device, DeviceAllocator, Result};
use pyo3::prelude::*;

use crate::errors::call_python;

pub struct Functions(pub Py<PyAny>, pub Py<PyAny>);

// SAFETY: `Pipeline` documents the same contract for the two functions.
unsafe impl DeviceAllocator for Functions {
    fn allocate(&self, len: usize, device: Device, stream: usize) -> Result<u64> {
        call_python(|py| self.0.call1(py, (len, device.ordinal(), stream))?.extract(py))
    }

    fn free(&self, address: u64, _: usize, _: Device) {
        _ = call_python(|py| {
            self.1
                .call1(py, (address,))
                .map(drop)
                .inspect_err(|error| error.clone_ref(py).write_unraisable(py, None))
        });
    }
}
