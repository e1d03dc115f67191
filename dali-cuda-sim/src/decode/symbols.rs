//! What names stand for, and where registers and variables go.

use std::collections::HashMap;
use std::ops::Range;

use super::Label;
use crate::error::{Result, error};
use crate::kernel::{Kernel, Register, SINK, Space, Special, Step, WARP};
use crate::module::Addresses;
use crate::ptx::{Function, Module, StateSpace, Variable};

/// The carry flag of `add.cc` and its relatives.
pub(super) const CARRY: Register = 1;
/// Holds the address of dynamic shared memory, which is known only at the end.
const DYNAMIC_SHARED: Register = 2;
/// Unusable bytes around each shared variable, so that an overrun does not land in the next.
const SHARED_GAP: usize = 256;
const UNSET_REGISTER: u64 = u64::from_ne_bytes([crate::memory::JUNK; 8]);

#[derive(Clone, Copy)]
pub(super) enum Symbol {
    Register(Register),
    /// A special register, or a number with a name.
    ReadOnly(Register),
    /// The register holds the address.
    Variable(Space, Register),
    Label(Label),
}

pub(super) type Scopes = Vec<HashMap<String, Symbol>>;

pub(super) struct Symbols<'a> {
    module: &'a Module<'a>,
    addresses: &'a Addresses,
    pub scopes: Scopes,
    /// What exists once in a kernel, however often the function that names it is inlined.
    unique: HashMap<String, Symbol>,
    constants: HashMap<u64, Register>,
    registers: Vec<u64>,
    special_registers: Vec<(Register, Special)>,
    static_shared: Vec<Range<usize>>,
    local_bytes: u64,
}

impl<'a> Symbols<'a> {
    pub fn new(module: &'a Module<'a>, addresses: &'a Addresses) -> Self {
        Self {
            module,
            addresses,
            scopes: vec![HashMap::new()],
            unique: HashMap::from([("_".into(), Symbol::Register(SINK))]),
            constants: HashMap::new(),
            registers: vec![0; DYNAMIC_SHARED + 1],
            special_registers: Vec::new(),
            static_shared: Vec::new(),
            local_bytes: 0,
        }
    }

    pub fn into_kernel(
        mut self,
        entry: &Function,
        parameters: Vec<Range<usize>>,
        steps: Vec<Step>,
    ) -> Kernel {
        let dynamic_shared_start = self.next_shared_address();
        self.registers[DYNAMIC_SHARED] = dynamic_shared_start as u64;
        Kernel {
            name: entry.name.into(),
            parameters,
            max_threads: entry.max_threads,
            required_block: entry.required_block,
            steps,
            registers: self.registers,
            special_registers: self.special_registers,
            static_shared: self.static_shared,
            dynamic_shared_start,
            local_bytes: self.local_bytes as usize,
        }
    }

    pub fn enter_scope(&mut self) {
        self.scopes.push(HashMap::new());
    }

    pub fn leave_scope(&mut self) {
        self.scopes.pop();
    }

    pub fn bind(&mut self, name: &str, symbol: Symbol) {
        if let Some(scope) = self.scopes.last_mut() {
            scope.insert(name.into(), symbol);
        }
    }

    pub fn new_register(&mut self, value: u64) -> Register {
        self.registers.push(value);
        self.registers.len() - 1
    }

    pub fn constant(&mut self, value: u64) -> Register {
        *self.constants.entry(value).or_insert_with(|| {
            self.registers.push(value);
            self.registers.len() - 1
        })
    }

    pub fn declare_registers(&mut self, names: &[String]) {
        for name in names {
            let register = self.new_register(UNSET_REGISTER);
            self.bind(name, Symbol::Register(register));
        }
    }

    pub fn declare_kernel_parameters(&mut self, parameters: &[Variable]) -> Vec<Range<usize>> {
        let mut end = 0u64;
        let place = |parameter: &Variable| {
            let start = end.next_multiple_of(parameter.alignment);
            end = start + parameter.bytes();
            let address = self.constant(start);
            self.bind(parameter.name, Symbol::Variable(Space::Param, address));
            start as usize..end as usize
        };
        parameters.iter().map(place).collect()
    }

