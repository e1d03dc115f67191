use dali_core::__internal::Planner;
use dali_core::{Arg, DType, Node, Plan, Result, Sample, declare};
use dali_kernels::filters::convolve::Convolution;

use super::filter::check_window;
use super::gaussian_blur::Convolving;
use super::{ODD, filtered_type};
use crate::geometry::axes::{SpatialAxes, as_three};

declare! {
    /// Replaces each element by the mean of a window around it, along the axes of `gaussian_blur` and with its border.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let spike = Batch::from(Tensor::new(&[5], &[0u8, 0, 90, 0, 0])?);
    /// assert_eq!(BoxBlur::new().run(&spike)?[0].as_slice::<u8>()?, [0, 30, 30, 30, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct BoxBlur: Operator("box_blur", inputs: 1..=1) -> Node {
        /// The window's extents: one value, or one for each spatial axis.
        window_size: Arg<Vec<i64>> = 3 => ODD,
        /// The output's type: the input's, which is the default, or `float32`.
        dtype: Option<DType>,
    }
}

impl Planner for BoxBlur {
    type Execution = Convolving;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Convolution>> {
        let (input, axes) = (sample.input(0), SpatialAxes::of(sample.input(0))?);
        let window = |size: i64| {
            check_window("`window_size`", size as usize, sample.limits())?;
            sample.limits().sample_bytes(DType::F64, &[size as usize])?;
            Ok(vec![1.0 / size as f64; size as usize])
        };
        let sizes = axes.spread("window_size", &self.window_size.get(sample)?)?;
        let windows = sizes.into_iter().map(window).collect::<Result<Vec<_>>>()?;
        let terms = vec![as_three(windows.into_iter(), vec![1.0])];
        let dtype = filtered_type(input.dtype(), self.dtype)?;
        Ok(Plan::new(Convolution { grid: axes.grid(), terms }).output(
            dtype,
            input.shape(),
            input.layout(),
        ))
    }
}
