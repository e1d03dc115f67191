//! Evaluation on the CPU: every step over one small block, and then the next block.

use std::ops::Range;

use dali_core::Result;
use smallvec::SmallVec;

use super::{Action, DivisionByZero, Expression, Value, Walk, loops, reading};
use crate::cast::cast;
use crate::scratch::Scratch;
use crate::simd::{Ahead, Stores, dispatch};
use crate::{Cpu, Isa, View, ViewMut};

/// The elements in a block: whole cache lines, and whole pixels of up to 6 channels.
const BLOCK: usize = 960;
/// A sample with more elements than this is shared between threads.
const SHARED_ELEMENTS: usize = 4 << 20;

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
        if range.len() > SHARED_ELEMENTS && rayon::current_num_threads() > 1 {
            let middle = range.start + range.len() / 2 / BLOCK * BLOCK;
            let (first, second) = output.split_at_mut((middle - range.start) * size);
            let (first, second) = rayon::join(
                || self.write(cpu, range.start..middle, first, stores),
                || self.write(cpu, middle..range.end, second, stores),
            );
            return Ok(first?.and(second?));
        }
        let (mut blocks, isa) = (output.chunks_mut(BLOCK * size), cpu.isa);
        let outcome = Evaluator::new(cpu, self)?.for_each(range, &mut |block| {
            let target = blocks.next().expect("the output is as long");
            dispatch!(isa, simd => stores.copy(simd, block, target));
        });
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
        let (mut idle, mut count) = (Vec::new(), 0);
        for (value, step) in steps.iter().enumerate() {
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
            registers,
            register_len,
            inputs,
        })
    }

    /// Gives the result's elements in `range`, which starts at a block, to `take` in blocks.
    pub fn for_each(&mut self, range: Range<usize>, take: &mut dyn FnMut(&[u8])) -> Outcome {
        let (steps, result) = (&self.expression.steps, self.homes.len() - 1);
        for first in range.clone().step_by(BLOCK) {
            let block = first..range.end.min(first + BLOCK);
            if first == range.start {
                (0..self.fixed.len())
                    .try_for_each(|place| self.run_step(self.fixed[place], block.clone()))?;
            }
            for place in 0..self.varying.len() {
                self.fetch_ahead(block.end, place);
                self.run_step(self.varying[place], block.clone())?;
            }
            let size = steps[result].dtype.size();
            take(match self.homes[result] {
                Home::Input(bytes) => &bytes[block.start * size..block.end * size],
                Home::Register(register) => {
                    &self.registers[register * self.register_len..][..block.len() * size]
                }
            });
        }
        Ok(())
    }

    /// Asks for one step's share of the inputs' next block.
    fn fetch_ahead(&self, next: usize, place: usize) {
        let share = BLOCK.div_ceil(self.varying.len()).next_multiple_of(64);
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
