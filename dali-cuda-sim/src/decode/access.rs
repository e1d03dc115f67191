//! Instructions that touch memory or convert addresses.

use std::slice;

use super::float::Format;
use super::formula::{unary, with_integer};
use super::rounding::Rounding;
use super::{Decoder, Opcode, Symbol, exactly, result_and_sources, unknown};
use crate::error::{Result, ensure, error};
use crate::kernel::{Op, Place, SINK, Space, Update};
use crate::ptx::{Class, Operand, Type};

impl Decoder<'_> {
    pub(super) fn load(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result {
        let ([results, address], ty) = (exactly(operands)?, opcode.ty()?);
        let from = self.place(opcode, address)?;
        let results = elements(opcode, results)?.iter().map(|result| self.result(result));
        let results = results.collect::<Result<Vec<_>>>()?;
        self.emit(Op::Load { from, results: results.clone() });
        // The register may be wider than the type.
        if ty.class == Class::Signed && ty.bits < 64 {
            for result in results {
                let extend = with_integer!(ty, T => unary(|value: T| value)).ok_or_else(unknown)?;
                self.compute(result, extend, &[result])?;
            }
        }
        Ok(())
    }

    pub(super) fn store(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result {
        let [address, values] = exactly(operands)?;
        let to = self.place(opcode, address)?;
        let values = self.sources(elements(opcode, values)?, opcode.ty()?)?;
        self.emit(Op::Store { to, values });
        Ok(())
    }

    pub(super) fn atomic(&mut self, opcode: &mut Opcode, mut operands: &[Operand]) -> Result {
        let (ty, mut result) = (opcode.ty()?, SINK);
        if opcode.name == "atom" {
            let (first, rest) = result_and_sources(operands)?;
            (result, operands) = (self.result(first)?, rest);
        }
        let (address, values) = result_and_sources(operands)?;
        let (at, values) = (self.place(opcode, address)?, self.sources(values, ty)?);
        let (update, operands): (Update, _) = if opcode.take("cas") {
            let swap =
                move |old, expected, new| if ty.integer(old ^ expected) == 0 { new } else { old };
            (Box::new(swap), *exactly(&values)?)
        } else {
            let &[value] = exactly(&values)?;
            let ftz = at.space != Space::Shared;
            (opcode.take_as(|name| update(name, ty, ftz)).ok_or_else(unknown)?, [value, SINK])
        };
        self.emit(Op::Atomic { at, result, operands, update });
        Ok(())
    }

    pub(super) fn convert_address(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result {
        let [result, address] = exactly(operands)?;
        let (result, address) = (self.result(result)?, self.source(address, Type::U64)?);
        let window = opcode.take_space().window();
        let offset = if opcode.take("to") { window.wrapping_neg() } else { window };
        self.compute(result, unary(move |address: u64| address.wrapping_add(offset)), &[address])
    }

    fn place(&mut self, opcode: &mut Opcode, operand: &Operand) -> Result<Place> {
        opcode.take_hints();
        let (mut space, element_bytes) = (opcode.take_space(), opcode.ty()?.bytes());
        ensure!(element_bytes > 0, InvalidPtx, "a predicate cannot be in memory");
        let Operand::Address(address) = operand else {
            return Err(error!(InvalidPtx, "expected an address, not {operand:?}"));
        };
        let (base, offset) = match **address {
            Operand::Name(name, offset) => {
                if let Symbol::Variable(home, _) = self.symbols.find(name)? {
                    space = home;
                }
                (self.symbols.value(name)?, offset)
            }
            _ => (self.source(address, Type::U64)?, 0),
        };
        Ok(Place { space, base, offset, element_bytes })
    }
}

/// The operands of a vector access, or the one of a scalar access.
fn elements<'a, 'b>(opcode: &mut Opcode, operand: &'a Operand<'b>) -> Result<&'a [Operand<'b>]> {
    let elements = match operand {
        Operand::List(elements) => elements,
        scalar => slice::from_ref(scalar),
    };
    let count =
        opcode.take_any(&["v2", "v4"]).map_or(1, |vector| if vector == "v2" { 2 } else { 4 });
    ensure!(elements.len() == count, InvalidPtx, "expected {count} elements");
    ensure!(count * opcode.ty()?.bytes() <= 16, InvalidPtx, "an access has at most 16 bytes");
    Ok(elements)
}

/// How `atom` and `red` combine a value with another. A single-precision sum is flushed
/// to zero in global memory but not in shared memory, hence `ftz`.
fn update(name: &str, ty: Type, ftz: bool) -> Option<Update> {
    let (number, format) = (move |bits| ty.integer(bits), Format { bits: ty.bits, ftz });
    Some(match name {
        "add" if ty.class == Class::Float => Box::new(move |a, b, _| {
            format.write(format.read(a) + format.read(b), Rounding::Nearest)
        }),
        _ if ty.class == Class::Float => return None,
        "add" => Box::new(|old, value, _| old.wrapping_add(value)),
        "min" => Box::new(move |old, value, _| number(old).min(number(value)) as u64),
        "max" => Box::new(move |old, value, _| number(old).max(number(value)) as u64),
        "and" => Box::new(|old, value, _| old & value),
        "or" => Box::new(|old, value, _| old | value),
        "xor" => Box::new(|old, value, _| old ^ value),
        "exch" => Box::new(|_, value, _| value),
        _ => return None,
    })
}
