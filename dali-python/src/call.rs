//! Eager calls in microseconds: batches or arrays on the host, with constant arguments.

use std::sync::{Arc, Mutex};

use dali_core::__internal::{owned, with_pool_at_hand};
use dali_ops::{Batch, Error, Node, Op};
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict, PyFloat, PyInt, PyList, PyString, PyTuple};
use pyo3::{IntoPyObjectExt, intern};
use serde_json::Value as Json;

use crate::array::{Array, Samples, plain_tensor};
use crate::eager::{Generator, LIMITS, threads};
use crate::errors::OrRaise;
use crate::graph::REGISTRY;
use crate::lock;

/// The sets of arguments that a call remembers.
const RECENT: usize = 8;
const DEEPEST_LIST: usize = 4;

type Shared = Arc<Op<Vec<Node>>>;
type Arguments = Vec<(String, Json)>;

/// What calls need of the package.
#[derive(FromPyObject)]
pub struct Package {
    batch_type: Py<PyAny>,
    new_object: Py<PyAny>,
    array_type: Py<PyAny>,
    as_array: Py<PyAny>,
    /// Makes a constant of any other type plain, and raises for what is no constant.
    plain: Py<PyAny>,
}

/// One operator as a function. Whatever it cannot do itself goes to `general`.
#[pyclass(frozen)]
pub struct Call {
    name: String,
    package: Package,
    general: Py<PyAny>,
    /// Gives the generator, if the operator needs one.
    generator: Option<Py<PyAny>>,
    takes_arrays: bool,
    /// What `__reduce__` gives.
    recipe: Py<PyAny>,
    /// The last one used comes first. Only a holder of the GIL locks it.
    recent: Mutex<Vec<(Arguments, Shared)>>,
}

#[pymethods]
impl Call {
    #[new]
    fn new(
        name: String,
        package: Package,
        general: Py<PyAny>,
        generator: Option<Py<PyAny>>,
        takes_arrays: bool,
        recipe: Py<PyAny>,
    ) -> Self {
        Self { name, package, general, generator, takes_arrays, recipe, recent: Mutex::default() }
    }

    #[pyo3(signature = (*inputs, **arguments))]
    fn __call__(
        &self,
        inputs: &Bound<'_, PyTuple>,
        arguments: Option<&Bound<'_, PyDict>>,
    ) -> PyResult<Py<PyAny>> {
        let py = inputs.py();
        let ready =
            self.batches(inputs).and_then(|batches| Some((batches, self.operator(arguments)?)));
        let Some(((batches, are_arrays), operator)) = ready else {
            return self.general.call(py, inputs, arguments);
        };
        let reserve = |generator: &Py<PyAny>| {
            let generator = generator.bind(py).call0()?.cast_into::<Generator>()?;
            Ok::<_, PyErr>(lock(&generator.get().0).reserve(&operator, batches[0].len()))
        };
        let (mut state, pool) = (self.generator.as_ref().map(reserve).transpose()?, threads(py)?);
        let limits = LIMITS.get();
        let run = || limits.scope(|| owned(operator.call(&batches, state.as_mut())?));
        let outputs = py.detach(|| with_pool_at_hand(pool, run)).or_raise()?;
        let mut outputs = outputs.into_iter().map(|batch| self.deliver(py, batch, are_arrays));
        match outputs.len() {
            1 => outputs.next().expect("there is one"),
            _ => outputs.collect::<PyResult<Vec<_>>>()?.into_py_any(py),
        }
    }

    fn __reduce__(&self) -> &Py<PyAny> {
        &self.recipe
    }

    fn __repr__(&self) -> String {
        format!("<the operator {}>", self.name)
    }
}

