//! `cvt`.

use super::Opcode;
use super::float::{Format, saturate};
use super::formula::{Formula, binary, ternary, unary, with_float, with_integer};
use super::rounding::Rounding;
use crate::ptx::{Class, Type};

pub(super) fn formula(opcode: &mut Opcode) -> Option<Formula> {
    let rounding = opcode.take_as(Rounding::parse);
    let to_integral = opcode.take_as(|modifier| Rounding::parse(modifier.strip_suffix('i')?));
    let (ftz, saturated) = (opcode.take("ftz"), opcode.take("sat"));
    let format = |ty: Type| Format { bits: ty.bits, ftz };
    let (to, from) = match *opcode.types.clone() {
        [from] if opcode.take("f16x2") => {
            let (from, rounding) = (format(from), rounding?);
            let half = move |bits| Format { bits: 16, ftz }.write(from.read(bits), rounding);
            return Some(binary(move |high, low| half(high) << 16 | half(low)));
        }
        [to, ..] if saturated && opcode.take("pack") => return Some(pack(to)),
        [to, from] => (to, from),
        _ => return None,
    };
    match (to.class == Class::Float, from.class == Class::Float) {
        (false, false) => between_integers(to, from, saturated),
        (false, true) => float_to_integer(to, format(from), to_integral?),
        (true, false) => integer_to_float(to, from, rounding?, saturated),
        (true, true) => {
            let (to, from) = (format(to), format(from));
            let rounding = if to.bits < from.bits { rounding? } else { Rounding::Nearest };
            Some(unary(move |bits| {
                let value = from.read(bits);
                let value = to_integral.map_or(value, |mode| mode.to_integral(value));
                to.write(if saturated { saturate(value) } else { value }, rounding)
            }))
        }
    }
}

fn between_integers(to: Type, from: Type, saturated: bool) -> Option<Formula> {
    if saturated {
        let (min, max) = to.limits();
        return Some(unary(move |bits| from.integer(bits).clamp(min, max) as u64));
    }
    with_integer!(from, F => with_integer!(to, T => unary(|value: F| value as T)))?
}

/// Always saturates.
fn float_to_integer(to: Type, from: Format, rounding: Rounding) -> Option<Formula> {
    let of_nan = if from.bits == 64 || to.bits == 64 { 1u64 << (to.bits - 1) } else { 0 };
    with_integer!(to, T => unary(move |bits| match from.read(bits) {
        value if value.is_nan() => of_nan as T,
        value if rounding == Rounding::Zero => value as T,
        value => rounding.to_integral(value) as T,
    }))
}

fn integer_to_float(to: Type, from: Type, rounding: Rounding, saturated: bool) -> Option<Formula> {
    if rounding == Rounding::Nearest && to.bits > 16 && !saturated {
        return with_integer!(from, F => with_float!(to, T => unary(|value: F| value as T)))?;
    }
    let format = Format { bits: to.bits, ftz: false };
    Some(unary(move |bits| {
        let exact = from.integer(bits);
        let value = rounding.correct(exact as f64, (exact - exact as f64 as i128) as f64);
        format.write(if saturated { saturate(value) } else { value }, rounding)
    }))
}

/// `cvt.pack.sat`: two clamped values, below the low bits of a third if there is room.
fn pack(to: Type) -> Formula {
    let (min, max) = to.limits();
    let field = move |value: i32| i128::from(value).clamp(min, max) as u64 & !(!0 << to.bits);
    let pair = move |high, low| field(high) << to.bits | field(low);
    match to.bits {
        8 => ternary(move |high, low, rest: u64| rest << 16 | pair(high, low)),
        _ => binary(pair),
    }
}
