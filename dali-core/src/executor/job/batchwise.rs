//! The steps of a job that take the whole batch: on the CPU, on the GPU, and between them.

use std::sync::atomic::Ordering;

use super::{Finished, Job};
use crate::cuda::{Queue, Staging};
use crate::executor::program::{BatchAction, Output, Step, ValueId};
use crate::graph::Place;
use crate::operator::{Allocator, GpuCall, make_dense};
use crate::{Batch, Origin, Result, WholeBatch, lock};

impl Job {
    pub(super) fn run_whole_batch(&self, step: &Step<BatchAction>) -> Result<()> {
        let read: Result<Vec<Batch>> = step.reads.iter().map(|&value| self.gather(value)).collect();
        let read = read.map_err(|error| error.at_site(&step.site))?;
        for (value, output) in step.writes.clone().zip(self.act(step, &read)?) {
            for (row, mut tensor) in self.rows.iter().zip(output) {
                let mut row = lock(row);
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

    fn act(&self, step: &Step<BatchAction>, read: &[Batch]) -> Result<Vec<Batch>> {
        let (inputs, arguments) = read.split_at(step.input_count);
        let (program, site, key) = (&*self.program, &step.site, Some(step.key));
        let delivered: Vec<bool> =
            program.fates[step.writes.clone()].iter().map(|fate| fate.delivered).collect();
        match &step.action {
            BatchAction::Compute(operator) => {
                let first = lock(&self.rows[0]).position;
                WholeBatch { inputs, arguments, size: self.rows.len(), key, first }
                    .supervise(site, &**operator)
            }
            BatchAction::Launch(kernel) => {
                let positions: Vec<_> = self.rows.iter().map(|row| lock(row).position).collect();
                let allocator = Allocator {
                    pool: &program.pool,
                    pinned: None,
                    limits: &program.settings.limits,
                    dense: &[],
                    index: 0,
                };
                let call = GpuCall {
                    site,
                    inputs,
                    arguments,
                    key,
                    positions: &positions,
                    allocator,
                    delivered: &delivered,
                };
                self.with_queue(|queue| kernel.process_on_gpu(&call, queue))
            }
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
        let collect = |output: &Output| {
            let batch = self.gather(output.value)?;
            self.note_shape(output.value, &batch);
            match batch.device() {
                Some(_) => self.with_queue(|queue| queue.make_output(batch)),
                None => make_dense(batch, &self.program.pool),
            }
        };
        let batches = self
            .program
            .outputs
            .iter()
            .map(|output| collect(output).map_err(|error| error.at_site(&output.site)));
        Ok(Finished { batches: batches.collect::<Result<_>>()?, queue: lock(&self.queue).take() })
    }

    fn note_shape(&self, value: ValueId, batch: &Batch) {
        self.program.fates[value]
            .was_ragged
            .store(batch.uniform_shape().is_none(), Ordering::Relaxed);
    }

    fn with_queue<T>(&self, work: impl FnOnce(&mut Queue) -> Result<T>) -> Result<T> {
        // A source may give device data to a graph that has no node on the GPU.
        let resources =
            || self.program.gpu.clone().map_or_else(|| self.program.settings.gpu_resources(), Ok);
        match &mut *lock(&self.queue) {
            Some(queue) => work(queue),
            empty => work(empty.insert(Queue::new(resources()?)?)),
        }
    }
}
