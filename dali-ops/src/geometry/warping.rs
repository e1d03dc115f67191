//! What the operators that warp have in common.

use dali_core::__internal::{Execution, Facts};
use dali_core::{Arg, DType, Error, GpuBatch, Plan, Queue, Result, Sample, TensorMut};
use dali_kernels::Cpu;
use dali_kernels::geometry::warp::{self, Border, Interpolation, Mapping, Warp};

use super::affine::{Affine, widened};
use super::axes::{PerAxis, SpatialAxes, as_three};
use crate::Interp;

/// Adds the arguments of an affine warp to a declaration, and a method that gathers them.
macro_rules! warp_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// The output's `[height, width]` or `[depth, height, width]`, rounded to whole pixels.
            size: dali_core::Arg<Vec<f32>> => dali_core::Rule::POSITIVE,
            /// The filter: `nn`, `linear` or `cubic`. None of them is antialiased.
            interp_type: crate::Interp = crate::Interp::Linear,
            /// What lies outside the input: one value, or one for each channel. If absent, the
            /// nearest pixel of the edge is repeated.
            fill_value: Option<Vec<f32>> => dali_core::Rule::ANY,
            /// What lies outside the input. If absent, `fill_value` decides.
            border_mode: Option<crate::WarpBorder>,
            /// The output's type. If absent, it is the input's.
            dtype: Option<dali_core::DType>,
        });

        impl $type {
            fn warping(&self) -> super::warping::Warping<'_> {
                use dali_kernels::geometry::warp::Border;
                let implied = if self.fill_value.is_some() { Border::Constant } else { Border::Clamp };
                super::warping::Warping {
                    size: &self.size,
                    interp_type: self.interp_type,
                    border: self.border_mode.map_or(implied, crate::WarpBorder::for_kernels),
                    fill: self.fill_value.as_deref(),
                    dtype: self.dtype,
                }
            }
        }
    };
}
pub(super) use warp_arguments;

/// Reads the input where a warp says.
pub struct Interpolating;

impl Execution for Interpolating {
    type Details = Warp;

    const FACTS: Facts = Facts::KEEPS_TYPE;

    fn execute(warp: Warp, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        warp.run(&Cpu::new(sample.limits())?, sample.input(0).try_into()?, (&mut outputs[0]).into())
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, Warp>) -> Result<()> {
        warp::launch(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }

    fn reads_on_host(input: usize) -> bool {
        input > 0
    }
}

pub(super) struct Warping<'a> {
    pub size: &'a Arg<Vec<f32>>,
    pub interp_type: Interp,
    pub border: Border,
    pub fill: Option<&'a [f32]>,
    pub dtype: Option<DType>,
}

impl Warping<'_> {
    pub fn check(&self) -> Result<()> {
        interpolation(self.interp_type).map(drop)
    }

    /// The output's extents, if they are given.
    pub fn size(
        &self,
        sample: &Sample<'_>,
        axes: &SpatialAxes<'_>,
    ) -> Result<Option<PerAxis<usize>>> {
        let Some(size) = self.size.optional(sample)?.filter(|size| !size.is_empty()) else {
            return Ok(None);
        };
        let size = axes.spread("size", &size)?;
        Ok(Some(size.iter().map(|extent| extent.round().max(1.0) as usize).collect()))
    }

    pub fn plan(
        &self,
        sample: &Sample<'_>,
        axes: &SpatialAxes<'_>,
        size: &[usize],
        mapping: Mapping,
    ) -> Result<Plan<Warp>> {
        let (input, shape) = (sample.input(0), axes.shape_with(size.iter().copied()));
        let dtype = self.dtype.unwrap_or(input.dtype());
        sample.limits().sample_bytes(dtype, &shape)?;
        let warp = Warp {
            input: axes.grid(),
            size: as_three(size.iter().copied(), 1),
            mapping,
            interpolation: interpolation(self.interp_type)?,
            border: self.border,
            fill: pixel_fill(self.fill.unwrap_or_default(), axes)?,
        };
        if dtype == DType::Bool && warp.interpolation != Interpolation::Nearest {
            return Err(Error::input(
                "bool data cannot be interpolated; set `interp_type` to nn, or `dtype` to float32",
            ));
        }
        warp.check()?;
        Ok(Plan::new(warp).output(dtype, &shape, axes.layout))
    }
}

pub(crate) fn interpolation(interp_type: Interp) -> Result<Interpolation> {
    match interp_type {
        Interp::Nearest => Ok(Interpolation::Nearest),
        Interp::Linear | Interp::Triangular => Ok(Interpolation::Linear),
        Interp::Cubic => Ok(Interpolation::Cubic),
        _ => Err(Error::argument("`interp_type` must be nn, linear or cubic")),
    }
}

/// The argument `fill_value`, if it suits the sample's pixels.
pub(crate) fn pixel_fill(values: &[f32], axes: &SpatialAxes<'_>) -> Result<Vec<f64>> {
    match (values.len(), axes.grid().channels) {
        (count, channels) if count <= 1 || count == channels => Ok(widened(values)),
        (count, channels) => Err(Error::argument(format!(
            "`fill_value` has {count} values, but a pixel of layout {} has {channels}; \
             pass one, or one for each trailing channel",
            axes.layout
        ))),
    }
}

/// `map` has 2 or 3 dimensions.
pub(crate) fn mapping(map: &Affine) -> Mapping {
    match map.dims() {
        2 if map.is_projective() => Mapping::Perspective(map.rows()),
        2 => Mapping::Affine(map.rows()),
        _ => Mapping::Volume(map.rows()),
    }
}

/// The entries of a matrix that comes as the argument `matrix` or as the second input.
pub(crate) fn matrix_entries(
    matrix: &Arg<Vec<f32>>,
    input: Option<&dali_core::Tensor>,
    sample: &Sample<'_>,
    wanted: [usize; 2],
) -> Result<Vec<f64>> {
    let (name, values, shape) = match (matrix.array(sample)?, input) {
        (Some((values, shape)), None) => ("`matrix`", widened(&values), shape),
        (None, Some(input)) => {
            ("the matrix in input 1", input.to_f64_vec()?, input.shape().to_vec())
        }
        _ => return Err(Error::argument("give either `matrix` or a second input with the matrix")),
    };
    let [rows, columns] = wanted;
    if shape != wanted && shape != [rows * columns] {
        return Err(Error::argument(format!(
            "{name} must have {rows} rows of {columns} values, but has shape {shape:?}"
        )));
    }
    match values.iter().all(|value| value.is_finite()) {
        true => Ok(values),
        false => Err(Error::input(format!("{name} must be finite, but is {values:?}"))),
    }
}

pub(crate) fn no_inverse() -> Error {
    Error::argument("`matrix` has no inverse")
}
