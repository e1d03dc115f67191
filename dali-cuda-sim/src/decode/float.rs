//! Floating-point arithmetic. The `.approx` instructions get the best answer the host has.

use std::num::FpCategory;

use super::Opcode;
use super::formula::{Formula, binary, ternary, unary, with_float};
use super::rounding::{Rounding, from_half, to_half};
use crate::ptx::Type;

pub(super) fn formula(opcode: &mut Opcode, ty: Type) -> Option<Formula> {
    let (name, sign) = (opcode.name, 1 << (ty.bits - 1));
    let rounding = opcode.take_as(Rounding::parse).unwrap_or(Rounding::Nearest);
    let (ftz, saturated) = (opcode.take("ftz"), opcode.take("sat"));
    opcode.take_any(&["approx", "full"]);
    let common = (rounding, ftz, saturated) == (Rounding::Nearest, false, false);
    Some(match name {
        "add" if common => with_float!(ty, T => binary(|a: T, b: T| a + b))?,
        "sub" if common => with_float!(ty, T => binary(|a: T, b: T| a - b))?,
        "mul" if common => with_float!(ty, T => binary(|a: T, b: T| a * b))?,
        "div" if common => with_float!(ty, T => binary(|a: T, b: T| a / b))?,
        "fma" | "mad" if common => with_float!(ty, T => ternary(T::mul_add))?,
        "abs" if common => unary(move |a: u64| a & !sign),
        "neg" if common => unary(move |a: u64| a ^ sign),
        "copysign" => binary(move |from: u64, to: u64| from & sign | to & !sign),
        "testp" => {
            let classes = opcode.take_as(classes)?;
            with_float!(ty, T => unary(move |a: T| classes.contains(&a.classify())))?
        }
        _ if ty.bits == 16 => return None,
        _ => {
            let (arity, function) = general(opcode)?;
            let format = Format { bits: ty.bits, ftz };
            let scalar = move |a, b, c| {
                let value = function(rounding, [a, b, c].map(|bits| format.read(bits)));
                format.write(if saturated { saturate(value) } else { value }, rounding)
            };
            Formula { arity, ..ternary(scalar) }
        }
    })
}

type General = fn(Rounding, [f64; 3]) -> f64;

/// The arity and the function of an instruction in double precision. Rounding such a result again,
/// to single precision, gives what one rounding would.
fn general(opcode: &mut Opcode) -> Option<(usize, General)> {
    let (name, single) = (opcode.name, opcode.types.last()?.bits == 32);
    Some(match name {
        "add" => (2, |mode, [a, b, _]| mode.fma(a, 1.0, b)),
        "sub" => (2, |mode, [a, b, _]| mode.fma(a, 1.0, -b)),
        "mul" => (2, |mode, [a, b, _]| mode.multiply(a, b)),
        "div" => (2, |mode, [a, b, _]| mode.divide(a, b)),
        // The one exception: two roundings to nearest can differ from one.
        "fma" | "mad" if single => (3, |mode, [a, b, c]| match mode {
            Rounding::Nearest => (a as f32).mul_add(b as f32, c as f32).into(),
            _ => mode.fma(a, b, c),
        }),
        "fma" | "mad" => (3, |mode, [a, b, c]| mode.fma(a, b, c)),
        "min" | "max" if opcode.take("NaN") => match opcode.name {
            "min" => (2, |_, [a, b, _]| if a.is_nan() || b.is_nan() { a + b } else { min(a, b) }),
            _ => (2, |_, [a, b, _]| if a.is_nan() || b.is_nan() { a + b } else { -min(-a, -b) }),
        },
        "min" => (2, |_, [a, b, _]| min(a, b)),
        "max" => (2, |_, [a, b, _]| -min(-a, -b)),
        "abs" => (1, |_, [a, ..]| a.abs()),
        "neg" => (1, |_, [a, ..]| -a),
        "rcp" => (1, |mode, [a, ..]| mode.divide(1.0, a)),
        "sqrt" => (1, |mode, [a, ..]| mode.sqrt(a)),
        "rsqrt" => (1, |_, [a, ..]| a.sqrt().recip()),
        "ex2" => (1, |_, [a, ..]| a.exp2()),
        "lg2" => (1, |_, [a, ..]| a.log2()),
        "sin" => (1, |_, [a, ..]| a.sin()),
        "cos" => (1, |_, [a, ..]| a.cos()),
        "tanh" => (1, |_, [a, ..]| a.tanh()),
        _ => return None,
    })
}

/// Ignores a NaN, and puts -0 below +0.
fn min(a: f64, b: f64) -> f64 {
    if a == b { f64::from_bits(a.to_bits() | b.to_bits()) } else { a.min(b) }
}

fn classes(test: &str) -> Option<&'static [FpCategory]> {
    use FpCategory::{Infinite, Nan, Normal, Subnormal, Zero};
    Some(match test {
        "finite" => &[Normal, Subnormal, Zero],
        "infinite" => &[Infinite],
        "number" => &[Normal, Subnormal, Zero, Infinite],
        "notanumber" => &[Nan],
        "normal" => &[Normal, Zero],
        "subnormal" => &[Subnormal],
        _ => return None,
    })
}

/// Clamps to the unit interval, and takes NaN to 0.
pub(super) fn saturate(value: f64) -> f64 {
    if value > 0.0 { value.min(1.0) } else { 0.0 }
}

/// Takes what is subnormal in single precision to zero.
pub(super) fn flush(value: f64) -> f64 {
    if value.abs() < f32::MIN_POSITIVE.into() { 0f64.copysign(value) } else { value }
}

/// How floats of any width get into and out of registers.
#[derive(Clone, Copy)]
pub(super) struct Format {
    pub bits: u32,
    /// Applies to single precision only.
    pub ftz: bool,
}

impl Format {
    #[inline]
    pub fn read(self, register: u64) -> f64 {
        match self.bits {
            16 => from_half(register as u16),
            32 if self.ftz => flush(f32::from_bits(register as u32).into()),
            32 => f32::from_bits(register as u32).into(),
            _ => f64::from_bits(register),
        }
    }

    #[inline]
    pub fn write(self, value: f64, rounding: Rounding) -> u64 {
        use super::formula::Scalar;
        let single = || match rounding {
            Rounding::Nearest => value as f32,
            _ => rounding.narrow(value, 32) as f32,
        };
        match self.bits {
            16 => to_half(rounding.narrow(value, 16)).into(),
            32 if self.ftz => (flush(single().into()) as f32).to_register(),
            32 => single().to_register(),
            _ => value.to_bits(),
        }
    }
}
