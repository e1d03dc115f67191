//! Readers: data sets with random access. Order and epochs are handled here, once for all.

use std::path::PathBuf;
use std::sync::Arc;

use super::sampling::Sampler;
use super::{Sampling, Shard, Tensors};
use crate::error::{Site, catch_panic};
use crate::random::StreamKey;
use crate::{Declaration, Error, Limits, Origin, Result, Sample, Tensor};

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
}

/// A reader's data set, and how its epochs are ordered.
#[derive(Clone)]
pub(crate) struct OpenReader {
    pub dataset: Arc<dyn Dataset>,
    pub pads: bool,
    sampler: Arc<Sampler>,
    outputs: usize,
}

impl OpenReader {
    pub fn new(reader: &dyn Reader, key: StreamKey, limits: &Limits) -> Result<Self> {
        catch_panic(|| {
            let sampling = reader.sampling();
            sampling.check()?;
            let dataset: Arc<dyn Dataset> = reader.open()?.into();
            if dataset.sample_count() == 0 {
                return Err(Error::input("the data set has no samples"));
            }
            let sampler = Sampler::new(&sampling, &*dataset, key, limits)?.into();
            Ok(Self {
                dataset,
                pads: sampling.pad_last_batch,
                sampler,
                outputs: reader.output_count(),
            })
        })
    }

    pub fn shard(&self) -> Shard {
        self.sampler.shard
    }

    /// The data set's indices in the order of `epoch`, over all shards.
    pub fn order(&self, epoch: u64) -> Vec<usize> {
        self.sampler.order(epoch)
    }

    pub fn read(
        &self,
        site: &Site,
        index: usize,
        padding: bool,
        sample: &Sample<'_>,
    ) -> Result<Tensors> {
        let path =
            catch_panic(|| Ok(self.dataset.path(index))).map_err(|error| error.at_site(site))?;
        let origin = Origin { path: path.map(Arc::from), index: index as u64, padding };
        sample
            .supervise(site, self.outputs, &origin, || Ok(self.dataset.read(index, sample)?.into()))
    }
}
