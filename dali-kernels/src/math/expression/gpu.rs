#![allow(unsafe_code)]

use std::fmt::Write;

use dali_core::{Batch, Error, Kernel, Queue, Result};

use super::{Action, Expression, Function, Value, Walk};
use crate::gpu::{ELEMENTS, blocks, c_type, new_kernel, real_for};

pub(crate) const FUNCTIONS: &str = include_str!("expression.cuh");

/// Makes the error for a division by zero in a step.
pub type Blame = Box<dyn FnOnce(Value) -> Error + Send>;

/// Queues [`Expression::run`] for a batch on the GPU. The expressions have the same steps.
pub fn launch(
    queue: &mut Queue,
    expressions: &[Expression],
    output: &Batch,
    blame: Blame,
) -> Result<()> {
    let kernel = new_kernel("expression", &[ELEMENTS, FUNCTIONS, include_str!("expression.cu")]);
    let (kernel, tables) = specialise(kernel, queue, expressions, output, blame)?;
    let samples = expressions.iter().zip(output).zip(tables).map(|((expression, to), table)| {
        assert!(expression.len() == to.len() && expression.dtype() == to.dtype());
        ([table, to.address(), to.len() as u64], blocks(to.len(), 1))
    });
    // SAFETY: the kernel writes that many elements, and `read_strided` has checked what it reads.
    unsafe { queue.launch(kernel, 0, samples) }
}

/// Gives `kernel` the code of `evaluate`, and uploads each sample's table for it.
pub(crate) fn specialise(
    kernel: Kernel,
    queue: &mut Queue,
    expressions: &[Expression],
    samples: &Batch,
    blame: Blame,
) -> Result<(Kernel, Vec<u64>)> {
    let first = &expressions[0];
    let same_steps = |other: &Expression| {
        other
            .steps
            .iter()
            .map(|step| (&step.action, step.dtype))
            .eq(first.steps.iter().map(|step| (&step.action, step.dtype)))
    };
    assert!(expressions.iter().all(same_steps));
    let walks: Vec<Vec<Walk>> = (0..first.leaves.len())
        .map(|leaf| expressions.iter().map(|it| it.leaves[leaf].axes(&it.shape)).collect())
        .collect();
    let readers: Vec<Reader> = walks.iter().map(|walks| Reader::of(walks)).collect();
    let divides = first.steps.iter().any(|step| {
        matches!(step.action, Action::Apply(Function::Idiv | Function::Mod, _))
            && !step.dtype.is_float()
    });
    let record =
        if divides { queue.error_record(samples, |_, step| blame(step as Value))? } else { 0 };

    let mut words = Vec::new();
    for (sample, expression) in expressions.iter().enumerate() {
        words.extend([record, Queue::error_tag(sample)]);
        for ((leaf, walks), reader) in expression.leaves.iter().zip(&walks).zip(&readers) {
            words.push(leaf.tensor.address());
            let axes =
                walks[sample].iter().rev().chain(std::iter::repeat(&(1, 0))).take(reader.axes());
            words.extend(axes.flat_map(|&(extent, stride)| [extent as u64, stride as u64]));
        }
    }
    let (tables, stride) = (queue.table(&words)?, size_of_val(&words[..]) / expressions.len());
    let kernel = kernel
        .define("RESULT", c_type(first.dtype()))
        .define("STATEMENTS", statements(first, &readers));
    Ok((kernel, (0..expressions.len()).map(|sample| tables + (sample * stride) as u64).collect()))
}

/// How one input is read in every sample of the batch.
#[derive(Clone, Copy)]
enum Reader {
    Whole,
    Scalar,
    Walked(usize),
}

impl Reader {
    fn of(walks: &[Walk]) -> Self {
        let all = |stride| {
            walks.iter().all(|walk| walk.len() <= 1 && walk.iter().all(|axis| axis.1 == stride))
        };
        match () {
            () if all(0) => Self::Scalar,
            () if all(1) => Self::Whole,
            () => Self::Walked(walks.iter().map(Walk::len).max().unwrap_or(0)),
        }
    }

    fn axes(self) -> usize {
        if let Self::Walked(axes) = self { axes } else { 0 }
    }
}

fn statements(expression: &Expression, readers: &[Reader]) -> String {
    let mut code = String::new();
    for (value, step) in expression.steps.iter().enumerate() {
        let dtype = c_type(step.dtype);
        let result = match &step.action {
            &Action::Read(leaf) => {
                let at =
                    2 + readers[..leaf].iter().map(|reader| 1 + 2 * reader.axes()).sum::<usize>();
                match readers[leaf] {
                    Reader::Whole => format!("inputs.whole<{dtype}>({at})"),
                    Reader::Scalar => format!("inputs.scalar<{dtype}>({at})"),
                    Reader::Walked(axes) => format!("inputs.walked<{dtype},{axes}>({at})"),
                }
            }
            &Action::Cast(operand) => {
                let from = expression.steps[operand].dtype;
                format!(
                    "Conversion<{dtype},{},{}>::of(v{operand})",
                    c_type(real_for(from)),
                    c_type(from)
                )
            }
            Action::Promote(operand) => format!("typed<{dtype}>(plain(v{operand}))"),
            Action::Apply(function, operands) => {
                let mut operands: Vec<String> =
                    operands.iter().map(|operand| format!("plain(v{operand})")).collect();
                if matches!(function, Function::Idiv | Function::Mod) && !step.dtype.is_float() {
                    operands[1] = format!("inputs.divisor({},{value})", operands[1]);
                }
                format!("typed<{dtype}>(do_{}({}))", function.name(), operands.join(","))
            }
        };
        _ = write!(code, "const {dtype} v{value}={result};");
    }
    format!("{code}return v{};", expression.steps.len() - 1)
}
