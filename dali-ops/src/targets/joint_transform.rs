use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, DType, Error, GpuBatch, GpuOperator, Layout, Node, Operator, Plan, Queue, Result, Rule,
    Sample, Tensor, TensorMut, declare,
};
use dali_kernels::geometry::warp::Interpolation;

use super::annotations::{Kept, Mover, Thresholds, coordinates, selected};
use super::drawing::{drawing_arguments, pair};
use super::in_input;
use super::kinds::check_targets;
use super::motion::Motion;
use super::rasters::{Raster, Sampler, common_size, grid};
use crate::geometry::affine::Affine;
use crate::geometry::assembling::storable;
use crate::geometry::warping::{interpolation, matrix_entries, no_inverse, pixel_fill};
use crate::geometry::{image_axes, windowed};
use crate::{BoxFormat, Coordinates, Interp, Target, WarpBorder};

declare! {
    /// Draws one geometric transform, and applies it to an image and its masks, boxes and keypoints.
    ///
    /// `targets` says what each input is, and each has an output. The image is turned by quarters and
    /// tilted, and a window of it is stretched to `size`; then it is flipped, scaled, sheared and rotated about the
    /// centre, shifted, and bent. A range is `[low, high]`, drawn uniformly, or one fixed value.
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
        /// The output's `[height, width]`, or one value for both. If absent, it is `crop`, or the input's.
        size: Arg<Vec<i64>> => Rule::POSITIVE,
        /// In place of a drawn transform, 2 or 3 rows of 3 values that take the input's pixels to the
        /// output's.
        matrix: Arg<Vec<f32>>,
        /// The filter for images: `nn`, `linear` or `cubic`.
        interp_type: Interp = Interp::Linear,
        /// Widens the filter to shrink an image that is neither rotated nor sheared.
        antialias: bool = true,
        /// What lies outside images and masks. Any but `constant` turns off `antialias`. Boxes are not repeated.
        border_mode: WarpBorder = WarpBorder::Constant,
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
        /// Adds a last output: the transform, in the form that `matrix` takes. The elastic field is not in it.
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
        check_targets(&self.targets, self.box_format, self.coordinates)?;
        let sources = self.mirrored_keypoints.as_deref().unwrap_or_default();
        let swaps =
            |(place, &source): (usize, &i64)| sources.get(source as usize) == Some(&(place as i64));
        let mistake = if self.elastic_alpha.is_set() && self.interp_type == Interp::Cubic {
            "`elastic_alpha` needs `interp_type` nn or linear"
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
        let (listed, given) = (self.targets.len(), sample.inputs().len());
        if listed != given {
            return Err(Error::argument(format!(
                "`targets` lists {listed} inputs, but there are {given}"
            )));
        }
        let input = common_size(&self.targets, sample.inputs(), 0)?;
        let size = self.size.optional(sample)?.map(|size| pair("size", &size)).transpose()?;
        let (map, size) = match self.matrix.is_set() {
            true => (self.given_map(sample, input)?, size.unwrap_or(input)),
            false => self.drawing().draw(sample, input, size)?,
        };
        let back = map.inverse().ok_or_else(no_inverse)?;
        let motion = Motion { map, bend: self.drawing().bend(sample, size)? };
        let mover = Mover::new(motion, [input, size], self.coordinates);
        let Motion { map, bend } = &mover.motion;
        let sampler =
            Sampler { back, bend: bend.as_ref(), border: self.border_mode.for_kernels(), size };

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
            let is_square = map.is_projective() || self.perspective.is_set();
            let (rows, entries) = (2 + usize::from(is_square), map.rows::<3, 3>());
            planned.push(values(coordinates(
                DType::F32,
                &[rows, 3],
                entries[..rows].as_flattened(),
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
    fn given_map(&self, sample: &Sample<'_>, [height, width]: [usize; 2]) -> Result<Affine> {
        let rows = if self.matrix.array(sample)?.is_some_and(|it| it.0.len() == 9) { 3 } else { 2 };
        let mut entries = matrix_entries(&self.matrix, None, sample, [rows, 3])?;
        if let [.., per_x, per_y, one] = entries[..]
            && rows == 3
        {
            entries.iter_mut().for_each(|entry| *entry /= one);
            let farthest =
                (per_x / one * width as f64).min(0.0) + (per_y / one * height as f64).min(0.0);
            if one == 0.0 || farthest <= -1.0 {
                return Err(Error::argument("`matrix` takes a part of the image to infinity"));
            }
        }
        Ok(Affine::from_rows(2, &entries))
    }

    fn pixels(
        &self,
        sample: &Sample<'_>,
        kind: Target,
        input: &Tensor,
        sampler: &Sampler<'_>,
        kept: Option<&Kept>,
    ) -> Result<(Moved, Output)> {
        let (dtype, grid, [height, width]) = (input.dtype(), grid(kind, input)?, sampler.size);
        if kind == Target::InstanceMasks {
            let places = Kept::along(kept, input)?;
            let shape = vec![places.len(), height, width];
            sample.limits().sample_bytes(dtype, &shape)?;
            let raster =
                sampler.pointwise(grid, Interpolation::Nearest, Vec::new(), Some(places))?;
            return Ok((Moved::Pixels(raster), (dtype, shape, input.layout())));
        }
        let (axes, _) = image_axes(input)?;
        let shape = axes.shape_with(sampler.size).to_vec();
        sample.limits().sample_bytes(dtype, &shape)?;
        let raster = if kind == Target::Mask {
            let fill = storable("mask_fill_value", self.mask_fill_value, dtype)?;
            sampler.pointwise(grid, Interpolation::Nearest, vec![fill], None)?
        } else {
            let fill = Some(pixel_fill(&self.fill_value, &axes)?).filter(|fill| !fill.is_empty());
            sampler.image(input, (self.interp_type, self.antialias), fill.unwrap_or(vec![0.0]))?
        };
        Ok((Moved::Pixels(raster), (dtype, shape, axes.layout)))
    }
}
