//! The element-wise operators.

use std::sync::LazyLock;

use dali_core::__internal::Planner;
use dali_core::__macro_support::{Abilities, Field, describe_operator, erase};
use dali_core::{
    DType, Declaration, Error, IntoOp, Layout, Node, Op, Plan, Result, Sample, Schema, Tensor,
};
use dali_kernels::math::expression;

use super::fused::{Action, Formula, broadcast};

macro_rules! declare_functions {
    ($($variant:ident $name:literal $method:ident $inputs:literal $class:ident $doc:literal;)*) => {
        /// The element-wise operators, which pipeline files call `math.add` and so on. Rust's own
        /// operators and the methods of [`Math`](crate::Math) are shorter ways to use them.
        ///
        /// Inputs broadcast as in NumPy. A float wins over any integer, a wider type over a narrower
        /// one, and a mix of signs takes the signed type that holds both, up to `int64`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum Function {
            $(#[doc = $doc] $variant,)*
        }

        impl Function {
            /// Every function.
            pub const ALL: &'static [Self] = &[$(Self::$variant),*];

            fn kernel(self) -> expression::Function {
                [$(expression::Function::$variant),*][self as usize]
            }
        }

        static SCHEMAS: LazyLock<Vec<Schema>> = LazyLock::new(|| {
            vec![$(describe_operator([concat!("math.", $name), concat!("Function::", stringify!($variant)), module_path!()], &[$doc], ($inputs..=$inputs, Some(1)), Vec::new())),*]
        });
    };
}
dali_kernels::functions!(declare_functions);

impl Declaration for Function {
    fn schema(&self) -> &'static Schema {
        &SCHEMAS[*self as usize]
    }

    fn fields(&self) -> Vec<&dyn Field> {
        Vec::new()
    }

    fn fields_mut(&mut self) -> Vec<&mut dyn Field> {
        Vec::new()
    }
}

impl IntoOp for Function {
    type Outputs = Node;

    fn into_op(self) -> Op {
        erase::per_sample(self, Abilities::NONE.with_gpu().with_analysis())
    }
}

impl Planner for Function {
    type Execution = Formula;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Formula>> {
        let inputs = sample.inputs();
        let types: smallvec::SmallVec<[DType; 3]> =
            inputs.iter().map(|input| input.dtype()).collect();
        let (dtype, shape) = (self.kernel().output_type(&types)?, broadcast(inputs)?);
        let formula = Formula {
            action: Action::Apply(self.kernel()),
            operands: inputs.iter().copied().cloned().collect(),
        };
        Ok(Plan::new(formula).output(dtype, &shape, layout(inputs, shape.len())?))
    }
}

/// That of the inputs that have all the axes.
fn layout(inputs: &[&Tensor], rank: usize) -> Result<Layout> {
    let mut named = inputs.iter().map(|input| input.layout()).filter(|layout| layout.len() == rank);
    let first = named.next().unwrap_or_default();
    match named.find(|&other| other != first) {
        Some(other) => Err(Error::input(format!(
            "the inputs have the layouts {first} and {other}, which differ"
        ))),
        None => Ok(first),
    }
}
