//! Tensors on memory that something else owns.
#![allow(unsafe_code)]

use std::any::Any;
use std::ptr::{with_exposed_provenance, with_exposed_provenance_mut};

use ndarray::{ArcArray, Dimension};

use super::ownership::Foreign;
use super::place::Data;
use super::tensor::Header;
use crate::cuda::Queue;
use crate::cuda::driver::{Route, Stream};
use crate::memory::{DeviceRegion, Region};
use crate::{Batch, DType, Device, Element, Error, Origin, Result, Tensor};

/// An array that is known to be contiguous and in row-major order.
struct RowMajor<T, D>(ArcArray<T, D>);

impl<T, D: Dimension> AsRef<[T]> for RowMajor<T, D> {
    fn as_ref(&self) -> &[T] {
        self.0.as_slice().unwrap_or_default()
    }
}

impl Batch {
    /// The batch, or a copy, once the work that `stream` has now is done. That is one wait.
    ///
    /// # Safety
    /// The stream is a live one of the batch's GPU.
    #[doc(hidden)]
    pub unsafe fn after_stream(self, stream: usize, copies: bool) -> Result<Self> {
        let Some(device) = self.device() else { return Ok(self) };
        let mut queue = Queue::on(device)?;
        queue.follow(Stream::from_raw(stream))?;
        let batch = if copies { queue.gather(self, false)? } else { self };
        queue.finish().map(|()| batch)
    }

    /// Copies the samples end to end to `address`, which is on the host or on a GPU as they are. There
    /// the copy is queued on `stream`, and waited for if asked.
    ///
    /// # Safety
    /// The target has room for them, and nothing else uses it. The stream is as for
    /// [`Tensor::keep_for_stream`].
    #[doc(hidden)]
    pub unsafe fn copy_to_address(
        &self,
        mut address: u64,
        stream: usize,
        waits: bool,
    ) -> Result<()> {
        let context = self.device().map(Device::context).transpose()?;
        let is_misplaced = address == 0 || context.is_some_and(|it| it.owner_of(address).is_none());
        if is_misplaced && !self.iter().all(Tensor::is_empty) {
            let place = if context.is_some() { "a GPU" } else { "the host" };
            return Err(Error::argument(format!("{address:#x} is not an address on {place}")));
        }
        for run in self.chunk_by(|sample, next| sample.data.adjoins(&next.data)) {
            let (from, len) = (run[0].address(), run.iter().map(|it| it.header.byte_len()).sum());
            // SAFETY: the source is the bytes of `run`, which the stream keeps, and the caller
            // vouches for the rest.
            unsafe {
                run[0].keep_for_stream(stream);
                match context {
                    _ if len == 0 => {}
                    Some(it) => {
                        it.copy(Route::Within { from, to: address }, len, Stream::from_raw(stream))?
                    }
                    None => with_exposed_provenance_mut::<u8>(address as usize)
                        .copy_from(with_exposed_provenance(from as usize), len),
                }
            }
            address += len as u64;
        }
        context.filter(|_| waits).map_or(Ok(()), |it| it.wait_for_stream(Stream::from_raw(stream)))
    }
}

impl Device {
    /// The GPU that holds `address`, as far as a context on this one can tell.
    #[doc(hidden)]
    pub fn or_owner_of(self, address: u64) -> Result<Self> {
        self.context()?.owner_of(address).map_or(Ok(self), Self::new)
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

    /// Says that work on `stream`, a `CUstream`, reads this tensor. When the last tensor in its
    /// block is dropped, the memory is not used again until that stream has done the work that it has
    /// by then. On the host it does nothing.
    ///
    /// # Safety
    /// The stream is one of the tensor's GPU, and is not destroyed before that drop.
    pub unsafe fn keep_for_stream(&self, stream: usize) {
        if let Data::Device(region) = &self.data {
            region.keep_for(Stream::from_raw(stream));
        }
    }
}
