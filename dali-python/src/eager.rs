//! Eager calls and compiled functions.

use std::cell::Cell;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};

use dali_core::__internal::owned;
use dali_ops::{Batch, Device, Eager, Error, IntoOperand, Jit, Limits, Operand, Result};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::array::Samples;
use crate::callbacks::Held;
use crate::errors::OrRaise;
use crate::graph::{Graph, Input, Node, Operator};
use crate::lock;

/// The threads of eager calls, and the [`forks`] of the process that has them. Only a holder of the GIL locks it.
static THREADS: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

/// Runs `work` without the GIL.
pub fn on_threads<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let (pool, limits) = (threads(py)?, LIMITS.get());
    py.detach(|| pool.install(|| limits.scope(work))).or_raise()
}

thread_local!(pub static LIMITS: Cell<Limits> = Cell::default());

/// Sets the limits of this thread's eager calls, and gives those before. Both are JSON.
#[pyfunction]
pub fn replace_eager_limits(limits: &str) -> PyResult<String> {
    let wrong = |error| Error::argument(format!("`limits`: {error}"));
    let before = LIMITS.replace(serde_json::from_str(limits).map_err(wrong).or_raise()?);
    serde_json::to_string(&before).map_err(wrong).or_raise()
}

/// A forked process has none of its parent's threads, so it starts its own.
pub fn threads(_: Python<'_>) -> PyResult<Arc<ThreadPool>> {
    let (mut threads, process) = (lock(&THREADS), forks());
    Ok(match &*threads {
        Some((owner, pool)) if *owner == process => pool.clone(),
        Some((_, pool)) if Arc::strong_count(pool) > 1 => {
            return Err(Error::user("this process was forked in the middle of an eager call; start processes with `spawn`")).or_raise();
        }
        _ => {
            let pool = Arc::new(ThreadPoolBuilder::new().build().map_err(Error::user).or_raise()?);
            std::mem::forget(threads.replace((process, pool.clone())));
            pool
        }
    })
}

#[pyclass(frozen)]
pub struct Generator(pub Mutex<dali_ops::Generator>);

#[pymethods]
impl Generator {
    #[new]
    fn new(seed: u64) -> Self {
        Self(Mutex::new(dali_ops::Generator::new(seed)))
    }

    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        serde_json::from_str(text)
            .map(|state| Self(Mutex::new(state)))
            .map_err(Error::user)
            .or_raise()
    }

    fn to_json(&self) -> PyResult<String> {
        serde_json::to_string(&*lock(&self.0)).map_err(Error::user).or_raise()
    }

    fn branch(&self, id: u64) -> Self {
        Self(Mutex::new(lock(&self.0).branch(id)))
    }
}

#[pyfunction]
pub fn run_eagerly(
    py: Python<'_>,
    operator: &Operator,
    inputs: Vec<Input<'_>>,
    generator: Option<&Generator>,
    batch_size: usize,
    decodes_to: Option<usize>,
) -> PyResult<Vec<Samples>> {
    let size_of =
        |input: &Input<'_>| if let Input::Batch(it) = input { Some(it.0.len()) } else { None };
    let size =
        if inputs.is_empty() { batch_size } else { inputs.iter().find_map(size_of).unwrap_or(1) };
    let (operator, inputs): (_, Vec<Operand>) =
        (&operator.0, inputs.iter().map(IntoOperand::into_operand).collect());
    // Threads that share a generator each take their own numbers, and then work side by side.
    let state = generator.map(|generator| lock(&generator.0).reserve(operator, size));
    let outputs = on_threads(py, || {
        owned(match (state, decodes_to) {
            (mut state, Some(gpu)) => operator.call_for(Device::new(gpu)?, inputs, state.as_mut()),
            (None, _) => operator.run(inputs),
            (Some(mut state), _) if inputs.is_empty() => operator.generate(&mut state, batch_size),
            (Some(mut state), _) => operator.run_with(&mut state, inputs),
        }?)
    });
    Ok(outputs?.into_iter().map(Samples).collect())
}

type Nodes = Vec<dali_ops::Node>;

/// One traced function. Python keeps the cache of them.
#[pyclass(frozen)]
pub struct Compiled {
    jit: Jit<Nodes, Nodes>,
    failure: Arc<Mutex<Option<Error>>>,
}

fn unwrapped(batches: Vec<PyRef<'_, Samples>>) -> Vec<Batch> {
    batches.iter().map(|batch| batch.0.clone()).collect()
}

#[pymethods]
impl Compiled {
    /// `wire` takes a graph and its input nodes, and gives the output nodes.
    #[new]
    fn new(wire: Py<PyAny>) -> Self {
        let failure = Arc::<Mutex<_>>::default();
        let report = failure.clone();
        let wire = Held::alone(wire);
        let function = move |inputs: Nodes| {
            let graph = Graph { graph: inputs[0].graph().clone(), ..Graph::default() };
            let wired =
                wire.call((graph, Vec::from_iter(inputs.into_iter().map(Node))), |outputs| {
                    let outputs = outputs.extract::<Vec<PyRef<'_, Node>>>()?;
                    Ok(outputs.iter().map(|node| node.0.clone()).collect())
                });
            wired.map_err(|error| *lock(&report) = Some(error)).unwrap_or_default()
        };
        Self { jit: dali_ops::jit(function).full_shape(false), failure }
    }

    fn call(&self, py: Python<'_>, inputs: Vec<PyRef<'_, Samples>>) -> PyResult<Vec<Samples>> {
        let inputs = unwrapped(inputs);
        Ok(self.run(py, || owned(self.jit.call(&inputs)?))?.into_iter().map(Samples).collect())
    }

    fn gradients(
        &self,
        py: Python<'_>,
        inputs: Vec<PyRef<'_, Samples>>,
        chosen: Vec<usize>,
        upstream: Vec<PyRef<'_, Samples>>,
    ) -> PyResult<Vec<Option<Samples>>> {
        let (inputs, upstream) = (unwrapped(inputs), unwrapped(upstream));
        self.run(py, || {
            let gradients = self.jit.gradients(&inputs, &chosen, &upstream)?.into_iter();
            let own = |gradient| Ok(Samples(owned(vec![gradient])?.remove(0)));
            gradients.map(|gradient| gradient.map(own).transpose()).collect()
        })
    }
}

impl Compiled {
    /// A failure in wiring explains whatever follows from it.
    fn run<T: Send>(&self, py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
        on_threads(py, || work().map_err(|error| lock(&self.failure).take().unwrap_or(error)))
    }
}

/// The forks that led to this process. Asking for its ID would be a tenth of a small call.
#[allow(unsafe_code)]
fn forks() -> u32 {
    static FORKS: AtomicU32 = AtomicU32::new(0);
    #[cfg(unix)]
    {
        static WATCH: std::sync::Once = std::sync::Once::new();
        extern "C" fn count() {
            FORKS.fetch_add(1, Ordering::Relaxed);
        }
        // SAFETY: the handler only counts, and Python never unloads a module.
        WATCH.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(count)) });
    }
    FORKS.load(Ordering::Relaxed)
}
