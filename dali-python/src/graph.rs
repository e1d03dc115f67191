//! Operators by name, and wiring them.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock};

use dali_core::__internal::{map_batches_to, map_samples_to};
use dali_ops::{Error, ExternalSource, IntoOp, IntoOperand, Op, Operand, Registry, Result};
use pyo3::prelude::*;
use serde_json::json;

use crate::array::{Array, Samples, batches, tensors};
use crate::callbacks::Keeper;
use crate::errors::OrRaise;

pub static REGISTRY: LazyLock<Registry> = LazyLock::new(dali_ops::registry);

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
            Input::Constant(array) => array.tensor().into_operand(),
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
        let mut arguments = json_object(constants)?;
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
    fn function(graph: &Graph, function: Py<PyAny>, outputs: usize) -> Self {
        let function = graph.keeper.hold(function);
        Self(map_samples_to("python_function", outputs, move |sample| {
            // The function may write to what it is given.
            let inputs = sample.inputs().iter().map(|input| input.copy().map(Array::from));
            function.call((inputs.collect::<Result<Vec<_>>>()?,), tensors)
        }))
    }

    /// `function` takes and gives a list of batches.
    #[staticmethod]
    fn batch_function(graph: &Graph, function: Py<PyAny>, outputs: usize) -> Self {
        let function = graph.keeper.hold(function);
        Self(map_batches_to("python_function", outputs, move |inputs| {
            let inputs = inputs.iter().map(|input| input.copy().map(Samples));
            function.call((inputs.collect::<Result<Vec<_>>>()?,), batches)
        }))
    }

    #[staticmethod]
    fn fed(
        name: &str,
        layout: &str,
        dtype: Option<&str>,
        ndim: Option<usize>,
        repeats_last: bool,
    ) -> PyResult<Self> {
        let source = ExternalSource::fed(name).layout(layout).repeat_last(repeats_last);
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

pub fn json_object(text: &str) -> PyResult<serde_json::Map<String, serde_json::Value>> {
    serde_json::from_str(text).map_err(|error| Error::argument(error.to_string())).or_raise()
}

#[pyclass(frozen)]
pub struct Node(pub dali_ops::Node);

#[pymethods]
impl Node {
    fn held_on_cpu(&self) -> Self {
        Self(self.0.clone().held_on_cpu())
    }

    fn named(&self, name: &str) -> Self {
        Self(self.0.clone().named(name))
    }
}

#[pyclass(frozen)]
#[derive(Default)]
pub struct Graph {
    pub graph: dali_ops::Graph,
    pub keeper: Arc<Keeper>,
}

#[pymethods]
impl Graph {
    #[new]
    fn new() -> Self {
        Self::default()
    }

    fn apply(&self, operator: &Operator, inputs: Vec<Input<'_>>, place: &str) -> Vec<Node> {
        let nodes = self.graph.at_place(place, || self.graph.apply(operator.0.clone(), &inputs));
        nodes.into_iter().map(Node).collect()
    }

    fn place(&self, input: Input<'_>, on_gpu: Option<bool>, place: &str) -> Node {
        Node(self.graph.at_place(place, || match (self.graph.constant(&input), on_gpu) {
            (node, None) => node,
            (node, Some(true)) => node.gpu(),
            (node, Some(false)) => node.cpu(),
        }))
    }
}
