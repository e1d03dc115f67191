use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, DType, Error, GpuBatch, GpuOperator, Layout, Node, Operator, Plan, Queue, Result, Rule,
    Sample, Tensor, TensorMut, declare,
};
use dali_kernels::geometry::warp::Interpolation;

use super::annotations::{Kept, Mover, Thresholds, coordinates, selected};
use super::drawing::drawing_arguments;
use super::in_input;
use super::rasters::{Raster, Sampler, common_size, grid};
use crate::geometry::affine::Affine;
use crate::geometry::assembling::storable;
use crate::geometry::warping::{interpolation, matrix_entries, no_inverse, pixel_fill};
use crate::geometry::{image_axes, windowed};
use crate::{BoxFormat, Coordinates, Interp, Target};

declare! {
    /// Draws one geometric transform, and applies it to an image and its masks, boxes and keypoints.
    ///
    /// `targets` says what each input is, and each has an output. A window of the image is stretched
    /// to `size`; then it is flipped, scaled, sheared and rotated about the centre, and shifted. A
    /// range is `[low, high]`, drawn uniformly, or one fixed value.
    ///
    /// A box becomes the bounds of what is left of it in the frame. If nothing is, it is dropped with
    /// its labels, instance masks and instance keypoints. A keypoint outside the frame gets
    /// visibility 0.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[10, 20, 3], &[0u8; 600])?);
    /// let boxes = Batch::from(Tensor::new(&[2, 4], &[0f32, 0.0, 4.0, 5.0, 12.0, 2.0, 18.0, 8.0])?);
    /// let labels = Batch::from(Tensor::new(&[2], &[7i32, 9])?);
    /// let [image, boxes, labels] = JointTransform::new()
    ///     .targets([Target::Image, Target::Boxes, Target::Labels])
    ///     .box_format(BoxFormat::Ltrb)
    ///     .coordinates(Coordinates::Pixels)
    ///     .translate_x(-0.25)
    ///     .with_outputs()
    ///     .run_with(&mut Generator::new(0), [&image, &boxes, &labels])?;
    /// assert_eq!(boxes[0].as_slice::<f32>()?, [7.0, 2.0, 13.0, 8.0]);
    /// assert_eq!(labels[0].as_slice::<i32>()?, [9]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct JointTransform: Operator("joint_transform", inputs: 1..=usize::MAX) -> Node {
        /// What each input is. At least one has pixels, and all that do have one height and width.
        targets: Vec<Target> = Target::Image,
        /// What the numbers of a box are, in the input and the output. Required with boxes.
        box_format: Option<BoxFormat>,
        /// The unit of boxes and keypoints, in the input and the output. Required with either.
        coordinates: Option<Coordinates>,
        /// The output's `[height, width]`, or one value for both. If absent, it is the input's.
        size: Arg<Vec<i64>> => Rule::POSITIVE,
        /// In place of a drawn transform, 2 rows of 3 values that take the input's pixels to the
        /// output's.
        matrix: Arg<Vec<f32>>,
        /// The filter for images: `nn`, `linear` or `cubic`.
        interp_type: Interp = Interp::Linear,
        /// Widens the filter to shrink an image that is neither rotated nor sheared.
        antialias: bool = true,
        /// What lies outside an image: one value, or one for each channel.
        fill_value: Vec<f32> = 0.0 => Rule::ANY,
        /// What lies outside a mask. Outside an instance mask it is 0.
        mask_fill_value: f32 = 0.0 => Rule::ANY,
        /// A box is dropped if less than this share of its area is in the frame.
        min_visibility: f32 = 0.0 => Rule::UNIT,
        /// A box is dropped if it is narrower or lower than this, in the output's pixels.
        min_box_size: f32 = 0.0 => Rule::NON_NEGATIVE,
        /// For each keypoint of a set, the one that it becomes in a mirror, as left eye and right eye.
        mirrored_keypoints: Option<Vec<i64>> => Rule::NON_NEGATIVE,
        /// Adds a last output: the transform, in the form that `matrix` takes.
        save_matrix: bool = false,
    } with drawing_arguments
}

/// What becomes of one input.
pub enum Moved {
    Pixels(Raster),
    /// Worked out already.
    Values(Tensor),
}

impl Operator for JointTransform {
    type Details = Vec<Moved>;

    fn check(&self) -> Result<()> {
        let count = |kind| self.targets.iter().filter(|&&target| target == kind).count();
        let sources = self.mirrored_keypoints.as_deref().unwrap_or_default();
        let swaps =
            |(place, &source): (usize, &i64)| sources.get(source as usize) == Some(&(place as i64));
        let mistake = if !self.targets.iter().any(|target| target.has_pixels()) {
            "`targets` needs an image or a mask, which gives the frame its size"
        } else if count(Target::Boxes) > 1
            || (count(Target::Boxes) == 0 && count(Target::Labels) > 0)
        {
            "`targets` can have boxes only once, and labels only with boxes"
        } else if count(Target::Boxes) > 0 && self.box_format.is_none() {
            "`box_format` is required with boxes: ltrb, xywh or cxcywh"
        } else if self.targets.iter().any(|target| target.has_points())
            && self.coordinates.is_none()
        {
            "`coordinates` is required with boxes or keypoints: pixels or relative"
        } else if !sources.iter().enumerate().all(swaps) {
            "`mirrored_keypoints` must swap pairs of places, and leave the others as they are"
        } else if let Some(name) = self.drawing().given().filter(|_| self.matrix.is_set()) {
            &format!("`matrix` and `{name}` cannot be used together")
        } else {
            return interpolation(self.interp_type).and(self.drawing().check());
        };
        Err(Error::argument(mistake))
    }

