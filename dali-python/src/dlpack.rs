//! DLPack capsules, in the unversioned form that every consumer takes.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_void};

use dali_ops::{DType, Device, Tensor};
use pyo3::exceptions::PyBufferError;
use pyo3::ffi;
use pyo3::prelude::*;

use crate::errors::OrRaise;

const UNUSED: &CStr = c"dltensor";
const USED: &CStr = c"used_dltensor";
const CPU: i32 = 1;
const CUDA: i32 = 2;

#[repr(C)]
struct Managed {
    data: *mut c_void,
    device: [i32; 2],
    ndim: i32,
    /// The kind of number, and its bits.
    dtype: [u8; 2],
    lanes: u16,
    shape: *const i64,
    strides: *const i64,
    byte_offset: u64,
    context: *mut c_void,
    deleter: Option<unsafe extern "C" fn(*mut Self)>,
}

#[repr(C)]
struct Exported {
    managed: Managed,
    _owned: (Tensor, Vec<i64>),
}

fn code(dtype: DType) -> [u8; 2] {
    let kind = match dtype.name().as_bytes()[0] {
        b'i' => 0,
        b'u' => 1,
        b'f' => 2,
        _ => 6,
    };
    [kind, 8 * dtype.size() as u8]
}

/// The strides, in elements, of a dense array.
fn strides(shape: &[usize]) -> impl Iterator<Item = i64> {
    (0..shape.len()).map(|axis| shape[axis + 1..].iter().product::<usize>() as i64)
}

pub fn export(py: Python<'_>, tensor: Tensor) -> PyResult<Bound<'_, PyAny>> {
    unsafe extern "C" fn delete(managed: *mut Managed) {
        // SAFETY: it is the first field of a leaked box, and DLPack calls this once.
        drop(unsafe { Box::from_raw(managed.cast::<Exported>()) });
    }
    unsafe extern "C" fn delete_if_unused(capsule: *mut ffi::PyObject) {
        // SAFETY: a capsule that still has its first name still owns its tensor.
        unsafe {
            if ffi::PyCapsule_IsValid(capsule, UNUSED.as_ptr()) == 1 {
                delete(ffi::PyCapsule_GetPointer(capsule, UNUSED.as_ptr()).cast());
            }
        }
    }
    let axes: Vec<i64> =
        tensor.shape().iter().map(|&extent| extent as i64).chain(strides(tensor.shape())).collect();
    let managed = Managed {
        data: std::ptr::with_exposed_provenance_mut(tensor.address() as usize),
        device: tensor.device().map_or([CPU, 0], |device| [CUDA, device.ordinal() as i32]),
        ndim: tensor.rank() as i32,
        dtype: code(tensor.dtype()),
        lanes: 1,
        shape: axes.as_ptr(),
        strides: axes[tensor.rank()..].as_ptr(),
        byte_offset: 0,
        context: std::ptr::null_mut(),
        deleter: Some(delete),
    };
    let exported = Box::into_raw(Box::new(Exported { managed, _owned: (tensor, axes) }));
    // SAFETY: the name is static, and the capsule takes over the box.
    unsafe {
        Bound::from_owned_ptr_or_err(
            py,
            ffi::PyCapsule_New(exported.cast(), UNUSED.as_ptr(), Some(delete_if_unused)),
        )
    }
}

/// Another library's tensor, which dropping gives back.
struct Imported(*mut Managed);

// SAFETY: DLPack lets any thread call the deleter, and nothing else is done with the pointer.
unsafe impl Send for Imported {}
// SAFETY: as for `Send`.
unsafe impl Sync for Imported {}

impl Drop for Imported {
    fn drop(&mut self) {
        // SAFETY: the tensor is ours, and this is its last use.
        unsafe { (*self.0).deleter.inspect(|delete| delete(self.0)) };
    }
}

/// A tensor on a capsule's memory, which is on a GPU.
pub fn import(capsule: &Bound<'_, PyAny>) -> PyResult<Tensor> {
    // SAFETY: the call checks the object's type and name.
    let pointer =
        unsafe { ffi::PyCapsule_GetPointer(capsule.as_ptr(), UNUSED.as_ptr()) }.cast::<Managed>();
    // SAFETY: a capsule of that name holds a live tensor.
    let managed = unsafe { pointer.as_ref() }.ok_or_else(|| PyErr::fetch(capsule.py()))?;
    let list = |start: *const i64| {
        (0..managed.ndim as usize)
            .filter(|_| !start.is_null())
            // SAFETY: a list that is given has one number for each axis.
            .map(|axis| unsafe { *start.add(axis) })
            .collect::<Vec<_>>()
    };
    let shape: Vec<usize> = list(managed.shape).into_iter().map(|extent| extent as usize).collect();
    let is_dense = list(managed.strides)
        .into_iter()
        .zip(strides(&shape))
        .zip(&shape)
        .all(|((own, dense), &extent)| own == dense || extent < 2);
    let dtype = DType::ALL
        .iter()
        .copied()
        .find(|&dtype| code(dtype) == managed.dtype && managed.lanes == 1);
    let dtype = dtype.filter(|_| is_dense && managed.device[0] == CUDA);
    let dtype = dtype.ok_or_else(|| {
        PyBufferError::new_err(
            "an array on a GPU must be in CUDA memory, contiguous, and of one of the twelve types",
        )
    })?;
    let (device, address) = (
        Device::new(managed.device[1] as usize).or_raise()?,
        managed.data.expose_provenance() as u64 + managed.byte_offset,
    );
    capsule.py().detach(|| device.wait_for_default_stream()).or_raise()?;
    // SAFETY: renaming the capsule makes its tensor ours, and its producer's work is done.
    unsafe {
        ffi::PyCapsule_SetName(capsule.as_ptr(), USED.as_ptr());
        Tensor::share_device_memory(device, address, dtype, &shape, Imported(pointer)).or_raise()
    }
}
