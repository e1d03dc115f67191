//! Reduction on the CPU, as the values' blocks go by. The order of a sum depends on the shape alone.

use bytemuck::Pod;
use dali_core::{DType, Element, Result};
use smallvec::SmallVec;

use super::{Combine, Reduction};
use crate::math::expression::{DivisionByZero, Evaluator};
use crate::scratch::Scratch;
use crate::simd::dispatch;
use crate::tensors::cast::cast;
use crate::{Cpu, View, ViewMut};

/// The independent totals of a long run, which fill a few vectors.
const LANES: usize = 96;

impl Reduction {
    /// Writes all of `output`, unless an integer is divided by zero.
    pub fn run(
        &self,
        cpu: &Cpu,
        output: ViewMut<'_>,
    ) -> Result<std::result::Result<(), DivisionByZero>> {
        let least = |a: f64, b: f64| if a < b || a.is_nan() { a } else { b };
        let greatest = |a: f64, b: f64| if a > b || a.is_nan() { a } else { b };
        match (self.values.dtype(), self.combine) {
            (DType::F64, Combine::Sum) => self.fold(cpu, 0.0, |a: f64, b| a + b, output),
            (DType::F64, Combine::Min) => self.fold(cpu, f64::INFINITY, least, output),
            (DType::F64, Combine::Max) => self.fold(cpu, f64::NEG_INFINITY, greatest, output),
            (DType::I64, Combine::Sum) => self.fold(cpu, 0, i64::wrapping_add, output),
            (DType::I64, Combine::Min) => self.fold(cpu, i64::MAX, i64::min, output),
            (DType::I64, Combine::Max) => self.fold(cpu, i64::MIN, i64::max, output),
            (_, Combine::Sum) => self.fold(cpu, 0, u64::wrapping_add, output),
            (_, Combine::Min) => self.fold(cpu, u64::MAX, u64::min, output),
            (_, Combine::Max) => self.fold(cpu, 0, u64::max, output),
        }
    }

    fn fold<A: Element + Pod>(
        &self,
        cpu: &Cpu,
        neutral: A,
        combine: impl Fn(A, A) -> A + Copy,
        output: ViewMut<'_>,
    ) -> Result<std::result::Result<(), DivisionByZero>> {
        assert_eq!(self.values.dtype(), A::DTYPE);
        let mut totals = Scratch::<A>::new(&[output.len()], &cpu.limits)?;
        totals.fill(neutral);
        // A slab is the innermost reduced run, with the kept run inside it.
        let mut outer = self.runs();
        let mut take = |reduced| {
            if outer.last().is_some_and(|run| run.1 == reduced) {
                outer.pop().map_or(1, |run| run.0)
            } else {
                1
            }
        };
        let (kept, rows) = (take(false), take(true));
        let width = kept * rows.min(LANES.div_ceil(kept.max(1)));
        let mut lanes = Scratch::<A>::new(&[if width > kept { width } else { 0 }], &cpu.limits)?;
        lanes.fill(neutral);
        let mut cursor =
            Cursor { place: SmallVec::from_elem(0, outer.len()), outer: &outer, kept, base: 0 };
        let (totals, lanes, slab, mut done, mut lane) =
            (&mut totals[..], &mut lanes[..], kept * rows, 0, 0);

        let outcome = Evaluator::new(cpu, &self.values)?.for_each(0..self.values.len(), &mut |block| {
            let mut values: &[A] = bytemuck::cast_slice(block);
            dispatch!(cpu.isa, _simd => while !values.is_empty() {
                let run;
                (run, values) = values.split_at(values.len().min(slab - done).min(width - lane));
                let target = if lanes.is_empty() { &mut totals[cursor.base + lane..] } else { &mut lanes[lane..] };
                for (total, &value) in target.iter_mut().zip(run) {
                    *total = combine(*total, value);
                }
                (done, lane) = (done + run.len(), if lane + run.len() == width { 0 } else { lane + run.len() });
                if done == slab {
                    for (place, lane) in (0..kept).cycle().zip(lanes.iter_mut()) {
                        totals[cursor.base + place] = combine(totals[cursor.base + place], std::mem::replace(lane, neutral));
                    }
                    (done, lane) = (0, 0);
                    cursor.advance();
                }
            });
        });
        if let Some(divisor) = self.divisor {
            let finish = |total: f64| {
                if self.takes_root { (total / divisor).sqrt() } else { total / divisor }
            };
            totals.iter_mut().for_each(|total| *total = A::from_f64(finish(total.to_f64())));
        }
        cast(cpu.isa, View { dtype: A::DTYPE, bytes: bytemuck::cast_slice(totals) }, output);
        Ok(outcome)
    }
}

/// Where the totals of the current slab are.
struct Cursor<'a> {
    outer: &'a [(usize, bool)],
    place: SmallVec<[usize; 5]>,
    kept: usize,
    base: usize,
}

impl Cursor<'_> {
    fn advance(&mut self) {
        let mut stride = self.kept;
        for (index, &(extent, reduced)) in self.place.iter_mut().zip(self.outer).rev() {
            let step = if reduced { 0 } else { stride };
            (*index, self.base) = (*index + 1, self.base + step);
            if *index < extent {
                return;
            }
            (*index, self.base) = (0, self.base - extent * step);
            stride *= if reduced { 1 } else { extent };
        }
    }
}
