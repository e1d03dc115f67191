//! A running pipeline. Its threads may be waiting for the GIL, so it is never touched with the GIL held.

use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use dali_core::__internal::{collect_warnings, owned};
use dali_ops::{Error, Result};
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use crate::allocator::Functions;
use crate::array::Samples;
use crate::callbacks::{Held, Keeper};
use crate::errors::{OrRaise, warn};
use crate::lock;
use crate::plan::{Builder, Plan, Settings};
use crate::storage::interruptible;

/// How long a signal such as Ctrl-C may go unnoticed.
pub const POLL: Duration = Duration::from_millis(50);

#[derive(Default)]
enum State {
    Running(Box<dali_ops::Pipeline>),
    /// It has no threads, but its sources stand where they stood.
    Suspended(Box<Builder>),
    #[default]
    Closed,
}

#[pyclass(frozen, weakref)]
pub struct Pipeline {
    state: Mutex<State>,
    keeper: Arc<Keeper>,
    /// Reports wait here until the lock is free, since `on_skip` may use its pipeline.
    skipped: Arc<Mutex<Vec<String>>>,
    /// The requests whose callers were interrupted.
    abandoned: AtomicUsize,
    process: u32,
}

/// The current epoch, and its sizes if a reader decides them.
#[derive(IntoPyObject)]
struct Epochs {
    epoch: u64,
    samples: Option<usize>,
    batches: Option<usize>,
    samples_in_all_shards: Option<usize>,
    batches_left_after_regrouping: Option<usize>,
    has_callback_ended: bool,
}

#[pymethods]
impl Pipeline {
    #[new]
    fn new(
        py: Python<'_>,
        plan: &Plan,
        settings: Settings,
        is_paused: bool,
        reports_skips: bool,
        allocator: Option<(Py<PyAny>, Py<PyAny>)>,
    ) -> PyResult<Self> {
        let (state, skipped, abandoned) = Default::default();
        let made = Self {
            state,
            keeper: plan.keeper.clone(),
            skipped,
            abandoned,
            process: std::process::id(),
        };
        let skipped = made.skipped.clone();
        made.replace(py, |_| {
            let mut builder = settings.apply(plan.builder()?)?.paused(is_paused);
            if let Some((allocate, free)) = allocator {
                // Outputs outlive their pipeline, so these are not the keeper's.
                builder = builder
                    .allocator(Arc::new(Functions(Held::alone(allocate), Held::alone(free))));
            }
            if reports_skips {
                builder = builder.on_skip(move |error| lock(&skipped).push(error.to_string()));
            }
            builder.build().map(Box::new).map(State::Running)
        })?;
        Ok(made)
    }

    /// Takes other settings, with the same open data sets and callbacks. If that fails, nothing changes.
    fn restart(&self, py: Python<'_>, settings: Settings, goes_on: bool) -> PyResult<()> {
        self.replace(py, |state| {
            settings
                .apply(state.running()?.successor(goes_on)?)?
                .build()
                .map(Box::new)
                .map(State::Running)
        })
    }

