//! What can be an operator's input, and arithmetic on nodes and batches.

use std::ops::{Add, BitAnd, BitOr, BitXor, Div, Mul, Neg, Rem, Sub};

use ndarray::{ArrayBase, Data, Dimension};

use crate::operator::builtin;
use crate::{Batch, Eager, Element, Node, Result, Tensor};

/// An operator's input: a [`Node`], a [`Batch`] in an eager call, or a constant.
///
/// A constant is a number, a [`Tensor`], an ndarray, or bytes such as an encoded file's. An `f64`
/// becomes `float32`, as a literal does in DALI; `Tensor::scalar` keeps its type.
#[derive(Clone, Debug)]
pub struct Operand(pub(crate) Kind);

#[derive(Clone, Debug)]
pub(crate) enum Kind {
    Node(Node),
    Batch(Batch),
    Constant(Result<Tensor>),
}

/// Anything that becomes an [`Operand`].
pub trait IntoOperand {
    /// Erases the type, so that nodes and constants fit in one list.
    fn into_operand(self) -> Operand;
}

macro_rules! operands {
    (@each $generics:tt $value:ident $kind:expr; $($type:ty),+) => {$(operands!(@one $generics $value $kind; $type);)+};
    (@one [$($generics:tt)*] $value:ident $kind:expr; $type:ty) => {
        impl<$($generics)*> IntoOperand for $type {
            fn into_operand(self) -> Operand {
                let $value = self;
                Operand($kind)
            }
        }
    };
}

operands!(@each [] operand operand.0; Operand);
operands!(@each [] node Kind::Node(node.to_owned()); Node, &Node);
operands!(@each [] batch Kind::Batch(batch.to_owned()); Batch, &Batch);
operands!(@each [] tensor Kind::Constant(Ok(tensor.to_owned())); Tensor, &Tensor);
operands!(@each [] number Kind::Constant(Ok(Tensor::scalar(number))); bool, u8, u16, u32, u64, i8, i16, i32, i64, f32, crate::f16);
operands!(@each [] number Kind::Constant(Ok(Tensor::scalar(number as f32))); f64);
operands!(@each [] bytes Kind::Constant(Tensor::new(&[bytes.len()], AsRef::<[u8]>::as_ref(&bytes))); &[u8], Vec<u8>, &Vec<u8>);
operands!(@each [const N: usize] bytes Kind::Constant(Tensor::new(&[N], bytes)); &[u8; N]);
operands!(@each [T: Element, S: Data<Elem = T>, D: Dimension] array Kind::Constant(Tensor::from_array(&array.view())); ArrayBase<S, D>, &ArrayBase<S, D>);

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
