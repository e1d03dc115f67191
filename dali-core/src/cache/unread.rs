//! Files that a reader leaves unread, since a cache may have all that is wanted of them.

use std::sync::{Arc, OnceLock};

use super::Key;
use crate::data::{Data, Header};
use crate::operator::Deferred;
use crate::{DType, Layout, Origin, Result, Sample, Tensor};

type Read = Box<dyn Fn(&mut [u8]) -> Result<()> + Send + Sync>;

/// What a tensor of a file's bytes has in place of them.
pub struct Unread {
    stamp: Key,
    read: Read,
    bytes: OnceLock<Tensor>,
}

impl Unread {
    /// Whether a reader may leave any file of `sample` unread.
    pub fn is_allowed(sample: &Sample<'_>) -> bool {
        sample.deferring.is_some()
    }

    /// A reader's output of `len` bytes. `read` fills it, now or when it is [loaded](Self::load).
    pub fn output(
        sample: &Sample<'_>,
        len: u64,
        stamp: impl FnOnce() -> Option<Key>,
        read: impl Fn(&mut [u8]) -> Result<()> + Send + Sync + 'static,
    ) -> Result<Tensor> {
        let shape = [len.try_into().unwrap_or(usize::MAX)];
        let Some((node, stamp)) = sample.deferring.and_then(|node| Some((node.clone(), stamp()?)))
        else {
            let mut bytes = sample.allocate(DType::U8, &shape, Layout::NONE)?;
            return read(bytes.bytes_mut()).map(|()| bytes.freeze());
        };
        sample.limits().sample_bytes(DType::U8, &shape)?;
        let work = Box::new(Self { stamp, read: Box::new(read), bytes: OnceLock::new() });
        let data = Data::Deferred(Arc::new(Deferred { work, node, device: None }));
        Ok(Tensor {
            header: Header::new(DType::U8, &shape, Layout::NONE),
            origin: Origin::default(),
            data,
        })
    }

    /// The stamp of `file`, if it is unread.
    pub fn stamp(file: &Tensor) -> Option<Key> {
        Some(Deferred::of(file)?.work::<Self>()?.stamp)
    }

    /// `file` with its bytes. An error is the reader's.
    pub fn load(file: &Tensor, sample: &Sample<'_>) -> Result<Tensor> {
        let unread = Deferred::of(file).and_then(|it| Some((it, it.work::<Self>()?)));
        let Some((deferred, unread)) = unread else { return Ok(file.clone()) };
        if unread.bytes.get().is_none() {
            let mut bytes = sample.scratch(DType::U8, file.shape())?;
            deferred.on_its_behalf(|| (unread.read)(bytes.bytes_mut()))?;
            _ = unread.bytes.set(Tensor { origin: file.origin.clone(), ..bytes.freeze() });
        }
        Ok(unread.bytes.wait().clone())
    }
}
