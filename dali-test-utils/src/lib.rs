//! Tools for testing operators: a comparison of batches, seeded random batches, and reference
//! results that share no code with the kernels.
//!
//! ```
//! use dali_test_utils::{check_batch, random_batch};
//!
//! let batch = random_batch(7).shape([5..=20, 5..=20, 3..=3]).layout("HWC").make::<u8>();
//! check_batch(&batch, &batch).max_error(1).layout("HWC").assert();
//! ```

mod check;
mod compare;
mod devices;
mod images;
#[cfg(feature = "opencv")]
pub mod opencv;
mod random;
pub mod reference;
mod samples;

pub use check::{BatchCheck, Mismatch, check_batch};
pub use compare::{Comparison, compare_eager_with_pipeline};
pub use devices::{DeviceComparison, compare_cpu_with_gpu};
pub use random::{RandomBatch, random_batch};
pub use samples::Samples;
