//! GPUs, as a whole.

use std::path::PathBuf;

use dali_ops::Device;
use pyo3::prelude::*;

use crate::errors::OrRaise;

#[pyfunction]
pub fn current_device() -> PyResult<usize> {
    Device::current().map(Device::ordinal).or_raise()
}

#[pyfunction]
pub fn set_package_folders(folders: Vec<PathBuf>) {
    dali_core::__internal::set_package_folders(folders);
}

/// It does not start CUDA.
#[pyfunction]
pub fn trim_devices(py: Python<'_>) {
    py.detach(|| Device::started().into_iter().for_each(Device::trim));
}
