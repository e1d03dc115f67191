use dali_core::__internal::Analysis;
use dali_core::{
    Error, GpuBatch, GpuOperator, Node, Operator, Plan, Queue, Result, Rule, Sample, Seed, Tensor,
    TensorMut, declare,
};
use dali_kernels::Cpu;
use dali_kernels::geometry::window::{self, Assembly};

use super::annotations::{Mover, Thresholds, selected};
use super::in_input;
use super::kinds::check_targets;
use super::motion::Motion;
use super::rasters::common_size;
use crate::arguments::{bounds, drawn};
use crate::geometry::affine::Affine;
use crate::geometry::assembling::Canvas;
use crate::geometry::image_axes;
use crate::{BoxFormat, Coordinates, Target};

const TILES: usize = 4;

declare! {
    /// YOLO's mosaic: lays four images around a random point, with their masks, boxes and keypoints.
    ///
    /// The inputs are the `targets` of the top left image, then those of the top right, the bottom left and the bottom
    /// right. There is an output for each target. Each image has a corner on the point, and is cut off at the frame but
    /// not resized. Boxes are clipped and dropped as in `joint_transform`, and those that are left are joined.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let tiles = [1u8, 2, 3, 4].map(|level| Tensor::new(&[1, 2], &[level; 2]).unwrap());
    /// let [image] = Mosaic::new().size([2, 2]).center(0.5).with_outputs().run_with(&mut Generator::new(1), tiles)?;
    /// assert_eq!(image[0].as_slice::<u8>()?, [1, 2, 3, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Mosaic: Operator("mosaic", inputs: 4..=usize::MAX) -> Node {
        /// What each input of one image is, as in `joint_transform`, but for instance masks.
        targets: Vec<Target> = Target::Image,
        /// What the numbers of a box are. Required with boxes.
        box_format: Option<BoxFormat>,
        /// The unit of boxes and keypoints. Required with either.
        coordinates: Option<Coordinates>,
        /// The output's `[height, width]`, or one value for both. Required.
        size: Option<Vec<i64>> => Rule::POSITIVE,
        /// The range of the point's place on each axis, as a share of the output.
        center: Vec<f32> = [0.25, 0.75] => Rule::UNIT,
        /// What no image covers: one value, or one for each channel.
        fill_value: Vec<f32> = 0.0 => Rule::ANY,
        /// What no mask covers.
        mask_fill_value: f32 = 0.0 => Rule::ANY,
        /// A box is dropped if less than this share of its area is in the frame.
        min_visibility: f32 = 0.0 => Rule::UNIT,
        /// A box is dropped if it is narrower or lower than this, in pixels.
        min_box_size: f32 = 0.0 => Rule::NON_NEGATIVE,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

/// How one output is made.
pub enum Joined {
    Pixels(Assembly),
    /// Worked out already.
    Values(Tensor),
}

impl Mosaic {
    fn frame(&self) -> Result<[usize; 2]> {
        match self.size.as_deref() {
            Some(&[side]) => Ok([side as usize; 2]),
            Some(&[height, width]) => Ok([height as usize, width as usize]),
            _ => Err(Error::argument("`size` must be given, as one value or as [height, width]")),
        }
    }

    /// The tiles of the target at `place`, each with its first pixel at its corner.
    fn pixels(&self, sample: &Sample<'_>, place: usize, corners: &[[i64; 2]]) -> Result<Assembly> {
        let (first, frame) = (sample.input(place), self.frame()?);
        let (axes, height) = image_axes(first)?;
        let shape = axes.shape_with(frame);
        let canvas = Canvas { dtype: first.dtype(), shape: &shape, layout: axes.layout };
        let mut assembly = match self.targets[place] {
            Target::Mask => canvas.filled(sample, "mask_fill_value", &[self.mask_fill_value])?,
            _ => canvas.filled(sample, "fill_value", &self.fill_value)?,
        };
        assembly.fill(&assembly.whole());
        assembly.next_layer();
        for (tile, corner) in corners.iter().enumerate() {
            let index = tile * self.targets.len() + place;
            let (input, (own, _)) = (sample.input(index), image_axes(sample.input(index))?);
            if (input.dtype(), own.layout, &own.shape_with(frame))
                != (first.dtype(), axes.layout, &shape)
            {
                return Err(unlike(index, input, first));
            }
            let mut start = vec![0; shape.len()];
            (start[height], start[height + 1]) = (-corner[0], -corner[1]);
            let (from, to) = assembly.overlap(input.shape(), &start);
            assembly.copy(tile, input.shape(), &from, &to);
        }
        Ok(assembly)
    }
}

fn unlike(index: usize, own: &Tensor, first: &Tensor) -> Error {
    let [own, first] = [own, first].map(|it| format!("{}{:?}", it.dtype(), it.shape()));
    Error::input(format!(
        "input {index} is {own}, which cannot be joined to another image's {first}"
    ))
}

/// The parts, each with its input's place, along their first axis.
fn concatenated(parts: &[(usize, Tensor)]) -> Result<Tensor> {
    let filled = parts.iter().filter(|(_, part)| part.shape().first() != Some(&0));
    let model = &filled.clone().next().unwrap_or(&parts[0]).1;
    let (mut shape, mut bytes) = (model.shape().to_vec(), Vec::new());
    shape[0] = 0;
    for (index, part) in filled {
        if (part.dtype(), &part.shape()[1..]) != (model.dtype(), &shape[1..]) {
            return Err(unlike(*index, part, model));
        }
        shape[0] += part.shape()[0];
        bytes.extend(part.bytes()?);
    }
    Tensor::from_bytes(model.dtype(), &shape, &bytes)?.with_layout(&model.layout())
}

impl Operator for Mosaic {
    type Details = Vec<Joined>;

    fn check(&self) -> Result<()> {
        if self.targets.contains(&Target::InstanceMasks) {
            return Err(Error::argument(
                "`targets` cannot have instance masks; pass a mask of instance numbers",
            ));
        }
        check_targets(&self.targets, self.box_format, self.coordinates)?;
        self.frame().and(bounds("center", &self.center)).map(drop)
    }

    fn output_count(&self) -> usize {
        self.targets.len()
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Joined>>> {
        let (count, given, frame) = (self.targets.len(), sample.inputs().len(), self.frame()?);
        if given != TILES * count {
            return Err(Error::argument(format!(
                "`targets` lists {count} inputs for each of {TILES} images, but there are {given}"
            )));
        }
        let (range, mut random) = (bounds("center", &self.center)?, sample.random()?);
        let centre = frame.map(|extent| (drawn(range, &mut random) * extent as f64).round() as i64);
        let least =
            Thresholds { visibility: self.min_visibility.into(), size: self.min_box_size.into() };
        let (mut corners, mut values) = (Vec::new(), vec![Vec::new(); count]);
        for (tile, inputs) in sample.inputs().chunks(count).enumerate() {
            let size = common_size(&self.targets, inputs, tile * count)?;
            let is_before = [tile < 2, tile % 2 == 0];
            let corner =
                [0, 1].map(|axis| centre[axis] - i64::from(is_before[axis]) * size[axis] as i64);
            corners.push(corner);
            let map = Affine::translation(&[corner[1] as f64, corner[0] as f64]);
            let mover = Mover::new(Motion { map, bend: None }, [size, frame], self.coordinates);
            let place = self.targets.iter().position(|&target| target == Target::Boxes);
            let move_boxes = |(place, format): (usize, _)| {
                mover.boxes(inputs[place], format, &least).map_err(in_input(tile * count + place))
            };
            let (boxes, kept) = place.zip(self.box_format).map(move_boxes).transpose()?.unzip();
            for (place, (kind, input)) in self.targets.iter().zip(inputs).enumerate() {
                let moved = match (kind, &boxes) {
                    (Target::Boxes, Some(boxes)) => Ok(boxes.clone()),
                    (Target::Labels, _) => selected(input, kept.as_ref()),
                    (Target::Keypoints, _) => mover.keypoints(input, None),
                    (Target::InstanceKeypoints, _) => {
                        mover.keypoints(input, None).and_then(|all| selected(&all, kept.as_ref()))
                    }
                    _ => continue,
                };
                let index = tile * count + place;
                values[place].push((index, moved.map_err(in_input(index))?));
            }
        }
        let (mut joined, mut outputs) = (Vec::new(), Vec::new());
        for (place, parts) in values.iter().enumerate() {
            if parts.is_empty() {
                let (assembly, first) =
                    (self.pixels(sample, place, &corners)?, sample.input(place));
                outputs.push((first.dtype(), assembly.shape().to_vec(), first.layout()));
                joined.push(Joined::Pixels(assembly));
            } else {
                let all = concatenated(parts)?;
                outputs.push((all.dtype(), all.shape().to_vec(), all.layout()));
                joined.push(Joined::Values(all));
            }
        }
        Ok(outputs.iter().fold(Plan::new(joined), |plan, it| plan.output(it.0, &it.1, it.2)))
    }

    fn execute(
        &self,
        joined: Vec<Joined>,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        for (place, (joined, output)) in joined.iter().zip(outputs).enumerate() {
            match joined {
                Joined::Values(values) => output.bytes_mut().copy_from_slice(values.bytes()?),
                Joined::Pixels(assembly) => {
                    let tiles = sample.inputs()[place..].iter().step_by(self.targets.len());
                    let tiles = tiles.map(|&tile| tile.try_into()).collect::<Result<Vec<_>>>()?;
                    assembly.run(&Cpu::new(sample.limits())?, &tiles, output.into())?;
                }
            }
        }
        Ok(())
    }
}

impl GpuOperator for Mosaic {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Vec<Joined>>) -> Result<()> {
        for (place, output) in batch.outputs.iter().enumerate() {
            let (mut assemblies, mut values) = (Vec::new(), Vec::new());
            for joined in &batch.details {
                match &joined[place] {
                    Joined::Pixels(assembly) => assemblies.push(assembly),
                    Joined::Values(tensor) => values.push(tensor.bytes()?),
                }
            }
            let source =
                |index: usize, tile: usize| &batch.inputs[tile * self.targets.len() + place][index];
            match assemblies.is_empty() {
                true => window::upload(queue, &values, output)?,
                false => window::launch(queue, &assemblies, &source, output)?,
            }
        }
        Ok(())
    }

    fn reads_on_host(&self, input: usize) -> bool {
        self.targets.iter().cycle().nth(input).is_some_and(|target| !target.has_pixels())
    }
}

impl Analysis for Mosaic {}
