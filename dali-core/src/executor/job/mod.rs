//! The work on one batch.
//!
//! No worker waits for another: each claims samples until there are none, and the last to finish
//! a stage starts the next. The others move on to the next batch meanwhile.

mod batchwise;

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex};

use smallvec::SmallVec;

use super::program::{Fate, Program, SampleAction, Step, ValueId};
use super::sources::Row;
use crate::cuda::Queue;
use crate::error::catch_panic;
use crate::lock;
use crate::operator::{Allocator, DenseOutput};
use crate::{Batch, Error, Origin, Result, Sample, Tensor};

/// A batch whose work on the CPU is done, and whose work on the GPU is queued.
pub(super) struct Finished {
    batches: Vec<Batch>,
    queue: Option<Queue>,
}

impl Finished {
    /// Waits for the GPU, and reports what its kernels found wrong.
    pub fn deliver(self) -> Result<Vec<Batch>> {
        self.queue.map_or(Ok(()), |mut queue| queue.finish()).map(|()| self.batches)
    }
}

pub(super) struct Job {
    /// The batch's own stream, once it has used the GPU.
    queue: Mutex<Option<Queue>>,
    program: Arc<Program>,
    rows: Vec<Mutex<Row>>,
    /// For each value, its block if it is delivered or uploaded.
    dense: Vec<Option<DenseOutput>>,
    /// For each surveyed value, whether its samples have one shape.
    uniform: Vec<AtomicBool>,
    next_sample: AtomicUsize,
    busy_workers: AtomicUsize,
    /// The first sample that failed. It is the one reported, whichever thread got there first.
    first_failed: AtomicUsize,
    error: Mutex<Option<Error>>,
    cancelled: Arc<AtomicBool>,
    result: SyncSender<Result<Finished>>,
}

impl Job {
    pub fn new(
        program: Arc<Program>,
        rows: Vec<Row>,
        cancelled: Arc<AtomicBool>,
        result: SyncSender<Result<Finished>>,
    ) -> Self {
        let wants_block = |fate: &Fate| {
            (fate.delivered || fate.uploaded) && !fate.was_ragged.load(Ordering::Relaxed)
        };
        let dense: Vec<_> = program
            .fates
            .iter()
            .map(|fate| wants_block(fate).then(|| DenseOutput::new(rows.len())))
            .collect();
        Self {
            queue: Mutex::new(None),
            uniform: dense.iter().map(|_| AtomicBool::new(false)).collect(),
            program,
            rows: rows.into_iter().map(Mutex::new).collect(),
            dense,
            next_sample: AtomicUsize::new(0),
            busy_workers: AtomicUsize::new(0),
            first_failed: AtomicUsize::new(usize::MAX),
            error: Mutex::new(None),
            cancelled,
            result,
        }
    }

    /// Runs the program from `stage` on. It must be called on a worker thread.
    pub fn run_from(self: Arc<Self>, mut stage: usize) {
        let outcome = loop {
            if self.cancelled.load(Ordering::Relaxed) {
                return;
            }
            if let Some(error) = lock(&self.error).take() {
                break Err(error);
            }
            let Some(steps) = self.program.stages.get(stage) else {
                break catch_panic(|| self.collect_outputs());
            };
            if let Err(error) = steps.barrier.iter().try_for_each(|step| self.run_whole_batch(step))
            {
                break Err(error);
            }
            steps.surveyed.iter().for_each(|&value| self.survey(value));
            if !steps.per_sample.is_empty() && !self.share_out(stage) {
                return;
            }
            stage += 1;
        };
        // The job's hold on its blocks ends before the consumer's begins, so they are reused promptly.
        let result = self.result.clone();
        drop(self);
        // The receiver is gone if the pipeline was reset or dropped.
        _ = result.send(outcome);
    }

