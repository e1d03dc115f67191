//! Python objects that the engine holds, and calling them from its threads.
#![allow(unsafe_code)]

use std::sync::{Arc, Mutex, Weak};

use dali_ops::{Error, Result};
use pyo3::prelude::*;
use pyo3::types::PyTuple;
use pyo3::{PyTraverseError, PyVisit, ffi};

use crate::lock;

type Slot = Mutex<Option<Py<PyAny>>>;

/// All that one pipeline holds. The garbage collector sees it, so a callback may refer to its own
/// pipeline. Only a holder of the GIL takes these locks.
#[derive(Default)]
pub struct Keeper(Mutex<Vec<Arc<Slot>>>);

impl Keeper {
    pub fn hold(self: &Arc<Self>, object: Py<PyAny>) -> Held {
        let slot = Arc::new(Mutex::new(Some(object)));
        let mut slots = lock(&self.0);
        let unused: Vec<_> = slots.extract_if(.., |slot| Arc::strong_count(slot) == 1).collect();
        slots.push(slot.clone());
        // Freeing an object may run any code.
        drop((slots, unused));
        Held { slot, keeper: Arc::downgrade(self) }
    }

    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        lock(&self.0).iter().try_for_each(|slot| visit.call(lock(slot).as_ref()))
    }

    pub fn clear(&self) {
        let slots = std::mem::take(&mut *lock(&self.0));
        let objects: Vec<_> = slots.iter().map(|slot| lock(slot).take()).collect();
        drop(objects);
    }
}

pub struct Held {
    slot: Arc<Slot>,
    keeper: Weak<Keeper>,
}

impl Held {
    /// An object that the garbage collector need not know of.
    pub fn alone(object: Py<PyAny>) -> Self {
        Arc::<Keeper>::default().hold(object)
    }

    pub fn get<'py>(&self, py: Python<'py>) -> Option<Bound<'py, PyAny>> {
        lock(&self.slot).as_ref().map(|object| object.bind(py).clone())
    }

    /// Calls it with `arguments` from any thread, and converts what it returns.
    pub fn call<A, T>(
        &self,
        arguments: A,
        convert: impl FnOnce(Bound<'_, PyAny>) -> PyResult<T>,
    ) -> Result<T>
    where
        A: for<'py> IntoPyObject<
                'py,
                Target = PyTuple,
                Output = Bound<'py, PyTuple>,
                Error = PyErr,
            >,
    {
        attached(|py| {
            let function = self.get(py).ok_or_else(|| Error::user("the pipeline is closed"))?;
            let result =
                arguments.into_pyobject(py).and_then(|tuple| call_or_hang(&function, &tuple));
            result.and_then(convert).map_err(|error| {
                let (text, keeper) = (error.to_string(), self.keeper.upgrade().unwrap_or_default());
                Error::user(Raised {
                    text,
                    exception: keeper.hold(error.into_value(py).into_any()),
                })
            })
        })
    }
}

pub fn attached<T>(work: impl FnOnce(Python<'_>) -> Result<T>) -> Result<T> {
    Python::try_attach(work).unwrap_or_else(|| Err(Error::user("Python is shutting down")))
}

/// Once Python is shutting down, it ends any other thread that asks for the GIL, by unwinding its
/// stack. Through Rust's frames that aborts the process, so the thread stops here instead, as
/// Python's own threads do from 3.14 on.
#[inline(never)]
fn call_or_hang<'py>(
    function: &Bound<'py, PyAny>,
    arguments: &Bound<'py, PyTuple>,
) -> PyResult<Bound<'py, PyAny>> {
    unsafe extern "C-unwind" {
        fn PyObject_CallObject(
            function: *mut ffi::PyObject,
            arguments: *mut ffi::PyObject,
        ) -> *mut ffi::PyObject;
    }
    struct Hang;
    impl Drop for Hang {
        fn drop(&mut self) {
            loop {
                std::thread::park();
            }
        }
    }
    let hang = Hang;
    // SAFETY: the GIL is held, both objects are alive, and the second is a tuple.
    let result = unsafe { PyObject_CallObject(function.as_ptr(), arguments.as_ptr()) };
    std::mem::forget(hang);
    // SAFETY: the call gives a new reference, or null with an exception set.
    unsafe { Bound::from_owned_ptr_or_err(function.py(), result) }
}

/// An exception of the user's code, on its way through the engine.
pub struct Raised {
    text: String,
    pub exception: Held,
}

impl std::fmt::Display for Raised {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::fmt::Debug for Raised {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.text)
    }
}

impl std::error::Error for Raised {}
