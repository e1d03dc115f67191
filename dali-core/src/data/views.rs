//! Tensors that share part of another's data.

use super::{Data, Header};
use crate::cuda::Queue;
use crate::memory::Region;
use crate::operator::make_dense;
use crate::{Batch, Error, Layout, Origin, Result, Tensor};

impl Tensor {
    /// The bytes from `offset` on, as `header` describes them.
    pub(crate) fn viewed(&self, header: Header, offset: usize) -> Self {
        let data = match &self.data {
            Data::Host(region) => region.part(offset, header.byte_len()).into(),
            Data::Device(region) => region.part(offset, header.byte_len()).into(),
            Data::Deferred(_) => unreachable!("no operator both views and accepts deferred work"),
        };
        Self { header, origin: self.origin.clone(), data }
    }

    /// The slice at `index` along the first axis.
    #[doc(hidden)]
    pub fn frame(&self, index: usize) -> Self {
        let names = self.header.layout.get(1..).filter(|names| names.contains(|name| name != '*'));
        let layout = names.and_then(|names| Layout::new(names).ok()).unwrap_or_default();
        let header = Header::new(self.dtype(), &self.shape()[1..], layout);
        let offset = index * header.byte_len();
        self.viewed(header, offset)
    }

    pub(crate) fn has_frames(&self) -> bool {
        self.header.layout.starts_with('F')
    }

    pub(crate) fn is_aligned(&self) -> bool {
        self.address().is_multiple_of(self.dtype().size() as u64)
    }
}

impl Batch {
    /// The samples along a new first axis. They need one shape, and are copied unless they lie in
    /// one block, as a pipeline's outputs do.
    pub fn to_tensor(&self) -> Result<Tensor> {
        let shape = self.uniform_shape().ok_or_else(|| {
            Error::input("the samples differ in shape, so they make no single tensor")
        })?;
        let names = if self.layout().is_empty() {
            Layout::NONE
        } else {
            self.layout().inserting(0, 'N').unwrap_or_default()
        };
        let header = Header::new(self.dtype(), &[&[self.len()], shape].concat(), names);
        let dense = match self.device() {
            Some(device) if !self.is_dense() => {
                let mut queue = Queue::on(device)?;
                queue
                    .gather(self.clone(), false)
                    .and_then(|gathered| queue.finish().map(|()| gathered))?
            }
            Some(_) => self.clone(),
            None => make_dense(self.clone(), &crate::memory::SHARED_POOL)?,
        };
        let data = match &dense[0].data {
            Data::Device(first) => first.extended(header.byte_len()).into(),
            Data::Host(first) => {
                Region::joined(dense.iter().filter_map(|sample| sample.data.host().ok()))
                    .unwrap_or_else(|| first.clone())
                    .into()
            }
            Data::Deferred(_) => unreachable!("users never see deferred work"),
        };
        Ok(Tensor { header, origin: Origin::default(), data })
    }
}
