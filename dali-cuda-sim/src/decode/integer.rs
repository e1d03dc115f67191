//! Integer, bit and predicate arithmetic. Inactive lanes hold anything, so nothing here may panic.

use super::Opcode;
use super::formula::{Formula, binary, quaternary, ternary, unary, with_integer};
use crate::ptx::{Class, Type};

pub(super) fn formula(opcode: &mut Opcode, ty: Type) -> Option<Formula> {
    let (name, bits) = (opcode.name, ty.bits);
    Some(match name {
        "add" | "sub" if bits == 32 && ty.class == Class::Signed && opcode.take("sat") => {
            binary(if opcode.name == "add" { i32::saturating_add } else { i32::saturating_sub })
        }
        // The low bits of these results do not depend on the width.
        "add" => binary(u64::wrapping_add),
        "sub" => binary(u64::wrapping_sub),
        "neg" => unary(u64::wrapping_neg),
        "and" => binary(|a: u64, b: u64| a & b),
        "or" => binary(|a: u64, b: u64| a | b),
        "xor" => binary(|a: u64, b: u64| a ^ b),
        "not" => unary(|a: u64| !a),
        "shl" => binary(u64::unbounded_shl),

        "abs" => unary(move |a| ty.integer(a).unsigned_abs() as u64),
        "shr" => with_integer!(ty, T => binary(T::unbounded_shr))?,
        "min" => with_integer!(ty, T => binary(T::min))?,
        "max" => with_integer!(ty, T => binary(T::max))?,
        // PTX leaves division by zero to the machine.
        "div" => {
            with_integer!(ty, T => binary(|a: T, b| if b == 0 { !0 } else { a.wrapping_div(b) }))?
        }
        "rem" => {
            with_integer!(ty, T => binary(|a: T, b| if b == 0 { !0 } else { a.wrapping_rem(b) }))?
        }
        "mul" => product(opcode, ty)?,
        "mad" => Formula { arity: 3, ..multiply::<true>(opcode, ty)? },
        "dp4a" => {
            let [left, right] = [opcode.types[0], ty].map(|ty| Type { bits: 8, ..ty });
            ternary(move |a: u64, b: u64, sum: u32| {
                let products =
                    [0, 8, 16, 24].map(|at| left.integer(a >> at) * right.integer(b >> at));
                sum.wrapping_add(products.iter().sum::<i128>() as u32)
            })
        }

        "popc" => with_integer!(ty, T => unary(T::count_ones))?,
        "clz" => with_integer!(ty, T => unary(T::leading_zeros))?,
        "brev" => with_integer!(ty, T => unary(T::reverse_bits))?,
        "bfind" => {
            let as_shift = opcode.take("shiftamt");
            unary(move |a| match ty.integer(a).max(!ty.integer(a)).checked_ilog2() {
                Some(position) if as_shift => bits - 1 - position,
                position => position.unwrap_or(u32::MAX),
            })
        }
        "bfe" => ternary(move |a, start: u8, len: u8| match u32::from(len).min(bits) {
            0 => 0,
            len => Type { bits: len, ..ty }.integer((ty.integer(a) >> start.min(64)) as u64) as u64,
        }),
        "bfi" => quaternary(|field: u64, base: u64, start: u8, len: u8| {
            let mask = (!u64::MAX.unbounded_shl(len.into())).unbounded_shl(start.into());
            base & !mask | field.unbounded_shl(start.into()) & mask
        }),
        "shf" => {
            let left = opcode.take_any(&["l", "r"])? == "l";
            let clamp = opcode.take_any(&["clamp", "wrap"])? == "clamp";
            ternary(move |low, high, by: u32| {
                let (both, by) = (join(low, high), if clamp { by.min(32) } else { by % 32 });
                if left { both << by >> 32 } else { both >> by }
            })
        }
        "prmt" => ternary(permute_bytes),
        _ => return None,
    })
}

pub(super) fn product(opcode: &mut Opcode, ty: Type) -> Option<Formula> {
    Some(Formula { arity: 2, ..multiply::<false>(opcode, ty)? })
}

fn multiply<const ADD: bool>(opcode: &mut Opcode, ty: Type) -> Option<Formula> {
    let plus = |product: u64, addend: u64| if ADD { product.wrapping_add(addend) } else { product };
    match opcode.take_any(&["lo", "hi", "wide"])? {
        "lo" => with_integer!(ty, T => ternary(move |a: T, b, c| plus(a.wrapping_mul(b) as _, c))),
        "hi" => with_integer!(ty, T => ternary(move |a: T, b: T, c| {
            plus((i128::from(a).wrapping_mul(b.into()) >> T::BITS) as u64, c)
        })),
        _ => with_integer!(ty, T => ternary(move |a: T, b: T, c| {
            plus(i64::from(a).wrapping_mul(b.into()) as u64, c)
        }); 16 u16 i16, 32 u32 i32),
    }
}

fn join(low: u32, high: u32) -> u64 {
    u64::from(high) << 32 | u64::from(low)
}

/// Each nibble of `selectors` picks one of eight bytes, or with its top bit that byte's sign.
fn permute_bytes(low: u32, high: u32, selectors: u32) -> u32 {
    u32::from_le_bytes([0, 4, 8, 12].map(|at| {
        let selector = selectors >> at;
        let byte = (join(low, high) >> (8 * (selector & 7))) as u8;
        if selector & 8 != 0 { (byte as i8 >> 7) as u8 } else { byte }
    }))
}
