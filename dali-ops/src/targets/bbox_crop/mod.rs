mod bounds;
mod search;

use bounds::{Bounds, BoxFormat, places};
use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, DType, Error, Layout, Node, Operator, Plan, Result, Rule, Sample, Seed, Tensor, TensorMut,
    choices, declare,
};
use search::{Search, Window};

use super::boxes::check_type;

const MOST_ATTEMPTS: i64 = 10_000_000;
const ATTEMPTS: Rule =
    Rule::new("from 1 to 10,000,000", |count| (1.0..=MOST_ATTEMPTS as f64).contains(&count));
const TOTAL_ATTEMPTS: Rule = Rule::new("-1, or from 1 to 10,000,000", |count| {
    count == -1.0 || (1.0..=MOST_ATTEMPTS as f64).contains(&count)
});

choices! {
    /// How well a window covers a box.
    pub enum OverlapMetric {
        /// Their intersection over their union.
        Iou = "iou",
        /// The share of the box that is in the window.
        Overlap = "overlap",
    }
}

declare! {
    /// Draws a crop window that suits the bounding boxes, and moves the boxes into it.
    ///
    /// The first input has a row of `float32` for each box, relative to the image, so from 0 to 1:
    /// `[left, top, right, bottom]`, unless `bbox_layout` says otherwise. What is outside that range
    /// by at most 0.001 is clamped. An optional second input has a label for each box.
    ///
    /// The outputs are the window's anchor `[x, y]` and its shape `[width, height]`, for `slice` or
    /// `decoders.image_slice`; the boxes that stay, clipped and relative to the window; their labels,
    /// if there are any; and on request their indices. The window is relative to the image, or in
    /// pixels with `crop_shape`. It keeps at least one box, if there is one.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let boxes = Batch::from(Tensor::new(&[1, 4], &[0.25f32, 0.25, 0.75, 0.75])?);
    /// let labels = Batch::from(Tensor::new(&[1], &[17])?);
    /// let crop = RandomBboxCrop::new().scaling([0.5, 0.5]).allow_no_crop(false).with_outputs();
    /// let [anchor, shape, moved, kept] = crop.run_with(&mut Generator::new(7), [&boxes, &labels])?;
    /// assert_eq!(shape[0].as_slice::<f32>()?, [0.5, 0.5]);
    /// assert_eq!(kept, labels);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct RandomBboxCrop: Operator("random_bbox_crop", inputs: 1..=2) -> [Node; 3] {
        /// The least overlaps of window and box. Each round of attempts draws one.
        thresholds: Vec<f32> = [0.0] => Rule::UNIT,
        /// What `thresholds` measure.
        threshold_type: OverlapMetric = OverlapMetric::Iou,
        /// Requires every box to reach the threshold, not just one.
        all_boxes_above_threshold: bool = true,
        /// Lets a round draw the whole image, as if that were one more threshold. If absent, it is
        /// true without `crop_shape`.
        allow_no_crop: Option<bool>,
        /// `[least, most]` for the window's width over its height, which are relative to the image
        /// unless there is an `input_shape`. Volumes may have three ranges: x/y, x/z and y/z.
        aspect_ratio: Vec<f32> = [1.0, 1.0] => Rule::POSITIVE,
        /// `[least, most]` for the window's extents, relative to the image's.
        scaling: Vec<f32> = [1.0, 1.0] => Rule::NON_NEGATIVE,
        /// The window's extents in pixels, in place of `scaling` and `aspect_ratio`.
        crop_shape: Arg<Vec<i64>> => Rule::POSITIVE,
        /// The image's extents in pixels. `crop_shape` needs them.
        input_shape: Arg<Vec<i64>> => Rule::POSITIVE,
        /// The order of the extents in `crop_shape` and `input_shape`. If absent, it is `WH` or `WHD`.
        shape_layout: Option<String>,
        /// A box's coordinates in their order: `x`, `y` and `z` are starts, `X`, `Y` and `Z` ends,
        /// and `W`, `H` and `D` extents. If absent, it is `xyXY` or `xyzXYZ`.
        bbox_layout: Option<String>,
        /// Keeps the boxes that have at least this share in the window, and more than none. If
        /// absent, those stay whose centre is in it.
        bbox_prune_threshold: Option<f32> => Rule::UNIT,
        /// The attempts in a round.
        num_attempts: i64 = 1 => ATTEMPTS,
        /// Takes the best window after this many attempts. With -1, the sample fails after 100,000
        /// attempts, or after 100 rounds if that is more.
        total_num_attempts: i64 = -1 => TOTAL_ATTEMPTS,
        /// Adds an output with the `int32` indices of the boxes that stay.
        output_bbox_indices: bool = false,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

/// One sample's window and boxes.
#[doc(hidden)]
pub struct Cropped {
    format: BoxFormat,
    window: Window,
    boxes: Vec<Bounds>,
    kept: Vec<usize>,
}

impl RandomBboxCrop {
    fn read_boxes(&self, input: &Tensor) -> Result<(BoxFormat, Vec<Bounds>)> {
        check_type(input)?;
        let shape = input.shape();
        let default = if shape.last() == Some(&6) { "xyzXYZ" } else { "xyXY" };
        let layout = self.bbox_layout.as_deref().unwrap_or(default);
        let format = BoxFormat::parse(layout)?;
        if shape.first() != Some(&0) && (shape.len() != 2 || shape[1] != layout.len()) {
            return Err(Error::input(format!(
                "the boxes must be rows of {layout}, as `bbox_layout` says, but have shape {shape:?}"
            )));
        }
        let read = |(index, values): (usize, &[f32])| {
            format.read(values).ok_or_else(|| {
                Error::input(format!(
                    "box {index} is {values:?}, but as `bbox_layout` {layout} it must lie between \
                     0 and 1, and not end before it starts"
                ))
            })
        };
        let boxes = input.as_slice()?.chunks(layout.len()).enumerate().map(read);
        let boxes = boxes.collect::<Result<_>>()?;
        Ok((format, boxes))
    }

    /// A shape argument as width, height and depth.
    fn extents(
        &self,
        shape: &Arg<Vec<i64>>,
        axes: usize,
        sample: &Sample<'_>,
    ) -> Result<Option<[f64; 3]>> {
        let Some(values) = shape.optional(sample)? else { return Ok(None) };
        let names = &"WHD"[..axes];
        let places =
            places(self.shape_layout.as_deref().unwrap_or(names), names).ok_or_else(|| {
                Error::argument(format!("`shape_layout` must be {names} in any order"))
            })?;
        if values.len() != axes {
            let (name, len) = (shape.name(), values.len());
            return Err(Error::argument(format!(
                "`{name}` has {len} values, but boxes have {axes} axes"
            )));
        }
        Ok(Some([0, 1, 2].map(|axis| places.get(axis).map_or(1.0, |&place| values[place] as f64))))
    }
}

impl Operator for RandomBboxCrop {
    type Details = Cropped;

    fn check(&self) -> Result<()> {
        self.bbox_layout.as_deref().map(BoxFormat::parse).transpose()?;
        let are_ranges = |ends: &[f32], lens: &[usize]| {
            lens.contains(&ends.len()) && ends.chunks(2).all(|it| it[0] <= it[1] && it[1] > 0.0)
        };
        let shapes_freely = self.scaling != [1.0; 2] || self.aspect_ratio != [1.0; 2];
        Err(Error::argument(match self.crop_shape.is_set() {
            _ if self.thresholds.is_empty() => "`thresholds` is empty",
            _ if !are_ranges(&self.scaling, &[2]) => {
                "`scaling` must be [least, most], with most above 0"
            }
            _ if !are_ranges(&self.aspect_ratio, &[2, 6]) => {
                "`aspect_ratio` must be [least, most], or three such ranges"
            }
            true if !self.input_shape.is_set() => "`crop_shape` needs `input_shape`",
            true if shapes_freely || self.allow_no_crop == Some(true) => {
                "`crop_shape` cannot be used with `scaling`, `aspect_ratio` or `allow_no_crop`"
            }
            _ => return Ok(()),
        }))
    }

    fn output_count(&self) -> usize {
        3 + usize::from(self.output_bbox_indices)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Cropped>> {
        let (format, boxes) = self.read_boxes(sample.input(0))?;
        let (axes, labels) = (format.axes(), sample.inputs().get(1));
        if let Some(labels) = labels.filter(|labels| labels.shape().first() != Some(&boxes.len())) {
            let (count, shape) = (boxes.len(), labels.shape());
            return Err(Error::input(format!(
                "there are {count} boxes, but labels of shape {shape:?}"
            )));
        }
        let image = self.extents(&self.input_shape, axes, sample)?.unwrap_or([1.0; 3]);
        let fixed_shape = self.extents(&self.crop_shape, axes, sample)?;
        let search = Search { crop: self, boxes: &boxes, axes, image, fixed_shape };
        let (window, kept) = search.run(&mut sample.random()?)?;

        let count = kept.len();
        let mut plan = Plan::new(Cropped { format, window, boxes, kept });
        for shape in [&[axes][..], &[axes], &[count, 2 * axes]] {
            plan = plan.output(DType::F32, shape, Layout::NONE);
        }
        if let Some(labels) = labels {
            plan = plan.output(
                labels.dtype(),
                &[&[count], &labels.shape()[1..]].concat(),
                Layout::NONE,
            );
        }
        Ok(if self.output_bbox_indices {
            plan.output(DType::I32, &[count], Layout::NONE)
        } else {
            plan
        })
    }

    fn execute(
        &self,
        cropped: Cropped,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let Cropped { format, window, boxes, kept } = cropped;
        let axes = format.axes();
        outputs[0].as_mut_slice()?.copy_from_slice(&window.anchor[..axes]);
        outputs[1].as_mut_slice()?.copy_from_slice(&window.shape[..axes]);
        for (row, &index) in outputs[2].as_mut_slice()?.chunks_mut(2 * axes).zip(&kept) {
            format.write(&boxes[index].within(&window.bounds), row);
        }
        if let Some(labels) = sample.inputs().get(1).filter(|labels| !labels.is_empty()) {
            let labels = labels.bytes()?;
            let len = labels.len() / boxes.len();
            for (label, &index) in outputs[3].bytes_mut().chunks_mut(len).zip(&kept) {
                label.copy_from_slice(&labels[index * len..][..len]);
            }
        }
        if let Some(indices) = outputs.last_mut().filter(|_| self.output_bbox_indices) {
            indices.as_mut_slice()?.iter_mut().zip(kept).for_each(|(to, index)| *to = index as i32);
        }
        Ok(())
    }
}

impl Analysis for RandomBboxCrop {
    const FACTS: Facts = Facts { extra_inputs_add_outputs: true, ..Facts::UPLOADS };
}
