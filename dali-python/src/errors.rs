//! Errors, in both directions.

use std::error::Error as _;

use dali_ops::{Error, Result};
use pyo3::exceptions::PyRuntimeError;
use pyo3::prelude::*;

pyo3::create_exception!(
    dali_rs,
    DaliError,
    PyRuntimeError,
    "An error of the engine. Its `kind` says which sort."
);

pub trait OrRaise<T> {
    /// An exception of user code is raised again as it was, with a note that says where.
    fn or_raise(self) -> PyResult<T>;
}

impl<T> OrRaise<T> for Result<T> {
    fn or_raise(self) -> PyResult<T> {
        self.map_err(|error| Python::attach(|py| exception(py, &error)))
    }
}

fn exception(py: Python<'_>, error: &Error) -> PyErr {
    let text = error.to_string();
    if let Some(raised) = std::iter::successors(error.source(), |&cause| cause.source())
        .find_map(|cause| cause.downcast_ref::<PyErr>())
    {
        let place = text.lines().next().unwrap_or_default().trim_end_matches(':');
        _ = raised.value(py).call_method1("add_note", (format!("in {place}"),));
        return raised.clone_ref(py);
    }
    let raised = DaliError::new_err(text);
    _ = raised.value(py).setattr("kind", format!("{:?}", error.kind()));
    raised
}

/// Runs Python code from a thread of the engine.
pub fn call_python<T>(work: impl FnOnce(Python<'_>) -> PyResult<T>) -> Result<T> {
    Python::try_attach(|py| work(py).map_err(Error::user))
        .unwrap_or_else(|| Err(Error::user("Python is shutting down")))
}
