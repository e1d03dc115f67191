//! Moving batches to, from and within a GPU.
#![allow(unsafe_code)]

use rayon::prelude::*;

use super::driver::Route;
use super::{Kernel, Queue, device_error};
use crate::data::Header;
use crate::memory::{Block, RegionMut};
use crate::{Batch, Origin, Result, Tensor};

/// The 16-byte runs that each thread of `gather` moves.
const GATHER_STEPS: usize = 4;

/// What the host end of a transfer goes through.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Staging {
    /// Pinned memory, so that the copy overlaps with other work.
    Pinned,
    /// Any memory. The driver then copies at once, and nothing stays pinned.
    None,
}

fn descriptions(batch: &Batch) -> Vec<(Header, Origin)> {
    batch.iter().map(|sample| (sample.header.clone(), sample.origin.clone())).collect()
}

/// Each copy as source, target and length, with those that continue each other joined.
fn pieces(from: &Batch, to: &Batch) -> Vec<[u64; 3]> {
    let mut pieces: Vec<[u64; 3]> = Vec::new();
    let mut previous: Option<&Tensor> = None;
    for (source, target) in from.iter().zip(to).filter(|(source, _)| !source.is_empty()) {
        let len = source.header.byte_len() as u64;
        match pieces.last_mut() {
            Some([_, to, run])
                if previous.is_some_and(|previous| previous.data.adjoins(&source.data))
                    && *to + *run == target.address() =>
            {
                *run += len
            }
            _ => pieces.push([source.address(), target.address(), len]),
        }
        previous = Some(source);
    }
    pieces
}

impl Queue {
    /// `batch` on this queue's GPU. One that is there already is not copied.
    pub(crate) fn upload(
        &mut self,
        batch: Batch,
        staging: Staging,
        is_output: bool,
    ) -> Result<Batch> {
        match batch.device() {
            Some(device) if device == self.device() => return Ok(batch),
            Some(other) => {
                return Err(device_error(format!(
                    "the data is on {other}, but the work is on {}",
                    self.device()
                )));
            }
            None => {}
        }
        let uploaded = self.allocate_batch(descriptions(&batch), is_output)?;
        let is_pinned = batch.iter().all(|sample| sample.data.is_pinned());
        let source =
            if is_pinned || staging == Staging::None { batch } else { self.stage(&batch)? };
        let pieces = pieces(&source, &uploaded);
        self.keep(source);
        for [from, to, len] in pieces {
            let route =
                Route::Upload { from: std::ptr::with_exposed_provenance(from as usize), to };
            // SAFETY: both batches are kept, and the target is new.
            unsafe { self.context.copy(route, len as usize, self.stream) }?;
        }
        Ok(uploaded)
    }

    /// A copy of `batch` in pinned memory.
    fn stage(&self, batch: &Batch) -> Result<Batch> {
        let regions = self.host_regions(batch, Staging::Pinned)?;
        let copies = batch.par_iter().zip(regions).map(|(sample, to)| sample.copied_into(to));
        Batch::new(copies.collect::<Result<Vec<_>>>()?)
    }

    /// Room for each sample of `batch`, in one block if they have one shape.
    fn host_regions(&self, batch: &Batch, staging: Staging) -> Result<Vec<RegionMut>> {
        let allocate = |len| {
            if staging == Staging::Pinned {
                self.resources.pinned.host_region(len)
            } else {
                RegionMut::zeroed(len)
            }
        };
        if batch.uniform_shape().is_none() {
            return batch.iter().map(|sample| allocate(sample.header.byte_len())).collect();
        }
        let len = batch[0].header.byte_len();
        let block = Block::new(allocate(len.saturating_mul(batch.len()))?, batch.len());
        Ok((0..batch.len()).filter_map(|index| block.take(index, len)).collect())
    }

    /// `batch` on the host. This waits for all the work so far.
    pub(crate) fn download(&mut self, batch: Batch, staging: Staging) -> Result<Batch> {
        match batch.device() {
            None => return Ok(batch),
            Some(other) if other != self.device() => {
                return Self::on(other)?.download(batch, Staging::None);
            }
            Some(_) => {}
        }
        let regions = descriptions(&batch).into_iter().zip(self.host_regions(&batch, staging)?);
        // These are frozen early, but nothing reads them until the queue has finished.
        let downloaded = Batch::new(regions.map(|((header, origin), region)| Tensor {
            header,
            origin,
            data: region.freeze().into(),
        }))?;
        let pieces = pieces(&batch, &downloaded);
        self.keep((batch, downloaded.clone()));
        for [from, to, len] in pieces {
            let route =
                Route::Download { from, to: std::ptr::with_exposed_provenance_mut(to as usize) };
            // SAFETY: both batches are kept, and no reference to the target's bytes exists yet.
            unsafe { self.context.copy(route, len as usize, self.stream) }?;
        }
        self.finish().map(|()| downloaded)
    }

    /// Gathers a batch on the GPU if it has one shape but is not in one block, or if it is not in
    /// the memory of the user's allocator.
    pub(crate) fn make_output(&mut self, batch: Batch) -> Result<Batch> {
        let is_scattered = batch.uniform_shape().is_some() && !batch.is_dense();
        let is_misplaced = self.resources.allocator.is_some()
            && !batch.iter().all(|sample| sample.data.is_from_user_allocator());
        if is_scattered || is_misplaced { self.gather(batch, true) } else { Ok(batch) }
    }

    /// A copy, in one block, of a batch that is on the GPU.
    pub(crate) fn gather(&mut self, batch: Batch, is_output: bool) -> Result<Batch> {
        let batch = self.upload(batch, Staging::None, false)?;
        let gathered = self.allocate_batch(descriptions(&batch), is_output)?;
        let pieces = pieces(&batch, &gathered);
        self.keep(batch);
        // SAFETY: each piece is a range of the kept batch, and one as long of the new one.
        unsafe { self.copy_pieces(pieces) }.map(|()| gathered)
    }

    /// Copies each piece, given as source, target and length, in one launch.
    ///
    /// # Safety
    /// As for [`launch`](Self::launch).
    pub unsafe fn copy_pieces(&mut self, pieces: Vec<[u64; 3]>) -> Result<()> {
        let word = if pieces.as_flattened().iter().all(|number| number % 4 == 0) { 4 } else { 1 };
        let kernel = Kernel::new("gather", &[include_str!("gather.cu")])
            .define("WORD", format!("u{}", 8 * word))
            .define("STEPS", GATHER_STEPS);
        let describe = |[from, to, len]: [u64; 3]| {
            ([from, to, len / word], (len as usize).div_ceil(16 * GATHER_STEPS * Kernel::THREADS))
        };
        // SAFETY: the caller's promise.
        unsafe { self.launch(kernel, 0, pieces.into_iter().map(describe)) }
    }
}
