use dali_core::__internal::{GpuBatch, OnGpu, Queue};
use dali_core::{DType, Error, Layout, Node, Operator, Plan, Result, Sample, TensorMut, declare};
use dali_kernels::resample::Resampling;

use super::axes::SpatialAxes;
use super::resampling::filter_arguments;
use super::resize_arguments::size_arguments;
use super::windowed;

declare! {
    /// Resizes images, volumes and sequences of them.
    ///
    /// Give the size one way: `size`, some of `resize_x`, `resize_y` and `resize_z`,
    /// `resize_shorter`, or `resize_longer`. Lists have one value, or one for each spatial axis,
    /// outermost first. The layout is `HW` or `DHW`, with frames first and channels first or last;
    /// without one, it is `HW`, `HWC`, `FHWC` or `FDHWC` by rank.
    ///
    /// Output pixel `o` is centred on `start + (o + 0.5) * scale`. Taps past the image clamp to its
    /// edge, and taps past only the region of interest read real pixels.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[30, 40, 3], &[0u8; 3600])?.with_layout("HWC")?);
    /// let small = Resize::new().resize_shorter(15).interp_type(Interp::Cubic).run(&image)?;
    /// assert_eq!(small[0].shape(), [15, 20, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Resize: Operator("resize", inputs: 1..=1) -> Node {
        /// Adds a second output: the input's spatial extents, as `int32`. In Rust, take both with
        /// `with_outputs::<2>()`.
        save_attrs: bool = false,
    } with size_arguments, filter_arguments
}

impl Operator for Resize {
    type Details = Resampling;

    fn check(&self) -> Result<()> {
        self.sizing().check()
    }

    fn output_count(&self) -> usize {
        1 + usize::from(self.save_attrs)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Resampling>> {
        let axes = SpatialAxes::of_image(sample.input(0))?;
        let plan = self.filters().plan(sample, &axes, &self.sizing().stretches(sample, &axes)?)?;
        Ok(if self.save_attrs {
            plan.output(DType::I32, &[axes.count()], Layout::NONE)
        } else {
            plan
        })
    }

    fn execute(
        &self,
        resampling: Resampling,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        if let Some(attributes) = outputs.get_mut(1) {
            let saved = attributes.as_mut_slice::<i32>()?;
            saved.copy_from_slice(&input_extents(&resampling, saved.len())?);
        }
        windowed::resample(&resampling, sample, &mut outputs[0])
    }

    windowed::resampling_fusion!();

    const ON_GPU: OnGpu = OnGpu::Runs;
    const KEEPS_TYPE: bool = true;

    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Resampling>) -> Result<()> {
        if let Some(attributes) = batch.outputs.get(1) {
            let saved = |(index, plan): (usize, &Resampling)| {
                input_extents(plan, attributes[0].len()).map_err(|error| error.at_sample(index))
            };
            let saved = batch.details.iter().enumerate().map(saved).collect::<Result<Vec<_>>>()?;
            dali_kernels::resample::write_attributes(queue, &saved.concat(), attributes)?;
        }
        dali_kernels::resample::launch(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }
}

/// What `save_attrs` saves.
fn input_extents(resampling: &Resampling, axes: usize) -> Result<Vec<i32>> {
    let narrow = |&extent: &usize| {
        extent
            .try_into()
            .map_err(|_| Error::input(format!("`save_attrs` cannot hold {extent} in int32")))
    };
    resampling.input.size[3 - axes..].iter().map(narrow).collect()
}
