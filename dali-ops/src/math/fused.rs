//! The fusion of arithmetic: a formula is left undone, and becomes part of its reader's.

use std::sync::Arc;

use dali_core::__internal::{Deferred, Execution, Facts, Fusion, Work};
use dali_core::{Batch, DType, Error, GpuBatch, Queue, Result, Sample, Tensor, TensorMut};
use dali_kernels::Cpu;
use dali_kernels::math::expression::{
    self, Axes, Blame, DivisionByZero, Expression, Function, Value,
};
use smallvec::SmallVec;

pub(crate) const ARITHMETIC: Fusion =
    Fusion { remark: "one pass over the elements", is_on_gpu_too: true };

/// One operator's work on its inputs, which may be deferred formulas themselves.
#[derive(Clone)]
pub struct Formula {
    pub(crate) action: Action,
    pub(crate) operands: SmallVec<[Tensor; 3]>,
}

#[derive(Clone, Copy)]
pub(crate) enum Action {
    Apply(Function),
    Cast(DType),
}

/// An expression, and for each of its steps the operator that deferred it.
pub struct FusedExpression {
    pub(crate) expression: Expression,
    owners: Vec<Option<Arc<Deferred>>>,
}

impl FusedExpression {
    pub fn new(shape: &[usize]) -> Self {
        Self { expression: Expression::new(shape), owners: Vec::new() }
    }

    pub fn of(formula: &Formula, shape: &[usize]) -> Self {
        let mut built = Self::new(shape);
        built.add(formula, &mut Vec::new());
        built
    }

    /// The value of an input.
    pub fn input(&mut self, tensor: &Tensor) -> Value {
        self.operand(tensor, &mut Vec::new())
    }

    fn add(&mut self, formula: &Formula, known: &mut Vec<(*const Deferred, Value)>) -> Value {
        let operands: SmallVec<[Value; 3]> =
            formula.operands.iter().map(|operand| self.operand(operand, known)).collect();
        match formula.action {
            Action::Apply(function) => self.expression.apply(function, &operands),
            Action::Cast(dtype) => self.expression.cast(operands[0], dtype),
        }
    }

    fn operand(&mut self, tensor: &Tensor, known: &mut Vec<(*const Deferred, Value)>) -> Value {
        let Some(deferred) = Deferred::of(tensor) else {
            return self.expression.read(tensor, tensor.shape());
        };
        if let Some(&(_, value)) = known.iter().find(|(other, _)| *other == Arc::as_ptr(deferred)) {
            return value;
        }
        let value = self.add(deferred.work().expect("only formulas are accepted"), known);
        self.owners.resize(self.expression.step_count(), None);
        self.owners[value].get_or_insert_with(|| deferred.clone());
        known.push((Arc::as_ptr(deferred), value));
        value
    }

    pub fn blame(&self) -> Blame {
        let owners = self.owners.clone();
        Box::new(move |step| {
            let error = Error::input("an integer is divided by zero");
            match owners.get(step) {
                Some(Some(owner)) => {
                    owner.on_its_behalf(|| Err::<(), _>(error)).expect_err("it is an error")
                }
                _ => error,
            }
        })
    }

    pub fn explain(&self, outcome: std::result::Result<(), DivisionByZero>) -> Result<()> {
        outcome.map_err(|DivisionByZero(step)| self.blame()(step))
    }

    pub fn run(&self, sample: &Sample<'_>, output: &mut TensorMut) -> Result<()> {
        self.explain(self.expression.run(&Cpu::new(sample.limits())?, output.into())?)
    }

    pub fn launch_all(queue: &mut Queue, all: Vec<Self>, output: &Batch) -> Result<()> {
        let blame = all[0].blame();
        let all: Vec<_> = all.into_iter().map(|built| built.expression).collect();
        expression::launch(queue, &all, output, blame)
    }
}

/// The shape that `inputs` broadcast to: axes pair up from the last, and an extent of 1 repeats.
pub(super) fn broadcast(inputs: &[&Tensor]) -> Result<Axes> {
    let mut shape = Axes::from_elem(1, inputs.iter().map(|input| input.rank()).max().unwrap_or(0));
    for input in inputs {
        for (common, &extent) in shape
            .iter_mut()
            .rev()
            .zip(input.shape().iter().rev())
            .filter(|&(_, &extent)| extent != 1)
        {
            if ![1, extent].contains(&std::mem::replace(common, extent)) {
                let shapes: Vec<String> =
                    inputs.iter().map(|input| format!("{:?}", input.shape())).collect();
                return Err(Error::input(format!(
                    "the shapes {} do not broadcast: from the last axis on, extents must be equal or 1",
                    shapes.join(" and ")
                )));
            }
        }
    }
    Ok(shape)
}

impl Execution for Formula {
    type Details = Self;

    const FACTS: Facts = Facts {
        offers: Some(ARITHMETIC),
        accepts: Some(ARITHMETIC),
        accepts_all_inputs: true,
        ..Facts::NONE
    };

    fn execute(formula: Self, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        let output = &mut outputs[0];
        let Some(input) = formula.plain_cast() else {
            return FusedExpression::of(&formula, output.shape()).run(sample, output);
        };
        dali_kernels::tensors::cast::cast(
            dali_kernels::Isa::selected()?,
            input.try_into()?,
            output.into(),
        );
        Ok(())
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, Self>) -> Result<()> {
        let (formulas, output) = (batch.details.iter(), &batch.outputs[0]);
        if let Some(inputs) =
            formulas.clone().map(|it| it.plain_cast().cloned()).collect::<Option<Vec<_>>>()
        {
            return dali_kernels::tensors::cast::launch(queue, &Batch::new(inputs)?, output);
        }
        let all =
            formulas.zip(output).map(|(formula, to)| FusedExpression::of(formula, to.shape()));
        FusedExpression::launch_all(queue, all.collect(), output)
    }

    fn defer(formula: &Self, _: &Sample<'_>, _: DType) -> Option<Work> {
        Some(Box::new(formula.clone()))
    }
}

impl Formula {
    /// A cast of data needs no expression.
    fn plain_cast(&self) -> Option<&Tensor> {
        Some(&self.operands[0])
            .filter(|input| matches!(self.action, Action::Cast(_)) && Deferred::of(input).is_none())
    }
}

impl Execution for FusedExpression {
    type Details = Self;

    fn execute(built: Self, sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        built.run(sample, &mut outputs[0])
    }

    fn launch(queue: &mut Queue, batch: GpuBatch<'_, Self>) -> Result<()> {
        Self::launch_all(queue, batch.details, &batch.outputs[0])
    }
}
