//! Readers: data sets with random access. Order and epochs are handled here, once for all.

use std::ops::Range;
use std::path::PathBuf;
use std::sync::Arc;

use super::Tensors;
use crate::error::Site;
use crate::fetch::{Ahead, Budget, Fetch, Piece};
use crate::order::{Blocks, Sampler, Shard};
use crate::panics::catch_panic;
use crate::random::StreamKey;
use crate::{Declaration, Error, Limits, Origin, Result, Sample, Sampling, Tensor};

/// An operator that reads a data set. The framework decides the order, and reads on many threads.
pub trait Reader: Declaration {
    /// Checks the arguments against each other.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// The number of outputs, for a reader whose arguments change it.
    fn output_count(&self) -> usize {
        self.schema().outputs
    }

    /// The order of its epochs, and its shard.
    fn sampling(&self) -> Sampling;

    /// Finds the samples. This happens once, when the pipeline is built.
    fn open(&self) -> Result<Box<dyn Dataset>>;
}

/// The samples that a [`Reader`] found.
pub trait Dataset: Send + Sync {
    /// The number of samples.
    fn sample_count(&self) -> usize;

    /// The file that holds the sample at `index`.
    fn path(&self, index: usize) -> Option<PathBuf>;

    /// Reads the sample at `index`: one tensor for each output of the reader.
    fn read(&self, index: usize, sample: &Sample<'_>) -> Result<Vec<Tensor>>;

    /// The sample's class, if it has one.
    fn class(&self, _index: usize) -> Option<i64> {
        None
    }

    /// How long the sample is, in any unit, if that is known without reading it.
    fn length(&self, _index: usize) -> Option<f32> {
        None
    }

    /// The name of each class from 0 on, if they have names.
    fn class_names(&self) -> Vec<String> {
        Vec::new()
    }

    /// Adds to `bytes` what tells this sample from others, so that a checkpoint of other data is
    /// refused. It should stay the same when the data set moves. By default it is the file's name.
    fn identify(&self, index: usize, bytes: &mut Vec<u8>) {
        let path = self.path(index).unwrap_or_default();
        bytes.extend(path.file_name().unwrap_or_default().as_encoded_bytes());
    }

    /// What reads the samples ahead of the worker threads, in place of [`read`](Self::read).
    #[doc(hidden)]
    fn fetcher(&self) -> Option<Arc<dyn Fetch>> {
        None
    }

    /// How its samples lie in large files, if they do.
    #[doc(hidden)]
    fn blocks(&self) -> Option<Arc<Blocks>> {
        None
    }

    /// Given if [`fetch`](Self::fetch) is to run ahead of [`read`](Self::read).
    #[doc(hidden)]
    fn budget(&self) -> Option<Budget> {
        None
    }

    /// Loads what `read` needs for some samples of one block. Their `indices` rise.
    #[doc(hidden)]
    fn fetch(&self, _indices: &[usize]) -> Result<Piece> {
        Ok(Piece { bytes: 0, data: Box::new(()) })
    }

    /// What tells it from other data, in place of [`identify`](Self::identify) for each sample.
    #[doc(hidden)]
    fn summary(&self) -> Option<Vec<u8>> {
        None
    }
}

/// A reader's data set, and how its epochs are ordered.
#[derive(Clone)]
pub(crate) struct OpenReader {
    pub dataset: Arc<dyn Dataset>,
    pub sampler: Arc<Sampler>,
    pub shard: Shard,
    pub key: StreamKey,
    pub pads: bool,
    pub is_paired: bool,
    outputs: usize,
}

impl OpenReader {
    /// Opens `reader`, unless its data set is `opened` already.
    pub fn new(
        reader: &dyn Reader,
        opened: Option<Arc<dyn Dataset>>,
        key: StreamKey,
        limits: &Limits,
    ) -> Result<Self> {
        catch_panic(|| {
            let sampling = reader.sampling();
            sampling.check()?;
            let dataset = opened.map_or_else(|| reader.open().map(Arc::from), Ok)?;
            if dataset.sample_count() == 0 {
                return Err(Error::input("the data set has no samples"));
            }
            Ok(Self {
                sampler: Sampler::new(&sampling, &*dataset, limits)?.into(),
                dataset,
                shard: Shard { id: sampling.shard_id, count: sampling.num_shards.max(1) },
                key,
                pads: sampling.pad_last_batch,
                is_paired: sampling.is_paired,
                outputs: reader.output_count(),
            })
        })
    }

    /// Its shard's places in a whole epoch.
    pub fn places(&self) -> Range<usize> {
        self.shard.part_of(self.sampler.epoch_len)
    }

    /// Reads the sample at `index`, from what has been `fetched` for it.
    pub fn read(
        &self,
        site: &Site,
        (index, padding): (usize, bool),
        fetched: Option<&Result<Ahead>>,
        sample: &Sample<'_>,
    ) -> Result<Tensors> {
        let path =
            catch_panic(|| Ok(self.dataset.path(index))).map_err(|error| error.at_site(site))?;
        let origin = Origin { path: path.map(Arc::from), index: index as u64, padding };
        let mut own_paths = Vec::new();
        let mut outputs = sample.supervise(site, self.outputs, &origin, || {
            let outputs = match fetched {
                None => self.dataset.read(index, sample)?,
                Some(Ok(Ahead::Piece(piece))) => {
                    self.dataset.read(index, &Sample { piece: Some(piece), ..*sample })?
                }
                Some(Ok(Ahead::Outputs(outputs))) => outputs.clone(),
                Some(Err(error)) => return Err(error.clone()),
            };
            let named =
                |(place, output): (usize, &Tensor)| Some((place, output.origin.path.clone()?));
            own_paths.extend(outputs.iter().enumerate().filter_map(named));
            Ok(outputs.into())
        })?;
        // The outputs of one sample may come from several files.
        own_paths.into_iter().for_each(|(place, path)| outputs[place].origin.path = Some(path));
        Ok(outputs)
    }
}
