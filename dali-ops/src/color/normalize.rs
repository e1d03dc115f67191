use std::sync::Arc;

use dali_core::__internal::{Analysis, Facts, FrameArguments};
use dali_core::{
    Arg, BatchOperator, DType, Error, GpuBatch, GpuOperator, Node, Operator, Plan, Queue, Result,
    Rule, Sample, Tensor, TensorMut, declare,
};
use dali_kernels::Cpu;
use dali_kernels::color::{Standardization, launch_standardization};

use super::normalize_batch::Pooled;

declare! {
    /// Subtracts a mean and divides by a standard deviation, which are given or measured.
    ///
    /// An element `x` becomes `scale * (x - mean) / sqrt(stddev^2 + epsilon) + shift`, or `shift`
    /// where the root is 0. Without `axes` or `axis_names`, the reduced axes are those along which
    /// neither `mean` nor `stddev` varies.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let rows = Batch::from(Tensor::new(&[2, 2], &[1u8, 3, 10, 50])?);
    /// let standard = Normalize::new().axes(1).run(&rows)?;
    /// assert_eq!(standard[0].as_slice::<f32>()?, [-1.0, 1.0, -1.0, 1.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Normalize: Operator("normalize", inputs: 1..=1) -> Node {
        /// The axes to measure along, counted from the end if negative.
        axes: Option<Vec<i64>>,
        /// The axes to measure along, by name.
        axis_names: Option<String>,
        /// Whether all samples of the batch are measured together. They must agree on the other axes.
        batch: bool = false,
        /// The mean, in place of a measured one. It broadcasts against the sample as in NumPy.
        mean: Arg<Vec<f32>>,
        /// The standard deviation, in place of a measured one. It broadcasts as `mean` does.
        stddev: Arg<Vec<f32>> => Rule::NON_NEGATIVE,
        /// A measured variance is the sum of squares over the count minus this.
        ddof: i64 = 0 => Rule::NON_NEGATIVE,
        /// What is added to the variance.
        epsilon: f32 = 0.0 => Rule::NON_NEGATIVE,
        /// What multiplies the result.
        scale: f32 = 1.0,
        /// What is added to the result.
        shift: f32 = 0.0,
        /// The output's type.
        dtype: DType = DType::F32,
    }
}

/// Elements, and their shape.
type Given = Option<(Vec<f32>, Vec<usize>)>;

impl Normalize {
    /// The plan where no argument is per sample, and the extents of the axes that are kept.
    pub(super) fn of_constants(&self, input: &Tensor) -> Result<(Standardization, Vec<usize>)> {
        let given = |argument: &Arg<Vec<f32>>| {
            argument.constant().map(|values| (values.clone(), vec![values.len()]))
        };
        self.standardization(input, [given(&self.mean), given(&self.stddev)])
    }

    fn standardization(
        &self,
        input: &Tensor,
        given: [Given; 2],
    ) -> Result<(Standardization, Vec<usize>)> {
        let shape = input.shape();
        let extent_on = |own: &[usize], axis: usize| {
            (axis + own.len()).checked_sub(shape.len()).map_or(1, |axis| own[axis])
        };
        let is_reduced = self.named_axes(input)?.unwrap_or_else(|| {
            let is_constant =
                |axis| given.iter().flatten().all(|(_, own)| extent_on(own, axis) == 1);
            (0..shape.len()).map(is_constant).collect()
        });
        let kept: Vec<usize> = shape
            .iter()
            .zip(&is_reduced)
            .map(|(&extent, &reduced)| if reduced { 1 } else { extent })
            .collect();
        let spread = |name: &str, given: &Given, power: i32| {
            let Some((values, own)) = given else { return Ok(None) };
            let extents: Vec<usize> = (0..shape.len()).map(|axis| extent_on(own, axis)).collect();
            if extents.iter().product::<usize>() != values.len()
                || extents.iter().zip(&kept).any(|(own, kept)| *own != 1 && own != kept)
            {
                return Err(Error::argument(format!(
                    "`{name}` has shape {own:?}, which does not broadcast to {kept:?}, the sample's shape with 1 on the reduced axes"
                )));
            }
            let places = if input.is_empty() { 0 } else { kept.iter().product() };
            let value =
                |place| f64::from(values[broadcast_index(place, &kept, &extents)]).powi(power);
            Ok(Some((0..places).map(value).collect()))
        };
        let standardization = Standardization {
            extents: alternating(shape, &is_reduced)?,
            means: spread("mean", &given[0], 1)?,
            variances: spread("stddev", &given[1], 2)?,
            ddof: self.ddof as f64,
            epsilon: self.epsilon.into(),
            scale: self.scale.into(),
            shift: self.shift.into(),
        };
        Ok((standardization, kept))
    }

