//! Fusion: an operator plans as usual, but leaves its work to the one that reads its output.
//!
//! The reader then does both at once, or only the part of the first that it needs. Each operator
//! still validates its own samples, and is still named by its own errors.

use std::any::Any;
use std::sync::Arc;

use crate::data::Data;
use crate::error::Site;
use crate::profile::{Profiler, Timer};
use crate::{Device, Result, Tensor};

/// A kind of work that can be left to the next operator.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fusion {
    /// What `explain` says of it.
    pub remark: &'static str,
    /// Whether operators on the GPU fuse in this way too.
    pub is_on_gpu_too: bool,
}

/// Work that an operator has planned, in the form that its [`Fusion`] has.
pub type Work = Box<dyn Any + Send + Sync>;

/// The node that has deferred some work, which its time and its errors are put down to.
pub(crate) struct DeferringNode {
    pub site: Site,
    pub timer: Option<(Arc<Profiler>, Timer)>,
    /// Whether a reader may have per-frame arguments, and so need the data of a sequence.
    pub may_be_unfolded: bool,
    /// Whether the node that will do the work is on the GPU.
    pub ends_on_gpu: bool,
}

/// What a tensor has in place of its data.
pub struct Deferred {
    pub(crate) work: Work,
    pub(crate) node: Arc<DeferringNode>,
    pub(crate) device: Option<Device>,
}

impl Deferred {
    /// The work in place of the tensor's data, if there is any.
    pub fn of(tensor: &Tensor) -> Option<&Arc<Self>> {
        match &tensor.data {
            Data::Deferred(deferred) => Some(deferred),
            _ => None,
        }
    }

    /// The work, if it has this form.
    pub fn work<T: 'static>(&self) -> Option<&T> {
        self.work.downcast_ref()
    }

    /// Runs `work` in the name of the operator that deferred it.
    pub fn on_its_behalf<T>(&self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        let result = match &self.node.timer {
            Some((profiler, timer)) => profiler.time(*timer, 0, work),
            None => work(),
        };
        result.map_err(|error| error.at_deferred_site(&self.node.site))
    }
}
