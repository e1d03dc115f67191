//! A sparse matrix applied along one axis: a bank of filters, or a cosine transform.

use dali_core::Result;

use crate::rows::{Sink, Source, Tap, weighted_sum};
use crate::scratch::Scratch;
use crate::{Cpu, Isa};

/// The lines that are transposed at a time, where the axis is the innermost.
const LINES: usize = 64;

/// Each output along an axis is a weighted sum of neighbouring inputs along it.
#[derive(Clone, Debug)]
pub struct Projection {
    /// The input's extent along the axis, which is not 0.
    pub len: usize,
    /// The elements between neighbours along the axis.
    pub inner: usize,
    /// For each output, its first input and the weights from there on.
    pub rows: Vec<(usize, Vec<f32>)>,
}

impl Projection {
    /// Projects `input` into `output`.
    pub fn run(&self, cpu: &Cpu, input: &[f32], output: &mut [f32]) -> Result<()> {
        let (len, count) = (self.len, self.rows.len());
        if output.is_empty() {
            return Ok(());
        }
        if self.inner > 1 {
            let taps = self.taps(self.inner);
            let blocks = output.chunks_mut(count * self.inner);
            for (from, to) in input.chunks(len * self.inner).zip(blocks) {
                project(cpu.isa, &taps, from, to);
            }
            return Ok(());
        }
        let lines = LINES.min(input.len() / len);
        let taps = self.taps(lines);
        let mut columns = Scratch::<f32>::new(&[len, lines], &cpu.limits)?;
        let mut sums = Scratch::<f32>::new(&[count, lines], &cpu.limits)?;
        for (from, to) in input.chunks(lines * len).zip(output.chunks_mut(lines * count)) {
            for (line, values) in from.chunks(len).enumerate() {
                let places = columns[line..].iter_mut().step_by(lines);
                places.zip(values).for_each(|(to, from)| *to = *from);
            }
            project(cpu.isa, &taps, &columns, &mut sums);
            for (line, values) in to.chunks_mut(count).enumerate() {
                let sums = sums[line..].iter().step_by(lines);
                values.iter_mut().zip(sums).for_each(|(to, from)| *to = *from);
            }
        }
        Ok(())
    }

    fn taps(&self, stride: usize) -> Vec<Vec<Tap<f32>>> {
        let tap = |(index, &weight)| Tap { offset: index * stride, weight };
        self.rows
            .iter()
            .map(|(first, weights)| (*first..).zip(weights).map(tap).collect())
            .collect()
    }
}

fn project(isa: Isa, rows: &[Vec<Tap<f32>>], input: &[f32], output: &mut [f32]) {
    let inner = output.len() / rows.len();
    for (taps, sums) in rows.iter().zip(output.chunks_mut(inner)) {
        if taps.is_empty() {
            sums.fill(0.0);
        } else {
            weighted_sum(isa, Source::Reals(input), taps, Sink::Reals(sums));
        }
    }
}
