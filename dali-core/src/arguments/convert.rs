//! What the setters of operators accept.

use std::path::{Path, PathBuf};

use super::{Arg, Binding, Seed};
use crate::{Batch, DType, Element, Node, Tensor};

/// A value that a setter accepts for a field of type `F`.
///
/// Any Rust number serves as a number and any integer as an integer. One value, an array, a slice
/// or a `Vec` serves as a list. An [`Arg`] also takes a [`Node`] or a [`Batch`], and a
/// [`Tensor`] or an ndarray as a constant.
pub trait IntoArg<F> {
    #[doc(hidden)]
    fn into_arg(self) -> F;
}

impl<T> From<T> for Arg<T> {
    fn from(constant: T) -> Self {
        Self::with(Some(constant), None)
    }
}

#[doc(hidden)]
#[macro_export]
macro_rules! __accept_constant {
    ($target:ty: $($source:ty)|+, $convert:expr) => {$(
        impl $crate::IntoArg<$target> for $source {
            fn into_arg(self) -> $target {
                let convert: fn($source) -> $target = $convert;
                convert(self)
            }
        }
        $crate::__accept_constant!(@wrapped $source, $target, Option<$target>, |value| Some(value));
        $crate::__accept_constant!(@wrapped $source, $target, $crate::Arg<$target>, |value| value.into());
        $crate::__accept_constant!(@wrapped $source, $target, Vec<$target>, |value| vec![value]);
        $crate::__accept_constant!(@wrapped $source, $target, Option<Vec<$target>>, |value| Some(vec![value]));
        $crate::__accept_constant!(@wrapped $source, $target, $crate::Arg<Vec<$target>>, |value| vec![value].into());
    )+};
    (@wrapped $source:ty, $target:ty, $field:ty, $wrap:expr) => {
        impl $crate::IntoArg<$field> for $source {
            fn into_arg(self) -> $field {
                let wrap: fn($target) -> $field = $wrap;
                wrap($crate::IntoArg::<$target>::into_arg(self))
            }
        }
    };
}

__accept_constant!(f32: f32, |number| number);
__accept_constant!(f32: f64 | i32 | i64 | u32 | u64 | usize, |number| number as f32);
__accept_constant!(i64: i32 | i64 | u32, i64::from);
__accept_constant!(i64: u64 | usize, |number| number.try_into().unwrap_or(i64::MAX));
__accept_constant!(bool: bool, |flag| flag);
__accept_constant!(char: char, |name| name);
__accept_constant!(DType: DType, |dtype| dtype);
__accept_constant!(String: &str | String | &String, |text| text.to_owned());
__accept_constant!(PathBuf: &str | String | &String | &Path | PathBuf | &PathBuf, |path| Path::new(&path).to_owned());

macro_rules! accept_lists {
    ($([$($generics:tt)*] $list:ty;)*) => {$(
        impl<T, U: IntoArg<T> + Clone, $($generics)*> IntoArg<Vec<T>> for $list {
            fn into_arg(self) -> Vec<T> {
                self.iter().cloned().map(U::into_arg).collect()
            }
        }
        impl<T, U: IntoArg<T> + Clone, $($generics)*> IntoArg<Option<Vec<T>>> for $list {
            fn into_arg(self) -> Option<Vec<T>> {
                Some(IntoArg::<Vec<T>>::into_arg(self))
            }
        }
        impl<T, U: IntoArg<T> + Clone, $($generics)*> IntoArg<Arg<Vec<T>>> for $list {
            fn into_arg(self) -> Arg<Vec<T>> {
                IntoArg::<Vec<T>>::into_arg(self).into()
            }
        }
    )*};
}

accept_lists! {
    [const N: usize] [U; N];
    [] Vec<U>;
    [] &Vec<U>;
    [] &[U];
}

macro_rules! accept_per_sample {
    ($($source:ty => $variant:ident,)*) => {$(
        impl<T> IntoArg<Arg<T>> for $source {
            fn into_arg(self) -> Arg<T> {
                Arg::with(None, Some(Binding::$variant(self.to_owned())))
            }
        }
    )*};
}

accept_per_sample! {
    Node => Node,
    &Node => Node,
    Batch => Batch,
    &Batch => Batch,
}

impl<T> IntoArg<Arg<T>> for Tensor {
    fn into_arg(self) -> Arg<T> {
        Arg::with(None, Some(Binding::Constant(Ok(self))))
    }
}

impl<T, E: Element, D: ndarray::Dimension> IntoArg<Arg<T>> for &ndarray::Array<E, D> {
    fn into_arg(self) -> Arg<T> {
        Arg::with(None, Some(Binding::Constant(Tensor::from_array(self))))
    }
}

macro_rules! accept_seeds {
    ($($source:ty),*) => {$(
        impl IntoArg<Seed> for $source {
            fn into_arg(self) -> Seed {
                Seed(u64::try_from(self as i128).ok())
            }
        }
    )*};
}

accept_seeds!(i32, i64, u32, u64, usize);
