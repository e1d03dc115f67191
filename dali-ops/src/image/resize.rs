use dali_core::__internal::{GpuBatch, OnGpu, Queue};
use dali_core::{
    Arg, DType, Error, Layout, Node, Operator, Plan, Result, Rule, Sample, TensorMut, declare,
};
use dali_kernels::resample::Resampling;

use super::axes::{PerAxis, SpatialAxes};
use super::resampling::{Stretch, filter_arguments};
use super::resize_size::{Request, ResizeMode, fractional_sizes};
use super::windowed;

/// A region of no extent is widened to this, so that it still has a scale.
const THINNEST_REGION: f64 = 1e-3;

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
        /// The output's extents. One that is 0 follows from `mode`, and a negative one flips.
        size: Arg<Vec<f32>>,
        /// The output's width, read as an entry of `size`.
        resize_x: Arg<f32>,
        /// The output's height, read as an entry of `size`.
        resize_y: Arg<f32>,
        /// The output's depth, read as an entry of `size`.
        resize_z: Arg<f32>,
        /// The output's shortest extent. The aspect ratio is kept.
        resize_shorter: Arg<f32>,
        /// The output's longest extent. The aspect ratio is kept.
        resize_longer: Arg<f32>,
        /// How the size is read. `default` scales missing extents by the geometric mean of the given
        /// scales, and `stretch` leaves them. `not_larger` and `not_smaller` keep the aspect ratio.
        mode: Option<ResizeMode>,
        /// The largest extents of the output, or 0 for no bound. Modes that keep the aspect ratio
        /// still do.
        max_size: Option<Vec<f32>> => Rule::NON_NEGATIVE,
        /// Where the region of interest starts. An axis flips if this is past `roi_end`.
        roi_start: Arg<Vec<f32>>,
        /// Where the region of interest ends.
        roi_end: Arg<Vec<f32>>,
        /// Reads the region as fractions of the input's extents, not as pixels.
        roi_relative: bool = false,
        /// When a fractional size is rounded, stretches the region about its centre to keep the scale.
        subpixel_scale: bool = true,
        /// Adds a second output: the input's spatial extents, as `int32`. In Rust, take both with
        /// `with_outputs::<2>()`.
        save_attrs: bool = false,
    } with filter_arguments
}

impl Operator for Resize {
    type Details = Resampling;

    fn check(&self) -> Result<()> {
        let by_axis = [&self.resize_x, &self.resize_y, &self.resize_z]
            .into_iter()
            .find(|extent| extent.is_set());
        let by_side =
            [&self.resize_shorter, &self.resize_longer].into_iter().filter(|side| side.is_set());
        let mut ways: Vec<&str> = self.size.is_set().then_some("size").into_iter().collect();
        ways.extend(by_axis.into_iter().chain(by_side.clone()).map(Arg::name));
        ways.extend(self.mode.filter(|_| by_side.count() > 0).map(|_| "mode"));
        match ways[..] {
            [] => Err(Error::argument(
                "no size is given; pass `size`, `resize_x`, `resize_y`, `resize_z`, `resize_shorter` or `resize_longer`",
            )),
            [first, second, ..] => {
                Err(Error::argument(format!("`{first}` and `{second}` cannot be used together")))
            }
            _ if self.roi_start.is_set() != self.roi_end.is_set() => {
                Err(Error::argument("`roi_start` and `roi_end` must be given together"))
            }
            _ => Ok(()),
        }
    }

    fn output_count(&self) -> usize {
        1 + usize::from(self.save_attrs)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Resampling>> {
        let axes = SpatialAxes::of_image(sample.input(0))?;
        let (sizes, mode) = self.requested_size(sample, &axes)?;
        let max_sizes = axes.spread("max_size", self.max_size.as_deref().unwrap_or(&[0.0]))?;
        let request = |(((start, end), size), max_size): (((f64, f64), f32), f32)| Request {
            start,
            end,
            size: size.into(),
            max_size: if max_size == 0.0 { f64::INFINITY } else { max_size.into() },
        };
        let requests: PerAxis<Request> = self
            .region(sample, &axes)?
            .into_iter()
            .zip(sizes)
            .zip(max_sizes)
            .map(request)
            .collect();
        let stretch =
            |(request, size): (&Request, f64)| request.stretch_to(size, self.subpixel_scale);
        let stretches: PerAxis<Stretch> =
            requests.iter().zip(fractional_sizes(&requests, mode)).map(stretch).collect();
        let plan = self.filters().plan(sample, &axes, &stretches)?;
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

impl Resize {
    fn requested_size(
        &self,
        sample: &Sample<'_>,
        axes: &SpatialAxes<'_>,
    ) -> Result<(PerAxis<f32>, ResizeMode)> {
        for (side, mode) in [
            (&self.resize_shorter, ResizeMode::NotSmaller),
            (&self.resize_longer, ResizeMode::NotLarger),
        ] {
            if let Some(extent) = side.optional(sample)? {
                return Ok((axes.spread(side.name(), &[extent])?, mode));
            }
        }
        let mode = self.mode.unwrap_or(ResizeMode::Default);
        if let Some(size) = self.size.optional(sample)? {
            return Ok((axes.spread("size", &size)?, mode));
        }
        if axes.count() == 2 && self.resize_z.optional(sample)?.is_some_and(|depth| depth != 0.0) {
            return Err(Error::argument(format!(
                "`resize_z` is given, but layout {} has no depth",
                axes.layout
            )));
        }
        let extents =
            [&self.resize_z, &self.resize_y, &self.resize_x].into_iter().skip(3 - axes.count());
        Ok((
            extents
                .map(|extent| Ok(extent.optional(sample)?.unwrap_or(0.0)))
                .collect::<Result<_>>()?,
            mode,
        ))
    }

    /// The start and end of the region on each axis, in pixels.
    fn region(&self, sample: &Sample<'_>, axes: &SpatialAxes<'_>) -> Result<PerAxis<(f64, f64)>> {
        let Some(starts) = self.roi_start.optional(sample)? else {
            return Ok(axes.extents().iter().map(|&extent| (0.0, extent as f64)).collect());
        };
        let ends = axes.spread("roi_end", &self.roi_end.get(sample)?)?;
        let bounds = |((start, end), &extent): ((f32, f32), &usize)| {
            let unit = if self.roi_relative { extent as f64 } else { 1.0 };
            let (start, end) = (f64::from(start) * unit, f64::from(end) * unit);
            let (centre, half) =
                ((start + end) / 2.0, (THINNEST_REGION / 2.0).copysign(end - start));
            match extent {
                0 => (0.0, 0.0),
                _ if (end - start).abs() < THINNEST_REGION => (centre - half, centre + half),
                _ => (start, end),
            }
        };
        Ok(axes
            .spread("roi_start", &starts)?
            .into_iter()
            .zip(ends)
            .zip(axes.extents())
            .map(bounds)
            .collect())
    }
}
