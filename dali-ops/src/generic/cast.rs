use dali_core::__internal::{GpuBatch, OnGpu, Queue};
use dali_core::{DType, Error, Node, Operator, Plan, Result, Sample, TensorMut, declare};
use dali_kernels::Isa;

declare! {
    /// Converts to another type.
    ///
    /// Halves round away from zero, integers saturate, and NaN becomes integer 0. A value too large
    /// for a float type becomes an infinity. What does not round to 0 is `true`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let bytes = Cast::new().dtype(DType::U8).run(&Batch::from_scalars([-3.0f32, 2.5, 300.0])?)?;
    /// assert_eq!(bytes.to_scalars::<u8>()?, [0, 3, 255]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Cast: Operator("cast", inputs: 1..=1) -> Node {
        /// The output's type. Required.
        dtype: Option<DType>,
    }
}

impl Cast {
    fn output_type(&self) -> Result<DType> {
        self.dtype.ok_or_else(|| Error::argument("`dtype` is required"))
    }
}

impl Operator for Cast {
    type Details = ();

    fn check(&self) -> Result<()> {
        self.output_type().map(drop)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<()>> {
        let input = sample.input(0);
        Ok(Plan::new(()).output(self.output_type()?, input.shape(), input.layout()))
    }

    fn execute(&self, (): (), sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        dali_kernels::cast::cast(
            Isa::selected()?,
            sample.input(0).try_into()?,
            (&mut outputs[0]).into(),
        );
        Ok(())
    }

    const ON_GPU: OnGpu = OnGpu::Runs;

    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, ()>) -> Result<()> {
        dali_kernels::cast::launch(queue, &batch.inputs[0], &batch.outputs[0])
    }
}
