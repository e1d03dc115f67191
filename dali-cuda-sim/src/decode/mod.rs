//! Turns a parsed kernel into steps. Anything not understood, down to one modifier, is an error.

mod access;
mod compare;
mod control;
mod convert;
mod float;
mod formula;
mod integer;
mod opcode;
mod rounding;
mod symbols;
mod value;

use std::sync::Arc;

use formula::Formula;
use opcode::Opcode;
use symbols::{Symbol, Symbols};

use crate::device::{DEFAULT_SHARED_BYTES, MAX_PARAMETER_BYTES};
use crate::error::{Result, ensure, error};
use crate::kernel::{Guard, Kernel, Op, Register, SINK, Step};
use crate::module::Addresses;
use crate::ptx::{Function, Instruction, Module, Operand, Statement, Type};

pub(crate) fn decode(module: &Module, entry: &Function, addresses: &Addresses) -> Result<Kernel> {
    let mut decoder = Decoder {
        module,
        symbols: Symbols::new(module, addresses),
        steps: Vec::new(),
        labels: Vec::new(),
        returns: Vec::new(),
        guard: None,
        source: "the end of the kernel".into(),
        begins_instruction: false,
    };
    let parameters = decoder.symbols.declare_kernel_parameters(&entry.parameters);
    let in_kernel = |error: crate::error::Error| error.within(format!("kernel {}", entry.name));
    decoder.scope(&entry.body).map_err(in_kernel)?;
    decoder.emit_unguarded(Op::Exit);
    let Decoder { mut steps, labels, symbols, .. } = decoder;
    for step in &mut steps {
        if let Op::Branch(label) = &mut step.op {
            *label = labels[*label];
        }
    }
    let kernel = symbols.into_kernel(entry, parameters, steps);
    check_limits(&kernel).map_err(in_kernel)?;
    Ok(kernel)
}

fn check_limits(kernel: &Kernel) -> Result {
    for (what, bytes, limit) in [
        ("static shared memory", kernel.static_shared_bytes() as usize, DEFAULT_SHARED_BYTES),
        ("parameters", kernel.parameter_bytes(), MAX_PARAMETER_BYTES),
        ("local memory", kernel.local_bytes, 512 << 10),
    ] {
        ensure!(bytes <= limit as usize, InvalidPtx, "{bytes} bytes of {what} exceed {limit}");
    }
    Ok(())
}

/// An index into `Decoder::labels`. Branches hold one until every position is known.
type Label = usize;

struct Decoder<'a> {
    module: &'a Module<'a>,
    symbols: Symbols<'a>,
    steps: Vec<Step>,
    /// The step at each label.
    labels: Vec<usize>,
    /// Where `ret` goes in each call that is being inlined.
    returns: Vec<Label>,
    // These three describe the current instruction.
    guard: Option<Guard>,
    source: Arc<str>,
    begins_instruction: bool,
}

