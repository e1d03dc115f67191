//! Samples and batches.

mod array;
mod batch;
mod dtype;
mod layout;
mod ownership;
mod place;
mod sharing;
mod tensor;
mod views;

pub use batch::Batch;
pub use dtype::{DType, Element, past_half_ties};
pub use layout::Layout;
pub use ownership::owned;
pub(crate) use place::Data;
pub(crate) use tensor::Header;
pub use tensor::{Origin, Tensor, TensorMut};
