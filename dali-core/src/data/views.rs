//! Tensors that share part of another's data.

use super::{Data, Header};
use crate::{Layout, Tensor};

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
    pub(crate) fn frame(&self, index: usize) -> Self {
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
