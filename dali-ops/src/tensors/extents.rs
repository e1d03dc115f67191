use dali_core::{
    DType, Element, Error, GpuBatch, GpuOperator, Layout, Node, Operator, Plan, Queue, Result,
    Sample, TensorMut, declare, with_element,
};

use crate::geometry::crop_mirror_normalize::input_layout;

declare! {
    /// Gives each sample's shape.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// assert_eq!(Shapes::new().run(Tensor::new(&[2, 3], &[0u8; 6])?)?[0].as_slice::<i64>()?, [2, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Shapes: Operator("shapes", inputs: 1..=1) -> Node {
        /// The output's type.
        dtype: DType = DType::I64,
        /// Gives only the extents of these axes, such as `HW`. An image with no layout has that of its rank.
        axis_names: Option<String>,
    }
}

impl Operator for Shapes {
    /// The output's bytes.
    type Details = Vec<u8>;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<u8>>> {
        let (shape, mut bytes) = (sample.input(0).shape(), Vec::new());
        let named = |names: &String| {
            let layout = match sample.input(0).layout() {
                layout if layout.is_empty() => input_layout(sample.input(0))?,
                layout => layout,
            };
            let extents = names.chars().map(|name| Some(shape[layout.find(name)?]));
            extents.collect::<Option<Vec<_>>>().ok_or_else(|| {
                Error::argument(format!("`axis_names` is {names}, but the layout is {layout}"))
            })
        };
        let named = self.axis_names.as_ref().map(named).transpose()?;
        let shape = named.as_deref().unwrap_or(shape);
        for &extent in shape {
            with_element!(self.dtype, T => {
                let stored = <T as Element>::from_f64(extent as f64);
                if Element::to_f64(stored) != extent as f64 {
                    return Err(Error::argument(format!("`dtype` {} cannot hold the shape {shape:?}", self.dtype)));
                }
                bytes.extend(bytemuck::bytes_of(&stored));
            });
        }
        Ok(Plan::new(bytes).output(self.dtype, &[shape.len()], Layout::NONE))
    }

    fn execute(&self, bytes: Vec<u8>, _: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        outputs[0].bytes_mut().copy_from_slice(&bytes);
        Ok(())
    }
}

impl GpuOperator for Shapes {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Vec<u8>>) -> Result<()> {
        dali_kernels::tensors::copy::write(queue, &batch.details.concat(), &batch.outputs[0])
    }
}
