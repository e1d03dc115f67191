//! Deferred work. A task runs only when something waits for it, so a missing wait has an effect.

use std::collections::BTreeMap;

use crate::device::DEVICE_COUNT;
use crate::error::{Code, Result};
use crate::memory::Memory;

/// Grows with each submission.
pub(crate) type TaskId = u64;
pub(crate) type Work = Box<dyn FnOnce(&Memory) -> Result + Send>;

struct Task {
    device: usize,
    after: Vec<TaskId>,
    work: Work,
}

#[derive(Default)]
pub(crate) struct Queue {
    pending: BTreeMap<TaskId, Task>,
    last_id: TaskId,
    /// As on hardware, a fault ends all work in its context.
    faults: [Option<Code>; DEVICE_COUNT],
}

impl Queue {
    pub fn submit(&mut self, device: usize, mut after: Vec<TaskId>, work: Work) -> TaskId {
        after.sort_unstable();
        self.last_id += 1;
        self.pending.insert(self.last_id, Task { device, after, work });
        self.last_id
    }

    pub fn is_pending(&self, id: TaskId) -> bool {
        self.pending.contains_key(&id)
    }

    /// Runs a task and what it waits for, and nothing else.
    pub fn finish(&mut self, id: TaskId, memory: &Memory) {
        let mut stack = vec![id];
        while let Some(id) = stack.pop() {
            let Some(task) = self.pending.get_mut(&id) else { continue };
            if let Some(earlier) = task.after.pop() {
                stack.extend([id, earlier]);
            } else if let Some(task) = self.pending.remove(&id) {
                self.run(task, memory);
            }
        }
    }

    /// Goes from the newest task back: the order that a program with a missing wait least expects.
    pub fn finish_device(&mut self, device: usize, memory: &Memory) {
        let tasks = self.pending.iter().rev().filter(|(_, task)| task.device == device);
        for id in tasks.map(|(&id, _)| id).collect::<Vec<_>>() {
            self.finish(id, memory);
        }
    }

    pub fn check_health(&self, device: usize) -> Result {
        self.faults[device].map_or(Ok(()), |code| Err(code.into()))
    }

    pub fn clear_fault(&mut self, device: usize) {
        self.faults[device] = None;
    }

    fn run(&mut self, task: Task, memory: &Memory) {
        if self.faults[task.device].is_none()
            && let Err(error) = (task.work)(memory)
        {
            error.report();
            self.faults[task.device] = Some(error.code);
        }
    }
}
