//! Where a tensor's bytes are, and moving them.

use std::sync::Arc;

use crate::cuda::{Queue, Staging};
use crate::memory::{DeviceRegion, Region, RegionMut};
use crate::operator::Deferred;
use crate::{Batch, Device, Error, ErrorKind, Result, Tensor};

#[derive(Clone)]
pub(crate) enum Data {
    Host(Region),
    Device(DeviceRegion),
    /// Only operators that accept its fusion ever see this.
    Deferred(Arc<Deferred>),
}

impl From<Region> for Data {
    fn from(region: Region) -> Self {
        Self::Host(region)
    }
}

impl From<DeviceRegion> for Data {
    fn from(region: DeviceRegion) -> Self {
        Self::Device(region)
    }
}

impl Data {
    pub fn host(&self) -> Result<&Region> {
        match self {
            Self::Host(region) => Ok(region),
            Self::Deferred(_) => Err(Error::graph("the data has not been computed")),
            Self::Device(region) => Err(Error::new(
                ErrorKind::Device,
                format!(
                    "the data is on {}, and the CPU cannot read it; move it with `cpu()`, or the work with `gpu()`",
                    region.device()
                ),
            )),
        }
    }

    /// Whether `next` starts where this ends, in the same block.
    pub fn adjoins(&self, next: &Self) -> bool {
        match (self, next) {
            (Self::Host(region), Self::Host(next)) => region.adjoins(next),
            (Self::Device(region), Self::Device(next)) => region.adjoins(next),
            _ => false,
        }
    }

    pub fn is_pinned(&self) -> bool {
        matches!(self, Self::Host(region) if region.is_pinned())
    }

    pub fn is_from_user_allocator(&self) -> bool {
        matches!(self, Self::Device(region) if region.is_from_user_allocator())
    }
}

impl Batch {
    /// The GPU that the samples are on, or `None` on the host.
    pub fn device(&self) -> Option<Device> {
        self[0].device()
    }

    /// The batch on a GPU: where it is, if it is on one, and else copied to the [current](Device::current) one.
    pub fn gpu(&self) -> Result<Self> {
        self.to_device(self.device().map_or_else(Device::current, Ok)?)
    }

    /// The batch on `device`, copied unless it is there.
    pub fn to_device(&self, device: Device) -> Result<Self> {
        let source =
            if self.device() == Some(device) { return Ok(self.clone()) } else { self.cpu()? };
        let mut queue = Queue::on(device)?;
        let uploaded = queue.upload(source, Staging::None, false)?;
        queue.finish().map(|()| uploaded)
    }

    /// The batch on the host, copied unless it is there.
    pub fn cpu(&self) -> Result<Self> {
        self.device().map_or_else(
            || Ok(self.clone()),
            |device| Queue::on(device)?.download(self.clone(), Staging::None),
        )
    }
}

impl Tensor {
    /// The GPU that it is on, or `None` on the host.
    pub fn device(&self) -> Option<Device> {
        match &self.data {
            Data::Host(_) => None,
            Data::Deferred(deferred) => deferred.device,
            Data::Device(region) => Some(region.device()),
        }
    }

    /// The address of its first element, on the GPU or on the host. The memory is only for reading.
    pub fn address(&self) -> u64 {
        match &self.data {
            Data::Deferred(_) => 0,
            Data::Host(region) => region.address(),
            Data::Device(region) => region.address(),
        }
    }

    /// As [`Batch::gpu`].
    pub fn gpu(&self) -> Result<Self> {
        self.as_batch(Batch::gpu)
    }

    /// As [`Batch::to_device`].
    pub fn to_device(&self, device: Device) -> Result<Self> {
        self.as_batch(|batch| batch.to_device(device))
    }

    /// As [`Batch::cpu`].
    pub fn cpu(&self) -> Result<Self> {
        self.as_batch(Batch::cpu)
    }

    /// A copy in new memory on the same device, where `clone` shares the memory.
    pub fn copy(&self) -> Result<Self> {
        let Some(device) = self.device() else {
            return self.copied_into(RegionMut::zeroed(self.header.byte_len())?);
        };
        let mut queue = Queue::on(device)?;
        let copy = self.as_batch(|batch| queue.gather(batch.clone(), false))?;
        queue.finish().map(|()| copy)
    }

    fn as_batch(&self, work: impl FnOnce(&Batch) -> Result<Batch>) -> Result<Self> {
        Ok(work(&self.clone().into())?[0].clone())
    }
}
