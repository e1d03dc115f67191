//! What the reductions share: their axes, and the work on one sample.

use dali_core::__internal::{Execution, Facts};
use dali_core::{DType, Error, GpuBatch, Plan, Queue, Result, Sample, Tensor, TensorMut};
use dali_kernels::Cpu;
use dali_kernels::math::expression::{Axes, Function};
use dali_kernels::math::reduce::{self, Combine, Reduction};
use smallvec::SmallVec;

use super::fused::{ARITHMETIC, FusedExpression};
use crate::arguments::not_both;
use crate::tensors::{layout_of_kept, resolve_axis};

/// What is computed along the axes.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Kind {
    Sum,
    Min,
    Max,
    Mean,
    MeanSquare,
    Rms,
    Variance { ddof: i64 },
    StdDev { ddof: i64 },
}

/// Which axes are reduced.
#[derive(Clone, Debug)]
pub(crate) struct Along {
    pub axes: Option<Vec<i64>>,
    pub names: Option<String>,
    pub keep_dims: bool,
}

pub(crate) type Mask = SmallVec<[bool; 5]>;

impl Along {
    pub fn check(&self) -> Result<()> {
        not_both(["axes", "axis_names"], self.axes.is_some() && self.names.is_some())
    }

    /// For each axis of `input`, whether it is one of them. With neither list, all are.
    pub fn mask(&self, input: &Tensor) -> Result<Mask> {
        let (rank, layout) = (input.rank(), input.layout());
        let named = |name| {
            layout.find(name).ok_or_else(|| {
                Error::argument(format!("`axis_names` has {name}, but the layout is {layout:?}"))
            })
        };
        let axes: Vec<usize> = match (&self.axes, &self.names) {
            (Some(axes), _) => axes
                .iter()
                .map(|&axis| {
                    resolve_axis(axis, rank, rank).map_err(|_| {
                        Error::argument(format!(
                            "`axes` has {axis}, but the sample has {rank} axes"
                        ))
                    })
                })
                .collect::<Result<_>>()?,
            (_, Some(names)) => names.chars().map(named).collect::<Result<_>>()?,
            _ => (0..rank).collect(),
        };
        let mut mask = Mask::from_elem(false, rank);
        match axes.into_iter().find(|&axis| std::mem::replace(&mut mask[axis], true)) {
            Some(twice) => Err(Error::argument(format!(
                "`{}` has axis {twice} twice",
                if self.axes.is_some() { "axes" } else { "axis_names" }
            ))),
            None => Ok(mask),
        }
    }
}

/// `shape` with 1 for each axis in `mask`.
pub(crate) fn kept_shape(shape: &[usize], mask: &[bool]) -> Axes {
    shape.iter().zip(mask).map(|(&extent, &reduced)| if reduced { 1 } else { extent }).collect()
}

pub(crate) fn reduced_count(shape: &[usize], mask: &[bool]) -> usize {
    shape.iter().zip(mask).filter(|(_, reduced)| **reduced).map(|(extent, _)| extent).product()
}

/// The work on one sample.
pub struct Reducing {
    built: FusedExpression,
    reduction: Reduction,
}

impl Reducing {
    pub(crate) fn plan(
        kind: Kind,
        along: &Along,
        dtype: Option<DType>,
        sample: &Sample<'_>,
    ) -> Result<Plan<Self>> {
        let input = sample.input(0);
        let mask = along.mask(input)?;
        let real = if input.dtype() == DType::F64 { DType::F64 } else { DType::F32 };
        let dtype = dtype.unwrap_or(match kind {
            Kind::Min | Kind::Max => input.dtype(),
            Kind::Sum if !input.dtype().is_float() => Reduction::accumulator(input.dtype()),
            _ => real,
        });
        let stays = |axis: &usize| along.keep_dims || !mask[*axis];
        let kept = kept_shape(input.shape(), &mask);
        let shape: Axes = (0..input.rank()).filter(stays).map(|axis| kept[axis]).collect();
        let layout = layout_of_kept(input.layout(), |axis| stays(&axis))?;
        Ok(Plan::new(Self::new(kind, sample.inputs(), mask)?).output(dtype, &shape, layout))
    }

    /// A second input is the mean.
    pub(crate) fn new(kind: Kind, inputs: &[&Tensor], reduced: Mask) -> Result<Self> {
        let input = inputs[0];
        let (kept, count) =
            (kept_shape(input.shape(), &reduced), reduced_count(input.shape(), &reduced));
        let (combine, divisor) = match kind {
            Kind::Min | Kind::Max if count == 0 && !kept.contains(&0) => {
                return Err(Error::input(format!(
                    "the sample of shape {:?} has no values along the axes, and so no extreme",
                    input.shape()
                )));
            }
            Kind::Min => (Combine::Min, None),
            Kind::Max => (Combine::Max, None),
            Kind::Sum => (Combine::Sum, None),
            Kind::Variance { ddof } | Kind::StdDev { ddof } => {
                (Combine::Sum, Some((count as f64 - ddof as f64).max(0.0)))
            }
            _ => (Combine::Sum, Some(count as f64)),
        };
        let mut built = FusedExpression::new(input.shape());
        let value = built.input(input);
        let values = &mut built.expression;
        let mut value = values.cast(
            value,
            if divisor.is_some() { DType::F64 } else { Reduction::accumulator(input.dtype()) },
        );
        if let Some(mean) = inputs.get(1) {
            let long = |shape: &[usize]| {
                shape.iter().copied().filter(|&extent| extent != 1).collect::<Axes>()
            };
            if mean.len() != 1 && long(mean.shape()) != long(&kept) {
                return Err(Error::input(format!(
                    "the mean has shape {:?}, but must be one value or have the result's, {kept:?}",
                    mean.shape()
                )));
            }
            let mean = values.read(mean, if mean.len() == 1 { &[] } else { &kept });
            value = values.apply(Function::Sub, &[value, mean]);
        }
        if divisor.is_some() && kind != Kind::Mean {
            values.apply(Function::Mul, &[value, value]);
        }
        let takes_root = matches!(kind, Kind::Rms | Kind::StdDev { .. });
        let values =
            std::mem::replace(values, dali_kernels::math::expression::Expression::new(&[]));
        Ok(Self { built, reduction: Reduction { values, reduced, combine, divisor, takes_root } })
    }
}

impl Execution for Reducing {
    type Details = Self;

    const FACTS: Facts = Facts { accepts: Some(ARITHMETIC), ..Facts::NONE };

    fn execute(reducing: Self, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        let cpu = Cpu::new(sample.limits())?;
        reducing.built.explain(reducing.reduction.run(&cpu, (&mut outputs[0]).into())?)
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, Self>) -> Result<()> {
        let blame = batch.details[0].built.blame();
        let all: Vec<_> = batch.details.into_iter().map(|it| it.reduction).collect();
        reduce::launch(queue, &all, &batch.outputs[0], blame)
    }
}
