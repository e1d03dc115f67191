//! Evaluation on the CPU: every step over one small block, and then the next block.

use std::ops::Range;

use dali_core::__internal::in_parallel;
use dali_core::{DType, Result};
use smallvec::SmallVec;

use super::tail::{self, Link, Other};
use super::{Action, DivisionByZero, Expression, Function, Value, Walk, loops, reading};
use crate::scratch::Scratch;
use crate::simd::{Ahead, Stores, dispatch};
use crate::tensors::cast::cast;
use crate::{Cpu, Isa, View, ViewMut};

/// The elements in a block: whole cache lines, and whole pixels of up to 4 channels.
const BLOCK: usize = 768;
const _: () = assert!(BLOCK.is_multiple_of(tail::GROUP));
/// A sample with more elements than this is shared between threads.
const SHARED_ELEMENTS: usize = 4 << 20;

const LONGEST_TAIL: usize = 12;

type Outcome = std::result::Result<(), DivisionByZero>;

/// Where a step's block is.
#[derive(Clone, Copy)]
enum Home<'a> {
    /// In its input, which has the result's shape.
    Input(&'a [u8]),
    /// In the register with this number.
    Register(usize),
}

pub(crate) struct Evaluator<'a> {
    isa: Isa,
    expression: &'a Expression,
    homes: Vec<Home<'a>>,
    /// The steps whose block is the same every time, and those that must be run for each.
    fixed: Vec<Value>,
    varying: Vec<Value>,
    /// Whether each step's elements are all the same.
    scalars: Vec<bool>,
    registers: Scratch<u8>,
    register_len: usize,
    inputs: Vec<(&'a [u8], Walk)>,
}

impl Expression {
    /// Writes the result into `output`, unless an integer is divided by zero.
    pub fn run(&self, cpu: &Cpu, output: ViewMut<'_>) -> Result<Outcome> {
        assert!(output.dtype == self.dtype() && output.len() == self.len());
        let stores = Stores::for_rows(&output, BLOCK);
        self.write(cpu, 0..self.len(), output.bytes, stores)
    }

    fn write(
        &self,
        cpu: &Cpu,
        range: Range<usize>,
        output: &mut [u8],
        stores: Stores,
    ) -> Result<Outcome> {
        let size = self.dtype().size();
        if range.len() > SHARED_ELEMENTS && in_parallel(rayon::current_num_threads) > 1 {
            let middle = range.start + range.len() / 2 / BLOCK * BLOCK;
            let (first, second) = output.split_at_mut((middle - range.start) * size);
            let (first, second) = in_parallel(|| {
                rayon::join(
                    || self.write(cpu, range.start..middle, first, stores),
                    || self.write(cpu, middle..range.end, second, stores),
                )
            });
            return Ok(first?.and(second?));
        }
        let outcome = Evaluator::new(cpu, self)?.write(range, output, stores);
        stores.finish();
        Ok(outcome)
    }
}

impl<'a> Evaluator<'a> {
    pub fn new(cpu: &Cpu, expression: &'a Expression) -> Result<Self> {
        let Expression { shape, steps, leaves } = expression;
        let inputs = leaves
            .iter()
            .map(|leaf| Ok((leaf.tensor.bytes()?, leaf.axes(shape))))
            .collect::<Result<Vec<_>>>()?;
        let mut last_use: Vec<Value> = vec![usize::MAX; steps.len()];
        for (value, step) in steps.iter().enumerate() {
            step.action.operands().iter().for_each(|&operand| last_use[operand] = value);
        }
        let (mut homes, mut fixed, mut varying) =
            (Vec::with_capacity(steps.len()), Vec::new(), Vec::new());
        let (mut idle, mut count, mut scalars) = (Vec::new(), 0, Vec::with_capacity(steps.len()));
        for (value, step) in steps.iter().enumerate() {
            scalars.push(match step.action {
                Action::Read(leaf) => matches!(inputs[leaf].1[..], [] | [(_, 0)]),
                _ => step.action.operands().iter().all(|&operand| scalars[operand]),
            });
            let repeats = match step.action {
                Action::Read(leaf) => match &inputs[leaf].1[..] {
                    [(_, 1)] => {
                        homes.push(Home::Input(inputs[leaf].0));
                        continue;
                    }
                    [] => true,
                    [(_, 0), inner @ ..] => {
                        BLOCK.is_multiple_of(inner.iter().map(|(extent, _)| extent).product())
                    }
                    _ => false,
                },
                _ => step.action.operands().iter().all(|operand| fixed.contains(operand)),
            };
            // Few registers stay in the first-level cache, so one is used again after its last reader.
            let reused = if repeats { None } else { idle.pop() };
            homes.push(Home::Register(reused.unwrap_or(count)));
            count += usize::from(reused.is_none());
            if repeats { &mut fixed } else { &mut varying }.push(value);
            for &operand in step
                .action
                .operands()
                .iter()
                .filter(|&&operand| last_use[operand] == value && !fixed.contains(&operand))
            {
                if let Home::Register(register) = homes[operand]
                    && !idle.contains(&register)
                {
                    idle.push(register);
                }
            }
        }
        let widest = steps.iter().map(|step| step.dtype.size()).max().unwrap_or(1);
        let register_len = BLOCK.min(expression.len().next_multiple_of(64)) * widest;
        let registers = Scratch::new(&[count, register_len], &cpu.limits)?;
        Ok(Self {
            isa: cpu.isa,
            expression,
            homes,
            fixed,
            varying,
            scalars,
            registers,
            register_len,
            inputs,
        })
    }

