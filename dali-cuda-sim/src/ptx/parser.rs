//! A recursive-descent parser for the PTX that NVRTC writes.

use super::tokens::Tokens;
use super::{Function, Instruction, Module, Operand, StateSpace, Statement, Type, Variable};
use crate::error::{Result, ensure};

pub(crate) fn parse(source: &str) -> Result<Module<'_>> {
    let tokens = &mut Tokens::new(source);
    let mut module = Module::default();
    while !tokens.peek().is_empty() {
        match tokens.peek() {
            ".version" | ".file" => tokens.skip_line(),
            ".section" => tokens.skip_past("}")?,
            ".pragma" => tokens.skip_past(";")?,
            ".visible" | ".extern" | ".weak" | ".common" => drop(tokens.take()),
            ".entry" | ".func" => module.functions.extend(function(tokens)?),
            _ if tokens.eat(".address_size") => tokens.expect("64")?,
            _ if tokens.eat(".target") => {
                let number =
                    |name: &str| name.strip_prefix("sm_")?.trim_end_matches('a').parse().ok();
                module.architecture = tokens.take_as(number)?;
            }
            _ => {
                module.variables.push(variable(tokens)?);
                tokens.expect(";")?;
            }
        }
    }
    ensure!(module.architecture > 0, InvalidPtx, "the PTX has no `.target`");
    Ok(module)
}

/// Gives nothing for a declaration without a body.
fn function<'a>(tokens: &mut Tokens<'a>) -> Result<Option<Function<'a>>> {
    let mut function = Function { is_kernel: tokens.take()? == ".entry", ..Function::default() };
    if tokens.eat("(") {
        function.results = list(tokens, ")", variable)?;
    }
    function.name = tokens.take_as(name)?;
    if tokens.eat("(") {
        function.parameters = list(tokens, ")", variable)?;
    }
    loop {
        if tokens.eat(";") {
            return Ok(None);
        } else if tokens.eat("{") {
            return Ok(Some(Function { body: scope(tokens)?, ..function }));
        } else if tokens.eat(".maxntid") {
            function.max_threads = Some(extents(tokens)?.into_iter().fold(1, u32::saturating_mul));
        } else if tokens.eat(".reqntid") {
            function.required_block = Some(extents(tokens)?);
        } else if tokens.eat(".minnctapersm") || tokens.eat(".maxnreg") {
            tokens.take_as(integer)?;
        } else if tokens.eat(".pragma") {
            tokens.skip_past(";")?;
        } else {
            tokens.expect(".noreturn")?;
        }
    }
}

fn extents(tokens: &mut Tokens) -> Result<[u32; 3]> {
    let mut extents = [1; 3];
    for extent in &mut extents {
        *extent = tokens.take_as(|text| text.parse().ok())?;
        if !tokens.eat(",") {
            break;
        }
    }
    Ok(extents)
}

fn state_space(text: &str) -> Option<StateSpace> {
    Some(match text {
        ".global" => StateSpace::Global,
        ".const" => StateSpace::Const,
        ".shared" => StateSpace::Shared,
        ".local" => StateSpace::Local,
        ".param" => StateSpace::Param,
        _ => return None,
    })
}

fn variable<'a>(tokens: &mut Tokens<'a>) -> Result<Variable<'a>> {
    let space = tokens.take_as(state_space)?;
    let alignment = tokens.eat(".align").then(|| tokens.take_as(integer)).transpose()?;
    let element = tokens.take_as(|text| Type::parse(text.strip_prefix('.')?))?;
    // What a pointer parameter points to is only a hint for the optimiser.
    if tokens.eat(".ptr") {
        tokens.eat(".global");
        tokens.eat(".align").then(|| tokens.take_as(integer)).transpose()?;
    }
    let name = tokens.take_as(name)?;
    let mut count = 1u64;
    while tokens.eat("[") {
        count =
            count.saturating_mul(if tokens.peek() == "]" { 0 } else { tokens.take_as(integer)? });
        tokens.expect("]")?;
    }
    ensure!(count <= u32::MAX.into(), InvalidPtx, "`{name}` is too large");
    let initialiser = match tokens.eat("=").then(|| operand(tokens)).transpose()? {
        Some(Operand::List(values)) => values,
        value => value.into_iter().collect(),
    };
    let alignment = alignment.unwrap_or(element.bytes() as u64).max(1);
    Ok(Variable { name, space, element, count, alignment, initialiser })
}

/// The statements up to the closing brace.
fn scope<'a>(tokens: &mut Tokens<'a>) -> Result<Vec<Statement<'a>>> {
    let mut statements = Vec::new();
    while !tokens.eat("}") {
        if tokens.peek() == ".loc" {
            tokens.skip_line();
        } else if tokens.eat(".pragma") {
            tokens.skip_past(";")?;
        } else if tokens.eat("{") {
            statements.push(Statement::Scope(scope(tokens)?));
        } else if tokens.peek().starts_with(".reg") {
            // Inline assembly often runs the two words together, as in `.reg.b32`.
            if tokens.take()? == ".reg" {
                tokens.take()?;
            }
            statements.push(Statement::Registers(list(tokens, ";", register_names)?.concat()));
        } else if state_space(tokens.peek()).is_some() {
            statements.push(Statement::Variable(variable(tokens)?));
            tokens.expect(";")?;
        } else if tokens.peek_past(1) == ":" {
            statements.push(Statement::Label(tokens.take_as(name)?));
            tokens.expect(":")?;
        } else {
            statements.push(Statement::Instruction(instruction(tokens)?));
        }
    }
    Ok(statements)
}

