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

/// The rest of an operator whose plan has only views.
macro_rules! view_methods {
    () => {
        type Details = ();

        const ON_GPU: dali_core::__internal::OnGpu = dali_core::__internal::OnGpu::Runs;
        const KEEPS_TYPE: bool = true;

        fn execute(
            &self,
            (): (),
            _: &dali_core::Sample<'_>,
            _: &mut [dali_core::TensorMut],
        ) -> dali_core::Result<()> {
            unreachable!("views need no work")
        }
    };
}
pub(crate) use view_methods;