    /// Starts prefetching, if it is paused.
    fn start(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |pipeline| Ok(pipeline.wait(Duration::ZERO))).map(drop)
    }

    fn suspend(&self, py: Python<'_>) -> PyResult<()> {
        self.replace(py, |state| match std::mem::take(state) {
            State::Running(pipeline) => {
                let successor = pipeline.successor(true);
                *state = State::Running(pipeline);
                successor.map(|builder| State::Suspended(builder.into()))
            }
            stopped => Ok(stopped),
        })
    }

    /// With `is_request`, the caller has fed the batch, and nobody else is to get it.
    fn run(
        &self,
        py: Python<'_>,
        on_skip: &Bound<'_, PyAny>,
        is_request: bool,
    ) -> PyResult<Option<Vec<Samples>>> {
        loop {
            let outputs = self.with(py, |pipeline| {
                let is_ready = pipeline.wait(POLL) && lock(&self.skipped).is_empty();
                if is_ready && self.abandoned.load(Relaxed) > 0 {
                    self.abandoned.fetch_sub(1, Relaxed);
                    _ = pipeline.run();
                    return Ok(None);
                }
                is_ready.then(|| pipeline.run()?.map(owned).transpose()).transpose()
            });
            let skipped = std::mem::take(&mut *lock(&self.skipped));
            for report in skipped {
                _ = on_skip.call1((report,)).map_err(|error| error.write_unraisable(py, None));
            }
            if let Some(outputs) = outputs? {
                return Ok(outputs.map(|batches| batches.into_iter().map(Samples).collect()));
            }
            py.check_signals()
                .inspect_err(|_| _ = self.abandoned.fetch_add(is_request.into(), Relaxed))?;
        }
    }

    fn reset(&self, py: Python<'_>) -> PyResult<()> {
        self.with(py, |pipeline| {
            pipeline.reset();
            Ok(())
        })
    }

    fn set_epoch(&self, py: Python<'_>, epoch: u64) -> PyResult<()> {
        self.with(py, |pipeline| pipeline.set_epoch(epoch))
    }

    fn feed(&self, py: Python<'_>, inputs: Vec<(String, PyRef<'_, Samples>)>) -> PyResult<()> {
        let inputs: Vec<_> =
            inputs.iter().map(|(name, batch)| (&**name, batch.0.clone())).collect();
        self.with(py, |pipeline| pipeline.feed_inputs(inputs))
    }

    /// `order_keys` has each shard's, or is empty.
    fn checkpoint(
        &self,
        py: Python<'_>,
        path: Option<PathBuf>,
        order_keys: Vec<Vec<u64>>,
    ) -> PyResult<String> {
        self.with(py, |pipeline| {
            let checkpoint = pipeline.checkpoint()?.with_order_keys(&order_keys);
            path.map_or(Ok(()), |path| checkpoint.save(path)).map(|()| checkpoint.to_json())
        })
    }

    fn order_keys(&self, py: Python<'_>) -> PyResult<Option<(usize, usize, Vec<u64>)>> {
        self.with(py, |pipeline| Ok(pipeline.order_keys()))
    }

    fn epochs(&self, py: Python<'_>) -> PyResult<Epochs> {
        self.with(py, |pipeline| {
            Ok(Epochs {
                epoch: pipeline.current_epoch(),
                samples: pipeline.epoch_size(),
                batches: pipeline.epoch_batches(),
                samples_in_all_shards: pipeline.whole_epoch_size(),
                batches_left_after_regrouping: pipeline.batches_left_after_regrouping(),
                has_callback_ended: pipeline.has_callback_ended(),
            })
        })
    }

    fn class_names(&self, py: Python<'_>) -> PyResult<Vec<String>> {
        self.with(py, |pipeline| Ok(pipeline.class_names()))
    }

    fn statistics(&self, py: Python<'_>) -> PyResult<String> {
        self.with(py, |pipeline| Ok(pipeline.statistics().to_string()))
    }

    fn save_trace(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        self.with(py, |pipeline| pipeline.save_trace(path))
    }

    fn close(&self, py: Python<'_>) -> PyResult<()> {
        if self.process == std::process::id() {
            self.replace(py, |_| Ok(State::Closed))?;
            self.keeper.clear();
        }
        Ok(())
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        self.keeper.traverse(&visit)
    }

    fn __clear__(&self) {
        self.keeper.clear();
    }
}

impl State {
    fn running(&mut self) -> Result<&mut dali_ops::Pipeline> {
        if let Self::Suspended(_) = self
            && let Self::Suspended(builder) = std::mem::take(self)
        {
            *self = Self::Running(builder.build()?.into());
        }
        match self {
            Self::Running(pipeline) => Ok(pipeline),
            _ => Err(Error::user("the pipeline is closed")),
        }
    }
}

impl Pipeline {
    fn check_process(&self) -> PyResult<()> {
        if self.process == std::process::id() {
            return Ok(());
        }
        let message = "the pipeline was built before a fork, and its threads stayed behind; build it after the fork, or pickle it";
        Err(Error::user(message)).or_raise()
    }

    fn with<T: Send>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&mut dali_ops::Pipeline) -> Result<T> + Send,
    ) -> PyResult<T> {
        self.check_process()?;
        let (result, warnings) =
            py.detach(|| collect_warnings(|| work(lock(&self.state).running()?)));
        // A filter that makes a warning an error must not cost the batch.
        for message in warnings {
            _ = warn(py, &message).map_err(|error| error.write_unraisable(py, None));
        }
        result.or_raise()
    }

    fn replace(
        &self,
        py: Python<'_>,
        next: impl FnOnce(&mut State) -> Result<State> + Send,
    ) -> PyResult<()> {
        self.check_process()?;
        let (result, warnings) = interruptible(py, || {
            collect_warnings(|| {
                let mut state = lock(&self.state);
                let next = next(&mut state)?;
                let old = std::mem::replace(&mut *state, next);
                // A callback that the old one waits for may be waiting for the lock.
                drop((state, old));
                Ok(())
            })
        })?;
        result.or_raise()?;
        warnings.iter().try_for_each(|message| warn(py, message))
    }
}

impl Drop for Pipeline {
    fn drop(&mut self) {
        let mut state = Some(std::mem::take(&mut *match self.state.get_mut() {
            Ok(state) => state,
            Err(poisoned) => poisoned.into_inner(),
        }));
        if self.process == std::process::id() {
            Python::try_attach(|py| {
                py.detach(|| state = None);
                self.keeper.clear();
            });
        }
        // After a fork, or while Python shuts down, its threads cannot be waited for.
        std::mem::forget(state);
    }
}
