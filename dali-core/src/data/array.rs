//! Conversions to and from ndarray.

use ndarray::{ArrayBase, ArrayD, ArrayViewD, ArrayViewMutD, Data, Dimension};

use super::tensor::{Header, elements};
use crate::memory::RegionMut;
use crate::{Batch, Element, Error, Layout, Result, Tensor, TensorMut};

fn shape_error(error: ndarray::ShapeError) -> Error {
    Error::input(format!("ndarray cannot hold this shape: {error}"))
}

impl Tensor {
    /// Copies an array of any strides.
    pub fn from_array<T: Element>(
        array: &ArrayBase<impl Data<Elem = T>, impl Dimension>,
    ) -> Result<Self> {
        if let Some(values) = array.as_slice() {
            return Self::new(array.shape(), values);
        }
        let region = RegionMut::zeroed(array.len().saturating_mul(size_of::<T>()))?;
        let mut tensor = TensorMut::new(Header::new(T::DTYPE, array.shape(), Layout::NONE), region);
        tensor.view_mut()?.assign(&array.view().into_dyn());
        Ok(tensor.freeze())
    }

    /// Borrows the elements as an array, or fails if they are not of type `T`.
    pub fn view<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        ArrayViewD::from_shape(self.shape(), self.as_slice()?).map_err(shape_error)
    }
}

impl TensorMut {
    /// Borrows the elements as an array, or fails if they are not of type `T`.
    pub fn view_mut<T: Element>(&mut self) -> Result<ArrayViewMutD<'_, T>> {
        let shape = self.header.shape.clone();
        ArrayViewMutD::from_shape(&shape[..], self.as_mut_slice()?).map_err(shape_error)
    }
}

impl Batch {
    /// Copies one array for each sample.
    pub fn from_arrays<T: Element>(
        arrays: &[ArrayBase<impl Data<Elem = T>, impl Dimension>],
    ) -> Result<Self> {
        Self::new(arrays.iter().map(Tensor::from_array).collect::<Result<Vec<_>>>()?)
    }

    /// Copies an array whose first axis counts the samples.
    pub fn from_array<T: Element>(
        array: &ArrayBase<impl Data<Elem = T>, impl Dimension>,
    ) -> Result<Self> {
        let whole = Tensor::from_array(array)?;
        let Some((&count, shape)) = whole.shape().split_first() else {
            return Err(Error::input("an array of rank 0 has no axis that counts samples"));
        };
        let (region, len) = (whole.data.host()?, whole.header.byte_len() / count.max(1));
        Self::new((0..count).map(|index| Tensor {
            header: Header::new(T::DTYPE, shape, Layout::NONE),
            origin: Default::default(),
            data: region.part(index * len, len).into(),
        }))
    }

    /// Borrows the batch as one array whose first axis counts the samples.
    ///
    /// The samples need one shape and must lie end to end in memory. Pipelines and eager calls
    /// return every batch of one shape that way; for others there is [`Batch::to_array`].
    pub fn view<T: Element>(&self) -> Result<ArrayViewD<'_, T>> {
        let shape = self.stacked_shape::<T>()?;
        let bytes = self.dense_bytes()?;
        let bytes = bytes.ok_or_else(|| {
            Error::input("the samples are not in one block; `to_array` copies them")
        })?;
        ArrayViewD::from_shape(shape, elements(bytes)?).map_err(shape_error)
    }

    /// Copies samples of one shape into an array whose first axis counts them.
    pub fn to_array<T: Element>(&self) -> Result<ArrayD<T>> {
        let shape = self.stacked_shape::<T>()?;
        let parts = self.iter().map(Tensor::as_slice).collect::<Result<Vec<&[T]>>>()?;
        ArrayD::from_shape_vec(shape, parts.concat()).map_err(shape_error)
    }

    fn stacked_shape<T: Element>(&self) -> Result<Vec<usize>> {
        self[0].header.expect::<T>()?;
        match self.iter().position(|sample| sample.shape() != self[0].shape()) {
            None => Ok([&[self.len()], self[0].shape()].concat()),
            Some(odd) => Err(Error::input(format!(
                "a ragged batch is not one array: sample 0 has shape {:?} and sample {odd} has {:?}",
                self[0].shape(),
                self[odd].shape()
            ))),
        }
    }
}