    /// Gives the result's elements in `range`, which starts at a block, to `take` in blocks.
    pub fn for_each(&mut self, range: Range<usize>, take: &mut dyn FnMut(&[u8])) -> Outcome {
        for first in range.clone().step_by(BLOCK) {
            let block = first..range.end.min(first + BLOCK);
            self.run_steps(block.clone(), first == range.start, self.varying.len())?;
            take(self.bytes_of(self.homes.len() - 1, block));
        }
        Ok(())
    }

    fn write(&mut self, range: Range<usize>, output: &mut [u8], stores: Stores) -> Outcome {
        let (isa, size, tail) = (self.isa, self.expression.dtype().size(), self.tail_start());
        // A tail that reads only inputs and scalars needs no blocks.
        let is_all_tail = tail == 0
            && !self.varying.is_empty()
            && self.fixed.iter().all(|&value| self.scalars[value]);
        let whole = if is_all_tail { range.len() / BLOCK * BLOCK } else { 0 };
        let (bulk, output) = output.split_at_mut(whole * size);
        if whole > 0 {
            self.run_steps(range.start..range.start + BLOCK, true, 0)?;
            let bulk = bytemuck::cast_slice_mut(bulk);
            self.run_tail(0, range.start..range.start + whole, bulk, stores);
        }
        let range = range.start + whole..range.end;
        for (first, output) in range.clone().step_by(BLOCK).zip(output.chunks_mut(BLOCK * size)) {
            let block = first..range.end.min(first + BLOCK);
            let count =
                if block.len().is_multiple_of(tail::GROUP) { tail } else { self.varying.len() };
            self.run_steps(block.clone(), first == range.start, count)?;
            if count < self.varying.len() {
                self.run_tail(count, block, bytemuck::cast_slice_mut(output), stores);
            } else {
                let result = self.bytes_of(self.homes.len() - 1, block);
                dispatch!(isa, simd => stores.copy(simd, result, output));
            }
        }
        Ok(())
    }

    /// Runs the first `count` of the varying steps, and on a first block the fixed ones.
    fn run_steps(&mut self, block: Range<usize>, is_first: bool, count: usize) -> Outcome {
        for place in 0..if is_first { self.fixed.len() } else { 0 } {
            self.run_step(self.fixed[place], block.clone())?;
        }
        for place in 0..count {
            self.fetch_ahead(block.end, place, count);
            self.run_step(self.varying[place], block.clone())?;
        }
        Ok(())
    }

    fn bytes_of(&self, value: Value, block: Range<usize>) -> &[u8] {
        let size = self.expression.steps[value].dtype.size();
        match self.homes[value] {
            Home::Input(bytes) => &bytes[block.start * size..block.end * size],
            Home::Register(register) => {
                &self.registers[register * self.register_len..][..block.len() * size]
            }
        }
    }

    /// The function and operands of a step that a tail can have.
    fn arithmetic(&self, value: Value) -> Option<(Function, [Value; 2])> {
        let step = &self.expression.steps[value];
        let Action::Apply(function, operands) = &step.action else { return None };
        (step.dtype == DType::F32 && tail::takes(*function))
            .then(|| (*function, [operands[0], operands[1]]))
    }

