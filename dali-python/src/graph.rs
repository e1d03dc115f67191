//! Operators by name, and wiring them.

use std::collections::HashMap;
use std::sync::LazyLock;

use dali_core::__internal::{map_batches_to, map_samples_to};
use dali_ops::{
    Batch, Error, ExternalSource, IntoOp, IntoOperand, Op, Operand, Registry, Result, Tensor,
};
use pyo3::prelude::*;
use serde_json::json;

use crate::array::{Array, Samples};
use crate::errors::{OrRaise, call_python};

static REGISTRY: LazyLock<Registry> = LazyLock::new(dali_ops::registry);

/// Every operator's declaration, as JSON.
#[pyfunction]
pub fn schemas() -> String {
    let describe = |schema: &dali_ops::Schema| {
        let arguments = schema.arguments.iter().map(|it| json!({"name": it.name, "doc": it.doc, "kind": it.kind, "default": it.default, "per_sample": it.per_sample}));
        json!({"name": schema.name, "doc": schema.doc, "outputs": schema.outputs, "arguments": arguments.collect::<Vec<_>>()})
    };
    json!(REGISTRY.schemas().map(describe).collect::<Vec<_>>()).to_string()
}

#[derive(FromPyObject)]
pub enum Input<'py> {
    Node(PyRef<'py, Node>),
    Batch(PyRef<'py, Samples>),
    Constant(PyRef<'py, Array>),
}

impl IntoOperand for &Input<'_> {
    fn into_operand(self) -> Operand {
        match self {
            Input::Node(node) => (&node.0).into_operand(),
            Input::Batch(batch) => (&batch.0).into_operand(),
            Input::Constant(array) => (&array.tensor).into_operand(),
        }
    }
}

#[pyclass(frozen)]
pub struct Operator(pub Op<Vec<dali_ops::Node>>);

#[pymethods]
impl Operator {
    /// `constants` is a JSON object.
    #[new]
    fn new(name: &str, constants: &str, per_sample: HashMap<String, Input<'_>>) -> PyResult<Self> {
        let mut arguments: serde_json::Map<_, _> = serde_json::from_str(constants)
            .map_err(|error| Error::argument(error.to_string()))
            .or_raise()?;
        arguments.extend(per_sample.keys().map(|name| (name.clone(), json!({"input": name}))));
        let lookup = |name: &str| {
            per_sample
                .get(name)
                .map(IntoOperand::into_operand)
                .ok_or_else(|| Error::argument(format!("`{name}` must not be a dict")))
        };
        REGISTRY.create(name, &arguments, &lookup).map(Self).or_raise()
    }

    /// `function` takes and gives a list of arrays.
    #[staticmethod]
    fn function(function: Py<PyAny>, outputs: usize) -> Self {
        Self(map_samples_to("python_function", outputs, move |sample| {
            // The function may write to what it is given.
            let inputs = sample
                .inputs()
                .iter()
                .map(|input| input.copy().map(Array::from))
                .collect::<Result<Vec<_>>>()?;
            call_python(|py| tensors(function.bind(py).call1((inputs,))?))
        }))
    }

    /// `function` takes and gives a list of batches.
    #[staticmethod]
    fn batch_function(function: Py<PyAny>, outputs: usize) -> Self {
        Self(map_batches_to("python_function", outputs, move |inputs| {
            let copied = |input: &Batch| {
                Batch::new(input.iter().map(Tensor::copy).collect::<Result<Vec<_>>>()?).map(Samples)
            };
            let inputs = inputs.iter().map(copied).collect::<Result<Vec<_>>>()?;
            call_python(|py| batches(function.bind(py).call1((inputs,))?))
        }))
    }

    /// `callback` takes the epoch and the index, and gives a list with an item for each output, or None.
    #[staticmethod]
    fn source(callback: Py<PyAny>, outputs: usize, gives_batches: bool) -> Self {
        fn pull<T>(
            callback: &Py<PyAny>,
            place: (u64, usize),
            convert: fn(Bound<'_, PyAny>) -> PyResult<T>,
        ) -> Result<Option<T>> {
            call_python(|py| {
                Some(callback.bind(py).call1(place)?)
                    .filter(|item| !item.is_none())
                    .map(convert)
                    .transpose()
            })
        }
        let source = match gives_batches {
            true => ExternalSource::batches_of(outputs, move |at| {
                pull(&callback, (at.epoch, at.index), batches)
            }),
            false => ExternalSource::samples_of(outputs, move |at| {
                pull(&callback, (at.epoch, at.index), tensors)
            }),
        };
        Self(source.into_op())
    }

    #[staticmethod]
    fn fed(name: &str, layout: &str, dtype: Option<&str>, ndim: Option<usize>) -> PyResult<Self> {
        let source = ExternalSource::fed(name).layout(layout);
        let source = dtype
            .map(str::parse)
            .transpose()
            .or_raise()?
            .into_iter()
            .fold(source, ExternalSource::dtype);
        Ok(Self(ndim.into_iter().fold(source, ExternalSource::ndim).with_all_outputs()))
    }

    fn output_count(&self, inputs: usize) -> usize {
        self.0.output_count(inputs)
    }
}

fn tensors(list: Bound<'_, PyAny>) -> PyResult<Vec<Tensor>> {
    Ok(list.extract::<Vec<PyRef<'_, Array>>>()?.iter().map(|array| array.tensor.clone()).collect())
}

fn batches(list: Bound<'_, PyAny>) -> PyResult<Vec<Batch>> {
    Ok(list.extract::<Vec<PyRef<'_, Samples>>>()?.iter().map(|batch| batch.0.clone()).collect())
}

#[pyclass(frozen)]
pub struct Node(pub dali_ops::Node);

#[pyclass(frozen)]
pub struct Graph(pub dali_ops::Graph);

#[pymethods]
impl Graph {
    #[new]
    fn new() -> Self {
        Self(dali_ops::Graph::new())
    }

    fn apply(&self, operator: &Operator, inputs: Vec<Input<'_>>, place: &str) -> Vec<Node> {
        self.0
            .at_place(place, || self.0.apply(operator.0.clone(), &inputs))
            .into_iter()
            .map(Node)
            .collect()
    }

    fn place(&self, input: Input<'_>, on_gpu: Option<bool>, place: &str) -> Node {
        Node(self.0.at_place(place, || match (self.0.constant(&input), on_gpu) {
            (node, None) => node,
            (node, Some(true)) => node.gpu(),
            (node, Some(false)) => node.cpu(),
        }))
    }
}
