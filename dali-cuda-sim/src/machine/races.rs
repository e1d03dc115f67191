//! Races in global memory between the blocks of one launch, which no GPU runs in a set order.

use std::cell::Cell;
use std::ops::Range;

use crate::error::{Code, Error, Result, error};
use crate::memory::Pages;

/// A way to touch a byte.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Touch {
    Read = 1,
    Write = 2,
    Atomic = 4,
}

/// The first block that touched a byte, then a flag, then the ways in which it was touched.
type Stamp = u32;

const TOUCHES: Stamp = 7;
/// Other blocks touched it too, all in the same way.
const SEVERAL: Stamp = 8;
const BLOCK: Stamp = 16;

/// What one launch has done to each byte of one region.
pub(super) struct History(Pages<Stamp>);

impl History {
    pub fn new(len: usize) -> Result<Self> {
        Ok(Self(Pages::new(len).ok_or(Code::OutOfMemory)?))
    }

    /// Notes that the block with this place in the grid touches `N` bytes from `offset` on.
    /// Blocks may all store the same value, such as a flag or a fill.
    #[inline(always)]
    pub fn note<const N: usize>(
        &self,
        offset: usize,
        block: u32,
        touch: Touch,
        changes: impl Fn(usize) -> bool,
    ) -> Result {
        let stamps = &self.0[offset..offset + N];
        let after = |stamp: &Cell<Stamp>, bytes: Range<usize>| {
            let (old, own) = (stamp.get(), block.wrapping_mul(BLOCK));
            if old == 0 || old & !TOUCHES == own {
                Ok(old | own | touch as Stamp)
            } else if old & TOUCHES == touch as Stamp
                && !(touch == Touch::Write && bytes.into_iter().any(&changes))
            {
                Ok(old | SEVERAL)
            } else {
                Err(race(old, block))
            }
        };
        if stamps.iter().fold(0, |any, stamp| any | stamp.get() ^ stamps[0].get()) == 0 {
            return after(&stamps[0], 0..N)
                .map(|new| stamps.iter().for_each(|stamp| stamp.set(new)));
        }
        (0..N).try_for_each(|at| after(&stamps[at], at..at + 1).map(|new| stamps[at].set(new)))
    }
}

#[cold]
fn race(stamp: Stamp, block: u32) -> Error {
    let did = if stamp & TOUCHES == Touch::Read as Stamp { "read" } else { "wrote" };
    let other = Some(stamp / BLOCK).filter(|&other| other != block);
    let other = other.map_or("another block".into(), |other| format!("block {other}"));
    error!(LaunchFailed, "race in global memory: {other} of the same launch {did} it")
}
