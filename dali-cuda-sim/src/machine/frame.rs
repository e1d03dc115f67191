//! The registers and the local memory of one warp.

use super::each_lane;
use crate::kernel::{Kernel, Lanes, Mask, Register, WARP};
use crate::memory::JUNK;

pub(super) struct Frame {
    pub registers: Vec<Lanes>,
    /// The index of lane 0 in its block.
    pub first_thread: usize,
    local: Vec<u8>,
}

impl Frame {
    pub fn new(kernel: &Kernel) -> Self {
        Self {
            registers: kernel.registers.iter().map(|&value| [value; WARP]).collect(),
            first_thread: 0,
            local: vec![0; kernel.local_bytes * WARP],
        }
    }

    pub fn assign_to(&mut self, first_thread: usize) {
        self.first_thread = first_thread;
        // Reading it is no error, since compilers copy the padding of structures.
        self.local.fill(JUNK);
    }

    pub fn local(&mut self, lane: usize) -> &mut [u8] {
        let len = self.local.len() / WARP;
        &mut self.local[lane * len..][..len]
    }

    #[inline]
    pub fn true_lanes(&self, predicate: Register) -> Mask {
        let values = self.registers[predicate].iter().enumerate();
        values.fold(0, |lanes, (lane, &value)| lanes | (value as Mask & 1) << lane)
    }

    #[inline]
    pub fn set(&mut self, register: Register, lanes: Mask, values: &Lanes) {
        let register = &mut self.registers[register];
        if lanes == Mask::MAX {
            *register = *values;
        } else {
            each_lane(lanes).for_each(|lane| register[lane] = values[lane]);
        }
    }
}
