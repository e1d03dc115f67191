use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, DType, Error, Layout, Node, Operator, Plan, Random, Result, Rule, Sample, Seed, Tensor,
    TensorMut, declare,
};

use super::shape_of_draws;

/// How far from 1 the sum of probabilities that were rounded for writing may be.
const SUM_TOLERANCE: f64 = 1e-3;

declare! {
    /// Draws, with replacement, among the slices along the first input's first axis. If that input
    /// is an integer scalar `n`, it draws among 0 to `n - 1`.
    ///
    /// Each sample has one draw, unless `shape` or a second input gives the draws a shape. The
    /// output has the first input's type, and the axes of a slice after those of the draws.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let sizes = Batch::from(Tensor::new(&[3], &[160, 224, 320])?);
    /// let drawn = Choice::new().p([0.5, 0.0, 0.5]).shape(20).run_with(&mut Generator::new(7), &sizes)?;
    /// assert!(drawn[0].as_slice::<i32>()?.iter().all(|size| [160, 320].contains(size)));
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Choice: Operator("random.choice", inputs: 1..=2) -> Node {
        /// The probability of each choice. They must add up to 1. If absent, they are equal.
        p: Arg<Vec<f32>> => Rule::UNIT,
        /// The shape of each sample's draws.
        shape: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

/// What one sample draws from.
#[doc(hidden)]
pub struct Odds {
    count: usize,
    /// The probability of each choice or an earlier one, unless all are equally likely.
    sums: Option<Vec<f64>>,
}

impl Odds {
    fn draw(&self, random: &mut Random) -> usize {
        let Some(sums) = &self.sums else { return random.below(self.count) };
        let target = random.unit() * sums[self.count - 1];
        sums.partition_point(|&sum| sum <= target)
    }
}

fn running_sums(probabilities: &[f32]) -> Result<Vec<f64>> {
    let mut total = 0.0;
    let add = |&probability: &f32| {
        total += f64::from(probability);
        total
    };
    let sums = probabilities.iter().map(add).collect();
    if (total - 1.0).abs() > SUM_TOLERANCE {
        return Err(Error::argument(format!(
            "`p` must add up to 1, but adds up to {}",
            total as f32
        )));
    }
    Ok(sums)
}

fn count_choices(input: &Tensor) -> Result<usize> {
    let dtype = input.dtype();
    let count = match input.shape().first() {
        Some(&count) => count,
        None if dtype.is_float() || dtype == DType::Bool => {
            return Err(Error::input(format!("a scalar input must be an integer, but is {dtype}")));
        }
        None if dtype == DType::I64 => input.item::<i64>()?.max(0) as usize,
        None if dtype == DType::U64 => input.item::<u64>()? as usize,
        None => input.to_f64_vec()?[0] as usize,
    };
    if count == 0 { Err(Error::input("the input has nothing to choose from")) } else { Ok(count) }
}

impl Operator for Choice {
    type Details = Odds;

    fn check(&self) -> Result<()> {
        self.p.constant().map_or(Ok(()), |probabilities| running_sums(probabilities).map(drop))
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Odds>> {
        let input = sample.input(0);
        let count = count_choices(input)?;
        let sums = self.p.optional(sample)?.as_deref().map(running_sums).transpose()?;
        if let Some(len) = sums.as_ref().map(Vec::len).filter(|&len| len != count) {
            let message = format!("`p` has {len} values, but there are {count} choices");
            return Err(Error::argument(message));
        }
        let mut shape = shape_of_draws(&self.shape, sample.inputs().get(1).copied(), sample)?;
        shape.extend(input.shape().iter().skip(1));
        Ok(Plan::new(Odds { count, sums }).output(input.dtype(), &shape, Layout::NONE))
    }

    fn execute(&self, odds: Odds, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        let (input, mut random) = (sample.input(0), sample.random()?);
        let (choices, output) = (input.bytes()?, outputs[0].bytes_mut());
        if input.rank() == 0 {
            for element in output.chunks_exact_mut(choices.len()) {
                let number = (odds.draw(&mut random) as u64).to_ne_bytes();
                let low = if cfg!(target_endian = "big") { 8 - element.len() } else { 0 };
                element.copy_from_slice(&number[low..][..element.len()]);
            }
        } else if !choices.is_empty() {
            let len = choices.len() / odds.count;
            for slice in output.chunks_exact_mut(len) {
                slice.copy_from_slice(&choices[odds.draw(&mut random) * len..][..len]);
            }
        }
        Ok(())
    }
}

impl Analysis for Choice {
    const FACTS: Facts = Facts { uploads: true, ..Facts::KEEPS_TYPE };
}