    pub fn declare_variable(&mut self, variable: &Variable) -> Result {
        let symbol = match variable.space {
            StateSpace::Shared => self.shared_variable(variable),
            StateSpace::Local | StateSpace::Param => {
                let start = self.local_bytes.next_multiple_of(variable.alignment);
                self.local_bytes = start + variable.bytes();
                Symbol::Variable(Space::Local, self.constant(start))
            }
            _ => return Err(error!(InvalidPtx, "`{}` must be at module scope", variable.name)),
        };
        self.bind(variable.name, symbol);
        Ok(())
    }

    pub fn find(&mut self, name: &str) -> Result<Symbol> {
        let scoped = self.scopes.iter().rev().find_map(|scope| scope.get(name));
        if let Some(&symbol) = scoped.or_else(|| self.unique.get(name)) {
            return Ok(symbol);
        }
        let symbol = if let Some(range) = self.addresses.get(name) {
            Symbol::Variable(Space::Global, self.constant(range.start))
        } else if let Some(shared) = self.module.variables.iter().find(|v| v.name == name) {
            self.shared_variable(shared)
        } else if name == "WARP_SZ" {
            Symbol::ReadOnly(self.constant(WARP as u64))
        } else {
            let special =
                special(name).ok_or_else(|| error!(InvalidPtx, "unknown name `{name}`"))?;
            let register = self.new_register(0);
            self.special_registers.push((register, special));
            Symbol::ReadOnly(register)
        };
        self.unique.insert(name.into(), symbol);
        Ok(symbol)
    }

    /// A register that may be written.
    pub fn register(&mut self, name: &str) -> Result<Register> {
        match self.find(name)? {
            Symbol::Register(register) => Ok(register),
            _ => Err(error!(InvalidPtx, "`{name}` is not a register")),
        }
    }

    /// A register, or the address of a variable.
    pub fn value(&mut self, name: &str) -> Result<Register> {
        match self.find(name)? {
            Symbol::Register(at) | Symbol::ReadOnly(at) | Symbol::Variable(_, at) => Ok(at),
            Symbol::Label(_) => Err(error!(InvalidPtx, "`{name}` is a label")),
        }
    }

    pub fn label(&mut self, name: &str) -> Result<Label> {
        match self.find(name)? {
            Symbol::Label(label) => Ok(label),
            _ => Err(error!(InvalidPtx, "`{name}` is not a label")),
        }
    }

    fn shared_variable(&mut self, variable: &Variable) -> Symbol {
        if variable.count == 0 {
            return Symbol::Variable(Space::Shared, DYNAMIC_SHARED);
        } else if let Some(&symbol) = self.unique.get(variable.name) {
            return symbol;
        }
        // No better aligned than declared, so that a wide access that relies on luck is caught.
        let alignment = variable.alignment as usize;
        let start = self.next_shared_address().next_multiple_of(2 * alignment) + alignment;
        self.static_shared.push(start..start + variable.bytes() as usize);
        let symbol = Symbol::Variable(Space::Shared, self.constant(start as u64));
        self.unique.insert(variable.name.into(), symbol);
        symbol
    }

    fn next_shared_address(&self) -> usize {
        self.static_shared.last().map_or(0, |last| last.end).next_multiple_of(SHARED_GAP)
            + SHARED_GAP
    }
}

fn special(name: &str) -> Option<Special> {
    let (name, axis) = name.split_once('.').unwrap_or((name, ""));
    Some(match (name, ["x", "y", "z"].iter().position(|&letter| letter == axis)) {
        ("%tid", Some(axis)) => Special::Thread(axis),
        ("%ntid", Some(axis)) => Special::BlockSize(axis),
        ("%ctaid", Some(axis)) => Special::Block(axis),
        ("%nctaid", Some(axis)) => Special::GridSize(axis),
        ("%laneid", None) => Special::Lane,
        _ => return None,
    })
}
