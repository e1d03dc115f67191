use dali_core::__internal::{Facts, Planner};
use dali_core::{Arg, Error, Node, Plan, Result, Rule, Sample, declare};
use dali_kernels::geometry::resample::Resampling;

use super::axes::SpatialAxes;
use super::resampling::{Stretch, filter_arguments};
use super::resize_size::{Request, fractional_sizes};
use super::windowed::Resizing;
use crate::arguments::{exclusive, not_both};
use crate::tensors::resolve_axis;
use crate::{ResizeMode, SizeRounding};

declare! {
    /// Resizes any axes of a tensor, as `resize` does those of an image. The axes that change must
    /// lie among three neighbouring ones.
    ///
    /// Lists have one value, or one for each of the chosen axes.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let spectra = Batch::from(Tensor::new(&[4, 10], &[1.0f32; 40])?);
    /// assert_eq!(TensorResize::new().axes(1).scales(0.5).run(&spectra)?[0].shape(), [4, 5]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct TensorResize: Operator("tensor_resize", inputs: 1..=1) -> Node {
        /// The output's extents. One that is 0 follows from `mode`, and a negative one flips.
        sizes: Arg<Vec<f32>>,
        /// The factors of the input's whole extents, in place of `sizes`.
        scales: Arg<Vec<f32>>,
        /// The chosen axes, counted from the end if negative. If absent, all are.
        axes: Option<Vec<i64>>,
        /// The names of those axes, in place of `axes`.
        axis_names: Option<String>,
        /// How the size is read, as in `resize`.
        mode: ResizeMode = ResizeMode::Default,
        /// The largest extents of the output, or 0 for no bound.
        max_size: Vec<f32> = 0.0 => Rule::NON_NEGATIVE,
        /// How a fractional size becomes whole.
        size_rounding: SizeRounding = SizeRounding::Round,
        /// When a size is rounded, stretches the region to keep the scale.
        subpixel_scale: bool = true,
        /// The point of the region that then stays: 0 for its start, and 1 for its end.
        alignment: Arg<Vec<f32>> = 0.5,
        /// Where the region of interest starts. An axis flips if this is past `roi_end`.
        roi_start: Arg<Vec<f32>>,
        /// Where the region of interest ends.
        roi_end: Arg<Vec<f32>>,
        /// Reads the region as fractions of the input's extents.
        roi_relative: bool = false,
    } with filter_arguments
}

impl TensorResize {
    fn chosen_axes(&self, sample: &Sample<'_>) -> Result<Vec<usize>> {
        let (rank, layout) = (sample.input(0).rank(), sample.input(0).layout());
        let named = |name| {
            let absent = || {
                Error::argument(format!(
                    "`axis_names` has {name}, but the layout is {:?}",
                    &*layout
                ))
            };
            layout.find(name).ok_or_else(absent)
        };
        let axes: Vec<usize> = match (&self.axes, &self.axis_names) {
            (Some(axes), _) if !axes.is_empty() => {
                axes.iter().map(|&axis| resolve_axis(axis, rank, rank)).collect::<Result<_>>()?
            }
            (_, Some(names)) if !names.is_empty() => {
                names.chars().map(named).collect::<Result<_>>()?
            }
            _ => (0..rank).collect(),
        };
        match (0..axes.len()).find(|&place| axes[..place].contains(&axes[place])) {
            Some(place) => Err(Error::argument(format!("axis {} is chosen twice", axes[place]))),
            None if axes.is_empty() => Err(Error::input("a scalar cannot be resized")),
            None => Ok(axes),
        }
    }

    fn stretches(&self, sample: &Sample<'_>) -> Result<Vec<Stretch>> {
        let (shape, axes) = (sample.input(0).shape(), self.chosen_axes(sample)?);
        let spread = |name: &str, values: Option<Vec<f32>>| match values {
            Some(values) if values.len() != 1 && values.len() != axes.len() => {
                Err(Error::argument(format!(
                    "`{name}` has {} values, but {} axes are chosen",
                    values.len(),
                    axes.len()
                )))
            }
            values => {
                Ok(move |place: usize| values.as_ref().map(|it| f64::from(it[place % it.len()])))
            }
        };
        let of = |argument: &Arg<Vec<f32>>| spread(argument.name(), argument.optional(sample)?);
        let (sizes, scales, alignment) =
            (of(&self.sizes)?, of(&self.scales)?, of(&self.alignment)?);
        let (starts, ends) = (of(&self.roi_start)?, of(&self.roi_end)?);
        let max_sizes = spread("max_size", Some(self.max_size.clone()))?;

        let whole = |&extent: &usize| Request {
            start: 0.0,
            end: extent as f64,
            size: extent as f64,
            max_size: f64::INFINITY,
        };
        let (mut requests, mut fixed_points) =
            (Vec::from_iter(shape.iter().map(whole)), vec![0.5; shape.len()]);
        for (place, &axis) in axes.iter().enumerate() {
            let (request, unit) =
                (&mut requests[axis], if self.roi_relative { shape[axis] as f64 } else { 1.0 });
            if let Some((start, end)) = starts(place).zip(ends(place)).filter(|_| shape[axis] > 0) {
                (request.start, request.end) = (start * unit, end * unit);
            }
            request.size =
                sizes(place).or(scales(place).map(|it| it * shape[axis] as f64)).unwrap_or(0.0);
            request.max_size = max_sizes(place).filter(|&it| it > 0.0).unwrap_or(f64::INFINITY);
            fixed_points[axis] = alignment(place).unwrap_or(0.5);
        }
        let sizes = fractional_sizes(&requests, self.mode).into_iter().zip(fixed_points);
        let stretch = |(request, (size, fixed)): (&Request, _)| {
            request.rounded(size, self.size_rounding, self.subpixel_scale.then_some(fixed))
        };
        Ok(requests.iter().zip(sizes).map(stretch).collect())
    }
}

impl Planner for TensorResize {
    type Execution = Resizing;

    fn check(&self) -> Result<()> {
        exclusive(&self.sizes, &self.scales)?;
        not_both(["axes", "axis_names"], self.axes.is_some() && self.axis_names.is_some())?;
        if self.roi_start.is_set() != self.roi_end.is_set() {
            return Err(Error::argument("`roi_start` and `roi_end` must be given together"));
        }
        let is_sized = self.sizes.is_set() || self.scales.is_set();
        is_sized.then_some(()).ok_or_else(|| Error::argument("`sizes` or `scales` is required"))
    }

    // Windows pass only through resizes of a height and a width.
    fn facts(&self) -> Facts {
        Facts::KEEPS_TYPE
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Resampling>> {
        let (input, stretches) = (sample.input(0), self.stretches(sample)?);
        let changes = |&axis: &usize| {
            let (Stretch { start, end, len }, extent) = (stretches[axis], input.shape()[axis]);
            (start, end, len) != (0.0, extent as f64, extent)
        };
        let mut changing = (0..input.rank()).filter(changes);
        let first = changing.next().unwrap_or(0);
        let range = first..changing.next_back().unwrap_or(first) + 1;
        if range.len() > 3 {
            return Err(Error::argument(format!(
                "axes {first} and {} both change, but at most three neighbouring ones can",
                range.end - 1
            )));
        }
        self.filters().plan(sample, &SpatialAxes::among(input, range.clone()), &stretches[range])
    }
}
