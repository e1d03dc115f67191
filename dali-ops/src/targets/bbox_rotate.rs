use dali_core::__internal::{Facts, Planner};
use dali_core::{Arg, Error, Node, Plan, Result, Rule, Sample, Tensor, choices, declare};

use super::boxes::{area, labels_of, rows_of};
use crate::computed::Computed;
use crate::geometry::rotate::planar_canvas;

choices! {
    /// The extents of a box after it has turned.
    pub enum BoxGrowth {
        /// It holds all of the turned box.
        Expand = "expand",
        /// It keeps its extents, which swap if it has turned more than halfway to a side.
        Fixed = "fixed",
        /// The mean of those two.
        Halfway = "halfway",
    }
}

declare! {
    /// Moves `float32` boxes as `rotate` moves their image. They are clipped to the canvas, and left out
    /// if too little remains. A second input of `int32` labels gives a second output of those that stay.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let boxes = Batch::from(Tensor::new(&[1, 4], &[0.0f32, 0.0, 4.0, 2.0])?);
    /// let turned = BboxRotate::new().angle(90).input_shape([10, 20]).bbox_normalized(false).run(&boxes)?;
    /// assert_eq!(turned[0].as_slice::<f32>()?, [0.0, 16.0, 2.0, 20.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct BboxRotate: Operator("bbox_rotate", inputs: 1..=2) -> Node {
        /// The angle in degrees, anticlockwise. Required.
        angle: Arg<f32>,
        /// The image's shape before it turns. Required.
        input_shape: Arg<Vec<i64>> => Rule::POSITIVE,
        /// The names of the axes in `input_shape`, as far as `H` and `W`.
        shape_layout: String = "HW",
        /// `xyXY` for corners, or `xyWH` for a corner and extents.
        bbox_layout: String = "xyXY",
        /// Whether boxes are relative to the image, or else in pixels.
        bbox_normalized: bool = true,
        /// As given to `rotate`.
        keep_size: bool = false,
        /// As given to `rotate`, in the order of `shape_layout`.
        size: Arg<Vec<f32>> => Rule::POSITIVE,
        /// The extents of a turned box.
        mode: BoxGrowth = BoxGrowth::Expand,
        /// The share of a box's area that must remain.
        remove_threshold: f32 = 0.1 => Rule::UNIT,
    }
}

impl BboxRotate {
    /// The width and the height of the image, and of the canvas.
    fn sizes(&self, angle: f32, sample: &Sample<'_>) -> Result<[[f64; 2]; 2]> {
        let (shape, places) =
            (self.input_shape.get(sample)?, ['W', 'H'].map(|name| self.shape_layout.find(name)));
        let [Some(&width), Some(&height)] = places.map(|place| shape.get(place?)) else {
            return Err(Error::argument(
                "`shape_layout` must name the places of `H` and `W` in `input_shape`",
            ));
        };
        let image = [width as f64, height as f64];
        let canvas = match self.size.optional(sample)?.as_deref() {
            None | Some([]) if self.keep_size => image,
            None | Some([]) => {
                let canvas = planar_canvas(angle, [height as usize, width as usize]);
                [canvas[1] as f64, canvas[0] as f64]
            }
            Some(&[first, second]) if !self.keep_size => {
                if places[0] < places[1] { [first, second] } else { [second, first] }
                    .map(|it| it.round().max(1.0).into())
            }
            Some(_) => {
                return Err(Error::argument(
                    "`size` must have two values, and cannot be used with `keep_size`",
                ));
            }
        };
        Ok([image, canvas])
    }
}

impl Planner for BboxRotate {
    type Execution = Computed;

    fn check(&self) -> Result<()> {
        match &*self.bbox_layout {
            "xyXY" | "xyWH" => Ok(()),
            other => Err(Error::argument(format!(
                "`bbox_layout` must be xyXY or xyWH, but is {other:?}"
            ))),
        }
    }

    fn facts(&self) -> Facts {
        Facts { extra_inputs_add_outputs: true, ..Facts::UPLOADS }
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Tensor>>> {
        let (boxes, angle) = (rows_of(sample.input(0))?, self.angle.get(sample)?);
        let ([image, canvas], (sin, cos)) =
            (self.sizes(angle, sample)?, f64::from(angle).to_radians().sin_cos());
        let [unit, new_unit] = if self.bbox_normalized { [image, canvas] } else { [[1.0; 2]; 2] };
        let has_corners = self.bbox_layout == "xyXY";
        let turned = |values: &[f32; 4]| {
            let [[x, width], [y, height]] = [0, 1].map(|axis| {
                let [start, other] = [axis, axis + 2].map(|at| f64::from(values[at]) * unit[axis]);
                let extent = if has_corners { other - start } else { other };
                [start + (extent - image[axis]) / 2.0, extent]
            });
            let centre = [x * cos + y * sin, y * cos - x * sin];
            let around = [[width, height], [height, width]]
                .map(|[along, across]| along * cos.abs() + across * sin.abs());
            let kept = if sin.abs() > cos.abs() { [height, width] } else { [width, height] };
            let corners = [0, 1, 2, 3].map(|at| {
                let axis = at % 2;
                let extent = match self.mode {
                    BoxGrowth::Expand => around[axis],
                    BoxGrowth::Fixed => kept[axis],
                    BoxGrowth::Halfway => (around[axis] + kept[axis]) / 2.0,
                };
                ((centre[axis] + (canvas[axis] + if at < 2 { -extent } else { extent }) / 2.0)
                    / new_unit[axis]) as f32
            });
            // A right angle leaves a residue of the sine.
            let clip = |at: usize| {
                if corners[at] < 1e-9 {
                    0.0
                } else {
                    corners[at].min((canvas[at % 2] / new_unit[at % 2]) as f32)
                }
            };
            let [left, top, right, bottom] = [0, 1, 2, 3].map(clip);
            let stays = area(&[left, top, right, bottom]) >= self.remove_threshold * area(&corners);
            stays.then_some(if has_corners {
                [left, top, right, bottom]
            } else {
                [left, top, right - left, bottom - top]
            })
        };
        let moved = Vec::from_iter(boxes.iter().map(turned));
        let rows = Vec::from_iter(moved.iter().flatten().copied());
        let mut outputs = vec![Tensor::new(&[rows.len(), 4], rows.as_flattened())?];
        if let Some(labels) = sample.inputs().get(1) {
            let kept = labels_of(labels, boxes.len())?
                .iter()
                .zip(&moved)
                .filter_map(|(label, it)| it.map(|_| *label));
            outputs.push(Tensor::new(
                &[rows.len(), 1][..labels.rank().clamp(1, 2)],
                &Vec::from_iter(kept),
            )?);
        }
        Computed::plan(outputs)
    }
}
