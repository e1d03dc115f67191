use dali_core::__internal::Planner;
use dali_core::{Arg, Node, Plan, Result, Sample, declare};
use dali_kernels::geometry::warp::Warp;

use super::affine::Affine;
use super::axes::SpatialAxes;
use super::warping::{Interpolating, mapping, matrix_entries, no_inverse, warp_arguments};

declare! {
    /// Applies an affine map to images, volumes and sequences of them.
    ///
    /// The output at `(x, y)` is the input at `matrix * (x, y, 1)`, where `(0, 0)` is the corner of
    /// the first pixel. It takes the layouts of `resize`. Without `size`, the output is as large as
    /// the input.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 3], &[10u8, 20, 30])?);
    /// let shifted = WarpAffine::new().matrix([1.0, 0.0, 0.5, 0.0, 1.0, 0.0]).fill_value(0).run(&image)?;
    /// assert_eq!(shifted[0].as_slice::<u8>()?, [15, 25, 15]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct WarpAffine: Operator("warp_affine", inputs: 1..=2) -> Node {
        /// 2 rows of 3 values, or for volumes 3 rows of 4. It may come as a second input instead.
        matrix: Arg<Vec<f32>>,
        /// Whether the matrix takes the output to the input. If not, it is inverted first.
        inverse_map: bool = true,
    } with warp_arguments
}

impl Planner for WarpAffine {
    type Execution = Interpolating;

    fn check(&self) -> Result<()> {
        self.warping().check()
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Warp>> {
        let axes = SpatialAxes::of_image(sample.input(0))?;
        let (dims, input) = (axes.count(), sample.inputs().get(1).copied());
        let map = Affine::from_rows(
            dims,
            &matrix_entries(&self.matrix, input, sample, [dims, dims + 1])?,
        );
        let map = if self.inverse_map { map } else { map.inverse().ok_or_else(no_inverse)? };
        let size = self.warping().size(sample, &axes)?;
        self.warping().plan(sample, &axes, size.as_deref().unwrap_or(axes.extents()), mapping(&map))
    }
}
