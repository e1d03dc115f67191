//! The work on one batch.
//!
//! No worker waits for another: each claims samples until there are none, and the last to finish
//! a stage starts the next. The others move on to the next batch meanwhile.

mod batchwise;
mod handle;

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::SyncSender;
use std::sync::{Arc, Mutex, OnceLock};

use handle::Link;
use rayon::prelude::*;
use smallvec::SmallVec;

use super::runtime::Runtime;
use super::sources::Row;
use super::window::{Busy, Load};
use crate::cache::Unread;
use crate::compiler::{Destination, SampleAction, Step, ValueId};
use crate::cuda::Queue;
use crate::operator::{Allocator, DenseOutput, Tensors, WholeInput};
use crate::panics::catch_panic;
use crate::profile::{Profiler, Timer};
use crate::{Batch, Error, Origin, Result, Sample, Tensor, lock};

pub(super) use handle::Handle;

/// A batch whose work on the CPU is done, and whose work on the GPU is queued.
pub(super) struct Finished {
    batches: Vec<Batch>,
    queue: Option<Queue>,
}

impl Finished {
    /// Waits for the GPU, and reports what its kernels found wrong.
    pub fn deliver(self, profiler: &Profiler) -> Result<Vec<Batch>> {
        let wait = |mut queue: Queue| profiler.time(Timer::GPU, 0, || queue.finish());
        self.queue.map_or(Ok(()), wait).map(|()| self.batches)
    }
}

/// A batch, or its errors in the order of their samples. Unless bad samples are skipped, only the
/// first is sure to be there.
pub(super) type Outcome = Result<Finished, Vec<Error>>;

pub(super) struct Job {
    /// The batch's own stream, once it has used the GPU.
    queue: Mutex<Option<Queue>>,
    runtime: Arc<Runtime>,
    rows: Vec<Mutex<Row>>,
    /// For each value, its block if it is delivered or uploaded.
    dense: Vec<Option<DenseOutput>>,
    /// For each value that steps must see whole, its samples.
    whole_inputs: Vec<OnceLock<WholeInput>>,
    next_sample: AtomicUsize,
    /// Samples after this one failed need no work.
    first_failed: AtomicUsize,
    errors: Mutex<Vec<Error>>,
    link: Arc<Link>,
    /// `None` unless more than `prefetch` batches may be in work.
    load: Option<Arc<Load>>,
}

impl Job {
    pub fn new(runtime: Arc<Runtime>, rows: Vec<Row>, load: Option<Arc<Load>>) -> Self {
        let wants_block = |it: &Destination| {
            (it.delivered || it.uploaded) && !it.was_ragged.load(Ordering::Relaxed)
        };
        let block = |it| wants_block(it).then(|| DenseOutput::new(rows.len()));
        let mut dense: Vec<_> = runtime.program.destinations.iter().map(block).collect();
        for it in &runtime.program.reorderings {
            dense[it.input] = dense[it.output].as_ref().map(|_| DenseOutput::reordered(rows.len()));
        }
        Self {
            queue: Mutex::new(None),
            whole_inputs: dense.iter().map(|_| OnceLock::new()).collect(),
            runtime,
            rows: rows.into_iter().map(Mutex::new).collect(),
            dense,
            next_sample: AtomicUsize::new(0),
            first_failed: AtomicUsize::new(usize::MAX),
            errors: Mutex::default(),
            link: Arc::default(),
            load,
        }
    }

    /// Runs the whole program on rayon's current pool, and waits for it.
    pub fn run_here(runtime: Arc<Runtime>, rows: Vec<Row>) -> Result<Vec<Batch>> {
        let job = Self::new(runtime, rows, None);
        for (stage, steps) in job.runtime.program.stages.iter().enumerate() {
            steps.barrier.iter().try_for_each(|step| job.run_whole_batch(step))?;
            steps.whole_inputs.iter().for_each(|&value| job.whole_input(value));
            let run = |index| {
                job.run_stage(stage, index, &mut lock(&job.rows[index]))
                    .err()
                    .map(|error| error.at_sample(index))
            };
            (0..job.rows.len()).into_par_iter().find_map_first(run).map_or(Ok(()), Err)?;
        }
        job.collect_outputs()?.deliver(&job.runtime.program.profiler)
    }

