use dali_core::__internal::Planner;
use dali_core::{Arg, Node, Plan, Result, Sample, declare};
use dali_kernels::geometry::window::Assembly;

use super::assembling::Assembling;
use super::axes::SpatialAxes;

declare! {
    /// Reverses spatial axes of images, volumes and sequences of them.
    ///
    /// It takes the layouts of `resize`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[2, 2], &[1u8, 2, 3, 4])?);
    /// assert_eq!(Flip::new().run(&image)?[0].as_slice::<u8>()?, [2, 1, 4, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Flip: Operator("flip", inputs: 1..=1) -> Node {
        /// Swaps left and right.
        horizontal: Arg<bool> = true,
        /// Swaps top and bottom.
        vertical: Arg<bool> = false,
        /// Swaps the front and back of a volume.
        depthwise: Arg<bool> = false,
    }
}

impl Planner for Flip {
    type Execution = Assembling;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Assembly>> {
        let input = sample.input(0);
        let layout = SpatialAxes::of_image(input)?.layout;
        let flipped = |flag: &Arg<bool>, name| {
            flag.get(sample).map(|is_on| layout.find(name).filter(|_| is_on))
        };
        let axes = [
            flipped(&self.horizontal, 'W')?,
            flipped(&self.vertical, 'H')?,
            flipped(&self.depthwise, 'D')?,
        ];
        let mut assembly = Assembly::new(input.shape());
        assembly.flip(0, |axis| axes.contains(&Some(axis)));
        Ok(Plan::new(assembly).output(input.dtype(), input.shape(), layout))
    }
}