/// `%r<2>` declares `%r0` and `%r1`.
fn register_names(tokens: &mut Tokens) -> Result<Vec<String>> {
    let stem = tokens.take_as(name)?;
    if !tokens.eat("<") {
        return Ok(vec![stem.into()]);
    }
    let count = tokens.take_as(integer)?;
    tokens.expect(">")?;
    Ok((0..count).map(|index| format!("{stem}{index}")).collect())
}

fn instruction<'a>(tokens: &mut Tokens<'a>) -> Result<Instruction<'a>> {
    let (line, text) = (tokens.line(), tokens.rest().split(';').next().unwrap_or_default());
    let guard = tokens.eat("@").then(|| operand(tokens)).transpose()?;
    let opcode = tokens.take_as(name)?;
    Ok(Instruction { guard, opcode, operands: list(tokens, ";", operand)?, line, text })
}

fn operand<'a>(tokens: &mut Tokens<'a>) -> Result<Operand<'a>> {
    if tokens.eat("{") {
        list(tokens, "}", operand).map(Operand::List)
    } else if tokens.eat("(") {
        list(tokens, ")", operand).map(Operand::List)
    } else if tokens.eat("!") {
        tokens.take_as(name).map(Operand::Not)
    } else if tokens.eat("[") {
        let address = operand(tokens)?;
        tokens.expect("]").map(|()| Operand::Address(Box::new(address)))
    } else if tokens.eat("-") {
        tokens.take_as(|text| match number(text)? {
            Operand::Integer(value) => Some(Operand::Integer(value.wrapping_neg())),
            Operand::Double(value) => Some(Operand::Double(-value)),
            _ => None,
        })
    } else if name(tokens.peek()).is_some() {
        named_operand(tokens)
    } else {
        tokens.take_as(number)
    }
}

fn named_operand<'a>(tokens: &mut Tokens<'a>) -> Result<Operand<'a>> {
    let mut first = tokens.take()?;
    // The variables that an initialiser can name have the same address in the generic space.
    if first == "generic" && tokens.eat("(") {
        first = tokens.take_as(name)?;
        tokens.expect(")")?;
    }
    if tokens.eat("|") {
        return Ok(Operand::Pair(first, tokens.take_as(name)?));
    }
    let offset = match (tokens.eat("+"), tokens.eat("-")) {
        (_, true) => tokens.take_as(integer)?.wrapping_neg(),
        (true, false) => tokens.take_as(integer)?,
        (false, false) => 0,
    };
    Ok(Operand::Name(first, offset))
}

fn list<'a, T>(
    tokens: &mut Tokens<'a>,
    end: &str,
    item: fn(&mut Tokens<'a>) -> Result<T>,
) -> Result<Vec<T>> {
    let mut items = Vec::new();
    while !tokens.eat(end) {
        if !items.is_empty() {
            tokens.expect(",")?;
        }
        items.push(item(tokens)?);
    }
    Ok(items)
}

fn name(text: &str) -> Option<&str> {
    text.starts_with(|c: char| c.is_ascii_alphabetic() || "_$%".contains(c)).then_some(text)
}

fn number(text: &str) -> Option<Operand<'static>> {
    Some(match text.split_at_checked(2) {
        Some(("0f" | "0F", hex)) => Operand::Single(u32::from_str_radix(hex, 16).ok()?),
        Some(("0d" | "0D", hex)) => {
            Operand::Double(f64::from_bits(u64::from_str_radix(hex, 16).ok()?))
        }
        _ if text.contains('.') => Operand::Double(text.parse().ok()?),
        _ => Operand::Integer(integer(text)?),
    })
}

fn integer(text: &str) -> Option<u64> {
    let text = text.trim_end_matches('U');
    match text.split_at_checked(2) {
        Some(("0x" | "0X", digits)) => u64::from_str_radix(digits, 16).ok(),
        Some(("0b" | "0B", digits)) => u64::from_str_radix(digits, 2).ok(),
        _ => u64::from_str_radix(text, if text.starts_with('0') { 8 } else { 10 }).ok(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SAMPLE: &str = ".version 8.8\n.target sm_80\n.address_size 64
        .global .align 8 .u64 table[3] = {0x10, -1, generic(other)+4};
        .visible .entry k(.param .align 8 .b8 k_0[40]) .maxntid 32, 4 {
            { .reg.b32 low; /* a\ncomment */ @!%p1 ld.L1::evict_last.v2.b32 {low, _}, [%rd1+-8]; }
        }";

    #[test]
    fn reads_declarations_scopes_and_operands() {
        use Operand::{Address, Integer, List, Name, Not};
        let module = parse(SAMPLE).unwrap();
        let initialiser = &module.variables[0].initialiser;
        assert_eq!(initialiser, &[Integer(16), Integer(u64::MAX), Name("other", 4)]);
        let kernel = &module.functions[0];
        assert_eq!((kernel.parameters[0].bytes(), kernel.max_threads), (40, Some(128)));
        let [Statement::Scope(inner)] = &kernel.body[..] else { panic!("no scope") };
        let [_, Statement::Instruction(load)] = &inner[..] else { panic!("no instruction") };
        assert_eq!((load.line, &load.guard), (7, &Some(Not("%p1"))));
        let address = Address(Box::new(Name("%rd1", -8i64 as u64)));
        assert_eq!(load.operands, [List(vec![Name("low", 0), Name("_", 0)]), address]);
    }

    #[test]
    fn a_truncated_kernel_is_an_error() {
        for end in SAMPLE.find("k(").unwrap()..SAMPLE.len() {
            assert!(parse(&SAMPLE[..end]).is_err(), "{}", &SAMPLE[..end]);
        }
    }
}