    /// Runs the program from `stage` on. It must be called on a worker thread, which `busy` counts
    /// together with the helpers that the job is expected to start.
    fn run_from(mut self, mut stage: usize, result: SyncSender<Outcome>, mut busy: Busy) {
        let runtime = self.runtime.clone();
        let outcome = loop {
            if self.link.is_cancelled() {
                return;
            }
            let mut errors = std::mem::take(&mut *lock(&self.errors));
            if !errors.is_empty() {
                errors.sort_by_key(Error::sample);
                break Err(errors);
            }
            let Some(steps) = runtime.program.stages.get(stage) else {
                self.weigh();
                let collect = || catch_panic(|| self.collect_outputs());
                break (runtime.program.profiler.time(Timer::OUTPUTS, self.rows.len(), collect))
                    .map_err(|error| vec![error]);
            };
            if steps.uses_the_gpu() {
                self.weigh();
                let Some(job) = self.link.clone().pass_gate(self, stage, &result) else { return };
                self = job;
            }
            let run = |step: &Step<_>| {
                runtime
                    .program
                    .profiler
                    .time(step.timer, self.rows.len(), || self.run_whole_batch(step))
            };
            if let Err(error) = steps.barrier.iter().try_for_each(run) {
                break Err(vec![error]);
            }
            steps.whole_inputs.iter().for_each(|&value| self.whole_input(value));
            self.foresee_orders();
            if !steps.per_sample.is_empty() {
                let Some(job) = self.share_out(stage, &result, &mut busy) else { return };
                self = job;
            }
            stage += 1;
        };
        // The job's hold on its blocks ends before the consumer's begins, so they are its alone.
        self.link.finish();
        drop(self);
        // The receiver is gone if the pipeline was reset or dropped.
        _ = result.send(outcome);
    }

    fn workers(&self) -> usize {
        self.runtime.settings.threads.min(self.rows.len())
    }

    /// Starts helpers on a stage and works on it too. Returns the job if this thread finished last.
    fn share_out(
        self,
        stage: usize,
        result: &SyncSender<Outcome>,
        busy: &mut Busy,
    ) -> Option<Self> {
        self.next_sample.store(0, Ordering::Relaxed);
        let job = Arc::new(self);
        for _ in 1..job.workers() {
            let (job, result, busy) = (job.clone(), result.clone(), busy.for_a_helper());
            rayon::spawn(move || {
                job.work_on(stage);
                if let Some(job) = Arc::into_inner(job) {
                    job.run_from(stage + 1, result, busy);
                }
            });
        }
        job.work_on(stage);
        Arc::into_inner(job)
    }

    /// Tells the driver how much memory a batch takes.
    fn weigh(&self) {
        let bytes = |row: &Mutex<Row>| {
            lock(row).values.iter().flatten().map(|value| value.header.byte_len()).sum::<usize>()
        };
        self.load.iter().for_each(|load| load.note_batch(self.rows.iter().map(bytes).sum()));
    }

    /// Claims and runs samples until none are left.
    fn work_on(&self, stage: usize) {
        let (count, threads) = (self.rows.len(), self.runtime.settings.threads);
        // Claims shrink towards the end: few atomic operations for tiny samples, and no long tail.
        let claim_size = |first: usize| ((count - first) / (4 * threads)).max(1);
        let claim = |first| (first < count).then(|| first + claim_size(first));
        while let Ok(first) =
            self.next_sample.fetch_update(Ordering::Relaxed, Ordering::Relaxed, claim)
        {
            for index in first..first + claim_size(first) {
                if self.link.is_cancelled() || index > self.first_failed.load(Ordering::Relaxed) {
                    break;
                }
                if let Err(error) = self.run_stage(stage, index, &mut lock(&self.rows[index])) {
                    lock(&self.errors).push(error.at_sample(index));
                    if self.runtime.settings.max_bad_samples == 0 {
                        self.first_failed.fetch_min(index, Ordering::Relaxed);
                    }
                }
            }
        }
    }

    fn run_stage(&self, stage: usize, index: usize, row: &mut Row) -> Result<()> {
        let (steps, memo) = (&self.runtime.program.stages[stage].per_sample, row.memo.take());
        if let Some(values) = memo.as_ref().and_then(|memo| memo.get()) {
            steps
                .iter()
                .flat_map(|step| step.writes.clone())
                .for_each(|value| row.values[value] = values[value].clone());
            return Ok(());
        }
        for step in steps {
            self.runtime
                .program
                .profiler
                .time(step.timer, 1, || self.run_sample(step, index, row))?;
        }
        row.fetched.clear();
        if let Some(memo) = memo {
            _ = memo.set(row.values.clone());
        }
        Ok(())
    }

