//! Subtracting a mean and dividing by a standard deviation, both measured along some axes.

use dali_core::{DType, Result};

use crate::scratch::Scratch;
use crate::simd::{Real, dispatch};
use crate::tensors::cast::{narrow, widen};
use crate::{Cpu, View, ViewMut};

/// A few statistics that alternate along a row are repeated to about this length, to fill vectors.
const TILE: usize = 96;

/// `scale * (element - mean) / sqrt(variance + epsilon) + shift`, or `shift` where the root is 0.
#[derive(Clone, Debug)]
pub struct Standardization {
    /// The sample's shape, as axes that are reduced and kept in turn.
    pub extents: [usize; 6],
    /// A mean for each place on the kept axes, unless they are to be measured.
    pub means: Option<Vec<f64>>,
    /// A variance for each place on the kept axes, unless they are to be measured.
    pub variances: Option<Vec<f64>>,
    /// Subtracted from the count that a measured variance is divided by.
    pub ddof: f64,
    /// Added to the variance.
    pub epsilon: f64,
    /// Multiplies the result.
    pub scale: f64,
    /// Added to the result.
    pub shift: f64,
}

/// For each place on the kept axes, what is subtracted and what multiplies the difference.
#[derive(Clone, Debug)]
pub struct Statistics {
    means: Vec<f64>,
    factors: Vec<f64>,
}

impl Standardization {
    /// The number of places on the kept axes.
    pub fn places(&self) -> usize {
        self.extents.iter().skip(1).step_by(2).product()
    }

    pub(super) fn reduced(&self) -> usize {
        self.extents.iter().step_by(2).product()
    }

    /// The statistics of some samples together. Their plans differ in the reduced extents alone.
    pub fn measure(cpu: &Cpu, samples: &[(&Self, View<'_>)]) -> Result<Statistics> {
        let first = samples[0].0;
        cpu.limits.sample_bytes(DType::F64, &[first.places()])?;
        let count = samples.iter().map(|(plan, _)| plan.reduced()).sum::<usize>() as f64;
        let average = |means: Option<&[f64]>, divisor: f64| -> Result<Vec<f64>> {
            let mut sums = vec![0.0; first.places()];
            for (plan, input) in samples {
                match f32::holds(input.dtype) {
                    true => plan.add::<f32>(cpu, *input, means, &mut sums)?,
                    false => plan.add::<f64>(cpu, *input, means, &mut sums)?,
                }
            }
            Ok(sums
                .into_iter()
                .map(|sum| if divisor > 0.0 { sum / divisor } else { 0.0 })
                .collect())
        };
        let means = first.means.clone().map_or_else(|| average(None, count), Ok)?;
        let variances = first
            .variances
            .clone()
            .map_or_else(|| average(Some(&means), count - first.ddof), Ok)?;
        let factor = |variance: f64| match variance + first.epsilon {
            0.0 => 0.0,
            variance => first.scale / variance.sqrt(),
        };
        Ok(Statistics { means, factors: variances.into_iter().map(factor).collect() })
    }

    /// Writes `output`, which has as many elements as `input`.
    pub fn run(
        &self,
        cpu: &Cpu,
        statistics: &Statistics,
        input: View<'_>,
        output: ViewMut<'_>,
    ) -> Result<()> {
        match f32::holds(input.dtype) {
            true => self.run_in::<f32>(cpu, statistics, input, output),
            false => self.run_in::<f64>(cpu, statistics, input, output),
        }
    }

    fn row_len(&self) -> usize {
        self.extents[4] * self.extents[5]
    }

    fn tile_len(&self) -> usize {
        (TILE.div_ceil(self.extents[5]) * self.extents[5]).min(self.row_len())
    }

    /// The places of a row, which spans the last two axes.
    fn places_of(&self, row: usize) -> std::ops::Range<usize> {
        let [_, outer, between, inner, _, last] = self.extents;
        let first = (row / (inner * between) % outer * inner + row % inner) * last;
        first..first + last
    }

    /// Adds the elements to the sums of their places, or their squared distances from `means`.
    fn add<A: Real>(
        &self,
        cpu: &Cpu,
        input: View<'_>,
        means: Option<&[f64]>,
        sums: &mut [f64],
    ) -> Result<()> {
        if input.bytes.is_empty() {
            return Ok(());
        }
        let mut space = None;
        let reals = as_reals::<A>(cpu, input, &mut space)?;
        let [mut partial, mut centres] = [(); 2].map(|()| vec![0.0; self.tile_len()]);
        dispatch!(cpu.isa, _simd => for (row, elements) in reals.chunks(self.row_len()).enumerate() {
            let places = self.places_of(row);
            if let Some(means) = means {
                repeat(&means[places.clone()], &mut centres);
            }
            partial.fill(0.0);
            for tile in elements.chunks(partial.len()) {
                for ((sum, centre), element) in partial.iter_mut().zip(&centres).zip(tile) {
                    let distance = element.to_f64() - centre;
                    *sum += if means.is_some() { distance * distance } else { distance };
                }
            }
            for partial in partial.chunks(places.len()) {
                sums[places.clone()].iter_mut().zip(partial).for_each(|(sum, part)| *sum += part);
            }
        });
        Ok(())
    }

    fn run_in<A: Real>(
        &self,
        cpu: &Cpu,
        statistics: &Statistics,
        input: View<'_>,
        output: ViewMut<'_>,
    ) -> Result<()> {
        if input.bytes.is_empty() {
            return Ok(());
        }
        let mut space = None;
        let reals = as_reals::<A>(cpu, input, &mut space)?;
        let [mut means, mut factors] = [(); 2].map(|()| vec![A::default(); self.tile_len()]);
        let (shift, row_len, tile_len) = (A::from_f64(self.shift), self.row_len(), self.tile_len());
        let mut write = |results: &mut [A]| {
            dispatch!(cpu.isa, _simd => for (row, (to, from)) in results.chunks_mut(row_len).zip(reals.chunks(row_len)).enumerate() {
                repeat(&statistics.means[self.places_of(row)], &mut means);
                repeat(&statistics.factors[self.places_of(row)], &mut factors);
                for (to, from) in to.chunks_mut(tile_len).zip(from.chunks(tile_len)) {
                    for ((to, &from), (&mean, &factor)) in to.iter_mut().zip(from).zip(means.iter().zip(&factors)) {
                        *to = (from - mean).fused(factor, shift);
                    }
                }
            })
        };
        if output.dtype == A::DTYPE {
            write(bytemuck::cast_slice_mut(output.bytes));
        } else {
            let mut results = Scratch::<A>::new(&[reals.len()], &cpu.limits)?;
            write(&mut results);
            narrow(cpu.isa, &results, output);
        }
        Ok(())
    }
}

#[inline(always)]
fn repeat<A: Real>(values: &[f64], tile: &mut [A]) {
    tile.iter_mut().zip(values.iter().cycle()).for_each(|(to, &value)| *to = A::from_f64(value));
}

fn as_reals<'a, A: Real>(
    cpu: &Cpu,
    input: View<'a>,
    space: &'a mut Option<Scratch<A>>,
) -> Result<&'a [A]> {
    if input.dtype == A::DTYPE {
        return Ok(bytemuck::cast_slice(input.bytes));
    }
    let reals = space.insert(Scratch::new(&[input.len()], &cpu.limits)?);
    widen(cpu.isa, input, reals);
    Ok(reals)
}
