use dali_core::__internal::{Execution, Facts, Planner};
use dali_core::{
    Arg, DType, Error, ErrorKind, GpuBatch, Limits, Node, Plan, Queue, Result, Rule, Sample,
    TensorMut, declare,
};
use dali_kernels::Cpu;
use dali_kernels::filters::convolve::Convolution;

use super::filtered_type;
use crate::geometry::axes::{SpatialAxes, as_three};

declare! {
    /// Blurs with a Gaussian along 1 to 3 spatial axes.
    ///
    /// Give `sigma`, `window_size` or both, each as one value or one for each spatial axis,
    /// outermost first. Axes named `F` and `C` are not spatial; with no layout, all are. The border
    /// reflects without repeating the edge (`dcb|abcd|cba`). Integers round to nearest.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let spike = Batch::from(Tensor::new(&[5], &[0u8, 0, 200, 0, 0])?);
    /// let soft = GaussianBlur::new().window_size(3).run(&spike)?;
    /// assert_eq!(soft[0].as_slice::<u8>()?, [0, 48, 104, 48, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct GaussianBlur: Operator("gaussian_blur", inputs: 1..=1) -> Node {
        /// The standard deviation, in pixels. If absent or 0, it is `0.3 (radius - 1) + 0.8`.
        sigma: Arg<Vec<f32>> => Rule::NON_NEGATIVE,
        /// The window's diameter. If absent or 0, the radius is `ceil(3 sigma)`.
        window_size: Arg<Vec<i64>> => Rule::new("odd and positive, or 0", |size| size == 0.0 || size % 2.0 == 1.0),
        /// The output's type: the input's, which is the default, or `float32`.
        dtype: Option<DType>,
    }
}

impl Planner for GaussianBlur {
    type Execution = Convolving;

    fn check(&self) -> Result<()> {
        let no_sigma = !self.sigma.is_set()
            || self.sigma.constant().is_some_and(|sigmas| sigmas.contains(&0.0));
        let no_window =
            self.window_size.constant().is_some_and(|sizes| sizes.iter().all(|&size| size == 0));
        if no_sigma && (no_window || !self.window_size.is_set()) { Err(no_size()) } else { Ok(()) }
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Convolution>> {
        let input = sample.input(0);
        let axes = SpatialAxes::of(input)?;
        let sigmas =
            axes.spread("sigma", self.sigma.optional(sample)?.as_deref().unwrap_or(&[0.0]))?;
        let sizes = axes
            .spread("window_size", self.window_size.optional(sample)?.as_deref().unwrap_or(&[0]))?;
        let windows =
            sigmas.into_iter().zip(sizes).map(|(sigma, size)| window(sigma, size, sample.limits()));
        let term = as_three(windows.collect::<Result<Vec<_>>>()?.into_iter(), vec![1.0]);
        let dtype = filtered_type(input.dtype(), self.dtype)?;
        Ok(Plan::new(Convolution { grid: axes.grid(), terms: vec![term] }).output(
            dtype,
            input.shape(),
            input.layout(),
        ))
    }
}

fn no_size() -> Error {
    Error::argument("every axis needs a `sigma` or a `window_size` greater than 0")
}

fn window(sigma: f32, size: i64, limits: &Limits) -> Result<Vec<f64>> {
    let radius = match size {
        0 if sigma == 0.0 => return Err(no_size()),
        0 => f64::from((3.0 * sigma).ceil()),
        _ => (size / 2) as f64,
    };
    if 2.0 * radius + 1.0 > limits.max_window as f64 {
        let cause = if size == 0 {
            format!("`sigma` {sigma:?} needs a window")
        } else {
            format!("`window_size` {size} is")
        };
        let message = format!(
            "{cause} over the limit of {} pixels; raise `max_window` to allow it",
            limits.max_window
        );
        return Err(Error::new(ErrorKind::Limit, message));
    }
    limits.sample_bytes(DType::F64, &[(2.0 * radius + 1.0) as usize])?;
    let sigma = if sigma == 0.0 { 0.3 * (radius - 1.0) + 0.8 } else { f64::from(sigma) };
    let mut weights: Vec<f64> = (-radius as i64..=radius as i64)
        .map(|x| (-0.5 * (x as f64 / sigma).powi(2)).exp())
        .collect();
    let total: f64 = weights.iter().sum();
    weights.iter_mut().for_each(|weight| *weight /= total);
    Ok(weights)
}

/// Runs a sum of separable filters.
pub struct Convolving;

impl Execution for Convolving {
    type Details = Convolution;

    const FACTS: Facts = Facts::KEEPS_TYPE;

    fn execute(
        convolution: Convolution,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let cpu = Cpu::new(sample.limits())?;
        convolution.run(&cpu, sample.input(0).try_into()?, (&mut outputs[0]).into())
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, Convolution>) -> Result<()> {
        dali_kernels::filters::convolve::launch(
            queue,
            &batch.details,
            &batch.inputs[0],
            &batch.outputs[0],
        )
    }
}
