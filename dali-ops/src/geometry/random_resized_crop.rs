use dali_core::__internal::Planner;
use dali_core::{Error, Node, Plan, Result, Rule, Sample, declare};
use dali_kernels::geometry::resample::Resampling;

use super::axes::SpatialAxes;
use super::random_crop::random_crop_arguments;
use super::resampling::{Stretch, filter_arguments};
use super::windowed::Resizing;

declare! {
    /// Resizes a window of random area, aspect ratio and place to a fixed size.
    ///
    /// It takes the 2-D layouts of `resize`. The frames of a sequence share one window.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[30, 40, 3], &[9u8; 3600])?.with_layout("HWC")?);
    /// let crop = RandomResizedCrop::new().size(16).run_with(&mut Generator::new(1), &image)?;
    /// assert_eq!(crop[0].shape(), [16, 16, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct RandomResizedCrop: Operator("random_resized_crop", inputs: 1..=1) -> Node {
        /// The output's height and width, or one value for both. Required.
        size: Option<Vec<i64>> => Rule::POSITIVE,
    } with random_crop_arguments, filter_arguments
}

impl RandomResizedCrop {
    fn output_size(&self) -> Result<[usize; 2]> {
        match self.size.as_deref() {
            Some(&[side]) => Ok([side as usize; 2]),
            Some(&[height, width]) => Ok([height as usize, width as usize]),
            _ => Err(Error::argument("`size` must be given, as one value or as [height, width]")),
        }
    }
}

impl Planner for RandomResizedCrop {
    type Execution = Resizing;

    fn check(&self) -> Result<()> {
        self.output_size().and(self.random_crop()).map(drop)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Resampling>> {
        let axes = SpatialAxes::of_image(sample.input(0))?;
        let &[height @ (1..), width @ (1..)] = axes.extents() else {
            let (shape, layout) = (sample.input(0).shape(), axes.layout);
            return Err(Error::input(format!(
                "expected a 2-D image that is not empty, but the sample is {shape:?} {layout}"
            )));
        };
        let (window, size) =
            (self.random_crop()?.draw(&mut sample.random()?, [height, width]), self.output_size()?);
        let stretch = |axis: usize| Stretch {
            start: window[axis].start as f64,
            end: window[axis].end as f64,
            len: size[axis],
        };
        self.filters().plan(sample, &axes, &[stretch(0), stretch(1)])
    }
}
