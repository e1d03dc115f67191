//! The engine's errors and warnings, as Python's.

use std::error::Error as _;

use dali_ops::{Error, Result};
use pyo3::exceptions::{PyRuntimeError, PyStopIteration};
use pyo3::prelude::*;

use crate::callbacks::Raised;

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
    let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
    if let Some(raised) = causes.find_map(|cause| cause.downcast_ref::<Raised>()?.exception.get(py))
    {
        let place = text.lines().next().unwrap_or_default().trim_end_matches(':');
        _ = raised.call_method1("add_note", (format!("in {place}"),));
        let raised = PyErr::from_value(raised);
        if !raised.is_instance_of::<PyStopIteration>(py) {
            return raised;
        }
        // As it is, it would pass for the end of the epoch.
        let wrapped = PyRuntimeError::new_err(text);
        wrapped.set_cause(py, Some(raised));
        return wrapped;
    }
    let raised = DaliError::new_err(text);
    _ = raised.value(py).setattr("kind", format!("{:?}", error.kind()));
    raised
}

pub fn warn(py: Python<'_>, message: &str) -> PyResult<()> {
    py.import("dali_rs._warning")?.call_method1("warn", (message,)).map(drop)
}
