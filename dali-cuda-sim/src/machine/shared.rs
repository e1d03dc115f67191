//! Shared memory, with a race detector: each byte remembers who last wrote and read it, and when.

use std::ops::Range;

use crate::error::{Error, Result, ensure, error};
use crate::kernel::{Kernel, WARP};

/// A time in the high bits, then two flags, then a thread. Time passes only at barriers.
type Stamp = u64;

const THREAD: Stamp = 0x3ff;
/// Other threads made the same access with no barrier in between.
const SEVERAL: Stamp = 1 << 10;
const ATOMIC: Stamp = 1 << 11;
const TICK: Stamp = 1 << 12;
/// The write stamp of a byte outside every variable.
const OUTSIDE: Stamp = Stamp::MAX;

/// Times only grow, so a new block needs no clearing.
struct Clock {
    now: Stamp,
    block_start: Stamp,
    barrier: Stamp,
    warp_barriers: [Stamp; 32],
}

impl Clock {
    /// Whether the access with this stamp is certain to be over before one that `thread` makes now.
    #[inline(always)]
    fn precedes(&self, stamp: Stamp, thread: usize) -> bool {
        let warp = thread / WARP % 32;
        stamp < self.barrier
            || stamp & (SEVERAL | THREAD) == thread as Stamp
            || stamp < self.warp_barriers[warp] && (stamp & THREAD) as usize / WARP == warp
    }

    /// The stamp of a byte after `thread` joins the accesses of one kind.
    #[inline(always)]
    fn joined(&self, stamp: Stamp, thread: usize) -> Stamp {
        if self.precedes(stamp, thread) { self.now | thread as Stamp } else { stamp | SEVERAL }
    }

    fn check_initialised(&self, write: Stamp) -> Result {
        ensure!(
            write >= self.block_start,
            LaunchFailed,
            "uninitialised shared memory; if another thread writes it, a __syncthreads is missing"
        );
        Ok(())
    }

    #[inline(always)]
    fn check_ordered(&self, stamp: Stamp, thread: usize, did: &str) -> Result {
        if self.precedes(stamp, thread) { Ok(()) } else { Err(conflict(stamp, thread, did)) }
    }
}

#[cold]
fn conflict(stamp: Stamp, thread: usize, did: &str) -> Error {
    let other = match (stamp & THREAD) as usize {
        _ if stamp == OUTSIDE => return out_of_bounds(),
        other if other == thread => "another thread".into(),
        other => format!("thread {other} of the block"),
    };
    error!(LaunchFailed, "race in shared memory: {other} {did} it, and a __syncthreads is missing")
}

fn out_of_bounds() -> Error {
    error!(IllegalAddress, "out of bounds of shared memory")
}

pub(super) struct SharedMemory {
    values: Vec<u8>,
    writes: Vec<Stamp>,
    reads: Vec<Stamp>,
    clock: Clock,
}

impl SharedMemory {
    pub fn new(kernel: &Kernel, dynamic_bytes: usize) -> Self {
        let dynamic = kernel.dynamic_shared_start..kernel.dynamic_shared_start + dynamic_bytes;
        let mut writes = vec![OUTSIDE; dynamic.end];
        for variable in kernel.static_shared.iter().chain([&dynamic]) {
            writes[variable.clone()].fill(0);
        }
        let clock = Clock { now: 0, block_start: 0, barrier: 0, warp_barriers: [0; 32] };
        Self { values: vec![0; dynamic.end], writes, reads: vec![0; dynamic.end], clock }
    }

    pub fn start_block(&mut self) {
        self.pass_barrier();
        self.clock.block_start = self.clock.now;
    }

    pub fn pass_barrier(&mut self) {
        self.clock.now += TICK;
        self.clock.barrier = self.clock.now;
    }

    pub fn pass_warp_barrier(&mut self, first_thread: usize) {
        self.clock.now += TICK;
        self.clock.warp_barriers[first_thread / WARP] = self.clock.now;
    }

    #[inline(always)]
    pub fn read<const N: usize>(&mut self, offset: usize, thread: usize) -> Result<[u8; N]> {
        let (bytes, clock) = (self.range::<N>(offset)?, &self.clock);
        for &write in distinct(&self.writes[bytes.clone()]) {
            clock.check_initialised(write)?;
            clock.check_ordered(write, thread, "wrote")?;
        }
        let reads = &mut self.reads[bytes];
        if let [read] = *distinct(reads) {
            reads.fill(clock.joined(read, thread));
        } else {
            reads.iter_mut().for_each(|read| *read = clock.joined(*read, thread));
        }
        Ok(self.get(offset))
    }

    #[inline(always)]
    pub fn write<const N: usize>(&mut self, offset: usize, thread: usize, new: [u8; N]) -> Result {
        let (bytes, clock) = (self.range::<N>(offset)?, &self.clock);
        for &read in distinct(&self.reads[bytes.clone()]) {
            clock.check_ordered(read, thread, "read")?;
        }
        let unchanged = self.get(offset) == new;
        let writes = &mut self.writes[bytes.clone()];
        match distinct(writes).iter().find(|&&write| !clock.precedes(write, thread)) {
            None => writes.fill(clock.now | thread as Stamp),
            // Threads may all store the same value, such as a flag.
            Some(_) if unchanged && !writes.contains(&OUTSIDE) => {
                writes.iter_mut().for_each(|write| *write = clock.joined(*write, thread));
            }
            Some(&write) => return Err(conflict(write, thread, "wrote")),
        }
        self.values[bytes].copy_from_slice(&new);
        Ok(())
    }

    /// An atomic, which races with anything but other atomics. Returns the old value.
    pub fn update<const N: usize>(
        &mut self,
        offset: usize,
        thread: usize,
        change: impl Fn([u8; N]) -> [u8; N],
    ) -> Result<[u8; N]> {
        let (bytes, clock) = (self.range::<N>(offset)?, &self.clock);
        for (write, &read) in self.writes[bytes.clone()].iter_mut().zip(&self.reads[bytes.clone()])
        {
            clock.check_initialised(*write)?;
            clock.check_ordered(read, thread, "read")?;
            if *write == OUTSIDE || *write & ATOMIC == 0 {
                clock.check_ordered(*write, thread, "wrote")?;
            }
            *write = clock.joined(*write, thread) | ATOMIC;
        }
        let old = self.get(offset);
        self.values[bytes].copy_from_slice(&change(old));
        Ok(old)
    }

    #[inline(always)]
    fn range<const N: usize>(&self, offset: usize) -> Result<Range<usize>> {
        if offset + N <= self.values.len() { Ok(offset..offset + N) } else { Err(out_of_bounds()) }
    }

    #[inline(always)]
    fn get<const N: usize>(&self, offset: usize) -> [u8; N] {
        let bytes = &self.values[offset..offset + N];
        std::array::from_fn(|index| bytes[index])
    }
}

/// The stamps that need checking: just one when, as usual, the bytes share a history.
#[inline(always)]
fn distinct(stamps: &[Stamp]) -> &[Stamp] {
    let differences = stamps.iter().fold(0, |any, stamp| any | stamp ^ stamps[0]);
    if differences == 0 { &stamps[..1] } else { stamps }
}
