//! The twelve element types.

use std::fmt;
use std::str::FromStr;

use bytemuck::{CheckedBitPattern, NoUninit};
use half::f16;

use crate::spelling::unknown_name;
use crate::{Error, Result};

mod sealed {
    pub trait Sealed {}
}

/// A Rust type that a tensor can hold. There is one for each [`DType`].
pub trait Element:
    sealed::Sealed
    + NoUninit
    + CheckedBitPattern
    + Default
    + PartialOrd
    + fmt::Debug
    + Send
    + Sync
    + 'static
{
    /// The run-time name of this type.
    const DTYPE: DType;

    /// The value as an `f64`. 64-bit integers past 2^53 are rounded.
    fn to_f64(self) -> f64;

    /// The nearest value of this type. Halves round away from zero, integers saturate, NaN becomes
    /// integer 0, and what does not round to 0 is `true`.
    fn from_f64(value: f64) -> Self;
}

macro_rules! element_types {
    ($($variant:ident $name:literal $type:ty, $to_f64:expr, $from_f64:expr;)*) => {
        /// The type of a tensor's elements. It prints and parses as NumPy's name for it.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        pub enum DType {
            $(#[doc = concat!("`", $name, "`")] $variant,)*
        }

        impl DType {
            /// Every type.
            pub const ALL: &'static [DType] = &[$(Self::$variant),*];

            /// NumPy's name for the type.
            pub const fn name(self) -> &'static str {
                match self { $(Self::$variant => $name,)* }
            }

            /// The bytes in one element.
            pub const fn size(self) -> usize {
                match self { $(Self::$variant => size_of::<$type>(),)* }
            }
        }

        $(
            impl sealed::Sealed for $type {}
            impl Element for $type {
                const DTYPE: DType = DType::$variant;
                #[inline]
                fn to_f64(self) -> f64 { $to_f64(self) }
                #[inline]
                fn from_f64(value: f64) -> Self { $from_f64(value) }
            }
        )*
    };
}

element_types! {
    Bool "bool" bool, f64::from, |x: f64| x.round() != 0.0;
    U8 "uint8" u8, f64::from, |x: f64| x.round() as u8;
    U16 "uint16" u16, f64::from, |x: f64| x.round() as u16;
    U32 "uint32" u32, f64::from, |x: f64| x.round() as u32;
    U64 "uint64" u64, |x| x as f64, |x: f64| x.round() as u64;
    I8 "int8" i8, f64::from, |x: f64| x.round() as i8;
    I16 "int16" i16, f64::from, |x: f64| x.round() as i16;
    I32 "int32" i32, f64::from, |x: f64| x.round() as i32;
    I64 "int64" i64, |x| x as f64, |x: f64| x.round() as i64;
    F16 "float16" f16, f64::from, |x: f64| f16::from_f32(past_half_ties(x as f32));
    F32 "float32" f32, f64::from, |x: f64| x as f32;
    F64 "float64" f64, f64::from, f64::from;
}

/// Sets the last bit, so that rounding to `f16` meets no tie and halves go away from zero.
#[doc(hidden)]
#[inline]
pub fn past_half_ties(value: f32) -> f32 {
    f32::from_bits(value.to_bits() | u32::from(value.is_finite()))
}

/// Evaluates an expression with a type alias bound to the [`Element`] of a run-time [`DType`].
///
/// ```
/// use dali_core::{DType, with_element};
/// assert_eq!(with_element!(DType::I16, T => size_of::<T>()), 2);
/// ```
#[macro_export]
macro_rules! with_element {
    ($dtype:expr, $alias:ident => $body:expr) => {
        $crate::with_element!(@arms $dtype, $alias, $body, Bool bool, U8 u8, U16 u16, U32 u32, U64 u64,
            I8 i8, I16 i16, I32 i32, I64 i64, F16 $crate::f16, F32 f32, F64 f64)
    };
    (@arms $dtype:expr, $alias:ident, $body:expr, $($variant:ident $type:ty),*) => {
        match $dtype {
            $($crate::DType::$variant => { type $alias = $type; $body })*
            #[allow(unreachable_patterns)]
            _ => unreachable!("this macro lists every type"),
        }
    };
}

impl DType {
    /// Whether this is `float16`, `float32` or `float64`.
    pub const fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }
}

impl fmt::Display for DType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for DType {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self> {
        let found = Self::ALL.iter().copied().find(|dtype| dtype.name() == name);
        found.ok_or_else(|| {
            Error::argument(unknown_name("type", name, Self::ALL.iter().map(|dtype| dtype.name())))
        })
    }
}
