// The arguments have DALI's names.
#![allow(non_snake_case)]

use dali_core::__internal::{Execution, Planner};
use dali_core::{
    Arg, DType, Error, GpuBatch, Node, Plan, Queue, Result, Sample, Tensor, TensorMut, declare,
};
use dali_kernels::Isa;
use dali_kernels::geometry::warp::PointMap;

use crate::arguments::exclusive;

declare! {
    /// Computes `M * v + T` for each vector `v` along the last axis.
    ///
    /// `M` need not be square. A flat list gives a matrix row by row, and one number gives that
    /// multiple of the identity.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let points = Batch::from(Tensor::new(&[2, 2], &[1u8, 2, 3, 4])?);
    /// let moved = CoordTransform::new().M([0, 1, 1, 0]).T([10, 0]).run(&points)?;
    /// assert_eq!(moved[0].as_slice::<f32>()?, [12.0, 1.0, 14.0, 3.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct CoordTransform: Operator("coord_transform", inputs: 1..=1) -> Node {
        /// The matrix. If absent, it is the identity.
        M: Arg<Vec<f32>>,
        /// The offset: one value, or one for each row of `M`.
        T: Arg<Vec<f32>>,
        /// `M` with `T` as its last column, as the `transforms` operators give it.
        MT: Arg<Vec<f32>>,
        /// The output's type. Integers round to nearest and saturate.
        dtype: DType = DType::F32,
    }
}

/// Maps each point of the input.
pub struct MappingPoints;

impl Execution for MappingPoints {
    type Details = PointMap;

    fn execute(map: PointMap, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        map.run(Isa::selected()?, sample.input(0).try_into()?, (&mut outputs[0]).into());
        Ok(())
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, PointMap>) -> Result<()> {
        PointMap::launch(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }
}

impl Planner for CoordTransform {
    type Execution = MappingPoints;

    fn check(&self) -> Result<()> {
        exclusive(&self.MT, &self.M).and(exclusive(&self.MT, &self.T))
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<PointMap>> {
        let (input, columns) = (sample.input(0), vector_len(sample.input(0))?);
        let (argument, width) =
            if self.MT.is_set() { (&self.MT, columns + 1) } else { (&self.M, columns) };
        let (values, shape) = argument.array(sample)?.unwrap_or((vec![1.0], vec![]));
        let (rows, is_scalar) = match shape[..] {
            [] | [1] => (columns, true),
            [len] if len > 0 && len % width == 0 => (len / width, false),
            [rows, own] if rows > 0 && own == width => (rows, false),
            _ => {
                return Err(Error::argument(format!(
                    "`{}` has shape {shape:?}, but vectors of {columns} need rows of {width}",
                    argument.name()
                )));
            }
        };
        let offsets = self.T.optional(sample)?.unwrap_or(vec![0.0]);
        if offsets.len() != 1 && offsets.len() != rows {
            return Err(Error::argument(format!(
                "`T` has {} values, but `M` has {rows} rows",
                offsets.len()
            )));
        }
        sample.limits().sample_bytes(DType::F64, &[rows, columns + 1])?;
        let entry = |place: usize| match (place / (columns + 1), place % (columns + 1)) {
            (row, column) if !is_scalar && column < width => values[row * width + column],
            (row, column) if column == columns => offsets[row % offsets.len()],
            (row, column) => {
                if row == column {
                    values[0]
                } else {
                    0.0
                }
            }
        };
        let matrix = (0..rows * (columns + 1)).map(entry).map(f64::from).collect();
        let shape = [&input.shape()[..input.rank() - 1], &[rows]].concat();
        Ok(Plan::new(PointMap { columns, matrix }).output(self.dtype, &shape, input.layout()))
    }
}

pub(super) fn vector_len(input: &Tensor) -> Result<usize> {
    input.shape().last().copied().filter(|&len| len > 0).ok_or_else(|| {
        Error::input(format!(
            "expected vectors along the last axis, but the shape is {:?}",
            input.shape()
        ))
    })
}