    /// The place among the varying steps where the longest tail starts.
    fn tail_start(&self) -> usize {
        let is_tail = |&start: &usize| {
            let steps = &self.varying[start..];
            // A value in the tail is in no register, so only the next step may read it, and once.
            steps.last() == Some(&(self.homes.len() - 1))
                && steps.iter().enumerate().all(|(place, &value)| {
                    self.arithmetic(value).is_some_and(|(_, operands)| {
                        let inner = operands.iter().filter(|operand| steps.contains(operand));
                        inner.eq(&steps[place.saturating_sub(1)..place])
                    })
                })
        };
        let len = self.varying.len();
        (len.saturating_sub(LONGEST_TAIL)..len).find(is_tail).unwrap_or(len)
    }

    fn run_tail(&self, start: usize, block: Range<usize>, output: &mut [f32], stores: Stores) {
        let reals = |value| -> &[f32] { bytemuck::cast_slice(self.bytes_of(value, block.clone())) };
        let operands = |value| self.arithmetic(value).expect("it is in the tail");
        let [a, b] = operands(self.varying[start]).1;
        let first = if self.scalars[a] { b } else { a };
        let mut previous = first;
        let link = |&value: &Value| {
            let (function, [a, b]) = operands(value);
            let swapped = std::mem::replace(&mut previous, value) != a;
            let other = if swapped { a } else { b };
            let other = if self.scalars[other] {
                Other::Scalar(bytemuck::pod_read_unaligned(self.bytes_of(other, 0..1)))
            } else {
                Other::Elements(reals(other))
            };
            Link { function, swapped, other }
        };
        let links: SmallVec<[Link<'_>; LONGEST_TAIL]> =
            self.varying[start..].iter().map(link).collect();
        let ahead = match self.homes[first] {
            Home::Input(bytes) => {
                let after = |element: usize| bytes.len().min((element + BLOCK) * 4);
                &bytes[after(block.start)..after(block.end)]
            }
            Home::Register(_) => &[],
        };
        dispatch!(self.isa, simd => tail::run(simd, reals(first), &links, output, stores, ahead));
    }

    /// Asks for one step's share of the inputs' next block.
    fn fetch_ahead(&self, next: usize, place: usize, count: usize) {
        let share = BLOCK.div_ceil(count).next_multiple_of(64);
        for (home, step) in self.homes.iter().zip(&self.expression.steps) {
            if let Home::Input(bytes) = home {
                let (start, size) = (next + place * share, step.dtype.size());
                Ahead::new(bytes.get(start * size..(start + share) * size).unwrap_or_default(), 1)
                    .fetch();
            }
        }
    }

    fn run_step(&mut self, value: Value, block: Range<usize>) -> Outcome {
        let (steps, len) = (&self.expression.steps, self.register_len);
        let Home::Register(own) = self.homes[value] else { unreachable!("an input needs no step") };
        let (before, rest) = self.registers.split_at_mut(own * len);
        let (target, after) = rest.split_at_mut(len);
        let dtype = steps[value].dtype;
        let target = &mut target[..block.len() * dtype.size()];
        let view = |&value: &Value| {
            let (dtype, size) = (steps[value].dtype, steps[value].dtype.size());
            let bytes = match self.homes[value] {
                Home::Input(bytes) => &bytes[block.start * size..],
                Home::Register(register) if register < own => &before[register * len..],
                Home::Register(register) => &after[(register - own - 1) * len..],
            };
            View { dtype, bytes: &bytes[..block.len() * size] }
        };
        match &steps[value].action {
            Action::Read(leaf) => reading::gather(
                self.inputs[*leaf].0,
                dtype.size(),
                &self.inputs[*leaf].1,
                block.start,
                target,
            ),
            Action::Cast(operand) => {
                cast(self.isa, view(operand), ViewMut::new(dtype, target));
            }
            Action::Promote(operand) => loops::promote(view(operand), ViewMut::new(dtype, target)),
            Action::Apply(function, operands) => {
                let operands: SmallVec<[View<'_>; 3]> = operands.iter().map(view).collect();
                return loops::apply(self.isa, *function, &operands, target)
                    .ok_or(DivisionByZero(value));
            }
        }
        Ok(())
    }
}

impl Action {
    fn operands(&self) -> &[Value] {
        match self {
            Self::Read(_) => &[],
            Self::Cast(operand) | Self::Promote(operand) => std::slice::from_ref(operand),
            Self::Apply(_, operands) => operands,
        }
    }
}
