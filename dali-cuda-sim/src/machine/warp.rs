//! The interpreter. Lanes that are at the same step run it together.

use super::{Fault, Frame, LaneResult, Spaces, collective, each_lane, first_lane};
use crate::error::error;
use crate::kernel::{Collective, Lanes, Mask, Op, Register, Step, WARP};

/// Lanes that are at the same step.
#[derive(Clone, Copy)]
pub(super) struct Path {
    pub step: usize,
    pub lanes: Mask,
}

pub(super) struct Warp {
    pub frame: Frame,
    pub at_barrier: Option<Path>,
    /// The lanes that have not exited.
    alive: Mask,
    /// The earliest step is last and runs first, so that lanes meet again after a branch.
    runnable: Vec<Path>,
    /// At a collective instruction, waiting for the other members.
    gathering: Vec<(Path, Register)>,
    executed: u64,
}

impl Warp {
    pub fn new(frame: Frame, lanes: Mask) -> Self {
        let runnable = vec![Path { step: 0, lanes }];
        Self { frame, at_barrier: None, alive: lanes, runnable, gathering: Vec::new(), executed: 0 }
    }

    /// Runs until every lane has exited or is at a barrier. Counts the instructions of all lanes.
    pub fn run(&mut self, steps: &[Step], spaces: &mut Spaces) -> Result<u64, Fault> {
        if let Some(path) = self.at_barrier.take() {
            self.schedule(path.step + 1, path.lanes);
        }
        let first_thread = self.frame.first_thread;
        while let Some(mut path) = self.runnable.pop().or_else(|| self.take_gathered()) {
            self.follow(&mut path, steps, spaces).map_err(|(lane, error)| Fault {
                thread: first_thread + lane,
                step: path.step,
                error,
            })?;
        }
        if let Some(&(path, members)) = self.gathering.first() {
            let absent = self.absent(path.lanes, members);
            let error = error!(LaunchFailed, "deadlock: lanes {absent:#010x} never arrive");
            return Err(Fault {
                thread: first_thread + first_lane(path.lanes),
                step: path.step,
                error,
            });
        }
        Ok(std::mem::take(&mut self.executed))
    }

    /// Runs one path until it ends, waits, splits or catches up with another.
    fn follow(&mut self, path: &mut Path, steps: &[Step], spaces: &mut Spaces) -> LaneResult {
        let next_path = self.runnable.last().map_or(usize::MAX, |next| next.step);
        let lane_count = u64::from(path.lanes.count_ones());
        let mut values: Lanes = [0; WARP];
        while path.step < next_path {
            let step = &steps[path.step];
            self.executed += if step.begins_instruction { lane_count } else { 0 };
            let active = step.guard.map_or(path.lanes, |guard| {
                let true_lanes = self.frame.true_lanes(guard.predicate);
                path.lanes & if guard.value { true_lanes } else { !true_lanes }
            });
            let frame = &mut self.frame;
            match &step.op {
                _ if active == 0 => {}
                Op::Compute { result, sources: [a, b, c, d], function } => {
                    let all = &frame.registers;
                    function([&all[*a], &all[*b], &all[*c], &all[*d]], &mut values);
                    frame.set(*result, active, &values);
                }
                Op::Load { from, results } => spaces.load(frame, active, from, results)?,
                Op::Store { to, values } => spaces.store(frame, active, to, values)?,
                Op::Atomic { at, result, operands, update } => {
                    spaces.atomic(frame, active, at, *result, *operands, update)?;
                }
                Op::ActiveMask(result) => frame.set(*result, active, &[active.into(); WARP]),
                &Op::Branch(target) if active == path.lanes => {
                    path.step = target;
                    continue;
                }
                &Op::Branch(target) => {
                    self.schedule(target, active);
                    self.schedule(path.step + 1, path.lanes & !active);
                    return Ok(());
                }
                Op::Exit => {
                    self.alive &= !active;
                    self.schedule(path.step + 1, path.lanes & !active);
                    return Ok(());
                }
                Op::Trap => return Err((first_lane(active), error!(LaunchFailed, "trap"))),
                Op::Barrier => return self.arrive_at_barrier(*path),
                Op::Collective { members, results, sources, kind } => {
                    let Some(lanes) = self.gather(*path, *members) else { return Ok(()) };
                    collective::run(&mut self.frame, lanes, *members, *results, *sources, kind)?;
                    if let Collective::Sync = kind {
                        spaces.shared.pass_warp_barrier(self.frame.first_thread);
                    }
                    self.schedule(path.step + 1, lanes);
                    return Ok(());
                }
            }
            path.step += 1;
        }
        self.schedule(path.step, path.lanes);
        Ok(())
    }

    fn schedule(&mut self, step: usize, lanes: Mask) {
        match self.runnable.binary_search_by(|path| step.cmp(&path.step)) {
            Ok(index) => self.runnable[index].lanes |= lanes,
            Err(index) if lanes != 0 => self.runnable.insert(index, Path { step, lanes }),
            Err(_) => {}
        }
    }

    fn arrive_at_barrier(&mut self, path: Path) -> LaneResult {
        let waiting = self.at_barrier.get_or_insert(path);
        if waiting.step != path.step {
            let error = error!(LaunchFailed, "the threads of a warp are at different barriers");
            return Err((first_lane(path.lanes), error));
        }
        waiting.lanes |= path.lanes;
        Ok(())
    }

    /// Joins the lanes that wait at the same step, and gives them all once no member is absent.
    fn gather(&mut self, mut path: Path, members: Register) -> Option<Mask> {
        if let Some(index) = self.gathering.iter().position(|(other, _)| other.step == path.step) {
            path.lanes |= self.gathering.swap_remove(index).0.lanes;
        }
        if self.absent(path.lanes, members) == 0 {
            return Some(path.lanes);
        }
        self.gathering.push((path, members));
        None
    }

    /// A path whose absent members have since exited.
    fn take_gathered(&mut self) -> Option<Path> {
        let complete = |&(path, members): &(Path, _)| self.absent(path.lanes, members) == 0;
        let index = self.gathering.iter().position(complete)?;
        Some(self.gathering.swap_remove(index).0)
    }

    fn absent(&self, present: Mask, members: Register) -> Mask {
        let members = &self.frame.registers[members];
        each_lane(present).fold(0, |all, lane| all | members[lane] as Mask) & self.alive & !present
    }
}
