//! Tensors on memory that something else owns.
#![allow(unsafe_code)]

use std::any::Any;

use ndarray::{ArcArray, Dimension};

use super::ownership::Foreign;
use super::place::Data;
use super::tensor::Header;
use crate::cuda::driver::Stream;
use crate::memory::{DeviceRegion, Region};
use crate::{DType, Device, Element, Error, Origin, Result, Tensor};

/// An array that is known to be contiguous and in row-major order.
struct RowMajor<T, D>(ArcArray<T, D>);

impl<T, D: Dimension> AsRef<[T]> for RowMajor<T, D> {
    fn as_ref(&self) -> &[T] {
        self.0.as_slice().unwrap_or_default()
    }
}

impl Device {
    /// Waits for the work that other libraries have queued on the legacy default stream.
    #[doc(hidden)]
    pub fn wait_for_default_stream(self) -> Result<()> {
        self.context()?.wait_for_stream(Stream::from_raw(0))
    }
}

impl Tensor {
    /// A tensor on the memory of `buffer`, such as a `Vec`, an `Arc<[T]>` or a mapped file, which it
    /// keeps alive. [`new`](Self::new) copies instead.
    pub fn share<T: Element>(
        shape: &[usize],
        buffer: impl AsRef<[T]> + Send + Sync + 'static,
    ) -> Result<Self> {
        Self::share_as(shape, buffer, false)
    }

    /// As [`share`](Self::share), noting whether the memory's owner lets its users write to it.
    #[doc(hidden)]
    pub fn share_as<T: Element>(
        shape: &[usize],
        buffer: impl AsRef<[T]> + Send + Sync + 'static,
        is_writable: bool,
    ) -> Result<Self> {
        let region = Region::shared(buffer, is_writable);
        Ok(Self {
            header: Header::checked(T::DTYPE, shape, region.bytes().len())?,
            origin: Origin::default(),
            data: region.into(),
        })
    }

    /// A tensor on the memory of an `Array` or `ArcArray`. Writing to another handle of an `ArcArray`
    /// copies it first, so the tensor never changes. [`from_array`](Self::from_array) copies instead.
    pub fn share_array<T: Element, D: Dimension + 'static>(
        array: impl Into<ArcArray<T, D>>,
    ) -> Result<Self> {
        let array = array.into();
        if array.is_standard_layout() {
            return Self::share(array.raw_dim().slice(), RowMajor(array));
        }
        let order = if array.t().is_standard_layout() {
            "in Fortran order".into()
        } else {
            format!("strided, by {:?}", array.strides())
        };
        Err(Error::input(format!(
            "a tensor is dense and row-major, so it cannot share an array that is {order}; `from_array` copies it"
        )))
    }

    /// A tensor on device memory that `owner` frees when it is dropped.
    ///
    /// # Safety
    /// The memory holds the tensor's elements in row-major order, all work that writes it is done,
    /// and it stays valid and unchanged for as long as `owner` lives.
    pub unsafe fn share_device_memory(
        device: Device,
        address: u64,
        dtype: DType,
        shape: &[usize],
        owner: impl Any + Send + Sync,
    ) -> Result<Self> {
        let len = shape.iter().fold(dtype.size(), |len, &extent| len.saturating_mul(extent));
        let header = Header::checked(dtype, shape, len)?;
        if len > 0
            && (!address.is_multiple_of(dtype.size() as u64)
                || device.context()?.owner_of(address) != Some(device.ordinal()))
        {
            return Err(Error::input(format!(
                "{address:#x} is not memory on {device} that is aligned for {dtype}"
            )));
        }
        Ok(Self {
            header,
            origin: Origin::default(),
            data: DeviceRegion::new(device, address, len, Foreign(Box::new(owner))).into(),
        })
    }

    /// Whether it shares memory that must not be written.
    #[doc(hidden)]
    pub fn is_read_only(&self) -> bool {
        self.data.host().is_ok_and(Region::is_read_only)
    }

    /// Says that work on `stream`, a `CUstream`, reads this tensor. Dropping the last tensor in its
    /// block then waits for that stream before the memory is freed. On the host it does nothing.
    ///
    /// # Safety
    /// The stream is one of the tensor's GPU, and is not destroyed before that drop.
    pub unsafe fn keep_for_stream(&self, stream: usize) {
        if let Data::Device(region) = &self.data {
            region.keep_for(Stream::from_raw(stream));
        }
    }
}
