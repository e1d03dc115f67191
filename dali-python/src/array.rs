//! Tensors and batches, and the buffer protocol.
#![allow(unsafe_code)]

use std::ffi::{CStr, c_int};
use std::path::PathBuf;
use std::sync::OnceLock;

use dali_ops::{Batch, DType, Device, Tensor, with_element};
use pyo3::buffer::PyUntypedBuffer;
use pyo3::exceptions::{PyBufferError, PyValueError};
use pyo3::ffi;
use pyo3::prelude::*;

use crate::dlpack;
use crate::errors::OrRaise;

#[pyclass(frozen, subclass)]
pub struct Array {
    tensor: Tensor,
    /// The extents and then the strides in bytes, which buffers point into.
    axes: Vec<isize>,
    /// What it has become. This one stays, since a buffer of it may be in use.
    later: OnceLock<Box<Array>>,
}

impl Array {
    fn current(&self) -> &Self {
        std::iter::successors(Some(self), |array| array.later.get().map(|it| &**it))
            .last()
            .unwrap_or(self)
    }

    pub fn tensor(&self) -> &Tensor {
        &self.current().tensor
    }
}

impl From<Tensor> for Array {
    fn from(tensor: Tensor) -> Self {
        let (shape, size) = (tensor.shape(), tensor.dtype().size());
        let strides =
            (0..shape.len()).map(|axis| shape[axis + 1..].iter().product::<usize>() * size);
        Self {
            axes: shape.iter().copied().chain(strides).map(|number| number as isize).collect(),
            tensor,
            later: OnceLock::new(),
        }
    }
}

/// Elements of a Python object. It is released without taking the GIL, so any thread may drop it.
struct Borrowed<T> {
    start: *const T,
    len: usize,
    _owner: Py<PyAny>,
}

// SAFETY: the elements are only read, and the owner keeps them in place.
unsafe impl<T: Sync> Send for Borrowed<T> {}
// SAFETY: as for `Send`.
unsafe impl<T: Sync> Sync for Borrowed<T> {}

impl<T> AsRef<[T]> for Borrowed<T> {
    fn as_ref(&self) -> &[T] {
        // SAFETY: `tensor_of` has checked the alignment, and whoever shares data promises not to change it.
        unsafe { std::slice::from_raw_parts(self.start, self.len) }
    }
}

/// The tensor of `buffer`, which is that of `bytes`.
fn tensor_of(
    bytes: &Bound<'_, PyAny>,
    buffer: &PyUntypedBuffer,
    (dtype, shape): (DType, &[usize]),
    share: bool,
) -> PyResult<Tensor> {
    let (start, len) = (buffer.buf_ptr().cast_const().cast::<u8>(), buffer.len_bytes());
    if !buffer.is_c_contiguous() {
        return Err(PyValueError::new_err("the bytes must be contiguous"));
    }
    // SAFETY: the buffer is held, and so is the GIL.
    let view = if len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(start, len) } };
    let is_valid = start.addr().is_multiple_of(dtype.size())
        && (dtype != DType::Bool || view.iter().all(|&byte| byte < 2));
    let tensor = if share && is_valid && len > 0 {
        with_element!(dtype, T => Tensor::share_as(shape, Borrowed { start: start.cast::<T>(), len: len / dtype.size(), _owner: bytes.clone().unbind() }, !buffer.readonly()))
    } else {
        Tensor::from_bytes(dtype, shape, view)
    };
    tensor.or_raise()
}

/// As [`Array::from_plain`].
pub fn plain_tensor(array: &Bound<'_, PyAny>, share: bool) -> PyResult<Option<Tensor>> {
    let Some(buffer) = PyUntypedBuffer::get(array).ok().filter(PyUntypedBuffer::is_c_contiguous)
    else {
        return Ok(None);
    };
    let dtype = DType::ALL.iter().find(|&&dtype| format(dtype) == buffer.format());
    dtype.map(|&dtype| tensor_of(array, &buffer, (dtype, buffer.shape()), share)).transpose()
}

#[pymethods]
impl Array {
    #[new]
    fn new(other: &Self) -> Self {
        other.tensor().clone().into()
    }

    /// Takes the place of this array, for all who hold it.
    fn replace(&self, other: &Self) {
        self.current().later.get_or_init(|| Box::new(other.tensor().clone().into()));
    }

    /// `bytes` is a flat NumPy array of `uint8`.
    #[staticmethod]
    fn from_bytes(
        bytes: &Bound<'_, PyAny>,
        dtype: &str,
        shape: Vec<usize>,
        layout: &str,
        share: bool,
    ) -> PyResult<Self> {
        let (buffer, dtype) = (PyUntypedBuffer::get(bytes)?, dtype.parse::<DType>().or_raise()?);
        let tensor = tensor_of(bytes, &buffer, (dtype, &shape), share)?;
        Ok(tensor.with_layout(layout).or_raise()?.into())
    }

