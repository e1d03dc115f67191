//! Moving batches to, from and within a GPU.
#![allow(unsafe_code)]

use rayon::prelude::*;

use super::commands::Command;
use super::driver::Route;
use super::{Kernel, Queue, device_error};
use crate::data::Header;
use crate::memory::{Block, RegionMut};
use crate::operator::PARALLEL_COPY_BYTES;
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
        let direct = pieces(&batch, &uploaded);
        let is_ready = direct.len() <= 1 && batch.iter().all(|sample| sample.data.is_pinned());
        if is_ready || direct.is_empty() || staging == Staging::None {
            self.keep(&batch);
            let upload =
                |[from, to, len]: [u64; 3]| Command::Copy(Route::Upload { from, to }, len as usize);
            direct.into_iter().for_each(|piece| self.commands.push(upload(piece)));
        } else {
            self.upload_staged(&batch, &uploaded)?;
        }
        Ok(uploaded)
    }

    /// Copies `batch` into pinned memory as it will lie in the block `to`, so that it is one upload.
    fn upload_staged(&mut self, batch: &Batch, to: &Batch) -> Result<()> {
        let (start, last) = (to[0].address(), &to[to.len() - 1]);
        let len = (last.address() - start) as usize + last.header.byte_len();
        let mut staged = self.resources.pinned.host_region(len)?;
        let (mut rest, mut slots) = (staged.bytes_mut(), Vec::with_capacity(to.len()));
        for target in to.iter().rev() {
            let slot;
            (rest, slot) = rest.split_at_mut((target.address() - start) as usize);
            slots.push(&mut slot[..target.header.byte_len()]);
        }
        let copy = |(sample, slot): (&Tensor, &mut [u8])| {
            sample.bytes().map(|bytes| slot.copy_from_slice(bytes))
        };
        let least = (PARALLEL_COPY_BYTES * batch.len()).div_ceil(len);
        batch.par_iter().rev().zip(slots).with_min_len(least).try_for_each(copy)?;
        self.commands.push(Command::Copy(Route::Upload { from: staged.address(), to: start }, len));
        self.kept.push(Box::new(staged));
        Ok(())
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
        [&batch, &downloaded].into_iter().for_each(|end| self.keep(end));
        for [from, to, len] in pieces {
            self.commands.push(Command::Copy(Route::Download { from, to }, len as usize));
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
        self.keep(&batch);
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
