//! The element-wise functions, and the types that they compute in.

use dali_core::{DType, Error, Result};

/// What a function takes and gives.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Class {
    /// Numbers, giving their common type.
    Number,
    /// As `Number`, and bools alone too.
    Product,
    /// Integers and bools.
    Bits,
    /// Any types, giving bool.
    Comparison,
    /// Numbers, giving a float.
    Real,
}

/// Calls `$then!` with each function: variant, name, method, inputs, class and meaning.
#[macro_export]
macro_rules! functions {
    ($then:ident) => {
        $then! {
            Add "add" add 2 Number "`a + b`. Integers wrap.";
            Sub "sub" sub 2 Number "`a - b`. Integers wrap.";
            Mul "mul" mul 2 Product "`a * b`. Integers wrap.";
            Div "div" div 2 Real "`a / b`, as a float.";
            Idiv "idiv" idiv 2 Number "`a / b` in their own type: integers round towards 0, and may not be divided by 0.";
            Mod "mod" rem 2 Number "The remainder of `a / b`, with the sign of `a`.";
            Neg "neg" neg 1 Number "`-a`. Integers wrap.";
            Eq "eq" equal 2 Comparison "`a == b`.";
            Ne "ne" not_equal 2 Comparison "`a != b`.";
            Lt "lt" less 2 Comparison "`a < b`.";
            Le "le" less_equal 2 Comparison "`a <= b`.";
            Gt "gt" greater 2 Comparison "`a > b`.";
            Ge "ge" greater_equal 2 Comparison "`a >= b`.";
            And "and" bitand 2 Bits "`a & b`.";
            Or "or" bitor 2 Bits "The bitwise or of `a` and `b`.";
            Xor "xor" bitxor 2 Bits "`a ^ b`.";
            Min "min" min 2 Number "`a` if it is less than `b`, and else `b`.";
            Max "max" max 2 Number "`a` if it is greater than `b`, and else `b`.";
            Clamp "clamp" clamp 3 Number "`a`, raised to `b` and then lowered to `c`.";
            Abs "abs" abs 1 Number "The absolute value, in the input's type.";
            Pow "pow" pow 2 Number "`a` to the power `b`, in their own type. For integers, a negative power gives 0.";
            Fpow "fpow" fpow 2 Real "`a` to the power `b`, as a float.";
            Atan2 "atan2" atan2 2 Real "The angle of the point with `y = a` and `x = b`.";
            Fabs "fabs" fabs 1 Real "The absolute value, as a float.";
            Floor "floor" floor 1 Real "Rounds down.";
            Ceil "ceil" ceil 1 Real "Rounds up.";
            Sqrt "sqrt" sqrt 1 Real "The square root.";
            Rsqrt "rsqrt" rsqrt 1 Real "1 over the square root.";
            Cbrt "cbrt" cbrt 1 Real "The cube root.";
            Exp "exp" exp 1 Real "The exponential function.";
            Log "log" log 1 Real "The natural logarithm.";
            Log2 "log2" log2 1 Real "The logarithm to base 2.";
            Log10 "log10" log10 1 Real "The logarithm to base 10.";
            Sin "sin" sin 1 Real "The sine.";
            Cos "cos" cos 1 Real "The cosine.";
            Tan "tan" tan 1 Real "The tangent.";
            Asin "asin" asin 1 Real "The inverse sine.";
            Acos "acos" acos 1 Real "The inverse cosine.";
            Atan "atan" atan 1 Real "The inverse tangent.";
            Sinh "sinh" sinh 1 Real "The hyperbolic sine.";
            Cosh "cosh" cosh 1 Real "The hyperbolic cosine.";
            Tanh "tanh" tanh 1 Real "The hyperbolic tangent.";
            Asinh "asinh" asinh 1 Real "The inverse hyperbolic sine.";
            Acosh "acosh" acosh 1 Real "The inverse hyperbolic cosine.";
            Atanh "atanh" atanh 1 Real "The inverse hyperbolic tangent.";
        }
    };
}

macro_rules! declare_functions {
    ($($variant:ident $name:literal $method:ident $inputs:literal $class:ident $doc:literal;)*) => {
        /// An element-wise function.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Function {
            $(#[doc = $doc] $variant,)*
        }

        impl Function {
            pub(super) fn name(self) -> &'static str {
                [$($name),*][self as usize]
            }

            pub(super) fn class(self) -> Class {
                [$(Class::$class),*][self as usize]
            }
        }
    };
}
functions!(declare_functions);

impl Function {
    /// The type of the result for operands of `types`.
    pub fn output_type(self, types: &[DType]) -> Result<DType> {
        let common = self.common_type(types);
        match self.class() {
            Class::Comparison => Ok(DType::Bool),
            Class::Bits if common.is_float() => Err(Error::input(format!(
                "the inputs must be integers or bools, but one is {common}"
            ))),
            Class::Number | Class::Real if types.iter().all(|&dtype| dtype == DType::Bool) => {
                Err(Error::input(
                    "the inputs are all bool, which only `*`, bit operations and comparisons take; cast one first",
                ))
            }
            _ => Ok(common),
        }
    }

    /// The type that the operands are converted to.
    pub(super) fn common_type(self, types: &[DType]) -> DType {
        let common = types.iter().copied().fold(DType::Bool, promote);
        if self.class() == Class::Real && !common.is_float() { DType::F32 } else { common }
    }
}

pub(crate) fn is_signed(dtype: DType) -> bool {
    matches!(dtype, DType::I8 | DType::I16 | DType::I32 | DType::I64)
}

/// A float wins over any integer, and a mix of signs takes the signed type that holds both.
fn promote(first: DType, second: DType) -> DType {
    let wider = if first.size() >= second.size() { first } else { second };
    match (first, second) {
        (DType::Bool, other) | (other, DType::Bool) => other,
        _ if first.is_float() != second.is_float() => {
            [first, second][usize::from(second.is_float())]
        }
        _ if is_signed(first) == is_signed(second) => wider,
        _ => {
            let size = |dtype: DType| dtype.size() * if is_signed(dtype) { 1 } else { 2 };
            [DType::I16, DType::I32, DType::I64]
                [size(first).max(size(second)).min(8).ilog2() as usize - 1]
        }
    }
}