    fn output_count(&self) -> usize {
        self.targets.len() + usize::from(self.save_matrix)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Moved>>> {
        let input = common_size(&self.targets, sample)?;
        let size = match self.size.optional(sample)?.as_deref() {
            None => input,
            Some(&[side]) => [side as usize; 2],
            Some(&[height, width]) => [height as usize, width as usize],
            Some(_) => return Err(Error::argument("`size` must be one value or [height, width]")),
        };
        let map = match self.matrix.is_set() {
            true => Affine::from_rows(2, &matrix_entries(&self.matrix, None, sample, [2, 3])?),
            false => self.drawing().draw(sample, input, size)?,
        };
        let sampler = Sampler { back: map.inverse().ok_or_else(no_inverse)?, size };
        let frames = [input, size].map(|[height, width]| [width as f64, height as f64]);
        let mover = Mover {
            map: &map,
            frames,
            coordinates: self.coordinates.unwrap_or(Coordinates::Pixels),
        };

        let least =
            Thresholds { visibility: self.min_visibility.into(), size: self.min_box_size.into() };
        let move_boxes = |(index, format)| {
            mover.boxes(sample.input(index), format, &least).map_err(in_input(index))
        };
        let place = self.targets.iter().position(|&target| target == Target::Boxes);
        let (mut boxes, kept) = place.zip(self.box_format).map(move_boxes).transpose()?.unzip();

        let mut planned = Vec::new();
        for (index, (&kind, &input)) in self.targets.iter().zip(sample.inputs()).enumerate() {
            let (kept, mirrored) = (kept.as_ref(), self.mirrored_keypoints.as_deref());
            let moved = match kind {
                Target::Boxes => Ok(values(boxes.take().expect("there is one input with boxes"))),
                Target::Labels => selected(input, kept).map(values),
                Target::Keypoints => mover.keypoints(input, mirrored).map(values),
                Target::InstanceKeypoints => mover
                    .keypoints(input, mirrored)
                    .and_then(|all| selected(&all, kept))
                    .map(values),
                _ => self.pixels(sample, kind, input, &sampler, kept),
            };
            planned.push(moved.map_err(in_input(index))?);
        }
        if self.save_matrix {
            planned.push(values(coordinates(
                DType::F32,
                &[2, 3],
                &map.entries().collect::<Vec<_>>(),
            )?));
        }
        let (moved, outputs): (Vec<_>, Vec<_>) = planned.into_iter().unzip();
        let add =
            |plan: Plan<_>, (dtype, shape, layout): Output| plan.output(dtype, &shape, layout);
        Ok(outputs.into_iter().fold(Plan::new(moved), add))
    }

    fn execute(
        &self,
        moved: Vec<Moved>,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        for (index, (moved, output)) in moved.iter().zip(outputs).enumerate() {
            match moved {
                Moved::Pixels(raster) => raster.run(sample, index, output)?,
                Moved::Values(values) => output.bytes_mut().copy_from_slice(values.bytes()?),
            }
        }
        Ok(())
    }
}

impl GpuOperator for JointTransform {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Vec<Moved>>) -> Result<()> {
        for (index, output) in batch.outputs.iter().enumerate() {
            let (mut rasters, mut values) = (Vec::new(), Vec::new());
            for moved in &batch.details {
                match &moved[index] {
                    Moved::Pixels(raster) => rasters.push(raster),
                    Moved::Values(tensor) => values.push(tensor.bytes()?),
                }
            }
            match rasters.is_empty() {
                true => dali_kernels::geometry::window::upload(queue, &values, output)?,
                false => Raster::launch(queue, &rasters, &batch.inputs[index], output)?,
            }
        }
        Ok(())
    }

    fn reads_on_host(&self, input: usize) -> bool {
        self.targets.get(input).is_some_and(|target| !target.has_pixels())
    }
}

impl Analysis for JointTransform {
    fn facts(&self) -> Facts {
        let is_image = self.targets.first() == Some(&Target::Image);
        Facts { accepts: is_image.then_some(windowed::WINDOW), ..Facts::NONE }
    }
}

type Output = (DType, Vec<usize>, Layout);

fn values(tensor: Tensor) -> (Moved, Output) {
    let output = (tensor.dtype(), tensor.shape().to_vec(), tensor.layout());
    (Moved::Values(tensor), output)
}

impl JointTransform {
    fn pixels(
        &self,
        sample: &Sample<'_>,
        kind: Target,
        input: &Tensor,
        sampler: &Sampler,
        kept: Option<&Kept>,
    ) -> Result<(Moved, Output)> {
        let (dtype, grid, [height, width]) = (input.dtype(), grid(kind, input)?, sampler.size);
        if kind == Target::InstanceMasks {
            let places = Kept::along(kept, input)?;
            let shape = vec![places.len(), height, width];
            sample.limits().sample_bytes(dtype, &shape)?;
            let raster =
                Raster::Instances(sampler.warp(grid, Interpolation::Nearest, Vec::new())?, places);
            return Ok((Moved::Pixels(raster), (dtype, shape, input.layout())));
        }
        let (axes, _) = image_axes(input)?;
        let shape = axes.shape_with(sampler.size).to_vec();
        sample.limits().sample_bytes(dtype, &shape)?;
        let raster = if kind == Target::Mask {
            let fill = storable("mask_fill_value", self.mask_fill_value, dtype)?;
            Raster::Warped(sampler.warp(grid, Interpolation::Nearest, vec![fill])?)
        } else {
            let fill = Some(pixel_fill(&self.fill_value, &axes)?).filter(|fill| !fill.is_empty());
            sampler.image(input, (self.interp_type, self.antialias), fill.unwrap_or(vec![0.0]))?
        };
        Ok((Moved::Pixels(raster), (dtype, shape, axes.layout)))
    }
}
