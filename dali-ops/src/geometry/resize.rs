use dali_core::__internal::Planner;
use dali_core::{DType, Layout, Node, Plan, Result, Sample, declare};
use dali_kernels::geometry::resample::Resampling;

use super::axes::SpatialAxes;
use super::resampling::filter_arguments;
use super::resize_arguments::size_arguments;
use super::windowed::Resizing;

declare! {
    /// Resizes images, volumes and sequences of them.
    ///
    /// Give the size one way: `size`, some of `resize_x`, `resize_y` and `resize_z`,
    /// `resize_shorter`, or `resize_longer`. Lists have one value, or one for each spatial axis,
    /// outermost first. The layout is `HW` or `DHW`, with frames first and channels first or last;
    /// without one, it is `HW`, `HWC`, `FHWC` or `FDHWC` by rank.
    ///
    /// Output pixel `o` is centred on `start + (o + 0.5) * scale`. Taps past the image clamp to its
    /// edge, and taps past only the region of interest read real pixels.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[30, 40, 3], &[0u8; 3600])?.with_layout("HWC")?);
    /// let small = Resize::new().resize_shorter(15).interp_type(Interp::Cubic).run(&image)?;
    /// assert_eq!(small[0].shape(), [15, 20, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Resize: Operator("resize", inputs: 1..=1) -> Node {
        /// Adds a second output: the input's spatial extents, as `int32`. In Rust, take both with
        /// `with_outputs::<2>()`.
        save_attrs: bool = false,
    } with size_arguments, filter_arguments
}

impl Planner for Resize {
    type Execution = Resizing;

    fn check(&self) -> Result<()> {
        self.sizing().check()
    }

    fn output_count(&self) -> usize {
        1 + usize::from(self.save_attrs)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Resampling>> {
        let axes = SpatialAxes::of_image(sample.input(0))?;
        let plan = self.filters().plan(sample, &axes, &self.sizing().stretches(sample, &axes)?)?;
        Ok(if self.save_attrs {
            plan.output(DType::I32, &[axes.count()], Layout::NONE)
        } else {
            plan
        })
    }
}
