//! The comparisons of `setp` and `set`.

use super::Opcode;
use super::float::flush;
use super::formula::{Formula, Scalar, binary, with_float, with_integer};
use crate::ptx::{Class, Type};

pub(super) fn formula(opcode: &mut Opcode, ty: Type) -> Option<Formula> {
    if ty.class != Class::Float {
        let name =
            opcode.take_any(&["eq", "ne", "lt", "le", "gt", "ge", "lo", "ls", "hi", "hs"])?;
        return with_integer!(ty, T => compare(name, |value: T| value))?;
    }
    let name = opcode.take_any(&[
        "eq", "ne", "lt", "le", "gt", "ge", "equ", "neu", "ltu", "leu", "gtu", "geu", "num", "nan",
    ])?;
    if ty.bits == 32 && opcode.take("ftz") {
        return compare(name, |value: f32| flush(value.into()));
    }
    with_float!(ty, T => compare(name, |value: T| value))?
}

// A negated comparison is the point: it also holds when an operand is NaN.
#[allow(clippy::neg_cmp_op_on_partial_ord)]
fn compare<T: Scalar, K: PartialOrd>(
    name: &str,
    key: impl Fn(T) -> K + Send + Sync + 'static,
) -> Option<Formula> {
    Some(match name {
        "eq" => binary(move |a, b| key(a) == key(b)),
        "ne" => binary(move |a, b| (key(a) < key(b)) | (key(a) > key(b))),
        "lt" | "lo" => binary(move |a, b| key(a) < key(b)),
        "le" | "ls" => binary(move |a, b| key(a) <= key(b)),
        "gt" | "hi" => binary(move |a, b| key(a) > key(b)),
        "ge" | "hs" => binary(move |a, b| key(a) >= key(b)),
        "equ" => binary(move |a, b| !(key(a) < key(b)) & !(key(a) > key(b))),
        "neu" => binary(move |a, b| key(a) != key(b)),
        "ltu" => binary(move |a, b| !(key(a) >= key(b))),
        "leu" => binary(move |a, b| !(key(a) > key(b))),
        "gtu" => binary(move |a, b| !(key(a) <= key(b))),
        "geu" => binary(move |a, b| !(key(a) < key(b))),
        "num" => binary(move |a, b| key(a).partial_cmp(&key(b)).is_some()),
        "nan" => binary(move |a, b| key(a).partial_cmp(&key(b)).is_none()),
        _ => return None,
    })
}

pub(super) fn combiner(name: &str) -> Option<fn(bool, bool) -> bool> {
    match name {
        "and" => Some(|a, b| a & b),
        "or" => Some(|a, b| a | b),
        "xor" => Some(|a, b| a ^ b),
        _ => None,
    }
}
