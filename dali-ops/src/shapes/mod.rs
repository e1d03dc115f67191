//! Operators on shapes, axes and sequences. Most share their input's memory.

mod extents;
mod per_frame;
mod reshape;
mod sequences;
mod subscript;
mod transpose;
mod unit_axes;

pub use extents::Shapes;
pub use per_frame::PerFrame;
pub use reshape::{Reinterpret, Reshape};
pub use sequences::{ElementExtract, SequenceRearrange};
pub use subscript::Subscript;
pub use transpose::Transpose;
pub use unit_axes::{ExpandDims, Squeeze};

operators!(
    ElementExtract,
    ExpandDims,
    PerFrame,
    Reinterpret,
    Reshape,
    SequenceRearrange,
    Shapes,
    Squeeze,
    Subscript,
    Transpose
);
