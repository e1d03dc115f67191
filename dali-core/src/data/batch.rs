//! A list of samples.

use std::ops::Deref;

use crate::memory::Region;
use crate::{DType, Element, Error, Layout, Result, Tensor};

/// One or more samples of one type, rank and layout, each with its own shape.
///
/// It derefs to `[Tensor]`. Cloning shares the data.
#[derive(Clone, Debug, PartialEq)]
pub struct Batch {
    samples: Vec<Tensor>,
}

impl Batch {
    /// Gathers samples without copying them.
    pub fn new(samples: impl IntoIterator<Item = Tensor>) -> Result<Self> {
        Self::checked(samples.into_iter().collect())
    }

    fn checked(samples: Vec<Tensor>) -> Result<Self> {
        let Some(first) = samples.first() else {
            return Err(Error::input("a batch needs at least one sample"));
        };
        let kind = |sample: &Tensor| {
            (sample.dtype(), sample.rank(), sample.layout(), sample.header.is_text)
        };
        if let Some(odd) = samples.iter().position(|sample| kind(sample) != kind(first)) {
            let (sample, first) = (&samples[odd], &first.header);
            let message = format!(
                "the samples of a batch need one type, rank and layout, but this is {} and the first is {first}",
                sample.header
            );
            return Err(Error::input(message).at_sample(odd).at_path(sample.origin.path.as_ref()));
        }
        if let Some(odd) = samples.iter().position(|sample| sample.device() != first.device()) {
            return Err(Error::input(
                "the samples of a batch must be all on the host or all on one GPU",
            )
            .at_sample(odd));
        }
        Ok(Self { samples })
    }

    /// A batch of samples of rank 0.
    pub fn from_scalars<T: Element>(values: impl IntoIterator<Item = T>) -> Result<Self> {
        Self::new(values.into_iter().map(Tensor::scalar))
    }

    /// The same samples with their axes named. An empty layout removes the names.
    pub fn with_layout(mut self, layout: &str) -> Result<Self> {
        let layout = Layout::new(layout)?;
        layout.check_rank(self.rank())?;
        self.samples.iter_mut().for_each(|sample| sample.header.layout = layout);
        Ok(self)
    }

    /// The type of the elements.
    pub fn dtype(&self) -> DType {
        self[0].dtype()
    }

    /// The number of axes of each sample.
    pub fn rank(&self) -> usize {
        self[0].rank()
    }

    /// The names of each sample's axes.
    pub fn layout(&self) -> Layout {
        self[0].layout()
    }

    /// The shape of every sample, or `None` if they differ.
    pub fn uniform_shape(&self) -> Option<&[usize]> {
        let shape = self[0].shape();
        self.iter().all(|sample| sample.shape() == shape).then_some(shape)
    }

    /// The only element of each sample, such as a batch of labels.
    pub fn to_scalars<T: Element>(&self) -> Result<Vec<T>> {
        self.iter().map(Tensor::item).collect()
    }

    /// Whether the samples lie end to end in one block.
    pub(crate) fn is_dense(&self) -> bool {
        self.iter().all(Tensor::is_empty)
            || self.windows(2).all(|pair| pair[0].data.adjoins(&pair[1].data))
    }

    /// All samples as one slice, if they lie end to end in memory.
    pub(crate) fn dense_bytes(&self) -> Result<Option<&[u8]>> {
        let first = self[0].bytes()?;
        let regions = self.iter().filter_map(|sample| sample.data.host().ok());
        Ok(if self.iter().all(Tensor::is_empty) { Some(first) } else { Region::adjoining(regions) })
    }
}

impl Deref for Batch {
    type Target = [Tensor];

    fn deref(&self) -> &[Tensor] {
        &self.samples
    }
}

impl From<Tensor> for Batch {
    fn from(sample: Tensor) -> Self {
        Self { samples: vec![sample] }
    }
}

impl IntoIterator for Batch {
    type Item = Tensor;
    type IntoIter = std::vec::IntoIter<Tensor>;

    fn into_iter(self) -> Self::IntoIter {
        self.samples.into_iter()
    }
}

impl<'a> IntoIterator for &'a Batch {
    type Item = &'a Tensor;
    type IntoIter = std::slice::Iter<'a, Tensor>;

    fn into_iter(self) -> Self::IntoIter {
        self.samples.iter()
    }
}
