//! Chains of element-wise functions with broadcasting, computed in one pass.

mod blocks;
mod function;
pub(crate) mod gpu;
mod loops;
mod reading;
mod tail;

use dali_core::{DType, Tensor};
use smallvec::SmallVec;

pub(crate) use blocks::Evaluator;
use function::Class;
pub use function::Function;
pub(crate) use function::is_signed;
pub use gpu::{Blame, launch};

/// The extents or strides of a sample's axes.
pub type Axes = SmallVec<[usize; 5]>;

/// An extent and a stride for each axis.
type Walk = SmallVec<[(usize, usize); 5]>;

/// A step's place in its expression.
pub type Value = usize;

/// The work on one sample. The last step is the result.
#[derive(Clone)]
pub struct Expression {
    shape: Axes,
    steps: Vec<Step>,
    leaves: Vec<Leaf>,
}

#[derive(Clone)]
struct Step {
    action: Action,
    dtype: DType,
}

#[derive(Clone, PartialEq)]
enum Action {
    Read(usize),
    /// Rounds and saturates.
    Cast(Value),
    /// To a type that holds the value, but for `uint64` to `int64`, which wraps.
    Promote(Value),
    /// Its operands have one type, but for a comparison of `int64` with `uint64`.
    Apply(Function, SmallVec<[Value; 3]>),
}

#[derive(Clone)]
struct Leaf {
    tensor: Tensor,
    /// The elements between neighbours along each axis of the result.
    strides: Axes,
}

/// An integer division by zero, in the step that has this value.
pub struct DivisionByZero(pub Value);

impl Expression {
    /// No steps yet, for a result of `shape`.
    pub fn new(shape: &[usize]) -> Self {
        Self { shape: shape.into(), steps: Vec::new(), leaves: Vec::new() }
    }

    /// Reads `tensor`, whose elements have `shape`, which broadcasts to the result's.
    pub fn read(&mut self, tensor: &Tensor, shape: &[usize]) -> Value {
        let (mut strides, mut stride) = (Axes::from_elem(0, self.shape.len()), 1);
        for (own, &extent) in strides.iter_mut().rev().zip(shape.iter().rev()) {
            *own = if extent == 1 { 0 } else { stride };
            stride *= extent;
        }
        self.read_strided(tensor, strides)
    }

    /// Reads `tensor` with these strides along the result's axes.
    pub fn read_strided(&mut self, tensor: &Tensor, strides: Axes) -> Value {
        let last: usize = self
            .shape
            .iter()
            .zip(&strides)
            .map(|(extent, stride)| extent.saturating_sub(1) * stride)
            .sum();
        assert!(strides.len() == self.shape.len() && (self.is_empty() || last < tensor.len()));
        self.leaves.push(Leaf { tensor: tensor.clone(), strides });
        self.push(Action::Read(self.leaves.len() - 1), tensor.dtype())
    }

    /// Converts as [`cast`](crate::tensors::cast::cast) does.
    pub fn cast(&mut self, value: Value, dtype: DType) -> Value {
        if self.steps[value].dtype == dtype { value } else { self.push(Action::Cast(value), dtype) }
    }

    /// Applies `function` to operands whose types [`Function::output_type`] has accepted.
    pub fn apply(&mut self, function: Function, operands: &[Value]) -> Value {
        let types: SmallVec<[DType; 3]> =
            operands.iter().map(|&value| self.steps[value].dtype).collect();
        let (common, compares) =
            (function.common_type(&types), function.class() == Class::Comparison);
        let computed = if common == DType::F16 { DType::F32 } else { common };
        let mut promote = |(&value, &own): (&Value, &DType)| match computed {
            _ if own == computed || (compares && own == DType::U64 && computed == DType::I64) => {
                value
            }
            _ if computed.is_float() => self.cast(value, computed),
            _ => self.push(Action::Promote(value), computed),
        };
        let operands = operands.iter().zip(&types).map(&mut promote).collect();
        let result = self
            .push(Action::Apply(function, operands), if compares { DType::Bool } else { computed });
        if compares { result } else { self.cast(result, common) }
    }

    /// The type of the result.
    pub fn dtype(&self) -> DType {
        self.steps[self.steps.len() - 1].dtype
    }

    /// The number of steps so far.
    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    pub(crate) fn shape(&self) -> &[usize] {
        &self.shape
    }

    pub(crate) fn len(&self) -> usize {
        self.shape.iter().product()
    }

    fn is_empty(&self) -> bool {
        self.shape.contains(&0)
    }

    fn push(&mut self, action: Action, dtype: DType) -> Value {
        self.steps.push(Step { action, dtype });
        self.steps.len() - 1
    }
}

impl Leaf {
    /// The extent and stride of each axis, with those joined that continue each other.
    fn axes(&self, shape: &[usize]) -> Walk {
        let mut axes = Walk::new();
        for (&extent, &stride) in
            shape.iter().zip(&self.strides).filter(|&(&extent, _)| extent != 1)
        {
            match axes.last_mut() {
                Some(outer) if outer.1 == extent * stride => *outer = (outer.0 * extent, stride),
                _ => axes.push((extent, stride)),
            }
        }
        axes
    }
}
