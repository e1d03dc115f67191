use dali_core::__internal::Planner;
use dali_core::{Node, Plan, Result, Sample, declare};

use super::crop_mirror_normalize::input_layout;
use super::crop_window::{Interval, crop_arguments};
use super::cutting::{Cut, cut_arguments};

declare! {
    /// Takes a window, given by its size and relative position, of images, volumes and sequences.
    ///
    /// The layout names `H` and `W`, and may name `F`, `D` and `C`; without one, it is `HW`, `HWC`,
    /// `DHWC` or `FDHWC` by rank.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[2, 3], &[1u8, 2, 3, 4, 5, 6])?);
    /// let right = Crop::new().crop([2, 2]).crop_pos_x(1).run(&image)?;
    /// assert_eq!(right[0].as_slice::<u8>()?, [2, 3, 5, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Crop: Operator("crop", inputs: 1..=1) -> Node {}
    with crop_arguments, cut_arguments
}

impl Planner for Crop {
    type Execution = Cut;

    fn check(&self) -> Result<()> {
        self.crop_window().check()
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Cut>> {
        let (shape, layout) = (sample.input(0).shape(), input_layout(sample.input(0))?);
        let cropped = [layout.find('D').or(layout.find('F')), layout.find('H'), layout.find('W')];
        let extents = cropped.map(|axis| Some(shape[axis?]));
        let intervals =
            self.crop_window().resolve(sample, extents, Some(self.out_of_bounds_policy))?;
        let along = |axis: usize| match cropped.iter().position(|&it| it == Some(axis)) {
            Some(place) => intervals[place],
            None => Interval { start: 0, len: shape[axis] },
        };
        self.cut(sample, &(0..shape.len()).map(along).collect::<Vec<_>>(), layout)
    }
}
