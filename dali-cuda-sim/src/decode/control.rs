//! Branches, calls, and the instructions that wait for other threads.

use std::collections::HashMap;
use std::mem;

use super::{Decoder, Opcode, exactly, result_and_sources, unknown};
use crate::error::{Result, ensure, error};
use crate::kernel::{Collective, Guard, Op, SINK, Shuffle};
use crate::ptx::{Operand, Type};

/// Calls are inlined, so recursion shows as depth.
const MAX_CALL_DEPTH: usize = 16;

impl Decoder<'_> {
    pub(super) fn jump(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result {
        opcode.take("uni");
        let op = match (opcode.name, operands) {
            ("call", _) => return self.skipping_unless_guarded(|this| this.inline_call(operands)),
            ("bra", [Operand::Name(label, 0)]) => Op::Branch(self.symbols.label(label)?),
            ("ret", []) => self.returns.last().map_or(Op::Exit, |&label| Op::Branch(label)),
            ("exit", []) => Op::Exit,
            ("trap", []) => Op::Trap,
            _ => return Err(unknown()),
        };
        self.emit(op);
        Ok(())
    }

    pub(super) fn barrier(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result {
        if opcode.take("warp") && opcode.take("sync") {
            let [members] = exactly(operands)?;
            let members = self.source(members, Type::U64)?;
            let (results, sources, kind) = ([SINK; 2], [SINK; 3], Collective::Sync);
            return self.emit_waiting(Op::Collective { members, results, sources, kind });
        }
        opcode.take("cta");
        opcode.take("aligned");
        match (opcode.take("sync"), operands) {
            (true, [Operand::Integer(0)]) => self.emit_waiting(Op::Barrier),
            _ => Err(unknown()),
        }
    }

    pub(super) fn collective(&mut self, opcode: &mut Opcode, operands: &[Operand]) -> Result {
        let ty = opcode.ty()?;
        let (results, sources) = result_and_sources(operands)?;
        let (results, sources) = (self.result_pair(results)?, self.sources(sources, ty)?);
        let (kind, sources, members) = match (opcode.name, opcode.take("sync"), &sources[..]) {
            ("activemask", false, []) => {
                self.emit(Op::ActiveMask(results[0]));
                return Ok(());
            }
            ("shfl", true, &[a, b, c, members]) => (opcode.take_as(shuffle), [a, b, c], members),
            ("vote", true, &[a, members]) => (opcode.take_as(vote), [a, SINK, SINK], members),
            _ => return Err(unknown()),
        };
        let kind = kind.ok_or_else(unknown)?;
        self.emit_waiting(Op::Collective { members, results, sources, kind })
    }

    /// The lanes that a guard excludes must not wait with the others, so they branch past.
    fn emit_waiting(&mut self, op: Op) -> Result {
        self.skipping_unless_guarded(|this| {
            this.emit(op);
            Ok(())
        })
    }

    fn skipping_unless_guarded(&mut self, body: impl FnOnce(&mut Self) -> Result) -> Result {
        let after = self.new_label();
        if let Some(guard) = self.guard {
            self.guard = Some(Guard { value: !guard.value, ..guard });
            self.emit(Op::Branch(after));
            self.guard = None;
        }
        body(self)?;
        self.place_label(after);
        Ok(())
    }

    fn inline_call(&mut self, operands: &[Operand]) -> Result {
        use Operand::{List, Name};
        let (results, name, arguments): (&[_], _, &[_]) = match operands {
            [List(results), Name(name, 0), List(arguments)] => (results, name, arguments),
            [List(results), Name(name, 0)] => (results, name, &[]),
            [Name(name, 0), List(arguments)] => (&[], name, arguments),
            [Name(name, 0)] => (&[], name, &[]),
            _ => return Err(unknown()),
        };
        let callee = self.module.functions.iter().find(|function| function.name == *name);
        let callee = callee.ok_or_else(|| error!(InvalidPtx, "unknown function `{name}`"))?;
        ensure!(self.returns.len() < MAX_CALL_DEPTH, InvalidPtx, "recursion is not simulated");
        ensure!(
            (results.len(), arguments.len()) == (callee.results.len(), callee.parameters.len()),
            InvalidPtx,
            "the call does not match `{name}`"
        );
        // The callee's parameters are the caller's `.param` variables under other names.
        let mut bound = HashMap::new();
        let formals = callee.results.iter().chain(&callee.parameters);
        for (formal, actual) in formals.zip(results.iter().chain(arguments)) {
            let Name(actual, 0) = actual else { return Err(unknown()) };
            bound.insert(formal.name.to_string(), self.symbols.find(actual)?);
        }
        let (callers, end) =
            (mem::replace(&mut self.symbols.scopes, vec![bound]), self.new_label());
        self.returns.push(end);
        self.scope(&callee.body)?;
        self.returns.pop();
        self.place_label(end);
        self.symbols.scopes = callers;
        Ok(())
    }
}

fn shuffle(mode: &str) -> Option<Collective> {
    Some(Collective::Shuffle(match mode {
        "up" => Shuffle::Up,
        "down" => Shuffle::Down,
        "bfly" => Shuffle::Butterfly,
        "idx" => Shuffle::Index,
        _ => return None,
    }))
}

fn vote(mode: &str) -> Option<Collective> {
    Some(Collective::Vote(match mode {
        "all" => |yes, all| (yes == all).into(),
        "any" => |yes, _| (yes != 0).into(),
        "uni" => |yes, all| (yes == 0 || yes == all).into(),
        "ballot" => |yes, _| yes.into(),
        _ => return None,
    }))
}
