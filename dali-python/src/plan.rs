//! A graph with its outputs, or a pipeline file, and the settings to run it with.

use std::path::PathBuf;
use std::sync::Arc;

use dali_ops::{Checkpoint, Device, Error, PipelineBuilder, PipelineFile, Result};
use pyo3::prelude::*;
use serde::de::DeserializeOwned;

use crate::callbacks::Keeper;
use crate::errors::OrRaise;
use crate::graph::{Graph, Node, REGISTRY};

pub type Builder = PipelineBuilder<Vec<dali_ops::Node>>;

#[derive(FromPyObject)]
#[pyo3(from_item_all)]
pub struct Settings {
    batch_size: usize,
    threads: Option<usize>,
    seed: u64,
    prefetch: Option<usize>,
    /// These two are JSON.
    last_batch: String,
    limits: String,
    continuous: bool,
    max_bad_samples: u64,
    start_epoch: u64,
    checkpoint: Option<String>,
    device: Option<usize>,
    profile: bool,
    rank: Option<(usize, usize)>,
    shards_readers: bool,
    rewinds: bool,
}

impl Settings {
    /// Those that describe the pipeline. They need no GPU.
    fn describe(&self, builder: Builder) -> Result<Builder> {
        fn parsed<T: DeserializeOwned>(name: &str, json: &str) -> Result<T> {
            serde_json::from_str(json)
                .map_err(|error| Error::argument(format!("`{name}`: {error}")))
        }
        Ok(builder
            .batch_size(self.batch_size)
            .seed(self.seed)
            .last_batch(parsed("last_batch", &self.last_batch)?)
            .limits(parsed("limits", &self.limits)?)
            .max_bad_samples(self.max_bad_samples))
    }

    pub fn apply(&self, builder: Builder) -> Result<Builder> {
        let mut builder = (self.describe(builder)?)
            .continuous(self.continuous)
            .start_epoch(self.start_epoch)
            .profile(self.profile)
            .shards_readers(self.shards_readers)
            .rewinds_collections(self.rewinds);
        builder = self.threads.into_iter().fold(builder, Builder::threads);
        builder = self.prefetch.into_iter().fold(builder, Builder::prefetch);
        builder =
            self.device.map(Device::new).transpose()?.into_iter().fold(builder, Builder::device);
        if let Some((rank, ranks)) = self.rank {
            builder = builder.rank(rank, ranks);
        }
        match &self.checkpoint {
            Some(text) => Ok(builder.resume(&Checkpoint::from_json(text)?)),
            None => Ok(builder),
        }
    }
}

enum Definition {
    Wired(dali_ops::Graph, Vec<dali_ops::Node>),
    File(PipelineFile),
}

#[pyclass(frozen)]
pub struct Plan {
    definition: Definition,
    pub keeper: Arc<Keeper>,
}

impl Plan {
    pub fn builder(&self) -> Result<Builder> {
        match &self.definition {
            Definition::Wired(graph, outputs) => Ok(graph.pipeline(outputs.clone())),
            Definition::File(file) => file.wire(&REGISTRY),
        }
    }
}

#[pymethods]
impl Plan {
    #[new]
    fn new(graph: &Graph, outputs: Vec<PyRef<'_, Node>>) -> Self {
        let outputs = outputs.iter().map(|node| node.0.clone()).collect();
        Self {
            definition: Definition::Wired(graph.graph.clone(), outputs),
            keeper: graph.keeper.clone(),
        }
    }

    #[staticmethod]
    fn from_json(text: &str) -> PyResult<Self> {
        let definition = Definition::File(PipelineFile::from_json(text).or_raise()?);
        Ok(Self { definition, keeper: Arc::default() })
    }

    fn to_json(&self, settings: Settings) -> PyResult<String> {
        let file = self.builder().and_then(|builder| settings.describe(builder)?.to_file());
        Ok(file.or_raise()?.to_json())
    }

    #[pyo3(signature = (settings, as_dot = false))]
    fn explain(&self, settings: Settings, as_dot: bool) -> PyResult<String> {
        let builder = self.builder().and_then(|builder| settings.describe(builder)).or_raise()?;
        if as_dot { builder.explain_dot() } else { builder.explain() }.or_raise()
    }
}

/// The checked JSON of a pipeline file.
#[pyfunction]
pub fn load_pipeline_file(path: PathBuf) -> PyResult<String> {
    checked(PipelineFile::load(path).or_raise()?)
}

/// The same, from the file's text.
#[pyfunction]
pub fn parse_pipeline_file(text: &str) -> PyResult<String> {
    checked(PipelineFile::from_json(text).or_raise()?)
}

fn checked(file: PipelineFile) -> PyResult<String> {
    file.wire(&REGISTRY).map(|_| file.to_json()).or_raise()
}

#[pyfunction]
pub fn save_pipeline_file(text: &str, path: PathBuf) -> PyResult<()> {
    PipelineFile::from_json(text).and_then(|file| file.save(path)).or_raise()
}
