use dali_core::__internal::{Execution, Facts, Planner};
use dali_core::{
    Arg, DType, Error, ErrorKind, GpuBatch, Limits, Node, Plan, Queue, Result, Rule, Sample,
    Tensor, TensorMut, choices, declare,
};
use dali_kernels::Cpu;
use dali_kernels::filters::neighborhood::{Correlation, Neighborhood, Outside, launch_correlation};

use super::filtered_type;
use crate::geometry::axes::{SpatialAxes, as_three};

choices! {
    /// What a filter finds past the edge of a sample.
    pub enum FilterBorder {
        /// `dcb|abcd|cba`
        Reflect101 = "reflect_101",
        /// `cba|abcd|dcb`
        Reflect1001 = "reflect_1001",
        /// `bcd|abcd|abc`
        Wrap = "wrap",
        /// `aaa|abcd|ddd`
        Clamp = "clamp",
        /// The third input, or 0.
        Constant = "constant",
    }
}

choices! {
    /// Where a filter is placed.
    pub enum FilterMode {
        /// On every element, so that the output has the input's shape.
        Same = "same",
        /// Only where it lies wholly inside the input.
        Valid = "valid",
    }
}

declare! {
    /// Correlates each channel with any weights.
    ///
    /// The inputs are the data, `float32` weights with an axis for each spatial axis, and optionally a
    /// scalar of the data's type for the `constant` border. For a sequence, the last two may have a
    /// leading axis `F`. Axes named `F` and `C` are not spatial; with no layout, all are.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let row = Batch::from(Tensor::new(&[1, 4], &[1u8, 2, 4, 8])?);
    /// let weights = Batch::from(Tensor::new(&[1, 2], &[-1f32, 1.0])?);
    /// let steps = Filter::new().mode(FilterMode::Valid).run([&row, &weights])?;
    /// assert_eq!(steps[0].as_slice::<u8>()?, [1, 2, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Filter: Operator("filter", inputs: 2..=3) -> Node {
        /// The weight that lies over the output element: one index, or one for each axis. -1 is half the extent.
        anchor: Arg<Vec<i64>> = -1 => Rule::new("-1 or more", |index| index >= -1.0),
        /// What lies past the edge.
        border: FilterBorder = FilterBorder::Reflect101,
        /// Where the weights are placed.
        mode: FilterMode = FilterMode::Same,
        /// The output's type: the input's, which is the default, or `float32`.
        dtype: Option<DType>,
    }
}

impl Filter {
    fn outside(&self) -> Outside {
        match self.border {
            FilterBorder::Reflect101 => Outside::Mirrored,
            FilterBorder::Reflect1001 => Outside::MirroredWithEdge,
            FilterBorder::Wrap => Outside::Wrapped,
            FilterBorder::Clamp => Outside::Clamped,
            FilterBorder::Constant => Outside::Filled,
        }
    }

    fn anchors(
        &self,
        sample: &Sample<'_>,
        axes: &SpatialAxes<'_>,
        window: &[usize],
    ) -> Result<[usize; 3]> {
        let anchor = |(index, &extent): (i64, &usize)| match index {
            _ if self.mode == FilterMode::Valid => Ok(0),
            -1 => Ok(extent / 2),
            _ if (index as usize) < extent => Ok(index as usize),
            _ => Err(Error::argument(format!(
                "`anchor` has {index}, but the weights have shape {window:?}"
            ))),
        };
        let indices = axes.spread("anchor", &self.anchor.get(sample)?)?;
        let anchors = indices.into_iter().zip(window).map(anchor).collect::<Result<Vec<_>>>()?;
        Ok(as_three(anchors.into_iter(), 0))
    }
}

impl Planner for Filter {
    type Execution = Correlating;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Correlation>> {
        let (input, weights) = (sample.input(0), sample.input(1));
        let axes = SpatialAxes::of(input)?;
        let frames = if input.layout().starts_with('F') { input.shape()[0] } else { 1 };
        let window = shape_in_frame("weights", weights, DType::F32, frames)?;
        if window.len() != axes.count() || window.contains(&0) {
            return Err(Error::input(format!(
                "the weights need {} axes, none of them empty, for the spatial axes of the data, but have shape {window:?}",
                axes.count()
            )));
        }
        window.iter().try_for_each(|&extent| {
            check_window("an extent of the weights", extent, sample.limits())
        })?;
        if let Some(fill) = sample.inputs().get(2)
            && shape_in_frame("fill value", fill, input.dtype(), frames)?
                .iter()
                .any(|&extent| extent != 1)
        {
            return Err(Error::input(format!(
                "the fill value must be a scalar, but has shape {:?}",
                fill.shape()
            )));
        }
        let extent = |(&extent, &width): (&usize, &usize)| match self.mode {
            FilterMode::Same => Some(extent),
            FilterMode::Valid => extent.checked_sub(width - 1).filter(|&rest| rest > 0),
        };
        let extents: Vec<usize> =
            axes.extents().iter().zip(window).map(extent).collect::<Option<_>>().ok_or_else(
                || {
                    Error::input(format!(
                        "with `mode` valid, weights of shape {window:?} do not fit into {:?}",
                        axes.extents()
                    ))
                },
            )?;
        let around = Neighborhood {
            input: axes.grid(),
            output: as_three(extents.iter().copied(), 1),
            window: as_three(window.iter().copied(), 1),
            anchor: self.anchors(sample, &axes, window)?,
            outside: self.outside(),
        };
        let dtype = filtered_type(input.dtype(), self.dtype)?;
        Ok(Plan::new(Correlation::new(around, frames)).output(
            dtype,
            &axes.shape_with(extents),
            input.layout(),
        ))
    }
}

/// The shape of an input that is given once, or for each frame.
fn shape_in_frame<'a>(
    name: &str,
    input: &'a Tensor,
    dtype: DType,
    frames: usize,
) -> Result<&'a [usize]> {
    match input.shape() {
        _ if input.dtype() != dtype => {
            Err(Error::input(format!("the {name} must be {dtype}, not {}", input.dtype())))
        }
        shape if !input.layout().starts_with('F') => Ok(shape),
        shape if shape[0] == frames || shape[0] == 1 => Ok(&shape[1..]),
        shape => {
            Err(Error::input(format!("the data has {frames} frames, and the {name} {}", shape[0])))
        }
    }
}

pub(super) fn check_window(what: &str, pixels: usize, limits: &Limits) -> Result<()> {
    if pixels as u64 <= limits.max_window {
        return Ok(());
    }
    let message = format!(
        "{what} is {pixels}, over the limit of {} pixels; raise `max_window` to allow it",
        limits.max_window
    );
    Err(Error::new(ErrorKind::Limit, message))
}

/// Correlates with the weights and fill value in the further inputs, if there are any.
pub struct Correlating;

impl Execution for Correlating {
    type Details = Correlation;

    const FACTS: Facts = Facts::KEEPS_TYPE;

    fn execute(
        correlation: Correlation,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let (cpu, input) = (Cpu::new(sample.limits())?, sample.input(0).try_into()?);
        let weights = sample.inputs().get(1).map_or(Ok(&[][..]), |weights| weights.as_slice())?;
        let fill = sample.inputs().get(2).map(|fill| fill.bytes()).transpose()?;
        correlation.run(&cpu, input, weights, fill, (&mut outputs[0]).into())
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, Correlation>) -> Result<()> {
        launch_correlation(queue, &batch.details, batch.inputs, &batch.outputs[0])
    }
}
