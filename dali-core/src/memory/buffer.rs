//! Plain bytes in any kind of memory.
#![allow(unsafe_code)]

use std::fmt;
use std::ops::Range;

use super::growable::Growable;
use super::{DeviceRegion, RegionMut};
use crate::cuda::Queue;
use crate::cuda::driver::Route;
use crate::data::Header;
use crate::{DType, Device, Error, Result, Tensor};

/// Where bytes are.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum MemoryKind {
    /// On a GPU.
    Device,
    /// On the host, page-locked, so that copies to and from a GPU overlap with other work.
    Pinned,
    /// Ordinary host memory.
    Pageable,
}

impl fmt::Display for MemoryKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Bytes with one owner, from a [`MemoryPool`](crate::MemoryPool) or [`MemoryPools`](crate::MemoryPools).
pub struct Buffer(Memory);

enum Memory {
    Host(RegionMut),
    Device(DeviceRegion),
    Growable(Growable),
}

impl Buffer {
    pub(super) fn on_host(region: RegionMut) -> Self {
        Self(Memory::Host(region))
    }

    pub(super) fn on_device(region: DeviceRegion) -> Self {
        Self(Memory::Device(region))
    }

    /// `len` bytes on `device` that can [`grow`](Self::grow) to `max_len` without moving.
    ///
    /// Addresses are reserved for all of it, and memory is mapped as it grows. That memory belongs
    /// to no pool. Up to 256 MiB that such buffers have freed is kept for later ones.
    pub fn growable(device: Device, len: usize, max_len: usize) -> Result<Self> {
        Growable::new(device, len, max_len).map(Memory::Growable).map(Self)
    }

    /// The kind of memory that it is in.
    pub fn kind(&self) -> MemoryKind {
        match &self.0 {
            Memory::Host(region) if region.is_pinned() => MemoryKind::Pinned,
            Memory::Host(_) => MemoryKind::Pageable,
            _ => MemoryKind::Device,
        }
    }

    /// The GPU that it is on, if any.
    pub fn device(&self) -> Option<Device> {
        self.extent().0
    }

    /// Its address, on the GPU or on the host.
    pub fn address(&self) -> u64 {
        self.extent().1
    }

    /// The number of bytes.
    pub fn len(&self) -> usize {
        self.extent().2
    }

    /// Whether it has no bytes.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    fn extent(&self) -> (Option<Device>, u64, usize) {
        match &self.0 {
            Memory::Host(region) => (None, region.address(), region.bytes().len()),
            Memory::Device(region) => (Some(region.device()), region.address(), region.len()),
            Memory::Growable(buffer) => (Some(buffer.device), buffer.address, buffer.len),
        }
    }

    /// Makes a growable buffer at least `len` bytes long. Its address and content stay.
    pub fn grow(&mut self, len: usize) -> Result<()> {
        match &mut self.0 {
            Memory::Growable(buffer) => buffer.grow(len),
            _ => Err(Error::argument("only a growable buffer can grow")),
        }
    }

    /// Copies `bytes` in at `offset`, and waits until that is done.
    pub fn write(&mut self, offset: usize, bytes: &[u8]) -> Result<()> {
        let range = self.range(offset, bytes.len())?;
        if let Memory::Host(region) = &mut self.0 {
            region.bytes_mut()[range].copy_from_slice(bytes);
            return Ok(());
        }
        self.transfer(
            Route::Upload {
                from: bytes.as_ptr().expose_provenance() as u64,
                to: self.address() + offset as u64,
            },
            bytes.len(),
        )
    }

    /// Fills `bytes` from `offset` on.
    pub fn read(&self, offset: usize, bytes: &mut [u8]) -> Result<()> {
        let range = self.range(offset, bytes.len())?;
        if let Memory::Host(region) = &self.0 {
            bytes.copy_from_slice(&region.bytes()[range]);
            return Ok(());
        }
        self.transfer(
            Route::Download {
                from: self.address() + offset as u64,
                to: bytes.as_mut_ptr().expose_provenance() as u64,
            },
            bytes.len(),
        )
    }

    /// The same memory as a tensor, which must fill it exactly.
    pub fn into_tensor(self, dtype: DType, shape: &[usize]) -> Result<Tensor> {
        let header = Header::checked(dtype, shape, self.len())?;
        let data = match self.0 {
            Memory::Host(region) => region.freeze().into(),
            Memory::Device(region) => region.into(),
            Memory::Growable(buffer) => {
                DeviceRegion::new(buffer.device, buffer.address, buffer.len, buffer).into()
            }
        };
        Ok(Tensor { header, origin: Default::default(), data })
    }

    fn range(&self, offset: usize, len: usize) -> Result<Range<usize>> {
        let end = offset.checked_add(len).filter(|&end| end <= self.len());
        end.map(|end| offset..end).ok_or_else(|| {
            Error::argument(format!(
                "{len} bytes at {offset} are outside a buffer of {}",
                self.len()
            ))
        })
    }

    fn transfer(&self, route: Route, len: usize) -> Result<()> {
        // SAFETY: both ranges were checked, and stay borrowed until the copy is done.
        self.device()
            .map_or(Ok(()), |device| unsafe { Queue::on(device)?.copy_and_wait(route, len) })
    }
}

impl fmt::Debug for Buffer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer({} bytes, {})", self.len(), self.kind())
    }
}
