//! Opening a video in memory or in a file.

use std::io::{Cursor, Read, Seek};
use std::sync::Arc;

use dali_core::{Result, Tensor};

use super::fault;
use super::ffmpeg::Demuxer;
use super::framing::is_cut_short;
use crate::storage;

#[derive(Clone, Copy)]
pub(crate) enum Source<'a> {
    Memory(&'a Tensor),
    File(&'a Arc<storage::Source>),
}

struct Bytes(Tensor);

impl AsRef<[u8]> for Bytes {
    fn as_ref(&self) -> &[u8] {
        self.0.bytes().unwrap_or_default()
    }
}

impl Source<'_> {
    pub(super) fn open(self, probes: bool) -> Result<Demuxer> {
        match self {
            Self::Memory(tensor) => demultiplex(Cursor::new(Bytes(tensor.clone())), probes),
            Self::File(file) => demultiplex(storage::Cursor::new(file.clone()), probes),
        }
    }
}

fn demultiplex(mut file: impl Read + Seek + 'static, probes: bool) -> Result<Demuxer> {
    if is_cut_short(&mut file)? {
        return Err(fault("is truncated"));
    }
    file.rewind()?;
    Demuxer::open(file, probes)
}
