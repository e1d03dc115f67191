//! Each function over one block. The loops are plain enough for the compiler to vectorise, and the
//! commonest types get the machine's widest instructions.

use bytemuck::Pod;
use dali_core::DType;

use super::Function::{self, *};
use super::function::Class;
use crate::simd::dispatch;
use crate::{Isa, View, ViewMut};

/// Evaluates `$body` with `$type` as the Rust type of an integer or a bool.
macro_rules! with_integer {
    ($dtype:expr, $type:ident => $body:expr) => {
        with_integer!(@arms $dtype, $type, $body, U16 u16, U32 u32, U64 u64, I8 i8, I16 i16, I32 i32, I64 i64)
    };
    (@arms $dtype:expr, $type:ident, $body:expr, $($variant:ident $rust:ty),*) => {
        match $dtype {
            $(DType::$variant => { type $type = $rust; $body })*
            _ => { type $type = u8; $body }
        }
    };
}

/// `None` if an integer is divided by zero.
pub(super) fn apply(
    isa: Isa,
    function: Function,
    operands: &[View<'_>],
    output: &mut [u8],
) -> Option<()> {
    let bytes = [0, 1, 2].map(|place| operands[place.min(operands.len() - 1)].bytes);
    match (operands[0].dtype, operands[operands.len() - 1].dtype) {
        (DType::I64, DType::U64) => compare_signs::<i64, u64>(function, bytes, output),
        (DType::U64, DType::I64) => compare_signs::<u64, i64>(function, bytes, output),
        (DType::F32, _) if !is_library_call(function) => {
            dispatch!(isa, _simd => f32::apply(function, bytes, output))
        }
        (DType::F32, _) => f32::call_library(function, bytes, output),
        (DType::F64, _) if !is_library_call(function) => f64::apply(function, bytes, output),
        (DType::F64, _) => f64::call_library(function, bytes, output),
        (dtype, _) if matches!(function, Idiv | Mod | Pow) => {
            return with_integer!(dtype, T => T::divide(function, bytes, output));
        }
        (DType::I32, _) => dispatch!(isa, _simd => i32::apply(function, bytes, output)),
        (dtype, _) => with_integer!(dtype, T => T::apply(function, bytes, output)),
    }
    Some(())
}

pub(super) fn promote(input: View<'_>, output: ViewMut<'_>) {
    with_integer!(input.dtype, I => with_integer!(output.dtype, O => {
        #[allow(clippy::unnecessary_cast)]
        each([input.bytes; 3], output.bytes, |value: I, _: I, _| value as O);
    }));
}

fn is_library_call(function: Function) -> bool {
    let is_instruction = matches!(function, Div | Fabs | Floor | Ceil | Sqrt | Rsqrt);
    matches!(function, Mod | Pow) || (function.class() == Class::Real && !is_instruction)
}

/// Operands that a function does not have repeat its last.
type Operands<'a> = [&'a [u8]; 3];

#[inline(always)]
fn each<A: Pod, B: Pod, O: Pod>(
    [a, b, c]: Operands<'_>,
    output: &mut [u8],
    function: impl Fn(A, B, B) -> O,
) {
    let (a, b, c): (&[A], &[B], &[B]) =
        (bytemuck::cast_slice(a), bytemuck::cast_slice(b), bytemuck::cast_slice(c));
    let output: &mut [O] = bytemuck::cast_slice_mut(output);
    let (a, b, c) = (&a[..output.len()], &b[..output.len()], &c[..output.len()]);
    for (at, element) in output.iter_mut().enumerate() {
        *element = function(a[at], b[at], c[at]);
    }
}

fn compare_signs<A: Pod + Into<i128>, B: Pod + Into<i128>>(
    function: Function,
    operands: Operands<'_>,
    output: &mut [u8],
) {
    // What the comparison gives where `a` is less, equal and greater.
    let results = [
        matches!(function, Ne | Lt | Le),
        matches!(function, Eq | Le | Ge),
        matches!(function, Ne | Gt | Ge),
    ];
    each(operands, output, |a: A, b: B, _| {
        u8::from(results[(a.into().cmp(&b.into()) as i8 + 1) as usize])
    });
}

/// The functions that only compare.
#[inline(always)]
fn order<T: Pod + PartialOrd>(function: Function, operands: Operands<'_>, output: &mut [u8]) {
    let swapped = [operands[1], operands[0], operands[0]];
    match function {
        Eq => each(operands, output, |a: T, b: T, _| u8::from(a == b)),
        Ne => each(operands, output, |a: T, b: T, _| u8::from(a != b)),
        Lt | Gt => {
            each(if function == Lt { operands } else { swapped }, output, |a: T, b: T, _| {
                u8::from(a < b)
            })
        }
        Le | Ge => {
            each(if function == Le { operands } else { swapped }, output, |a: T, b: T, _| {
                u8::from(a <= b)
            })
        }
        Min => each(operands, output, |a: T, b: T, _| if a < b { a } else { b }),
        Max => each(operands, output, |a: T, b: T, _| if a > b { a } else { b }),
        Clamp => each(operands, output, |a: T, low: T, high: T| {
            let raised = if a < low { low } else { a };
            if raised > high { high } else { raised }
        }),
        _ => unreachable!("{function:?} does not take this type"),
    }
}

