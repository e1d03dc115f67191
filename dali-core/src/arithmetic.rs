//! Arithmetic operators on nodes and batches.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Rem, Sub};

use crate::operator::builtin;
use crate::{Batch, Eager, IntoOperand, Node, Operand, Result};

#[track_caller]
fn wire<const N: usize>(name: &str, node: &Node, operands: [Operand; N]) -> Node {
    node.graph().apply(builtin(name), operands)
}

fn run<const N: usize>(name: &str, _: &Batch, operands: [Operand; N]) -> Result<Batch> {
    builtin(name).run(operands)
}

macro_rules! arithmetic {
    ($($trait:ident $method:ident $name:literal,)*) => {$(
        arithmetic!(@for $trait $method $name, wire, Node, Node, &Node);
        arithmetic!(@for $trait $method $name, run, Result<Batch>, Batch, &Batch);
    )*};
    (@for $trait:ident $method:ident $name:literal, $apply:ident, $output:ty, $($type:ty),*) => {$(
        impl<R: IntoOperand> $trait<R> for $type {
            type Output = $output;

            #[track_caller]
            fn $method(self, right: R) -> $output {
                $apply($name, &self, [self.to_owned().into_operand(), right.into_operand()])
            }
        }
        arithmetic!(@after $trait $method $name, $apply, $output, $type, i32, f64);
    )*};
    // With one type of each kind on the left, a literal there needs no suffix.
    (@after $trait:ident $method:ident $name:literal, $apply:ident, $output:ty, $type:ty, $($number:ty),*) => {$(
        impl $trait<$type> for $number {
            type Output = $output;

            #[track_caller]
            fn $method(self, right: $type) -> $output {
                $apply($name, &right, [self.into_operand(), right.to_owned().into_operand()])
            }
        }
    )*};
    (@neg $apply:ident, $output:ty, $($type:ty),*) => {$(
        impl Neg for $type {
            type Output = $output;

            #[track_caller]
            fn neg(self) -> $output {
                $apply("math.neg", &self, [self.to_owned().into_operand()])
            }
        }
    )*};
}

arithmetic! {
    Add add "math.add",
    Sub sub "math.sub",
    Mul mul "math.mul",
    Div div "math.div",
    Rem rem "math.mod",
    BitAnd bitand "math.and",
    BitOr bitor "math.or",
    BitXor bitxor "math.xor",
}
arithmetic!(@neg wire, Node, Node, &Node);
arithmetic!(@neg run, Result<Batch>, Batch, &Batch);
