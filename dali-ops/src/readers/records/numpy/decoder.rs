use dali_core::__internal::{Analysis, Facts};
use dali_core::{DType, Layout, Node, Operator, Plan, Result, Sample, TensorMut, declare};
use dali_kernels::Isa;
use dali_kernels::tensors::cast::cast;

use super::header::Header;
use super::region;
use crate::decoders::encoded_bytes;
use crate::storage::Source;

declare! {
    /// Decodes the bytes of a `.npy` file, as `readers.numpy` reads it.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let bytes = std::fs::read("tests/records/numpy/plain.npy")?;
    /// assert_eq!(DecodeNumpy::new().run(Tensor::new(&[bytes.len()], &bytes)?)?[0].shape(), [3, 4, 5]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct DecodeNumpy: Operator("decoders.numpy", inputs: 1..=1) -> Node {
        /// The output's type. If absent, it is the file's.
        dtype: Option<DType>,
    }
}

fn open(sample: &Sample<'_>) -> Result<(Source, Header)> {
    encoded_bytes(sample.input(0))?;
    let source = Source::in_memory(sample.input(0).clone());
    Header::read(&source).map(|header| (source, header))
}

impl Operator for DecodeNumpy {
    type Details = ();

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<()>> {
        let (_, header) = open(sample)?;
        Ok(Plan::new(()).output(self.dtype.unwrap_or(header.dtype), &header.shape, Layout::NONE))
    }

    fn execute(&self, (): (), sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        let (source, header) = open(sample)?;
        let whole = Vec::from_iter(header.shape.iter().map(|&extent| 0..extent as i64));
        let write =
            |output: &mut TensorMut| region::write(&source, &header, &whole, 0.0, sample, output);
        if outputs[0].dtype() == header.dtype {
            return write(&mut outputs[0]);
        }
        let mut stored = sample.scratch(header.dtype, &header.shape)?;
        write(&mut stored)?;
        cast(Isa::selected()?, (&stored.freeze()).try_into()?, (&mut outputs[0]).into());
        Ok(())
    }
}

impl Analysis for DecodeNumpy {
    const FACTS: Facts = Facts::UPLOADS;
}
