//! Sums of separable convolutions, with a border that reflects without repeating the edge.

mod bordered;
mod cpu;
mod fixed;
mod gpu;
mod integer;
mod running;
mod unrolled;

use dali_core::Result;

use crate::{Cpu, Grid, View, ViewMut, rows};

pub use gpu::launch;

/// One separable convolution: a window of odd length along depth, height and width.
pub type Term = [Vec<f64>; 3];

/// The sum of some separable convolutions of a sample.
#[derive(Clone, Debug)]
pub struct Convolution {
    /// The shape of the input and of the output.
    pub grid: Grid,
    /// At least one term.
    pub terms: Vec<Term>,
}

impl Convolution {
    /// Convolves `input` into `output`. Between passes, a blur of bytes may keep only 6 bits
    /// after the point, and others keep all.
    pub fn run(&self, cpu: &Cpu, input: View<'_>, output: ViewMut<'_>) -> Result<()> {
        if let Some(blur) = running::RunningBox::of(self, input.dtype, output.dtype) {
            return rows::run_in::<f32>(&blur, cpu, input, output);
        }
        if let Some(blur) = fixed::FixedBlur::of(self, input.dtype, output.dtype) {
            return rows::run_in::<f32>(&blur, cpu, input, output);
        }
        if let Some(blur) = unrolled::Unrolled::of(self, cpu.isa, input.dtype, output.dtype) {
            return rows::run_in::<f32>(&blur, cpu, input, output);
        }
        match integer::Integer::of(self, input.dtype) {
            Some(integer) => rows::run_in::<f32>(&integer, cpu, input, output),
            None => rows::run(self, cpu, input, output),
        }
    }

    /// The widest reach of any term along `axis`.
    fn radius(&self, axis: usize) -> usize {
        self.terms.iter().map(|term| term[axis].len() / 2).max().unwrap_or(0)
    }
}

/// The index inside `0..len` that `index` mirrors to: `dcb|abcd|cba`, as often as it takes.
fn reflect(index: isize, len: usize) -> usize {
    if (0..len as isize).contains(&index) {
        return index as usize;
    }
    let period = (2 * len - 2).max(1);
    let phase = index.unsigned_abs() % period;
    phase.min(period - phase)
}
