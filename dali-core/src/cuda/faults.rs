//! What kernels find wrong in the data, which is known only once they have run.

use std::sync::Arc;

use super::Queue;
use super::commands::Command;
use super::driver::Route;
use crate::error::Site;
use crate::memory::RegionMut;
use crate::{Batch, Error, Result, Tensor};

const NO_FAULT: u64 = u64::MAX;
/// The rest of an error record holds any place in the largest batch.
const DETAIL_BITS: u32 = 43;

/// Whose work is being queued.
#[derive(Clone, Default)]
pub(crate) struct Blame {
    pub site: Option<Site>,
    /// For each sample that the operator sees, its place in the whole batch. A branch sees only some.
    pub places: Arc<[usize]>,
}

/// An error record that a kernel may have written, and how to explain it.
pub(super) struct FaultCheck {
    address: u64,
    value: RegionMut,
    explain: Box<dyn FnOnce(u64) -> Error + Send>,
    blame: Blame,
}

impl FaultCheck {
    pub fn download(&self) -> Command {
        let route = Route::Download { from: self.address, to: self.value.address() };
        Command::Copy(route, size_of::<u64>())
    }

    /// Its download must be done.
    pub fn verdict(self) -> Result<()> {
        let Self { value, explain, blame: Blame { site, places }, .. } = self;
        match bytemuck::pod_read_unaligned(value.bytes()) {
            NO_FAULT => Ok(()),
            record => Err(site.iter().fold(explain(record), Error::at_site).renumbered(&places)),
        }
    }
}

impl Queue {
    /// The address of a 64-bit error record. A kernel reports a fault in one of `samples` by lowering
    /// it with `atomicMin` to the sample's [`error_tag`](Self::error_tag) plus a detail. When the work
    /// is done, `explain` makes an error of the first such sample and its lowest detail.
    #[doc(hidden)]
    pub fn error_record(
        &mut self,
        samples: &Batch,
        explain: impl FnOnce(&Tensor, u64) -> Error + Send + 'static,
    ) -> Result<u64> {
        let address = self.table(&[NO_FAULT])?;
        let mut value = self.resources.pinned.host_region(size_of::<u64>())?;
        value.bytes_mut().copy_from_slice(&NO_FAULT.to_ne_bytes());
        let samples = samples.clone();
        let explain = Box::new(move |record: u64| {
            let index = (record >> DETAIL_BITS) as usize;
            let error = explain(&samples[index], record - Self::error_tag(index));
            error.at_sample(index).at_path(samples[index].origin.path.as_ref())
        });
        self.faults.push(FaultCheck { address, value, explain, blame: self.blame.clone() });
        Ok(address)
    }

    /// See [`error_record`](Self::error_record).
    #[doc(hidden)]
    pub fn error_tag(sample: usize) -> u64 {
        (sample as u64) << DETAIL_BITS
    }
}
