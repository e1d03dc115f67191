//! Readers: data sets with random access. Order and epochs are handled here, once for all.

use std::path::PathBuf;
use std::sync::Arc;

use super::Tensors;
use crate::error::{Site, catch_panic};
use crate::random::{Position, StreamKey};
use crate::{Declaration, Error, Origin, Result, Sample, Tensor};

/// An operator that reads a data set. The framework decides the order, and reads on many threads.
pub trait Reader: Declaration {
    /// Checks the arguments against each other.
    fn check(&self) -> Result<()> {
        Ok(())
    }

    /// Whether each epoch comes in a new random order.
    fn shuffles(&self) -> bool;

    /// Finds the samples. This happens once, when the pipeline is built.
    fn open(&self) -> Result<Box<dyn Dataset>>;
}

/// The samples that a [`Reader`] found.
pub trait Dataset: Send + Sync {
    /// The number of samples in an epoch.
    fn sample_count(&self) -> usize;

    /// The file that holds the sample at `index`.
    fn path(&self, index: usize) -> Option<PathBuf>;

    /// Reads the sample at `index`: one tensor for each output of the reader.
    fn read(&self, index: usize, sample: &Sample<'_>) -> Result<Vec<Tensor>>;
}

/// A reader's data set, and how its epochs are ordered.
#[derive(Clone)]
pub(crate) struct OpenReader {
    dataset: Arc<dyn Dataset>,
    len: usize,
    outputs: usize,
    shuffle: Option<StreamKey>,
}

impl OpenReader {
    pub fn new(reader: &dyn Reader, key: StreamKey) -> Result<Self> {
        catch_panic(|| {
            let dataset: Arc<dyn Dataset> = reader.open()?.into();
            let (outputs, shuffle) = (reader.schema().outputs, reader.shuffles().then_some(key));
            match dataset.sample_count() {
                0 => Err(Error::input("the data set has no samples")),
                len => Ok(Self { dataset, len, outputs, shuffle }),
            }
        })
    }

    pub fn len(&self) -> usize {
        self.len
    }

    /// The data set's indices in the order of `epoch`.
    pub fn order(&self, epoch: u64) -> Vec<usize> {
        let mut order: Vec<usize> = (0..self.len).collect();
        if let Some(key) = self.shuffle {
            // No sample stands at this position, so the stream is the shuffle's alone.
            key.stream(Position { epoch, index: u64::MAX }).shuffle(&mut order);
        }
        order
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
