//! DLPack capsules, versioned for the consumers that ask for that.
#![allow(unsafe_code)]

use dali_ops::{DType, Device, Tensor};
use dlpark::ffi::{DLDataType, DLDataTypeCode, DLDevice, DLDeviceType};
use dlpark::metadata::Dynamic;
use dlpark::python::{ExportRequest, from_dlpack};
use dlpark::{DlpackFlags, Managed, ManagedTensorBase};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::errors::OrRaise;

fn data_type(dtype: DType) -> DLDataType {
    let code = match dtype.name().as_bytes()[0] {
        b'i' => DLDataTypeCode::INT,
        b'u' => DLDataTypeCode::UINT,
        b'f' => DLDataTypeCode::FLOAT,
        _ => DLDataTypeCode::BOOL,
    };
    DLDataType { code, bits: 8 * dtype.size() as u8, lanes: 1 }
}

fn refused(cause: impl ToString) -> PyErr {
    PyBufferError::new_err(cause.to_string())
}

/// `is_copy` says that nothing else has the tensor's memory.
pub fn export(
    py: Python<'_>,
    tensor: &Tensor,
    max_version: Option<(u32, u32)>,
    is_copy: bool,
) -> PyResult<Py<PyAny>> {
    let mut flags = DlpackFlags::empty();
    flags.set(DlpackFlags::READ_ONLY, tensor.is_read_only());
    let device = tensor.device().map_or(DLDevice::CPU, |it| DLDevice::cuda(it.ordinal() as i32));
    ExportRequest::parse(None, max_version, None, None)?.export_zero_copy(
        py,
        device,
        flags,
        || managed(tensor, device, DlpackFlags::empty()),
        || managed(tensor, device, if is_copy { DlpackFlags::IS_COPIED } else { flags }),
    )
}

/// A tensor that a consumer drops, and that may hold Python's objects.
struct Exported(Option<Tensor>);

impl Drop for Exported {
    // PyTorch lets go of the GIL first. Inside a callback, PyO3 cannot know that, and would free those objects without it.
    fn drop(&mut self) {
        // SAFETY: only a thread that is Python's already takes the GIL, and it gives it back.
        unsafe {
            if ffi::Py_IsInitialized() != 0 && !ffi::PyGILState_GetThisThreadState().is_null() {
                let before = ffi::PyGILState_Ensure();
                drop(self.0.take());
                ffi::PyGILState_Release(before);
            }
        }
    }
}

fn managed<M: ManagedTensorBase>(
    tensor: &Tensor,
    device: DLDevice,
    flags: DlpackFlags,
) -> PyResult<Managed<M>> {
    let shape = tensor.shape();
    let strides: Vec<usize> =
        (0..shape.len()).map(|axis| shape[axis + 1..].iter().product()).collect();
    let mut managed = Dynamic::new(shape, strides)
        .initialize_as::<M>(Box::new(Exported(Some(tensor.clone()))))
        .map_err(refused)?;
    managed
        .set_data(std::ptr::with_exposed_provenance_mut(tensor.address() as usize))
        .set_dtype(data_type(tensor.dtype()))
        .set_device(device);
    // SAFETY: the context keeps the dense memory alive, and the caller vouches for the flags.
    unsafe {
        managed.set_flags_unchecked(flags);
        Ok(managed.finish())
    }
}

/// A tensor on a capsule's memory, which is on a GPU. Its producer's work may not be done yet.
pub fn import(capsule: &Bound<'_, PyAny>) -> PyResult<Tensor> {
    let imported = from_dlpack(capsule.as_borrowed(), None, None)?;
    let view = imported.validate().map_err(refused)?;
    let is_usable =
        view.device().device_type == DLDeviceType::CUDA && view.is_compact().map_err(refused)?;
    let DLDataType { code, bits, lanes } = view.dtype();
    let is_it = |dtype: &DType| {
        let own = data_type(*dtype);
        is_usable && (own.code, own.bits, own.lanes) == (code, bits, lanes)
    };
    let dtype = DType::ALL.iter().copied().find(is_it).ok_or_else(|| {
        refused(
            "an array on a GPU must be in CUDA memory, contiguous, and of one of the twelve types",
        )
    })?;
    let shape: Vec<usize> = view.shape().iter().map(|&extent| extent as usize).collect();
    let device = Device::new(view.device().device_id as usize).or_raise()?;
    let address = view.data_ptr().expose_provenance() as u64 + view.byte_offset();
    // SAFETY: the memory is ours until the deleter is dropped, and the caller waits for its producer.
    unsafe { Tensor::share_device_memory(device, address, dtype, &shape, imported.into_deleter()) }
        .or_raise()
}
