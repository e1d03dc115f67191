//! What can be an operator's input.

use ndarray::{ArrayBase, Data, Dimension};

use crate::{Batch, Element, Node, Result, Tensor};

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