    /// From a NumPy array, if it is dense and holds numbers that need no conversion.
    #[staticmethod]
    fn from_plain(array: &Bound<'_, PyAny>, layout: &str, share: bool) -> PyResult<Option<Self>> {
        let tensor = plain_tensor(array, share)?.map(|tensor| tensor.with_layout(layout));
        Ok(tensor.transpose().or_raise()?.map(Into::into))
    }

    #[staticmethod]
    fn from_text(text: &str) -> PyResult<Self> {
        Ok(Tensor::text(text).or_raise()?.into())
    }

    /// From a DLPack capsule of memory on a GPU. It must go through [`Samples::after_stream`].
    #[staticmethod]
    fn from_device_capsule(capsule: &Bound<'_, PyAny>, layout: &str) -> PyResult<Self> {
        Ok(dlpack::import(capsule)?.with_layout(layout).or_raise()?.into())
    }

    /// The same from dense memory that `owner` keeps. If that is empty, it is put on `device`.
    #[staticmethod]
    fn from_device_address(
        device: usize,
        address: u64,
        dtype: &str,
        shape: Vec<usize>,
        layout: &str,
        owner: Py<PyAny>,
    ) -> PyResult<Self> {
        let share = || {
            let device = Device::new(device)?.or_owner_of(address)?;
            // SAFETY: the CUDA array interface has the owner keep its memory.
            unsafe { Tensor::share_device_memory(device, address, dtype.parse()?, &shape, owner) }?
                .with_layout(layout)
        };
        Ok(share().or_raise()?.into())
    }

    fn keep_for_stream(&self, stream: usize) {
        // SAFETY: the package passes only a live stream of the tensor's GPU.
        unsafe { self.tensor().keep_for_stream(stream) }
    }

    fn describe(&self) -> (Vec<usize>, &'static str, String, Option<usize>) {
        let tensor = self.tensor();
        (
            tensor.shape().into(),
            tensor.dtype().name(),
            tensor.layout().to_string(),
            tensor.device().map(Device::ordinal),
        )
    }

    fn origin(&self) -> (Option<PathBuf>, u64, bool) {
        let origin = self.tensor().origin();
        (origin.path().map(Into::into), origin.index(), origin.is_padding())
    }

    fn text(&self) -> Option<&str> {
        self.tensor().as_text()
    }

    fn is_on_gpu(&self) -> bool {
        self.tensor().device().is_some()
    }

    fn is_read_only(&self) -> bool {
        self.tensor().is_read_only()
    }

    fn data_ptr(&self) -> u64 {
        self.tensor().address()
    }

    /// `stream` is one on which the consumer will read it.
    fn capsule(
        &self,
        py: Python<'_>,
        stream: Option<usize>,
        max_version: Option<(u32, u32)>,
        copies: bool,
    ) -> PyResult<Py<PyAny>> {
        let tensor = if copies {
            py.detach(|| self.tensor().copy()).or_raise()?
        } else {
            self.tensor().clone()
        };
        // SAFETY: DLPack has the consumer name a live stream of the tensor's GPU.
        stream.inspect(|&stream| unsafe { tensor.keep_for_stream(stream) });
        dlpack::export(py, &tensor, max_version, copies)
    }

    unsafe fn __getbuffer__(
        this: Bound<'_, Self>,
        view: *mut ffi::Py_buffer,
        flags: c_int,
    ) -> PyResult<()> {
        let Self { tensor, axes, .. } = this.get().current();
        let bytes = tensor.bytes().map_err(|error| PyBufferError::new_err(error.to_string()))?;
        let (shape, strides) = axes.split_at(tensor.rank());
        let wants = |wanted: c_int| flags & wanted == wanted;
        if wants(ffi::PyBUF_WRITABLE) && tensor.is_read_only() {
            return Err(PyBufferError::new_err("the tensor shares memory that is read-only"));
        }
        if wants(ffi::PyBUF_F_CONTIGUOUS) && shape.iter().filter(|&&extent| extent > 1).count() > 1
        {
            return Err(PyBufferError::new_err("the tensor is in row-major order"));
        }
        let if_wanted = |wanted, numbers: &[isize]| {
            if wants(wanted) && !numbers.is_empty() {
                numbers.as_ptr().cast_mut()
            } else {
                std::ptr::null_mut()
            }
        };
        let mut buffer = ffi::Py_buffer::new();
        (buffer.buf, buffer.len) = (
            std::ptr::with_exposed_provenance_mut(tensor.address() as usize),
            bytes.len() as isize,
        );
        (buffer.itemsize, buffer.readonly) =
            (tensor.dtype().size() as isize, tensor.is_read_only().into());
        buffer.ndim = if wants(ffi::PyBUF_ND) { shape.len() as c_int } else { 1 };
        (buffer.shape, buffer.strides) =
            (if_wanted(ffi::PyBUF_ND, shape), if_wanted(ffi::PyBUF_STRIDES, strides));
        buffer.format = if wants(ffi::PyBUF_FORMAT) {
            format(tensor.dtype()).as_ptr().cast_mut()
        } else {
            std::ptr::null_mut()
        };
        buffer.obj = this.clone().into_ptr();
        // SAFETY: Python gives a view to fill, and `obj` keeps all that it points to alive.
        unsafe { view.write(buffer) };
        Ok(())
    }
}

