//! Lifts a function of scalars to a loop over a warp, which the compiler can vectorise.

use crate::kernel::{Lanewise, WARP};

pub(super) struct Formula {
    pub arity: usize,
    pub function: Lanewise,
}

/// A value that lives in the low bits of a register.
pub(super) trait Scalar: Copy + 'static {
    fn from_register(bits: u64) -> Self;
    fn to_register(self) -> u64;
}

macro_rules! scalars {
    ($($type:ty: $bits:ident => $from:expr, $value:ident => $to:expr;)*) => {$(
        impl Scalar for $type {
            #[inline(always)]
            fn from_register($bits: u64) -> Self {
                $from
            }

            #[inline(always)]
            fn to_register(self) -> u64 {
                let $value = self;
                $to
            }
        }
    )*};
    ($($integer:ty),*) => {
        scalars!($($integer: bits => bits as _, value => value as _;)*);
    };
}

// Signed results are sign-extended, as `ld` and `cvt` need when the register is wider than the type.
scalars!(u8, i8, u16, i16, u32, i32, u64, i64);
scalars! {
    bool: bits => bits & 1 != 0, value => value.into();
    // The hardware gives every single-precision NaN result the same bits.
    f32: bits => f32::from_bits(bits as u32),
        value => if value.is_nan() { 0x7fff_ffff } else { value.to_bits().into() };
    f64: bits => f64::from_bits(bits), value => value.to_bits();
}

macro_rules! lift {
    ($name:ident, $arity:literal, $($source:ident $index:literal),*) => {
        pub(super) fn $name<$($source: Scalar,)* R: Scalar>(
            scalar: impl Fn($($source),*) -> R + Send + Sync + 'static,
        ) -> Formula {
            let function: Lanewise = Box::new(move |sources, result| {
                for lane in 0..WARP {
                    result[lane] = scalar($($source::from_register(sources[$index][lane])),*).to_register();
                }
            });
            Formula { arity: $arity, function }
        }
    };
}

lift!(unary, 1, A 0);
lift!(binary, 2, A 0, B 1);
lift!(ternary, 3, A 0, B 1, C 2);
lift!(quaternary, 4, A 0, B 1, C 2, D 3);

/// Evaluates `$body` with `$T` standing for the Rust type of an integer type.
macro_rules! with_integer {
    ($ty:expr, $T:ident => $body:expr) => {
        with_integer!($ty, $T => $body; 8 u8 i8, 16 u16 i16, 32 u32 i32, 64 u64 i64)
    };
    ($ty:expr, $T:ident => $body:expr; $($bits:literal $unsigned:ident $signed:ident),*) => {
        match ($ty.class, $ty.bits) {
            $(($crate::ptx::Class::Unsigned, $bits) => {
                type $T = $unsigned;
                Some($body)
            }
            ($crate::ptx::Class::Signed, $bits) => {
                type $T = $signed;
                Some($body)
            })*
            _ => None,
        }
    };
}

/// Evaluates `$body` with `$T` standing for `f32` or `f64`.
macro_rules! with_float {
    ($ty:expr, $T:ident => $body:expr) => {
        match ($ty.class, $ty.bits) {
            ($crate::ptx::Class::Float, 32) => {
                type $T = f32;
                Some($body)
            }
            ($crate::ptx::Class::Float, 64) => {
                type $T = f64;
                Some($body)
            }
            _ => None,
        }
    };
}

pub(super) use {with_float, with_integer};
