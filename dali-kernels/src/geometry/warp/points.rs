//! An affine map of vectors.
#![allow(unsafe_code)]

use dali_core::{Batch, Element, Queue, Result};

use crate::gpu::{blocks, c_type, descriptors, kernel, real_for, real_table};
use crate::simd::{Real, dispatch};
use crate::tensors::cast::{narrow, widen};
use crate::{Isa, View, ViewMut};

/// About this many elements are converted at a time.
const CHUNK: usize = 1024;

descriptors! {
    struct Sample {
        from: u64,
        to: u64,
        len: u64,
        matrix: u64,
        rows: u64,
        columns: u64,
    }
}

/// Multiplies each vector by a matrix, and adds an offset.
#[derive(Clone, Debug)]
pub struct PointMap {
    /// The length of an input vector. It is not 0.
    pub columns: usize,
    /// For each element of an output vector, its weights and then its offset.
    pub matrix: Vec<f64>,
}

impl PointMap {
    /// The length of an output vector.
    pub fn rows(&self) -> usize {
        self.matrix.len() / (self.columns + 1)
    }

    /// Maps `input` into `output`. A weight of 0 hides even a NaN.
    pub fn run(&self, isa: Isa, input: View<'_>, output: ViewMut<'_>) {
        match f32::holds(input.dtype) {
            true => self.run_in::<f32>(isa, input, output),
            false => self.run_in::<f64>(isa, input, output),
        }
    }

    fn run_in<A: Real>(&self, isa: Isa, input: View<'_>, mut output: ViewMut<'_>) {
        let (rows, columns, points) = (self.rows(), self.columns, input.len() / self.columns);
        let matrix: Vec<A> =
            self.matrix.iter().map(|&entry| <A as Element>::from_f64(entry)).collect();
        let most = CHUNK.div_ceil(rows.max(columns)).min(points.max(1));
        let (mut from, mut to) =
            (vec![A::default(); most * columns], vec![A::default(); most * rows]);
        for first in (0..points).step_by(most) {
            let count = most.min(points - first);
            let (from, to) = (&mut from[..count * columns], &mut to[..count * rows]);
            widen(isa, input.part(first * columns, from.len()), from);
            dispatch!(isa, _simd => {
                for (from, to) in from.chunks_exact(columns).zip(to.chunks_exact_mut(rows)) {
                    for (sum, row) in to.iter_mut().zip(matrix.chunks_exact(columns + 1)) {
                        *sum = row[columns];
                        for (&value, &weight) in from.iter().zip(row) {
                            if weight != A::default() {
                                *sum = value.fused(weight, *sum);
                            }
                        }
                    }
                }
            });
            narrow(isa, to, output.part(first * rows, to.len()));
        }
    }

    /// Queues [`run`](Self::run) for a batch on the GPU.
    pub fn launch(queue: &mut Queue, plans: &[Self], input: &Batch, output: &Batch) -> Result<()> {
        let real = real_for(input.dtype());
        let entries: Vec<f64> = plans.iter().flat_map(|plan| &plan.matrix).copied().collect();
        let mut next_matrix = real_table(queue, real, &entries)?;
        let describe = |(index, plan): (usize, &Self)| {
            let (from, to, matrix) = (&input[index], &output[index], next_matrix);
            assert_eq!(from.len() * plan.rows(), to.len() * plan.columns);
            next_matrix += (plan.matrix.len() * real.size()) as u64;
            let [len, rows, columns] = [to.len(), plan.rows(), plan.columns].map(|it| it as u64);
            (
                Sample { from: from.address(), to: to.address(), len, matrix, rows, columns },
                blocks(to.len(), 1),
            )
        };
        let kernel = kernel!("map_points" in "points.cu")
            .define("IN", c_type(input.dtype()))
            .define("OUT", c_type(output.dtype()))
            .define("REAL", c_type(real));
        // SAFETY: both sides have the same number of vectors.
        unsafe { queue.launch(kernel, 0, plans.iter().enumerate().map(describe)) }
    }
}
