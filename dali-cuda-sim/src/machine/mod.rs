//! Runs a launch: block after block, and within a block each warp as far as the next barrier.

mod access;
mod collective;
mod frame;
mod global;
mod races;
mod shared;
mod warp;

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use access::Spaces;
use frame::Frame;
use global::GlobalMemory;
use shared::SharedMemory;
use warp::Warp;

use crate::error::{Error, Result};
use crate::kernel::{Kernel, Mask, Special, WARP};
use crate::memory::Memory;

static THREAD_INSTRUCTIONS: AtomicU64 = AtomicU64::new(0);
static SECTORS: AtomicU64 = AtomicU64::new(0);

/// How many instructions have run, counting each thread.
pub(crate) fn thread_instructions() -> u64 {
    THREAD_INSTRUCTIONS.load(Relaxed)
}

/// How many sectors of global memory have been asked for, counting each instruction of each warp.
pub(crate) fn sectors() -> u64 {
    SECTORS.load(Relaxed)
}

pub(crate) struct Launch {
    pub kernel: Arc<Kernel>,
    pub device: usize,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub dynamic_shared_bytes: u32,
    pub arguments: Vec<u8>,
}

/// An error, and the lane that caused it.
type LaneResult<T = ()> = std::result::Result<T, (usize, Error)>;

/// An error, and the thread of a block and the step that caused it.
struct Fault {
    thread: usize,
    step: usize,
    error: Error,
}

impl Launch {
    pub fn run(&self, memory: &Memory) -> Result {
        let mut machine = Machine {
            launch: self,
            threads: positions(self.block).collect(),
            spaces: Spaces {
                global: GlobalMemory::new(memory, self.device),
                shared: SharedMemory::new(&self.kernel, self.dynamic_shared_bytes as usize),
                arguments: &self.arguments,
                sectors: 0,
            },
            spare_frames: Vec::new(),
        };
        positions(self.grid).zip(0..).try_for_each(|(block, place)| {
            machine.spaces.global.block = place;
            machine.run_block(block).map_err(|Fault { thread, step, error }| {
                let (name, source) = (&self.kernel.name, &self.kernel.steps[step].source);
                let thread = machine.threads[thread];
                error.within(format!("kernel {name}, block {block:?}, thread {thread:?}, {source}"))
            })
        })
    }
}

struct Machine<'a> {
    launch: &'a Launch,
    /// The position of each thread of a block.
    threads: Vec<[u32; 3]>,
    spaces: Spaces<'a>,
    /// Left by finished warps. Without barriers one frame serves the whole launch, from cache.
    spare_frames: Vec<Frame>,
}

impl Machine<'_> {
    fn run_block(&mut self, block: [u32; 3]) -> std::result::Result<(), Fault> {
        self.spaces.shared.start_block();
        let mut waiting = Vec::new();
        for first_thread in (0..self.threads.len()).step_by(WARP) {
            let warp = self.start_warp(block, first_thread);
            waiting.extend(self.advance(warp)?);
        }
        while !waiting.is_empty() {
            self.spaces.shared.pass_barrier();
            for warp in std::mem::take(&mut waiting) {
                waiting.extend(self.advance(warp)?);
            }
        }
        Ok(())
    }

    fn start_warp(&mut self, block: [u32; 3], first_thread: usize) -> Warp {
        let launch = self.launch;
        let mut frame = self.spare_frames.pop().unwrap_or_else(|| Frame::new(&launch.kernel));
        frame.assign_to(first_thread);
        let threads = &self.threads[first_thread..self.threads.len().min(first_thread + WARP)];
        for &(register, special) in &launch.kernel.special_registers {
            for (lane, (value, thread)) in
                frame.registers[register].iter_mut().zip(threads).enumerate()
            {
                *value = u64::from(match special {
                    Special::Thread(axis) => thread[axis],
                    Special::BlockSize(axis) => launch.block[axis],
                    Special::Block(axis) => block[axis],
                    Special::GridSize(axis) => launch.grid[axis],
                    Special::Lane => lane as u32,
                });
            }
        }
        Warp::new(frame, Mask::MAX >> (WARP - threads.len()))
    }

    /// Gives the warp back if it stopped at a barrier.
    fn advance(&mut self, mut warp: Warp) -> std::result::Result<Option<Warp>, Fault> {
        let executed = warp.run(&self.launch.kernel.steps, &mut self.spaces)?;
        THREAD_INSTRUCTIONS.fetch_add(executed, Relaxed);
        SECTORS.fetch_add(std::mem::take(&mut self.spaces.sectors), Relaxed);
        if warp.at_barrier.is_some() {
            return Ok(Some(warp));
        }
        self.spare_frames.push(warp.frame);
        Ok(None)
    }
}

/// With x changing fastest.
fn positions([width, height, depth]: [u32; 3]) -> impl Iterator<Item = [u32; 3]> {
    (0..depth).flat_map(move |z| (0..height).flat_map(move |y| (0..width).map(move |x| [x, y, z])))
}

fn each_lane(mut lanes: Mask) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (lanes != 0).then(|| lanes.trailing_zeros() as usize % WARP)?;
        lanes &= lanes - 1;
        Some(lane)
    })
}

fn first_lane(lanes: Mask) -> usize {
    lanes.trailing_zeros() as usize % WARP
}
