//! A first-order high-pass filter.

use crate::rows::{Sink, Source, Tap, weighted_sum};
use crate::simd::Real;
use crate::tensors::cast::{narrow, widen};
use crate::{Isa, View, ViewMut};

const CHUNK: usize = 1024;

/// Takes from each element a share of the one before it.
#[derive(Clone, Copy, Debug)]
pub struct Preemphasis {
    /// The share.
    pub coefficient: f32,
    /// The element that counts as the one before the first, or `None` for a 0.
    pub before_first: Option<usize>,
}

impl Preemphasis {
    /// Filters `input` into `output`, which has as many elements.
    pub fn run(&self, isa: Isa, input: View<'_>, output: ViewMut<'_>) {
        if f32::holds(input.dtype) && output.dtype.size() <= 4 {
            self.run_in::<f32>(isa, input, output);
        } else {
            self.run_in::<f64>(isa, input, output);
        }
    }

    fn run_in<A: Real>(&self, isa: Isa, input: View<'_>, mut output: ViewMut<'_>) {
        let taps = [(1, 1.0), (0, -self.coefficient)]
            .map(|(offset, weight)| Tap { offset, weight: A::from_f64(weight.into()) });
        let (mut reals, mut sums) = ([A::default(); 1 + CHUNK], [A::default(); CHUNK]);
        for start in (0..input.len()).step_by(CHUNK) {
            let len = CHUNK.min(input.len() - start);
            if let Some(before) = start.checked_sub(1).or(self.before_first) {
                widen(isa, input.part(before, 1), &mut reals[..1]);
            }
            widen(isa, input.part(start, len), &mut reals[1..=len]);
            weighted_sum(isa, Source::Reals(&reals), &taps, Sink::Reals(&mut sums[..len]));
            narrow(isa, &sums[..len], output.part(start, len));
        }
    }
}
