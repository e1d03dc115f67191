use dali_core::__internal::Planner;
use dali_core::{Arg, DType, Node, Plan, Result, Rule, Sample, declare};
use dali_kernels::filters::convolve::Convolution;

use super::filtered_type;
use super::gaussian_blur::Convolving;
use crate::arguments::not_both;
use crate::geometry::axes::{SpatialAxes, as_three};

declare! {
    /// Sums the second derivatives along 1 to 3 spatial axes.
    ///
    /// Each derivative is `[1, -2, 1]` along its axis and `[1]` along the others, each convolved
    /// with `[1, 1]` up to its window size. Lists have one value, or one for each spatial axis,
    /// outermost first. Axes and border are those of `gaussian_blur`. Unsigned outputs clip
    /// negative values, so most uses want `dtype` `float32`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let spike = Batch::from(Tensor::new(&[5], &[0u8, 0, 10, 0, 0])?);
    /// let edges = Laplacian::new().dtype(DType::F32).run(&spike)?;
    /// assert_eq!(edges[0].as_slice::<f32>()?, [0.0, 10.0, -20.0, 10.0, 0.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Laplacian: Operator("laplacian", inputs: 1..=1) -> Node {
        /// The size of the derivative's window along each axis.
        window_size: Arg<Vec<i64>> = 3 => Rule::new("odd and from 3 to 63", |size| size >= 3.0 && is_window(size)),
        /// The size of the smoothing window along each axis. If absent, each derivative smooths
        /// with its own `window_size`.
        smoothing_size: Arg<Vec<i64>> => Rule::new("odd and from 1 to 63", is_window),
        /// The factor of each axis's derivative.
        scale: Arg<Vec<f32>> = 1.0,
        /// In place of `scale`, multiplies each derivative by `2^(n + 2 - sum of its window sizes)`
        /// for `n` axes, so that results do not grow with the windows.
        normalized_kernel: bool = false,
        /// The output's type: the input's, which is the default, or `float32`.
        dtype: Option<DType>,
    }
}

fn is_window(size: f64) -> bool {
    size % 2.0 == 1.0 && size <= 63.0
}

impl Planner for Laplacian {
    type Execution = Convolving;

    fn check(&self) -> Result<()> {
        not_both(["scale", "normalized_kernel"], self.normalized_kernel && self.scale.is_set())
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Convolution>> {
        let input = sample.input(0);
        let axes = SpatialAxes::of(input)?;
        let sizes = axes.spread("window_size", &self.window_size.get(sample)?)?;
        let smoothing = self
            .smoothing_size
            .optional(sample)?
            .map(|sizes| axes.spread("smoothing_size", &sizes))
            .transpose()?;
        let scales = axes.spread("scale", &self.scale.get(sample)?)?;

        let derivative = |along: usize| {
            let window = |axis: usize| match &smoothing {
                _ if axis == along => widened(&[1.0, -2.0, 1.0], sizes[along]),
                Some(smoothing) => widened(&[1.0], smoothing[axis]),
                None => widened(&[1.0], sizes[along]),
            };
            let mut windows: Vec<Vec<f64>> = (0..axes.count()).map(window).collect();
            let exponent =
                windows.iter().fold(2, |exponent, window| exponent + 1 - window.len() as i32);
            let scale =
                if self.normalized_kernel { 2f64.powi(exponent) } else { f64::from(scales[along]) };
            let mut term = as_three(windows.drain(..), vec![1.0]);
            // The pass along the height is the last, so the others stay exact on integers.
            term[1].iter_mut().for_each(|weight| *weight *= scale);
            term
        };
        let convolution =
            Convolution { grid: axes.grid(), terms: (0..axes.count()).map(derivative).collect() };
        Ok(Plan::new(convolution).output(
            filtered_type(input.dtype(), self.dtype)?,
            input.shape(),
            input.layout(),
        ))
    }
}

/// `base`, convolved with `[1, 1]` until it has `size` weights.
fn widened(base: &[f64], size: i64) -> Vec<f64> {
    let mut window = base.to_vec();
    while window.len() < size as usize {
        window.push(0.0);
        (1..window.len()).rev().for_each(|place| window[place] += window[place - 1]);
    }
    window
}
