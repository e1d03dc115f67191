use dali_core::__internal::Planner;
use dali_core::{Arg, Node, Plan, Result, Rule, Sample, declare};
use dali_kernels::geometry::resample::Resampling;

use super::axes::{SpatialAxes, as_three};
use super::crop_window::crop_arguments;
use super::resampling::{Stretch, filter_arguments};
use super::resize_arguments::size_arguments;
use super::windowed::Resizing;
use crate::OutOfBounds;

declare! {
    /// Gives what `resize`, `crop` and `flip` give, and computes only the window.
    ///
    /// A window that is larger than the resized image repeats its edge.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[30, 40, 3], &[0u8; 3600])?);
    /// let square = ResizeCropMirror::new().resize_shorter(16).crop([14, 14]).mirror(1).run(&image)?;
    /// assert_eq!(square[0].shape(), [14, 14, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct ResizeCropMirror: Operator("resize_crop_mirror", inputs: 1..=1) -> Node {
        /// The sum of 1 to flip the width, 2 the height and 4 the depth.
        mirror: Arg<i64> = 0 => Rule::new("from 0 to 7", |mask| (0.0..=7.0).contains(&mask)),
    } with size_arguments, crop_arguments, filter_arguments
}

impl Planner for ResizeCropMirror {
    type Execution = Resizing;

    fn check(&self) -> Result<()> {
        self.sizing().check().and(self.crop_window().check())
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Resampling>> {
        let axes = SpatialAxes::of_image(sample.input(0))?;
        let mut stretches = self.sizing().stretches(sample, &axes)?;
        let resized = as_three(stretches.iter().map(|stretch| Some(stretch.len)), None);
        let window = self.crop_window().resolve(sample, resized, Some(OutOfBounds::Pad))?;
        let mirror = self.mirror.get(sample)?;
        for (bit, (stretch, interval)) in
            stretches.iter_mut().rev().zip(window.iter().rev()).enumerate()
        {
            let step = (stretch.end - stretch.start) / stretch.len.max(1) as f64;
            let start = stretch.start + interval.start as f64 * step;
            let end = start + interval.len as f64 * step;
            let (start, end) = if mirror >> bit & 1 == 1 { (end, start) } else { (start, end) };
            *stretch = Stretch { start, end, len: interval.len };
        }
        self.filters().plan(sample, &axes, &stretches)
    }
}