    /// Starts helpers on a stage and works on it too. Returns whether this thread finished last.
    fn share_out(self: &Arc<Self>, stage: usize) -> bool {
        let workers = self.program.settings.threads.min(self.rows.len());
        self.next_sample.store(0, Ordering::Relaxed);
        self.busy_workers.store(workers, Ordering::Release);
        for _ in 1..workers {
            let job = self.clone();
            rayon::spawn(move || {
                if job.work_on(stage) {
                    job.run_from(stage + 1);
                }
            });
        }
        self.work_on(stage)
    }

    /// Claims and runs samples until none are left. Returns whether this thread finished last.
    fn work_on(&self, stage: usize) -> bool {
        let (count, threads) = (self.rows.len(), self.program.settings.threads);
        // Claims shrink towards the end: few atomic operations for tiny samples, and no long tail.
        let claim_size = |first: usize| ((count - first) / (4 * threads)).max(1);
        let claim = |first| (first < count).then(|| first + claim_size(first));
        while let Ok(first) =
            self.next_sample.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim)
        {
            for index in first..first + claim_size(first) {
                if self.cancelled.load(Ordering::Relaxed)
                    || index > self.first_failed.load(Ordering::Relaxed)
                {
                    break;
                }
                let row = &mut *lock(&self.rows[index]);
                let mut steps = self.program.stages[stage].per_sample.iter();
                if let Err(error) = steps.try_for_each(|step| self.run_sample(step, index, row)) {
                    let mut first_error = lock(&self.error);
                    if index < self.first_failed.fetch_min(index, Ordering::Relaxed) {
                        *first_error = Some(error);
                    }
                }
            }
        }
        self.busy_workers.fetch_sub(1, Ordering::AcqRel) == 1
    }

    fn run_sample(&self, step: &Step<SampleAction>, index: usize, row: &mut Row) -> Result<()> {
        let outputs = {
            let read: SmallVec<[&Tensor; 8]> =
                step.reads.iter().map(|&value| row.value(value)).collect();
            let (inputs, arguments) = read.split_at(step.input_count);
            let (pool, limits) = (&self.program.pool, &self.program.settings.limits);
            let uploaded = self.program.fates[step.writes.clone()].iter().any(|fate| fate.uploaded);
            let pinned = self.program.gpu.as_ref().filter(|_| uploaded).map(|gpu| &gpu.pinned);
            let allocator =
                Allocator { pool, pinned, limits, dense: &self.dense[step.writes.clone()], index };
            let input_is_uniform = step
                .reads
                .first()
                .is_some_and(|&value| self.uniform[value].load(Ordering::Relaxed));
            let sample = Sample {
                inputs,
                arguments,
                key: Some(step.key),
                position: row.position,
                allocator,
                input_is_uniform,
            };
            match &step.action {
                SampleAction::Read(reader, place) => {
                    reader.read(&step.site, row.records[*place], row.padding, &sample)?
                }
                SampleAction::Compute(kernel) => {
                    let own_origin =
                        Origin { path: None, index: row.position.index, padding: row.padding };
                    let origin = sample.inherited_origin().unwrap_or(&own_origin);
                    sample.supervise(&step.site, step.writes.len(), origin, || {
                        kernel.process(&sample)
                    })?
                }
            }
        };
        step.writes
            .clone()
            .zip(outputs)
            .for_each(|(value, tensor)| row.values[value] = Some(tensor));
        step.frees.iter().for_each(|&value| row.values[value] = None);
        Ok(())
    }

    fn survey(&self, value: ValueId) {
        let first = lock(&self.rows[0]).value(value).clone();
        let uniform = self.rows.iter().all(|row| lock(row).value(value).shape() == first.shape());
        self.uniform[value].store(uniform, Ordering::Relaxed);
    }

    fn gather(&self, value: ValueId) -> Result<Batch> {
        Batch::new(self.rows.iter().map(|row| lock(row).value(value).clone()))
    }
}

impl Row {
    fn value(&self, value: ValueId) -> &Tensor {
        self.values[value].as_ref().expect("a value lives from its step to its last use")
    }
}
