//! Instructions that compute registers from registers.

use super::formula::{binary, quaternary, ternary, unary};
use super::symbols::CARRY;
use super::{
    Decoder, Opcode, compare, convert, exactly, float, integer, result_and_sources, unknown,
};
use crate::error::{Result, ensure};
use crate::kernel::SINK;
use crate::ptx::{Class, Operand, Type};

impl Decoder<'_> {
    pub(super) fn arithmetic(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result {
        let ty = opcode.ty()?;
        let formula = match opcode.name {
            "cvt" => convert::formula(opcode),
            "selp" => Some(ternary(|a: u64, b: u64, first: bool| if first { a } else { b })),
            _ if ty.class == Class::Float => float::formula(opcode, ty),
            _ => integer::formula(opcode, ty),
        };
        let formula = formula.ok_or_else(unknown)?;
        let (result, sources) = result_and_sources(operands)?;
        let (result, sources) = (self.result(result)?, self.sources(sources, ty)?);
        self.compute(result, formula, &sources)
    }

    pub(super) fn mov(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result {
        let ty = opcode.ty()?;
        let part_type = |parts: &[Operand]| {
            ensure!(
                matches!(parts.len(), 2 | 4) && ty.bits >= 16,
                InvalidPtx,
                "expected 2 or 4 parts"
            );
            Ok(Type { class: Class::Unsigned, bits: ty.bits / parts.len() as u32 })
        };
        match exactly(operands)? {
            [Operand::List(parts), whole] => {
                let (bits, whole) = (part_type(parts)?.bits, self.source(whole, ty)?);
                for (index, part) in (0..).zip(parts) {
                    let part = self.result(part)?;
                    self.compute(part, unary(move |whole: u64| whole >> (index * bits)), &[whole])?;
                }
                Ok(())
            }
            [whole, Operand::List(parts)] => {
                let part = part_type(parts)?;
                let (whole, parts) = (self.result(whole)?, self.sources(parts, part)?);
                let join = move |low: u64, high: u64| low & !(!0 << part.bits) | high << part.bits;
                let formula = match parts.len() {
                    2 => binary(join),
                    _ => quaternary(move |a, b, c, d| join(a, join(b, join(c, d)))),
                };
                self.compute(whole, formula, &parts)
            }
            [result, source] => {
                let (result, source) = (self.result(result)?, self.source(source, ty)?);
                self.compute(result, unary(|bits: u64| bits), &[source])
            }
        }
    }

    /// `setp` and `set`.
    pub(super) fn comparison(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result {
        let ty = opcode.ty()?;
        let (results, sources) = result_and_sources(operands)?;
        let ([result, opposite], sources) =
            (self.result_pair(results)?, self.sources(sources, ty)?);
        let test = compare::formula(opcode, ty).ok_or_else(unknown)?;
        let combine = opcode.take_as(compare::combiner);
        let truth = match (opcode.name, opcode.types[0].class) {
            ("setp", _) => 1,
            (_, Class::Float) if opcode.types[0].bits == 32 => 1f32.to_bits().into(),
            (_, Class::Float) => return Err(unknown()),
            _ => u64::MAX,
        };
        if (combine.is_none(), opposite, truth) == (true, SINK, 1) {
            return self.compute(result, test, &sources);
        }
        let (compared, other, combine) = match (combine, &sources[..]) {
            (Some(combine), [compared @ .., other]) => (compared, *other, combine),
            (_, compared) => (compared, SINK, (|outcome, _| outcome) as _),
        };
        let outcome = self.temporary(test, compared)?;
        // A result may overwrite the predicate that it is combined with.
        let other = self.temporary(unary(|other: bool| other), &[other])?;
        for (result, negate) in [(opposite, true), (result, false)] {
            let value =
                move |outcome: bool, other| truth * u64::from(combine(outcome != negate, other));
            self.compute(result, binary(value), &[outcome, other])?;
        }
        Ok(())
    }

    /// `add`, `sub` and `mad` that read or write the carry flag.
    pub(super) fn with_carry(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result {
        let ty = opcode.ty()?;
        let (result, sources) = result_and_sources(operands)?;
        let (result, mut sources) = (self.result(result)?, self.sources(sources, ty)?);
        let name = opcode.name.trim_end_matches('c');
        let carry_in = if name == opcode.name { self.symbols.constant(0) } else { CARRY };
        let sign = match name {
            "add" => 1,
            "sub" => -1,
            "mad" => {
                let &[a, b, c] = exactly(&sources)?;
                let product = integer::product(opcode, ty).ok_or_else(unknown)?;
                sources = vec![self.temporary(product, &[a, b])?, c];
                1
            }
            _ => return Err(unknown()),
        };
        sources.push(carry_in);
        let word = Type { class: Class::Unsigned, ..ty };
        let exact =
            move |a, b, carry: bool| word.integer(a) + sign * (word.integer(b) + i128::from(carry));
        let value =
            self.temporary(ternary(move |a, b, carry| exact(a, b, carry) as u64), &sources)?;
        if opcode.take("cc") {
            self.compute(
                CARRY,
                ternary(move |a, b, carry| exact(a, b, carry) >> ty.bits != 0),
                &sources,
            )?;
        }
        self.compute(result, unary(|bits: u64| bits), &[value])
    }
}