trait Integer {
    fn apply(function: Function, operands: Operands<'_>, output: &mut [u8]);
    fn divide(function: Function, operands: Operands<'_>, output: &mut [u8]) -> Option<()>;
}

macro_rules! integers {
    ($($type:ty),*) => {$(
        #[allow(unused_comparisons, clippy::absurd_extreme_comparisons)]
        impl Integer for $type {
            #[inline(always)]
            fn apply(function: Function, operands: Operands<'_>, output: &mut [u8]) {
                match function {
                    Add => each(operands, output, |a: Self, b: Self, _| a.wrapping_add(b)),
                    Sub => each(operands, output, |a: Self, b: Self, _| a.wrapping_sub(b)),
                    Mul => each(operands, output, |a: Self, b: Self, _| a.wrapping_mul(b)),
                    Neg => each(operands, output, |a: Self, _: Self, _| a.wrapping_neg()),
                    Abs => each(operands, output, |a: Self, _: Self, _| if a < 0 { a.wrapping_neg() } else { a }),
                    And => each(operands, output, |a: Self, b: Self, _| a & b),
                    Or => each(operands, output, |a: Self, b: Self, _| a | b),
                    Xor => each(operands, output, |a: Self, b: Self, _| a ^ b),
                    _ => order::<Self>(function, operands, output),
                }
            }

            /// Division, and the other function that has no vector form.
            fn divide(function: Function, operands: Operands<'_>, output: &mut [u8]) -> Option<()> {
                match function {
                    Pow => each(operands, output, |mut base: Self, mut power: Self, _| {
                        let mut result = Self::from(power >= 0);
                        while power > 0 {
                            result = if power & 1 == 1 { result.wrapping_mul(base) } else { result };
                            (base, power) = (base.wrapping_mul(base), power >> 1);
                        }
                        result
                    }),
                    _ if bytemuck::cast_slice::<u8, Self>(operands[1]).contains(&0) => return None,
                    Idiv => each(operands, output, |a: Self, b: Self, _| a.wrapping_div(b)),
                    _ => each(operands, output, |a: Self, b: Self, _| a.wrapping_rem(b)),
                }
                Some(())
            }
        }
    )*};
}
integers!(u8, u16, u32, u64, i8, i16, i32, i64);

trait Float {
    fn apply(function: Function, operands: Operands<'_>, output: &mut [u8]);
    fn call_library(function: Function, operands: Operands<'_>, output: &mut [u8]);
}

macro_rules! floats {
    ($($type:ty),*) => {$(
        impl Float for $type {
            #[inline(always)]
            fn apply(function: Function, operands: Operands<'_>, output: &mut [u8]) {
                match function {
                    Add => each(operands, output, |a: Self, b: Self, _| a + b),
                    Sub => each(operands, output, |a: Self, b: Self, _| a - b),
                    Mul => each(operands, output, |a: Self, b: Self, _| a * b),
                    Div | Idiv => each(operands, output, |a: Self, b: Self, _| a / b),
                    Neg => each(operands, output, |a: Self, _: Self, _| -a),
                    Abs | Fabs => each(operands, output, |a: Self, _: Self, _| a.abs()),
                    Floor => each(operands, output, |a: Self, _: Self, _| a.floor()),
                    Ceil => each(operands, output, |a: Self, _: Self, _| a.ceil()),
                    Sqrt => each(operands, output, |a: Self, _: Self, _| a.sqrt()),
                    Rsqrt => each(operands, output, |a: Self, _: Self, _| 1.0 / a.sqrt()),
                    _ => order::<Self>(function, operands, output),
                }
            }

            fn call_library(function: Function, operands: Operands<'_>, output: &mut [u8]) {
                let call: fn(Self, Self) -> Self = match function {
                    Mod => |a, b| a % b,
                    Pow | Fpow => Self::powf,
                    Atan2 => Self::atan2,
                    Cbrt => |a, _| a.cbrt(),
                    Exp => |a, _| a.exp(),
                    Log => |a, _| a.ln(),
                    Log2 => |a, _| a.log2(),
                    Log10 => |a, _| a.log10(),
                    Sin => |a, _| a.sin(),
                    Cos => |a, _| a.cos(),
                    Tan => |a, _| a.tan(),
                    Asin => |a, _| a.asin(),
                    Acos => |a, _| a.acos(),
                    Atan => |a, _| a.atan(),
                    Sinh => |a, _| a.sinh(),
                    Cosh => |a, _| a.cosh(),
                    Tanh => |a, _| a.tanh(),
                    // In single precision, the standard library's formulas overflow or cancel.
                    Asinh => |a, _| f64::from(a).asinh() as Self,
                    Acosh => |a, _| f64::from(a).acosh() as Self,
                    _ => |a, _| f64::from(a).atanh() as Self,
                };
                each(operands, output, |a: Self, b: Self, _| call(a, b));
            }
        }
    )*};
}
floats!(f32, f64);
