//! The steps of a job that take the whole batch: on the CPU, on the GPU, and between them.

use std::sync::atomic::Ordering;

use super::{Finished, Job};
use crate::compiler::{BatchAction, Output, Step, ValueId};
use crate::cuda::{Queue, Staging};
use crate::graph::Place;
use crate::operator::{Allocator, BatchCall, SampleKernel, make_dense, unpinned};
use crate::{Batch, Device, Origin, Result, WholeBatch, lock};

impl Job {
    pub(super) fn run_whole_batch(&self, step: &Step<BatchAction>) -> Result<()> {
        let samples: Vec<usize> = (0..self.rows.len())
            .filter(|&sample| lock(&self.rows[sample]).has_all(&step.reads))
            .collect();
        let outputs = if samples.is_empty() { Vec::new() } else { self.act(step, &samples)? };
        for (value, output) in step.writes.clone().zip(outputs) {
            for (&sample, mut tensor) in samples.iter().zip(output) {
                let mut row = lock(&self.rows[sample]);
                if step.input_count == 0 {
                    tensor.origin =
                        Origin { path: None, index: row.position.index, padding: row.padding };
                }
                row.values[value] = Some(tensor);
            }
        }
        for row in &self.rows {
            let mut row = lock(row);
            step.frees.iter().for_each(|&value| row.values[value] = None);
        }
        Ok(())
    }

    fn act(&self, step: &Step<BatchAction>, samples: &[usize]) -> Result<Vec<Batch>> {
        let (runtime, site) = (&*self.runtime, &step.site);
        let read: Result<Vec<Batch>> =
            step.reads.iter().map(|&value| self.gather(value, samples)).collect();
        let read = read.map_err(|error| error.at_site(site).renumbered(samples))?;
        let (inputs, arguments) = read.split_at(step.input_count);
        let delivered: Vec<bool> = runtime.program.destinations[step.writes.clone()]
            .iter()
            .map(|it| it.delivered)
            .collect();
        let call = BatchCall {
            site,
            inputs,
            arguments,
            key: runtime.is_seeded.then_some(step.key),
            positions: &samples
                .iter()
                .map(|&sample| lock(&self.rows[sample]).position)
                .collect::<Vec<_>>(),
            allocator: Allocator::plain(&runtime.pool, &runtime.settings.limits),
            delivered: &delivered,
            deferring: step.deferring.as_ref(),
        };
        let on_gpu = |kernel: &dyn SampleKernel, call: &BatchCall<'_>| {
            self.with_queue(call.inputs, |queue| {
                queue.blame.places = samples.into();
                kernel.process_on_gpu(call, queue)
            })
        };
        let outputs = match &step.action {
            BatchAction::Compute(operator) => {
                WholeBatch { call, on_gpu: &on_gpu }.supervise(&**operator)
            }
            BatchAction::Launch(kernel) => on_gpu(&**kernel, &call),
            BatchAction::Copy(Place::Gpu) => {
                self.note_shape(step.reads[0], &inputs[0]);
                let uploaded = self.with_queue(inputs, |queue| {
                    queue.upload(inputs[0].clone(), Staging::Pinned, delivered[0])
                });
                uploaded.map(|batch| vec![batch]).map_err(|error| error.at_site(site))
            }
            BatchAction::Copy(Place::Cpu) if inputs[0].device().is_none() => Ok(inputs.to_vec()),
            BatchAction::Copy(Place::Cpu) => {
                let downloaded = self
                    .with_queue(inputs, |queue| queue.download(inputs[0].clone(), Staging::Pinned));
                // A fault that an earlier kernel found has its operator, and its place in the batch.
                return downloaded.map(|batch| vec![batch]).map_err(|error| {
                    if error.operator().is_some() { error } else { error.at_site(site) }
                });
            }
        };
        outputs.map_err(|error| error.renumbered(samples))
    }

    pub(super) fn collect_outputs(&self) -> Result<Finished> {
        let all: Vec<usize> = (0..self.rows.len()).collect();
        let collect = |output: &Output| {
            let batch = self.gather(output.value, &all)?;
            self.note_shape(output.value, &batch);
            match batch.device() {
                Some(_) => self.with_queue(std::slice::from_ref(&batch), |queue| {
                    queue.make_output(batch.clone())
                }),
                None => make_dense(unpinned(batch, &self.runtime.pool)?, &self.runtime.pool),
            }
        };
        let outputs = self.runtime.program.outputs.iter();
        let batches = outputs.map(|it| collect(it).map_err(|error| error.at_site(&it.site)));
        let (batches, mut queue) = (batches.collect::<Result<_>>()?, lock(&self.queue).take());
        queue.iter_mut().try_for_each(Queue::submit).map(|()| Finished { batches, queue })
    }

    fn note_shape(&self, value: ValueId, batch: &Batch) {
        self.runtime.program.destinations[value]
            .was_ragged
            .store(batch.uniform_shape().is_none(), Ordering::Relaxed);
    }

    fn with_queue<T>(
        &self,
        read: &[Batch],
        work: impl FnOnce(&mut Queue) -> Result<T>,
    ) -> Result<T> {
        // A source may give device data to a graph that has no node on the GPU.
        let of_data = || read.iter().find_map(Batch::device).map_or_else(Device::current, Ok);
        let (known, settings) = (&self.runtime.gpu, &self.runtime.settings);
        let resources = || known.clone().map_or_else(|| settings.gpu_resources(of_data), Ok);
        match &mut *lock(&self.queue) {
            Some(queue) => work(queue),
            empty => work(empty.insert(Queue::new(resources()?)?)),
        }
    }
}
