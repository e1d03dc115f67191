//! A kernel as the machine runs it: a flat list of steps, with every operand in a register.

use std::ops::Range;
use std::sync::Arc;

pub(crate) const WARP: usize = 32;

/// One register across a warp. A reader ignores the bits above the width of its type.
pub(crate) type Lanes = [u64; WARP];
/// One bit for each lane.
pub(crate) type Mask = u32;
pub(crate) type Register = usize;

/// Takes the results that nobody wants, and stands in for absent operands.
pub(crate) const SINK: Register = 0;

/// Computes a result for every lane, active or not, from up to four sources.
pub(crate) type Lanewise = Box<dyn Fn([&Lanes; 4], &mut Lanes) + Send + Sync>;

pub(crate) struct Kernel {
    pub name: String,
    /// Where each argument lies in the parameter buffer.
    pub parameters: Vec<Range<usize>>,
    pub max_threads: Option<u32>,
    pub required_block: Option<[u32; 3]>,
    pub steps: Vec<Step>,
    /// The first value of each register. Literals and addresses are registers that nothing writes.
    pub registers: Vec<u64>,
    pub special_registers: Vec<(Register, Special)>,
    pub static_shared: Vec<Range<usize>>,
    pub dynamic_shared_start: usize,
    pub local_bytes: usize,
}

impl Kernel {
    pub fn parameter_bytes(&self) -> usize {
        self.parameters.last().map_or(0, |last| last.end)
    }

    pub fn static_shared_bytes(&self) -> u32 {
        self.static_shared.iter().map(|range| range.len() as u32).sum()
    }
}

/// A register that says where a thread is. The number is an axis.
#[derive(Clone, Copy)]
pub(crate) enum Special {
    Thread(usize),
    BlockSize(usize),
    Block(usize),
    GridSize(usize),
    Lane,
}

pub(crate) struct Step {
    pub guard: Option<Guard>,
    pub op: Op,
    /// The instruction and its line, for messages.
    pub source: Arc<str>,
    /// False for the later steps of an instruction that takes several.
    pub begins_instruction: bool,
}

/// Selects the lanes in which a predicate has a value.
#[derive(Clone, Copy)]
pub(crate) struct Guard {
    pub predicate: Register,
    pub value: bool,
}

pub(crate) enum Op {
    Compute {
        result: Register,
        sources: [Register; 4],
        function: Lanewise,
    },
    Load {
        from: Place,
        results: Vec<Register>,
    },
    Store {
        to: Place,
        values: Vec<Register>,
    },
    Atomic {
        at: Place,
        result: Register,
        operands: [Register; 2],
        update: Update,
    },
    Branch(usize),
    ActiveMask(Register),
    /// Waits for the lanes named in `members`.
    Collective {
        members: Register,
        results: [Register; 2],
        sources: [Register; 3],
        kind: Collective,
    },
    /// Waits for the block.
    Barrier,
    Exit,
    Trap,
}

/// The new value from the old one and two operands.
pub(crate) type Update = Box<dyn Fn(u64, u64, u64) -> u64 + Send + Sync>;

pub(crate) enum Collective {
    Sync,
    Shuffle(Shuffle),
    /// The result from the lanes that said yes and the lanes that took part.
    Vote(fn(Mask, Mask) -> u64),
}

#[derive(Clone, Copy)]
pub(crate) enum Shuffle {
    Up,
    Down,
    Butterfly,
    Index,
}

/// A memory operand.
pub(crate) struct Place {
    pub space: Space,
    pub base: Register,
    pub offset: u64,
    pub element_bytes: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Space {
    Generic,
    /// Constants too.
    Global,
    Shared,
    /// The parameters of device functions too.
    Local,
    Param,
}

impl Space {
    /// Where the space begins among generic addresses. No real pointer is that high.
    pub const fn window(self) -> u64 {
        match self {
            Self::Generic | Self::Global => 0,
            Self::Shared => 0xf100 << 48,
            Self::Local => 0xf200 << 48,
            Self::Param => 0xf300 << 48,
        }
    }

    /// The space of a generic address. One just below a window is out of bounds in that window.
    #[inline]
    pub fn of(address: u64) -> Self {
        match address.wrapping_add(1 << 31) >> 48 {
            0xf100 => Self::Shared,
            0xf200 => Self::Local,
            0xf300 => Self::Param,
            _ => Self::Global,
        }
    }
}