fn format(dtype: DType) -> &'static CStr {
    let long_is_64 = size_of::<std::ffi::c_long>() == 8;
    match dtype {
        DType::Bool => c"?",
        DType::U8 => c"B",
        DType::U16 => c"H",
        DType::U32 => c"I",
        DType::U64 => [c"Q", c"L"][usize::from(long_is_64)],
        DType::I8 => c"b",
        DType::I16 => c"h",
        DType::I32 => c"i",
        DType::I64 => [c"q", c"l"][usize::from(long_is_64)],
        DType::F16 => c"e",
        DType::F32 => c"f",
        _ => c"d",
    }
}

#[pyclass(frozen, name = "Batch")]
pub struct Samples(pub Batch);

#[pymethods]
impl Samples {
    #[new]
    fn new(samples: Vec<PyRef<'_, Array>>) -> PyResult<Self> {
        Batch::new(samples.iter().map(|sample| sample.tensor().clone())).map(Self).or_raise()
    }

    /// The slices of `whole` along its first axis.
    #[staticmethod]
    fn split(whole: &Array) -> PyResult<Self> {
        let count = whole
            .tensor()
            .shape()
            .first()
            .ok_or_else(|| PyValueError::new_err("a batch needs an axis of samples"))?;
        Batch::new((0..*count).map(|index| whole.tensor().frame(index))).map(Self).or_raise()
    }

    fn __len__(&self) -> usize {
        self.0.len()
    }

    fn at(&self, index: usize) -> Option<Array> {
        self.0.get(index).cloned().map(Into::into)
    }

    fn shapes(&self) -> Vec<Vec<usize>> {
        self.0.iter().map(|sample| sample.shape().into()).collect()
    }

    fn padding(&self) -> Vec<bool> {
        self.0.iter().map(|sample| sample.origin().is_padding()).collect()
    }

    fn with_layout(&self, layout: &str) -> PyResult<Self> {
        self.0.clone().with_layout(layout).map(Self).or_raise()
    }

    fn copied(&self, py: Python<'_>) -> PyResult<Self> {
        py.detach(|| self.0.copy()).map(Self).or_raise()
    }

    fn is_on_gpu(&self) -> bool {
        self.0.device().is_some()
    }

    fn after_stream(&self, py: Python<'_>, stream: usize, copies: bool) -> PyResult<Self> {
        // SAFETY: both protocols have the producer's stream be a live one.
        py.detach(|| unsafe { self.0.clone().after_stream(stream, copies) }).map(Self).or_raise()
    }

    fn copy_to_address(
        &self,
        py: Python<'_>,
        address: u64,
        stream: usize,
        waits: bool,
    ) -> PyResult<()> {
        // SAFETY: `copy_to_external` documents the same contract.
        py.detach(|| unsafe { self.0.copy_to_address(address, stream, waits) }).or_raise()
    }

    fn is_uniform(&self) -> bool {
        self.0.uniform_shape().is_some()
    }

    fn texts(&self) -> Option<Vec<&str>> {
        self.0.iter().map(Tensor::as_text).collect()
    }

    fn joined(&self, py: Python<'_>) -> PyResult<Array> {
        crate::eager::on_threads(py, || self.0.to_tensor()).map(Into::into)
    }

    /// On the GPU with this number, or on the host.
    fn moved(&self, py: Python<'_>, device: Option<usize>) -> PyResult<Self> {
        py.detach(|| {
            device.map_or_else(|| self.0.cpu(), |ordinal| self.0.to_device(Device::new(ordinal)?))
        })
        .map(Self)
        .or_raise()
    }
}

pub fn tensors(list: Bound<'_, PyAny>) -> PyResult<Vec<Tensor>> {
    Ok(list
        .extract::<Vec<PyRef<'_, Array>>>()?
        .iter()
        .map(|array| array.tensor().clone())
        .collect())
}

pub fn batches(list: Bound<'_, PyAny>) -> PyResult<Vec<Batch>> {
    Ok(list.extract::<Vec<PyRef<'_, Samples>>>()?.iter().map(|batch| batch.0.clone()).collect())
}