impl Decoder<'_> {
    fn scope(&mut self, statements: &[Statement]) -> Result {
        self.symbols.enter_scope();
        // Branches may go forwards.
        for statement in statements {
            if let Statement::Label(name) = statement {
                let label = self.new_label();
                self.symbols.bind(name, Symbol::Label(label));
            }
        }
        for statement in statements {
            match statement {
                Statement::Scope(inner) => self.scope(inner)?,
                Statement::Registers(names) => self.symbols.declare_registers(names),
                Statement::Variable(variable) => self.symbols.declare_variable(variable)?,
                Statement::Label(name) => {
                    let label = self.symbols.label(name)?;
                    self.place_label(label);
                }
                Statement::Instruction(instruction) => {
                    let words: Vec<_> = instruction.text.split_whitespace().collect();
                    let source = format!("`{}` (PTX line {})", words.join(" "), instruction.line);
                    self.source = source.as_str().into();
                    self.instruction(instruction).map_err(|error| error.within(source))?;
                }
            }
        }
        self.symbols.leave_scope();
        Ok(())
    }

    fn instruction(&mut self, instruction: &Instruction) -> Result {
        self.begins_instruction = true;
        self.guard = match instruction.guard {
            Some(Operand::Not(name)) => {
                Some(Guard { predicate: self.symbols.register(name)?, value: false })
            }
            Some(ref operand) => Some(Guard { predicate: self.result(operand)?, value: true }),
            None => None,
        };
        let (opcode, operands) = (&mut Opcode::new(instruction.opcode), &instruction.operands[..]);
        match opcode.name {
            "ld" => self.load(opcode, operands),
            "st" => self.store(opcode, operands),
            "atom" | "red" => self.atomic(opcode, operands),
            "cvta" => self.convert_address(opcode, operands),
            "mov" => self.mov(opcode, operands),
            "set" | "setp" => self.comparison(opcode, operands),
            "bra" | "call" | "ret" | "exit" | "trap" => self.jump(opcode, operands),
            "bar" | "barrier" => self.barrier(opcode, operands),
            "shfl" | "vote" | "activemask" => self.collective(opcode, operands),
            "membar" | "fence" => {
                // One thread runs at a time, so memory is always ordered.
                opcode.take_hints();
                opcode.take_any(&["gl", "sc"]);
                Ok(())
            }
            _ if opcode.uses_carry() => self.with_carry(opcode, operands),
            _ => self.arithmetic(opcode, operands),
        }?;
        opcode.check_all_taken()
    }

    fn new_label(&mut self) -> Label {
        self.labels.push(0);
        self.labels.len() - 1
    }

    fn place_label(&mut self, label: Label) {
        self.labels[label] = self.steps.len();
    }

    fn emit(&mut self, op: Op) {
        let begins_instruction = std::mem::take(&mut self.begins_instruction);
        self.steps.push(Step {
            guard: self.guard,
            op,
            source: self.source.clone(),
            begins_instruction,
        });
    }

    fn emit_unguarded(&mut self, op: Op) {
        self.guard = None;
        self.emit(op);
    }

    fn compute(&mut self, result: Register, formula: Formula, given: &[Register]) -> Result {
        ensure!(given.len() == formula.arity, InvalidPtx, "expected {} sources", formula.arity);
        let sources = std::array::from_fn(|index| given.get(index).copied().unwrap_or(SINK));
        self.emit(Op::Compute { result, sources, function: formula.function });
        Ok(())
    }

    /// Computes into a register of its own.
    fn temporary(&mut self, formula: Formula, sources: &[Register]) -> Result<Register> {
        let result = self.symbols.new_register(0);
        self.compute(result, formula, sources).map(|()| result)
    }

    fn result(&mut self, operand: &Operand) -> Result<Register> {
        match operand {
            Operand::Name(name, 0) => self.symbols.register(name),
            _ => Err(error!(InvalidPtx, "expected a register, not {operand:?}")),
        }
    }

    /// The two results of `d|p`, of which the second is optional.
    fn result_pair(&mut self, operand: &Operand) -> Result<[Register; 2]> {
        match operand {
            Operand::Pair(first, second) => {
                Ok([self.symbols.register(first)?, self.symbols.register(second)?])
            }
            _ => Ok([self.result(operand)?, SINK]),
        }
    }

    fn source(&mut self, operand: &Operand, ty: Type) -> Result<Register> {
        match *operand {
            Operand::Name(name, 0) => self.symbols.value(name),
            Operand::Name(name, offset) => {
                let base = self.symbols.value(name)?;
                self.temporary(formula::unary(move |base: u64| base.wrapping_add(offset)), &[base])
            }
            Operand::Not(name) => {
                let predicate = self.symbols.register(name)?;
                self.temporary(formula::unary(|value: bool| !value), &[predicate])
            }
            _ => (operand.literal(ty).map(|bits| self.symbols.constant(bits)))
                .ok_or_else(|| error!(InvalidPtx, "expected a value, not {operand:?}")),
        }
    }

    fn sources(&mut self, operands: &[Operand], ty: Type) -> Result<Vec<Register>> {
        operands.iter().map(|operand| self.source(operand, ty)).collect()
    }
}

fn exactly<T, const N: usize>(operands: &[T]) -> Result<&[T; N]> {
    operands.try_into().map_err(|_| error!(InvalidPtx, "expected {N} operands"))
}

fn result_and_sources<T>(operands: &[T]) -> Result<(&T, &[T])> {
    operands.split_first().ok_or_else(unknown)
}

fn unknown() -> crate::error::Error {
    error!(InvalidPtx, "unknown instruction")
}
