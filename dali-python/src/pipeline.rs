//! A running pipeline. Its threads may be waiting for the GIL, so it is never touched with the GIL held.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use dali_ops::{Batch, Checkpoint, Device, Error, LastBatch, Limits, Result};
use pyo3::prelude::*;

use crate::allocator::Functions;
use crate::array::Samples;
use crate::errors::{OrRaise, call_python};
use crate::graph::{Graph, Node};

/// How long a signal such as Ctrl-C may go unnoticed.
const POLL: Duration = Duration::from_millis(50);

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
struct Settings {
    batch_size: usize,
    threads: Option<usize>,
    seed: u64,
    prefetch: usize,
    /// These two are JSON.
    last_batch: String,
    limits: String,
    continuous: bool,
    max_bad_samples: u64,
    on_skip: Option<Py<PyAny>>,
    start_epoch: u64,
    checkpoint: Option<String>,
    device: Option<usize>,
    allocator: Option<(Py<PyAny>, Py<PyAny>)>,
    profile: bool,
}

#[pyclass(frozen, weakref)]
pub struct Pipeline {
    running: Mutex<Option<dali_ops::Pipeline>>,
    process: u32,
}

#[pymethods]
impl Pipeline {
    #[new]
    fn new(
        py: Python<'_>,
        graph: &Graph,
        outputs: Vec<PyRef<'_, Node>>,
        settings: Settings,
    ) -> PyResult<Self> {
        let outputs: Vec<_> = outputs.iter().map(|node| node.0.clone()).collect();
        let build = move || {
            let wrong = |name: &'static str| {
                move |error: serde_json::Error| Error::argument(format!("`{name}`: {error}"))
            };
            let mut builder = (graph
                .0
                .pipeline(outputs)
                .batch_size(settings.batch_size)
                .seed(settings.seed)
                .prefetch(settings.prefetch))
            .last_batch(
                serde_json::from_str::<LastBatch>(&settings.last_batch)
                    .map_err(wrong("last_batch"))?,
            )
            .limits(serde_json::from_str::<Limits>(&settings.limits).map_err(wrong("limits"))?)
            .continuous(settings.continuous)
            .max_bad_samples(settings.max_bad_samples)
            .start_epoch(settings.start_epoch)
            .profile(settings.profile);
            builder = settings
                .threads
                .into_iter()
                .fold(builder, |builder, threads| builder.threads(threads));
            builder = settings
                .device
                .map(Device::new)
                .transpose()?
                .into_iter()
                .fold(builder, |builder, device| builder.device(device));
            if let Some(text) = &settings.checkpoint {
                builder = builder.resume(&Checkpoint::from_json(text)?);
            }
            if let Some((allocate, free)) = settings.allocator {
                builder = builder.allocator(Arc::new(Functions(allocate, free)));
            }
            if let Some(report) = settings.on_skip {
                builder = builder.on_skip(move |error| {
                    _ = call_python(|py| {
                        report
                            .call1(py, (error.to_string(),))
                            .inspect_err(|error| error.clone_ref(py).write_unraisable(py, None))
                    })
                });
            }
            builder.build()
        };
        Ok(Self {
            running: Mutex::new(Some(py.detach(build).or_raise()?)),
            process: std::process::id(),
        })
    }

    fn run(&self, py: Python<'_>) -> PyResult<Option<Vec<Samples>>> {
        // Python may write to its outputs, and a single sample may be a constant of the graph.
        let own = |batch: Batch| {
            if batch.len() == 1 && batch.device().is_none() && !batch[0].is_unshared() {
                batch[0].copy().map(Batch::from)
            } else {
                Ok(batch)
            }
        };
        let next = |pipeline: &mut dali_ops::Pipeline| {
            pipeline
                .run()?
                .map(|batches| batches.into_iter().map(|batch| own(batch).map(Samples)).collect())
                .transpose()
        };
        loop {
            if let Some(outputs) =
                self.with(py, |pipeline| pipeline.wait(POLL).then(|| next(pipeline)).transpose())?
            {
                return Ok(outputs);
            }
            py.check_signals()?;
        }
    }

    fn reset(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |pipeline| {
            pipeline.reset();
            Ok(())
        })
    }

    fn feed(&self, py: Python<'_>, name: &str, batch: &Samples) -> PyResult<()> {
        self.with(py, |pipeline| pipeline.feed_input(name, batch.0.clone()))
    }

    fn checkpoint(&self, py: Python<'_>, path: Option<std::path::PathBuf>) -> PyResult<String> {
        self.with(py, |pipeline| {
            let checkpoint = pipeline.checkpoint()?;
            path.map_or(Ok(()), |path| checkpoint.save(path)).map(|()| checkpoint.to_json())
        })
    }

    /// The current epoch, and its samples and batches in this shard and its samples in all.
    fn epochs(&self, py: Python<'_>) -> PyResult<(u64, [Option<usize>; 3])> {
        self.with(py, |pipeline| {
            Ok((
                pipeline.current_epoch(),
                [pipeline.epoch_size(), pipeline.epoch_batches(), pipeline.whole_epoch_size()],
            ))
        })
    }

    fn class_names(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.with(py, |pipeline| Ok(pipeline.class_names()))
    }

    fn statistics(&self, py: Python<'_>) -> PyResult<String> {
        self.with(py, |pipeline| Ok(pipeline.statistics().to_string()))
    }

    fn close(&self, py: Python<'_>) {
        if self.process == std::process::id() {
            py.detach(|| drop(self.running.lock().unwrap_or_else(PoisonError::into_inner).take()));
        }
    }
}

impl Pipeline {
    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut dali_ops::Pipeline) -> Result<T> + Send,
    ) -> PyResult<T> {
        if self.process != std::process::id() {
            let message = "the pipeline was built before a fork, and its threads stayed behind; build it after the fork, or pickle it";
            return Err(Error::user(message)).or_raise();
        }
        py.detach(|| {
            work(
                self.running
                    .lock()
                    .unwrap_or_else(PoisonError::into_inner)
                    .as_mut()
                    .ok_or_else(|| Error::user("the pipeline is closed"))?,
            )
        })
        .or_raise()
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        let mut running = self.running.get_mut().unwrap_or_else(PoisonError::into_inner).take();
        if running.is_some() && self.process == std::process::id() {
            Python::try_attach(|py| py.detach(|| running = None));
        }
        // After a fork, or while Python shuts down, its threads cannot be waited for.
        std::mem::forget(running);
    }
}
