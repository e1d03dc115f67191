//! The syntax of PTX. What instructions mean is left to `decode`.

mod parser;
mod tokens;

pub(crate) use parser::parse;

#[derive(Default)]
pub(crate) struct Module<'a> {
    /// 90 for `.target sm_90`.
    pub architecture: u32,
    pub variables: Vec<Variable<'a>>,
    pub functions: Vec<Function<'a>>,
}

#[derive(Default)]
pub(crate) struct Function<'a> {
    pub name: &'a str,
    pub is_kernel: bool,
    pub results: Vec<Variable<'a>>,
    pub parameters: Vec<Variable<'a>>,
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub body: Vec<Statement<'a>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum StateSpace {
    Global,
    Const,
    Shared,
    Local,
    Param,
}

pub(crate) struct Variable<'a> {
    pub name: &'a str,
    pub space: StateSpace,
    pub element: Type,
    /// 0 for the unsized array that stands for dynamic shared memory.
    pub count: u64,
    pub alignment: u64,
    pub initialiser: Vec<Operand<'a>>,
}

impl Variable<'_> {
    pub fn bytes(&self) -> u64 {
        self.count * self.element.bytes() as u64
    }
}

pub(crate) enum Statement<'a> {
    Scope(Vec<Statement<'a>>),
    Registers(Vec<String>),
    Variable(Variable<'a>),
    Label(&'a str),
    Instruction(Instruction<'a>),
}

pub(crate) struct Instruction<'a> {
    pub guard: Option<Operand<'a>>,
    /// With its modifiers, as in `ld.global.u32`.
    pub opcode: &'a str,
    pub operands: Vec<Operand<'a>>,
    pub line: usize,
    pub text: &'a str,
}

#[derive(Debug, PartialEq)]
pub(crate) enum Operand<'a> {
    /// A register, variable, label or function, and an offset from it.
    Name(&'a str, u64),
    /// `!p`
    Not(&'a str),
    /// `d|p`
    Pair(&'a str, &'a str),
    Integer(u64),
    /// Kept as bits, so that the payload of a NaN survives.
    Single(u32),
    Double(f64),
    /// `[a+4]`
    Address(Box<Operand<'a>>),
    /// `{a, b}` or `(a, b)`
    List(Vec<Operand<'a>>),
}

impl Operand<'_> {
    /// The bits of a number that is used as a value of type `ty`.
    pub fn literal(&self, ty: Type) -> Option<u64> {
        Some(match (self, ty.bits) {
            (&Self::Integer(bits), _) => bits,
            (&Self::Single(bits), 32) => bits.into(),
            (&Self::Single(bits), 64) => f64::from(f32::from_bits(bits)).to_bits(),
            (&Self::Double(value), 32) => (value as f32).to_bits().into(),
            (&Self::Double(value), 64) => value.to_bits(),
            _ => return None,
        })
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Class {
    /// Untyped bits too.
    Unsigned,
    Signed,
    Float,
    Predicate,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Type {
    pub class: Class,
    pub bits: u32,
}

impl Type {
    pub const U64: Self = Self { class: Class::Unsigned, bits: 64 };

    pub fn parse(name: &str) -> Option<Self> {
        let class = match name {
            "pred" => return Some(Self { class: Class::Predicate, bits: 1 }),
            "b8" | "b16" | "b32" | "b64" | "u8" | "u16" | "u32" | "u64" => Class::Unsigned,
            "s8" | "s16" | "s32" | "s64" => Class::Signed,
            "f16" | "f32" | "f64" => Class::Float,
            _ => return None,
        };
        Some(Self { class, bits: name[1..].parse().ok()? })
    }

    pub fn bytes(self) -> usize {
        self.bits as usize / 8
    }

    /// The integer in the low bits of a register.
    #[inline]
    pub fn integer(self, register: u64) -> i128 {
        let unused = 64 - self.bits;
        match self.class {
            Class::Signed => ((register << unused) as i64 >> unused).into(),
            _ => (register << unused >> unused).into(),
        }
    }

    /// The least and the greatest integer.
    pub fn limits(self) -> (i128, i128) {
        match self.class {
            Class::Signed => (-1 << (self.bits - 1), (1 << (self.bits - 1)) - 1),
            _ => (0, (1 << self.bits) - 1),
        }
    }
}
