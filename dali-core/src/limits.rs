//! Bounds that turn absurd work into a quick error.

use std::cell::Cell;

use serde::{Deserialize, Serialize};

use crate::{DType, Error, ErrorKind, Result};

/// Bounds that turn absurd work into a quick error. The defaults are far above ordinary use.
///
/// ```
/// let mut limits = dali_core::Limits::default();
/// limits.max_window = 20_001;
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Limits {
    /// The most bytes in one sample, or in an operator's scratch space for it. Default: 4 GiB.
    pub max_sample_bytes: u64,
    /// The most pixels in an image to decode. Default: 2^28, a square of 16,384.
    pub max_pixels: u64,
    /// The widest convolution window. Default: 4,095.
    pub max_window: u64,
    /// The most nodes in a graph. Default: 10,000.
    pub max_nodes: u64,
    /// The most memory that a pipeline takes on its GPU, with the outputs that are still held. A
    /// batch that does not fit fails alone. Default: no limit.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub max_gpu_bytes: Option<u64>,
}

const DEFAULT: Limits = Limits {
    max_sample_bytes: 4 << 30,
    max_pixels: 1 << 28,
    max_window: 4095,
    max_nodes: 10_000,
    max_gpu_bytes: None,
};

thread_local!(static EAGER: Cell<Limits> = const { Cell::new(DEFAULT) });

impl Default for Limits {
    fn default() -> Self {
        DEFAULT
    }
}

impl Limits {
    /// Runs `work`, whose eager calls on this thread obey these limits. A pipeline takes its own
    /// from [`PipelineBuilder::limits`](crate::PipelineBuilder::limits).
    pub fn scope<T>(self, work: impl FnOnce() -> T) -> T {
        struct Restore(Limits);
        impl Drop for Restore {
            fn drop(&mut self) {
                EAGER.set(self.0);
            }
        }
        let _restore = Restore(EAGER.replace(self));
        work()
    }

    /// The size in bytes of a sample, or an error if it is past `max_sample_bytes`.
    pub fn sample_bytes(&self, dtype: DType, shape: &[usize]) -> Result<usize> {
        // Empty axes count as 1, so that no product of the other extents can overflow later.
        let bound =
            shape.iter().try_fold(dtype.size(), |bytes, &extent| bytes.checked_mul(extent.max(1)));
        match bound {
            Some(bound) if bound as u64 <= self.max_sample_bytes => {
                Ok(if shape.contains(&0) { 0 } else { bound })
            }
            _ => Err(Error::new(
                ErrorKind::Limit,
                format!(
                    "{dtype} data of shape {shape:?} is over the limit of {} bytes a sample; \
                     raise `max_sample_bytes` to allow it",
                    self.max_sample_bytes
                ),
            )),
        }
    }

    pub(crate) fn check_nodes(&self, count: usize) -> Result<()> {
        if count as u64 <= self.max_nodes {
            return Ok(());
        }
        let message = format!(
            "the graph has {count} nodes, over the limit of {}; raise `max_nodes` to allow it",
            self.max_nodes
        );
        Err(Error::new(ErrorKind::Limit, message))
    }

    /// The limits that eager calls on this thread obey.
    #[doc(hidden)]
    pub fn for_eager_calls() -> Self {
        EAGER.get()
    }
}
