//! The functions that Rust has no operator for, as methods.

use dali_core::{Batch, Eager, IntoOperand, Node, Operand, Result};

use crate::Function;

macro_rules! method {
    (add $($rest:tt)*) => {};
    (sub $($rest:tt)*) => {};
    (mul $($rest:tt)*) => {};
    (div $($rest:tt)*) => {};
    (rem $($rest:tt)*) => {};
    (neg $($rest:tt)*) => {};
    (bitand $($rest:tt)*) => {};
    (bitor $($rest:tt)*) => {};
    (bitxor $($rest:tt)*) => {};
    ($method:ident 1 $($rest:tt)*) => { method!(@with [] $method $($rest)*); };
    ($method:ident 2 $($rest:tt)*) => { method!(@with [b] $method $($rest)*); };
    ($method:ident 3 $($rest:tt)*) => { method!(@with [b c] $method $($rest)*); };
    (@with [$($operand:ident)*] $method:ident $variant:ident $doc:literal) => {
        #[doc = $doc]
        #[track_caller]
        fn $method(&self $(, $operand: impl IntoOperand)*) -> Self::Output {
            self.with(Function::$variant, vec![$($operand.into_operand()),*])
        }
    };
}

macro_rules! declare_methods {
    ($($variant:ident $name:literal $method:ident $inputs:tt $class:ident $doc:literal;)*) => {
        /// Comparisons and functions on a [`Node`], or at once on a [`Batch`], which is `a`. See
        /// [`Function`] for shapes and types.
        ///
        /// ```
        /// # use dali_ops::prelude::*;
        /// let values = Batch::from_scalars([1.0f32, 9.0])?;
        /// assert_eq!((values.sqrt()? * 2)?.clamp(0, 5)?.to_scalars::<f32>()?, [2.0, 5.0]);
        /// # Ok::<(), Error>(())
        /// ```
        pub trait Math {
            /// A node for a node, and a result for a batch.
            type Output;

            #[doc(hidden)]
            #[track_caller]
            fn with(&self, function: Function, others: Vec<Operand>) -> Self::Output;

            $(method!($method $inputs $variant $doc);)*
        }
    };
}
dali_kernels::functions!(declare_methods);

impl Math for Node {
    type Output = Self;

    fn with(&self, function: Function, others: Vec<Operand>) -> Self {
        self.graph().apply(function, [self.into_operand()].into_iter().chain(others))
    }
}

impl Math for Batch {
    type Output = Result<Self>;

    fn with(&self, function: Function, mut others: Vec<Operand>) -> Result<Self> {
        others.insert(0, self.into_operand());
        function.run(others)
    }
}
