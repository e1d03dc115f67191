//! Calls that may wait for the network.

use std::cell::RefCell;
use std::path::PathBuf;
use std::rc::Rc;

use dali_core::__internal::with_interrupt;
use dali_core::__macro_support::Value;
use dali_ops::{Error, StorageOptions};
use pyo3::prelude::*;

use crate::errors::OrRaise;

/// Runs `work` without the interpreter's lock. Ctrl-C ends its waits for the network.
pub fn interruptible<T: Send>(py: Python<'_>, work: impl FnOnce() -> T + Send) -> PyResult<T> {
    py.detach(|| {
        let raised = Rc::new(RefCell::new(None));
        let (own, last_look) = (raised.clone(), std::cell::Cell::new(std::time::Instant::now()));
        let is_interrupted = move || {
            // Taking the interpreter's lock may be slow, and the engine asks often.
            if own.borrow().is_none() && last_look.get().elapsed() > crate::pipeline::POLL {
                *own.borrow_mut() = Python::try_attach(|py| py.check_signals().err()).flatten();
                last_look.set(std::time::Instant::now());
            }
            own.borrow().is_some()
        };
        let result = with_interrupt(is_interrupted, work);
        raised.take().map_or(Ok(result), Err)
    })
}

#[pyfunction]
pub fn index_shards(
    py: Python<'_>,
    paths: Vec<PathBuf>,
    out: Option<PathBuf>,
    options: &str,
) -> PyResult<Vec<usize>> {
    let index = || {
        let options =
            StorageOptions::from_json(&serde_json::from_str(options).map_err(Error::user)?);
        let options =
            options.map_err(|phrase| Error::argument(format!("`storage_options` {phrase}")))?;
        dali_ops::index_shards(&paths, out.as_deref(), &options)
    };
    interruptible(py, index)?.or_raise()
}
