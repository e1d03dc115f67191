//! What the operators that resize have in common: the choice of filters, and the plan.

use dali_core::{Arg, DType, Error, ErrorKind, Plan, Result, Sample, Tensor, choices};
use dali_kernels::Cpu;
use dali_kernels::geometry::resample::{AxisMap, Resampling, Window};

use super::axes::{SpatialAxes, as_three};
use crate::filters::filtered_type;

choices! {
    /// A filter for resampling. A per-sample argument gives its place in this list, as in DALI.
    pub enum Interp {
        /// The nearest pixel. It works on every type, and is never antialiased.
        Nearest = "nn",
        /// Linear interpolation.
        Linear = "linear",
        /// The Catmull-Rom cubic.
        Cubic = "cubic",
        /// Lanczos with three lobes.
        Lanczos3 = "lanczos3",
        /// Another name for `Linear`.
        Triangular = "triangular",
        /// `exp(-4 t^2)` for `|t| < 1`.
        Gaussian = "gaussian",
    }
}

/// Adds the arguments that choose filters to a declaration, and a method that gathers them.
macro_rules! filter_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// The filter. If absent, it is `linear`.
            interp_type: dali_core::Arg<crate::Interp>,
            /// The filter for axes that shrink, in place of `interp_type`.
            min_filter: dali_core::Arg<crate::Interp>,
            /// The filter for axes that do not shrink, in place of `interp_type`.
            mag_filter: dali_core::Arg<crate::Interp>,
            /// Widens the filter by the scale on axes that shrink.
            antialias: bool = true,
            /// Leaves out the taps past the image or the region, and scales up the others, as Pillow and
            /// torchvision do.
            trim_filter: bool = false,
            /// The output's type: the input's, which is the default, or `float32`.
            dtype: Option<dali_core::DType>,
        });

        impl $type {
            fn filters(&self) -> crate::geometry::resampling::Filters<'_> {
                let Self { interp_type, min_filter, mag_filter, antialias, trim_filter, dtype, .. } = self;
                let (antialias, is_trimmed) = (*antialias, *trim_filter);
                crate::geometry::resampling::Filters { interp_type, min_filter, mag_filter, antialias, is_trimmed, dtype: *dtype }
            }
        }
    };
}
pub(crate) use filter_arguments;

pub(crate) struct Filters<'a> {
    pub interp_type: &'a Arg<Interp>,
    pub min_filter: &'a Arg<Interp>,
    pub mag_filter: &'a Arg<Interp>,
    pub antialias: bool,
    pub is_trimmed: bool,
    pub dtype: Option<DType>,
}

/// The part of one input axis that becomes `len` output pixels. It flips if `end < start`.
#[derive(Clone, Copy)]
pub(crate) struct Stretch {
    pub start: f64,
    pub end: f64,
    pub len: usize,
}

impl Filters<'_> {
    pub fn plan(
        &self,
        sample: &Sample<'_>,
        axes: &SpatialAxes<'_>,
        stretches: &[Stretch],
    ) -> Result<Plan<Resampling>> {
        let (resampling, dtype) = self.resampling(sample.input(0), sample, axes, stretches)?;
        let shape = axes.shape_with(stretches.iter().map(|stretch| stretch.len));
        Ok(Plan::new(resampling).output(dtype, &shape, axes.layout))
    }

    /// Resizes at once what a reader has read.
    pub fn apply(
        &self,
        input: &Tensor,
        sample: &Sample<'_>,
        axes: &SpatialAxes<'_>,
        stretches: &[Stretch],
    ) -> Result<Tensor> {
        let (resampling, dtype) = self.resampling(input, sample, axes, stretches)?;
        let shape = axes.shape_with(stretches.iter().map(|stretch| stretch.len));
        let mut output = sample.allocate(dtype, &shape, axes.layout)?;
        resampling.run(&Cpu::new(sample.limits())?, input.try_into()?, (&mut output).into())?;
        Ok(output.freeze())
    }

    fn resampling(
        &self,
        input: &Tensor,
        sample: &Sample<'_>,
        axes: &SpatialAxes<'_>,
        stretches: &[Stretch],
    ) -> Result<(Resampling, DType)> {
        let shape = axes.shape_with(stretches.iter().map(|stretch| stretch.len));
        if axes.extents().contains(&0) && !shape.contains(&0) {
            return Err(Error::input(format!(
                "an empty sample, of shape {:?}, cannot be resized to {shape:?}",
                input.shape()
            )));
        }
        let common = self.interp_type.optional(sample)?.unwrap_or(Interp::Linear);
        let shrinking = self.min_filter.optional(sample)?.unwrap_or(common);
        let growing = self.mag_filter.optional(sample)?.unwrap_or(common);
        let map = |&Stretch { start, end, len }: &Stretch| {
            let step = (end - start) / len.max(1) as f64;
            let window = window(if step.abs() > 1.0 { shrinking } else { growing });
            AxisMap {
                len,
                start,
                step,
                window,
                stretch: if self.antialias { step.abs().max(1.0) } else { 1.0 },
                is_trimmed: self.is_trimmed,
            }
        };
        let resampling = Resampling {
            input: axes.grid(),
            axes: as_three(stretches.iter().map(map), AxisMap::ABSENT),
        };

        let limit = sample.limits().max_window;
        let mut extents = resampling.axes.iter().zip(resampling.input.size);
        // A region inside the image never needs more than Lanczos on all of it, stretched by rounding.
        if let Some((axis, _)) = extents
            .find(|(axis, extent)| 2.0 * axis.reach() > (limit as f64).max(60.0 * *extent as f64))
        {
            let message = format!(
                "the region is so much larger than the image that the filter spans {:.3e} pixels, over the limit of {limit}; \
                 check `roi_start` and `roi_end`, or raise `max_window`",
                2.0 * axis.reach()
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let dtype = match self.dtype.unwrap_or(input.dtype()) {
            dtype if dtype == input.dtype() && resampling.is_nearest() => dtype,
            _ => filtered_type(input.dtype(), self.dtype)?,
        };
        Ok((resampling, dtype))
    }
}

pub(crate) fn window(interp: Interp) -> Window {
    match interp {
        Interp::Nearest => Window::Nearest,
        Interp::Linear | Interp::Triangular => Window::Triangle,
        Interp::Cubic => Window::Cubic,
        Interp::Lanczos3 => Window::Lanczos3,
        Interp::Gaussian => Window::Gaussian,
    }
}