    /// Whether each axis is reduced, if the arguments say so.
    fn named_axes(&self, input: &Tensor) -> Result<Option<Vec<bool>>> {
        let (rank, layout) = (input.rank() as i64, input.layout());
        let by_index = |&axis: &i64| match (-rank..rank).contains(&axis) {
            true => Ok(axis.rem_euclid(rank) as usize),
            false => {
                Err(Error::argument(format!("`axes` has {axis}, but the sample has {rank} axes")))
            }
        };
        let by_name = |name: char| {
            layout.find(name).ok_or_else(|| {
                Error::argument(format!("`axis_names` has {name}, but the layout is {layout:?}"))
            })
        };
        let axes: Result<Vec<usize>> = match (&self.axes, &self.axis_names) {
            (Some(axes), _) => axes.iter().map(by_index).collect(),
            (_, Some(names)) => names.chars().map(by_name).collect(),
            _ => return Ok(None),
        };
        axes.map(|axes| Some((0..input.rank()).map(|axis| axes.contains(&axis)).collect()))
    }
}

impl Operator for Normalize {
    type Details = Standardization;

    fn check(&self) -> Result<()> {
        let is_per_sample =
            |argument: &Arg<Vec<f32>>| argument.is_set() && argument.constant().is_none();
        let message = if self.axes.is_some() && self.axis_names.is_some() {
            "give `axes` or `axis_names`, not both"
        } else if self.axes.as_ref().is_some_and(Vec::is_empty)
            || self.axis_names.as_deref() == Some("")
        {
            "`axes` and `axis_names` need at least one axis"
        } else if self.batch && (is_per_sample(&self.mean) || is_per_sample(&self.stddev)) {
            "with `batch`, `mean` and `stddev` must be constants"
        } else if self.epsilon == 0.0
            && self.stddev.constant().is_some_and(|all| all.contains(&0.0))
        {
            "`stddev` must be greater than 0, unless `epsilon` is"
        } else {
            return Ok(());
        };
        Err(Error::argument(message))
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Standardization>> {
        let (input, given) =
            (sample.input(0), [self.mean.array(sample)?, self.stddev.array(sample)?]);
        let (standardization, _) = self.standardization(input, given)?;
        Ok(Plan::new(standardization).output(self.dtype, input.shape(), input.layout()))
    }

    fn execute(
        &self,
        plan: Standardization,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        if sample.input(0).is_empty() {
            return Ok(());
        }
        let (cpu, input) = (Cpu::new(sample.limits())?, sample.input(0).try_into()?);
        let statistics = Standardization::measure(&cpu, &[(&plan, input)])?;
        plan.run(&cpu, &statistics, input, (&mut outputs[0]).into())
    }
}

impl GpuOperator for Normalize {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Standardization>) -> Result<()> {
        let (input, output) = (&batch.inputs[0], &batch.outputs[0]);
        launch_standardization(queue, &batch.details, self.batch, input, output)
    }
}

impl Analysis for Normalize {
    const FACTS: Facts = Facts { frames: FrameArguments::Plain, ..Facts::NONE };

    fn batch_form(&self) -> Option<Arc<dyn BatchOperator>> {
        self.batch.then(|| Arc::new(Pooled::new(self.clone())) as _)
    }
}

/// The index in an array of `extents` of the element that broadcasts to `place` in `shape`.
fn broadcast_index(mut place: usize, shape: &[usize], extents: &[usize]) -> usize {
    let (mut index, mut stride) = (0, 1);
    for (extent, own) in shape.iter().zip(extents).rev() {
        index += place % extent % own * stride;
        (place, stride) = (place / extent, stride * own);
    }
    index
}

/// The shape with neighbouring axes of one kind merged, and a kept one last.
fn alternating(shape: &[usize], is_reduced: &[bool]) -> Result<[usize; 6]> {
    let (mut extents, mut place) = ([1; 6], 5usize);
    for (&extent, &is_reduced) in
        shape.iter().zip(is_reduced).rev().filter(|&(&extent, _)| extent != 1)
    {
        if place.is_multiple_of(2) != is_reduced {
            place = place.checked_sub(1).ok_or_else(|| {
                Error::argument(
                    "`axes` and the other axes alternate too often; transpose the sample first",
                )
            })?;
        }
        extents[place] *= extent;
    }
    Ok(extents)
}
