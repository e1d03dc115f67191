//! The steps of a job that take the whole batch: on the CPU, on the GPU, and between them.

use std::sync::atomic::Ordering;

use super::{Finished, Job};
use crate::compiler::{BatchAction, Output, Step, ValueId};
use crate::cuda::{Queue, Staging};
use crate::graph::Place;
use crate::operator::{Allocator, BatchCall, SampleKernel, make_dense};
use crate::{Batch, Origin, Result, WholeBatch, lock};

impl Job {
    pub(super) fn run_whole_batch(&self, step: &Step<BatchAction>) -> Result<()> {
        let samples: Vec<usize> = (0..self.rows.len())
            .filter(|&sample| lock(&self.rows[sample]).has_all(&step.reads))
            .collect();
        let outputs = if samples.is_empty() {
            Vec::new()
        } else {
            self.act(step, &samples).map_err(|error| error.renumbered(&samples))?
        };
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
        let read = read.map_err(|error| error.at_site(site))?;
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
            self.with_queue(|queue| kernel.process_on_gpu(call, queue))
        };
        match &step.action {
            BatchAction::Compute(operator) => {
                WholeBatch { call, on_gpu: &on_gpu }.supervise(&**operator)
            }
            BatchAction::Launch(kernel) => on_gpu(&**kernel, &call),
            BatchAction::Copy(Place::Gpu) => {
                self.note_shape(step.reads[0], &inputs[0]);
                let uploaded = self.with_queue(|queue| {
                    queue.upload(inputs[0].clone(), Staging::Pinned, delivered[0])
                });
                Ok(vec![uploaded.map_err(|error| error.at_site(site))?])
            }
            BatchAction::Copy(Place::Cpu) if inputs[0].device().is_none() => Ok(inputs.to_vec()),
            BatchAction::Copy(Place::Cpu) => self.with_queue(|queue| {
                // A fault that an earlier kernel found keeps that operator's name.
                let downloaded = queue.download(inputs[0].clone(), Staging::Pinned);
                Ok(vec![downloaded.map_err(|error| {
                    if error.operator().is_some() { error } else { error.at_site(site) }
                })?])
            }),
        }
    }

    pub(super) fn collect_outputs(&self) -> Result<Finished> {
        let all: Vec<usize> = (0..self.rows.len()).collect();
        let collect = |output: &Output| {
            let batch = self.gather(output.value, &all)?;
            self.note_shape(output.value, &batch);
            match batch.device() {
                Some(_) => self.with_queue(|queue| queue.make_output(batch)),
                None => make_dense(batch, &self.runtime.pool),
            }
        };
        let outputs = self.runtime.program.outputs.iter();
        let batches = outputs.map(|it| collect(it).map_err(|error| error.at_site(&it.site)));
        Ok(Finished { batches: batches.collect::<Result<_>>()?, queue: lock(&self.queue).take() })
    }

    fn note_shape(&self, value: ValueId, batch: &Batch) {
        self.runtime.program.destinations[value]
            .was_ragged
            .store(batch.uniform_shape().is_none(), Ordering::Relaxed);
    }

    fn with_queue<T>(&self, work: impl FnOnce(&mut Queue) -> Result<T>) -> Result<T> {
        // A source may give device data to a graph that has no node on the GPU.
        let resources =
            || self.runtime.gpu.clone().map_or_else(|| self.runtime.settings.gpu_resources(), Ok);
        match &mut *lock(&self.queue) {
            Some(queue) => work(queue),
            empty => work(empty.insert(Queue::new(resources()?)?)),
        }
    }
}