impl Call {
    /// The inputs, and whether they are bare arrays and not batches.
    fn batches(&self, inputs: &Bound<'_, PyTuple>) -> Option<(Vec<Batch>, bool)> {
        let Package { batch_type, array_type, .. } = &self.package;
        let are_arrays =
            self.takes_arrays && inputs.get_borrowed_item(0).ok()?.get_type().is(array_type);
        let batch = |(place, input): (usize, Borrowed<'_, '_, PyAny>)| {
            input.get_type().is(if are_arrays { array_type } else { batch_type }).then_some(())?;
            if are_arrays {
                let tensor = plain_tensor(&input, true).ok()??;
                // With no layout, filters would take an image for a volume.
                let layout = if place == 0 && tensor.rank() == 3 { "HWC" } else { "" };
                return tensor.with_layout(layout).ok().map(Batch::from);
            }
            let batch = input.getattr(intern!(input.py(), "_batch")).ok()?;
            Some(batch.cast::<Samples>().ok()?.get().0.clone())
        };
        let batches: Vec<Batch> =
            inputs.iter_borrowed().enumerate().map(batch).collect::<Option<_>>()?;
        (!batches.is_empty()).then_some((batches, are_arrays))
    }

    fn operator(&self, arguments: Option<&Bound<'_, PyDict>>) -> Option<Shared> {
        let mut given = Vec::new();
        for (name, value) in arguments.into_iter().flatten() {
            given.push((name.cast_into::<PyString>().ok()?, self.constant(&value, 0)?));
        }
        let is_same = |known: &Arguments| {
            known.len() == given.len()
                && known
                    .iter()
                    .zip(&given)
                    .all(|(known, given)| given.0 == *known.0 && known.1 == given.1)
        };
        let mut recent = lock(&self.recent);
        if let Some(place) = recent.iter().position(|(known, _)| is_same(known)) {
            recent[..=place].rotate_right(1);
            return Some(recent[0].1.clone());
        }
        let own = |(name, value): (Bound<'_, PyString>, Json)| {
            Some((name.to_str().ok()?.to_owned(), value))
        };
        let given: Arguments = given.into_iter().map(own).collect::<Option<_>>()?;
        let no_input = |name: &str| Err(Error::argument(name));
        let operator =
            REGISTRY.create(&self.name, &given.iter().cloned().collect(), &no_input).ok()?;
        recent.truncate(RECENT - 1);
        recent.insert(0, (given, operator.into()));
        Some(recent[0].1.clone())
    }

    /// `value` as a pipeline file has it.
    fn constant(&self, value: &Bound<'_, PyAny>, depth: usize) -> Option<Json> {
        let item = |item: Bound<'_, PyAny>| self.constant(&item, depth + 1);
        if value.is_exact_instance_of::<PyInt>() {
            value.extract::<i64>().ok().map(Into::into)
        } else if let Ok(real) = value.cast_exact::<PyFloat>() {
            // JSON has no infinity, and takes -0 to equal 0.
            Some(real.value())
                .filter(|it| it.is_finite() && it.to_bits() != (-0f64).to_bits())
                .map(Into::into)
        } else if let Ok(text) = value.cast_exact::<PyString>() {
            text.to_str().ok().map(Into::into)
        } else if let Ok(flag) = value.cast_exact::<PyBool>() {
            Some(flag.is_true().into())
        } else if value.is_none() {
            Some(Json::Null)
        } else if depth > DEEPEST_LIST {
            None
        } else if let Ok(list) = value.cast_exact::<PyList>() {
            list.iter().map(item).collect()
        } else if let Ok(tuple) = value.cast_exact::<PyTuple>() {
            tuple.iter().map(item).collect()
        } else {
            item(self.package.plain.bind(value.py()).call1((value,)).ok()?)
        }
    }

    fn deliver(&self, py: Python<'_>, batch: Batch, is_array: bool) -> PyResult<Py<PyAny>> {
        let Package { batch_type, new_object, as_array, .. } = &self.package;
        if is_array {
            return as_array.call1(py, (Array::from(batch[0].clone()),));
        }
        let made = new_object.call1(py, (batch_type,))?;
        made.setattr(py, intern!(py, "_batch"), Samples(batch)).map(|()| made)
    }
}