    fn run_sample(&self, step: &Step<SampleAction>, index: usize, row: &mut Row) -> Result<()> {
        match &step.action {
            SampleAction::Route(route) => {
                let (inputs, choice) = step.reads.split_at(step.input_count);
                let chosen = row.values[choice[0]]
                    .as_ref()
                    .map_or(Ok(None), |choice| route.input(choice, inputs.len()));
                let path = inputs
                    .iter()
                    .chain(choice)
                    .find_map(|&value| row.values[value].as_ref()?.origin.path.as_ref());
                let chosen = chosen.map_err(|error| error.at_site(&step.site).at_path(path))?;
                row.values[step.writes.start] =
                    chosen.and_then(|input| row.values[inputs[input]].clone());
            }
            _ if row.has_all(&step.reads) => {
                let outputs = self.compute(step, index, row)?;
                step.writes
                    .clone()
                    .zip(outputs)
                    .for_each(|(value, tensor)| row.values[value] = Some(tensor));
            }
            _ => {}
        }
        step.frees.iter().for_each(|&value| row.values[value] = None);
        Ok(())
    }

    fn compute(&self, step: &Step<SampleAction>, index: usize, row: &Row) -> Result<Tensors> {
        let read: SmallVec<[&Tensor; 8]> =
            step.reads.iter().map(|&value| row.value(value)).collect();
        let (pool, limits) = (&self.runtime.pool, &self.runtime.settings.limits);
        // Only a dense block is uploaded from where it is made, and users never get pinned memory.
        let uploaded = step.writes.clone().any(|value| {
            let Destination { uploaded, delivered, .. } = self.runtime.program.destinations[value];
            uploaded && !delivered && self.dense[value].is_some()
        });
        let pinned = self.runtime.gpu.as_ref().filter(|_| uploaded).map(|gpu| &gpu.pinned);
        let allocator =
            Allocator { pool, pinned, limits, dense: &self.dense[step.writes.clone()], index };
        let key = self.runtime.is_seeded.then_some(step.key);
        let mut sample = Sample::new(&read, step.input_count, key, row.position, allocator);
        sample.whole_input = step.reads.first().and_then(|&value| self.whole_inputs[value].get());
        sample.deferring = step.deferring.as_ref();
        match &step.action {
            SampleAction::Read(place) => {
                let reader = &self.runtime.readers[*place];
                let fetched = row.fetched.iter().find(|(reader, _)| reader == place);
                let record = (row.records[*place], row.padding);
                let mut outputs = reader.read(
                    &step.site,
                    record,
                    fetched.map(|(_, fetched)| fetched),
                    &sample,
                )?;
                let destinations = &self.runtime.program.destinations[step.writes.clone()];
                for (output, _) in outputs
                    .iter_mut()
                    .zip(destinations)
                    .filter(|(_, it)| step.deferring.is_some() && !it.unread)
                {
                    let blame = |error: Error| {
                        error
                            .at_site(&step.site)
                            .at_sample(index)
                            .at_path(output.origin.path.as_ref())
                    };
                    *output = Unread::load(output, &sample).map_err(blame)?;
                }
                Ok(outputs)
            }
            SampleAction::Compute(kernel) => {
                sample.cache = step.cache.map(|place| &self.runtime.caches[place]);
                let own_origin =
                    Origin { path: None, index: row.position.index, padding: row.padding };
                let origin = sample.inherited_origin().unwrap_or(&own_origin);
                sample.supervise(&step.site, step.writes.len(), origin, || {
                    kernel.process(&sample, step.deferring.as_ref())
                })
            }
            SampleAction::Route(_) => unreachable!("routing computes nothing"),
        }
    }

    /// Tells the blocks of values that will be reordered of each order that is known by now.
    fn foresee_orders(&self) {
        for it in &self.runtime.program.reorderings {
            let sample = |row: &Mutex<Row>| {
                let indices = lock(row).values[it.indices].clone()?;
                indices
                    .item::<i32>()
                    .map(i64::from)
                    .or_else(|_| indices.item())
                    .ok()?
                    .try_into()
                    .ok()
            };
            self.dense[it.input]
                .as_ref()
                .and_then(|dense| dense.set_order(self.rows.iter().map(sample)));
        }
    }

    fn whole_input(&self, value: ValueId) {
        let present = self.rows.iter().filter_map(|row| lock(row).values[value].clone());
        self.whole_inputs[value].get_or_init(|| WholeInput::new(present.collect()));
    }

    /// The samples that have `value`.
    fn gather(&self, value: ValueId, samples: &[usize]) -> Result<Batch> {
        Batch::new(samples.iter().map(|&sample| lock(&self.rows[sample]).value(value).clone()))
    }
}

impl Row {
    /// A sample has no values in a branch that it does not take.
    fn has_all(&self, values: &[ValueId]) -> bool {
        values.iter().all(|&value| self.values[value].is_some())
    }

    fn value(&self, value: ValueId) -> &Tensor {
        self.values[value].as_ref().expect("a value lives from its step to its last use")
    }
}
