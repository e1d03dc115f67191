//! Operators that move pixels and points.

pub(crate) mod affine;
mod rotate;
mod warp_affine;
mod warp_perspective;
pub(crate) mod warping;

use dali_core::{Arg, Error, Result};
pub use rotate::Rotate;
pub use warp_affine::WarpAffine;
pub use warp_perspective::{PixelOrigin, WarpBorder, WarpPerspective};

operators!(Rotate, WarpAffine, WarpPerspective; PixelOrigin, WarpBorder);

fn require<T>(argument: &Arg<T>) -> Result<()> {
    match argument.is_set() {
        true => Ok(()),
        false => Err(Error::argument(format!("`{}` is required", argument.name()))),
    }
}
