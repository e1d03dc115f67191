//! Eager calls and compiled functions.

use std::sync::{Arc, Mutex, PoisonError};

use dali_ops::{Batch, Eager, Error, IntoOperand, Jit, Operand, Result};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::array::Samples;
use crate::errors::{OrRaise, call_python};
use crate::graph::{Graph, Input, Node, Operator};

/// The threads of eager calls, and the process that has them. Only a holder of the GIL locks it.
static THREADS: Mutex<Option<(u32, Arc<ThreadPool>)>> = Mutex::new(None);

/// Runs `work` without the GIL. A forked process has none of its parent's threads, so it starts its own.
pub fn on_threads<T: Send>(py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
    let (mut threads, process) =
        (THREADS.lock().unwrap_or_else(PoisonError::into_inner), std::process::id());
    let pool = match &*threads {
        Some((owner, pool)) if *owner == process => pool.clone(),
        Some((_, pool)) if Arc::strong_count(pool) > 1 => {
            return Err(Error::user("this process was forked in the middle of an eager call; start processes with `spawn`")).or_raise();
        }
        _ => {
            let pool = Arc::new(ThreadPoolBuilder::new().build().map_err(Error::user).or_raise()?);
            std::mem::forget(threads.replace((process, pool.clone())));
            pool
        }
    };
    drop(threads);
    py.detach(|| pool.install(work)).or_raise()
}

#[pyclass(frozen)]
pub struct Generator(Mutex<dali_ops::Generator>);

#[pymethods]
impl Generator {
    #[new]
    fn new(seed: u64) -> Self {
        Self(Mutex::new(dali_ops::Generator::new(seed)))
    }
}

#[pyfunction]
pub fn run_eagerly(
    py: Python<'_>,
    operator: &Operator,
    inputs: Vec<Input<'_>>,
    generator: Option<&Generator>,
    batch_size: usize,
) -> PyResult<Vec<Samples>> {
    let (operator, inputs): (_, Vec<Operand>) =
        (&operator.0, inputs.iter().map(IntoOperand::into_operand).collect());
    let outputs = on_threads(py, || {
        let Some(Generator(generator)) = generator else { return operator.run(inputs) };
        // A thread that waits in a pool runs other calls, so the lock is not held over the work.
        let mut state = generator.lock().unwrap_or_else(PoisonError::into_inner).clone();
        let outputs = if inputs.is_empty() {
            operator.generate(&mut state, batch_size)
        } else {
            operator.run_with(&mut state, inputs)
        };
        *generator.lock().unwrap_or_else(PoisonError::into_inner) = state;
        outputs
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
        let function = move |inputs: Nodes| {
            let wired = call_python(|py| {
                let graph = Graph(inputs[0].graph().clone());
                let outputs = wire
                    .bind(py)
                    .call1((graph, inputs.into_iter().map(Node).collect::<Vec<_>>()))?;
                Ok(outputs
                    .extract::<Vec<PyRef<'_, Node>>>()?
                    .iter()
                    .map(|node| node.0.clone())
                    .collect())
            });
            wired
                .map_err(|error| {
                    *report.lock().unwrap_or_else(PoisonError::into_inner) = Some(error)
                })
                .unwrap_or_default()
        };
        Self { jit: dali_ops::jit(function).full_shape(false), failure }
    }

    fn call(&self, py: Python<'_>, inputs: Vec<PyRef<'_, Samples>>) -> PyResult<Vec<Samples>> {
        let inputs = unwrapped(inputs);
        Ok(self.run(py, || self.jit.call(&inputs))?.into_iter().map(Samples).collect())
    }

    fn gradients(
        &self,
        py: Python<'_>,
        inputs: Vec<PyRef<'_, Samples>>,
        chosen: Vec<usize>,
        upstream: Vec<PyRef<'_, Samples>>,
    ) -> PyResult<Vec<Option<Samples>>> {
        let (inputs, upstream) = (unwrapped(inputs), unwrapped(upstream));
        Ok(self
            .run(py, || self.jit.gradients(&inputs, &chosen, &upstream))?
            .into_iter()
            .map(|gradient| gradient.map(Samples))
            .collect())
    }
}

impl Compiled {
    /// A failure in wiring explains whatever follows from it.
    fn run<T: Send>(&self, py: Python<'_>, work: impl FnOnce() -> Result<T> + Send) -> PyResult<T> {
        on_threads(py, || {
            work().map_err(|error| {
                self.failure.lock().unwrap_or_else(PoisonError::into_inner).take().unwrap_or(error)
            })
        })
    }
}
