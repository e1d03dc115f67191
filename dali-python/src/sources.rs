//! Sources and data sets that are written in Python.

use std::path::PathBuf;
use std::sync::Arc;

use dali_core::__internal::{Fetch, Fetched, Item, Memory, Recall, Request};
use dali_core::__macro_support::{Field, erase};
use dali_ops::{
    Dataset, Declaration, Error, ExternalSource, IntoOp, Node, Op, Reader, Registry, Result,
    Sample, Sampling, Schema, Tensor, declare, sampling_arguments,
};
use pyo3::prelude::*;

use crate::array::{batches, tensors};
use crate::callbacks::Held;
use crate::errors::OrRaise;
use crate::graph::{Graph, Operator, json_object};

/// A callback's answer: a list with an array or a batch for each output, or None at the end.
pub fn item(answer: Bound<'_, PyAny>, is_batchwise: bool) -> PyResult<Option<Item>> {
    match is_batchwise {
        _ if answer.is_none() => Ok(None),
        true => batches(answer).map(|batches| Some(Item::Batches(batches))),
        false => tensors(answer).map(|tensors| Some(Item::Sample(tensors))),
    }
}

/// `callback` takes the epoch and the index.
#[pyfunction]
pub fn source_in_turn(
    graph: &Graph,
    callback: Py<PyAny>,
    outputs: usize,
    is_batchwise: bool,
    recall: &str,
) -> Operator {
    let callback = graph.keeper.hold(callback);
    let recall = match recall {
        "stream" => Recall::Stream,
        "collection" => Recall::Collection,
        _ => Recall::Doubtful,
    };
    let pull =
        move |epoch, index| callback.call((epoch, index), |answer| item(answer, is_batchwise));
    Operator(ExternalSource::in_turn(outputs, is_batchwise, recall, pull).into_op())
}

/// Gives items in any order.
#[pyclass(frozen)]
pub struct Fetcher {
    pub fetch: Arc<dyn Fetch>,
    pub is_batchwise: bool,
}

#[pymethods]
impl Fetcher {
    /// `callback` takes the epoch and the index.
    #[staticmethod]
    fn in_threads(graph: &Graph, callback: Py<PyAny>, workers: usize, is_batchwise: bool) -> Self {
        let callback = graph.keeper.hold(callback);
        Self { fetch: Arc::new(Threads { callback, workers, is_batchwise }), is_batchwise }
    }

    fn source(&self, outputs: usize) -> Operator {
        Operator(ExternalSource::parallel(outputs, self.is_batchwise, self.fetch.clone()).into_op())
    }

    /// A reader of `len` items. `sampling` is a JSON object.
    fn reader(
        &self,
        outputs: usize,
        len: usize,
        classes: Option<Vec<i64>>,
        class_names: Vec<String>,
        sampling: &str,
    ) -> PyResult<Operator> {
        let items =
            Items { fetch: self.fetch.clone(), len, classes: classes.map(Arc::from), class_names };
        let make =
            move || DatasetReader { arguments: Arguments::new(), items: items.clone(), outputs };
        let no_nodes = |name: &str| Err(Error::argument(format!("`{name}` must be a constant")));
        let registry = Registry::new().with_maker(make);
        registry
            .create("readers.dataset", &json_object(sampling)?, &no_nodes)
            .map(Operator)
            .or_raise()
    }
}

struct Threads {
    callback: Held,
    workers: usize,
    is_batchwise: bool,
}

impl Fetch for Threads {
    fn workers(&self) -> usize {
        self.workers
    }

    fn fetch(&self, _: usize, requests: &[Request], _: &Memory) -> Vec<Fetched> {
        let fetch = |at: &Request| {
            self.callback.call((at.epoch, at.index), |answer| item(answer, self.is_batchwise))
        };
        // One hold of the GIL serves the chunk: each wait for it may take milliseconds.
        let all = crate::callbacks::attached(|_| Ok(requests.iter().map(fetch).collect()));
        all.unwrap_or_else(|error| vec![Err(error); requests.len()])
    }
}

declare! {
    /// Reads a Python object that has a length and items.
    struct Arguments: Reader("readers.dataset", inputs: 0..=0) -> Node {} with sampling_arguments
}

impl Reader for Arguments {
    fn sampling(&self) -> Sampling {
        self.declared_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        Err(Error::argument("there is no data set"))
    }
}

/// The arguments, with the object that no argument can hold.
struct DatasetReader {
    arguments: Arguments,
    items: Items,
    outputs: usize,
}

impl Declaration for DatasetReader {
    fn schema(&self) -> &'static Schema {
        self.arguments.schema()
    }

    fn fields(&self) -> Vec<&dyn Field> {
        self.arguments.fields()
    }

    fn fields_mut(&mut self) -> Vec<&mut dyn Field> {
        self.arguments.fields_mut()
    }
}

impl IntoOp for DatasetReader {
    type Outputs = Vec<Node>;

    fn into_op(self) -> Op<Vec<Node>> {
        erase::reader(self)
    }
}

impl Reader for DatasetReader {
    fn output_count(&self) -> usize {
        self.outputs
    }

    fn sampling(&self) -> Sampling {
        self.arguments.sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        Ok(Box::new(self.items.clone()))
    }
}

#[derive(Clone)]
struct Items {
    fetch: Arc<dyn Fetch>,
    len: usize,
    classes: Option<Arc<[i64]>>,
    class_names: Vec<String>,
}

impl Dataset for Items {
    fn sample_count(&self) -> usize {
        self.len
    }

    /// Errors name a sample by its file, so this stands in for one.
    fn path(&self, index: usize) -> Option<PathBuf> {
        Some(format!("dataset[{index}]").into())
    }

    fn read(&self, _: usize, _: &Sample<'_>) -> Result<Vec<Tensor>> {
        Err(Error::argument("a data set is read only in a pipeline"))
    }

    fn class(&self, index: usize) -> Option<i64> {
        self.classes.as_ref()?.get(index).copied()
    }

    fn class_names(&self) -> Vec<String> {
        self.class_names.clone()
    }

    fn identify(&self, index: usize, bytes: &mut Vec<u8>) {
        bytes.extend(self.class(index).into_iter().flat_map(i64::to_le_bytes));
    }

    fn fetcher(&self) -> Option<Arc<dyn Fetch>> {
        Some(self.fetch.clone())
    }
}
