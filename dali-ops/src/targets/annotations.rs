//! Moving boxes and keypoints, and dropping what belongs to boxes that have left the frame.

use dali_core::{DType, Error, Result, Tensor};

use super::motion::Motion;
use super::polygon::Polygon;
use crate::geometry::coordinate_type;
use crate::{BoxFormat, Coordinates};

/// Less than this many pixels of a box are only rounding.
const SLIVER: f64 = 1e-4;

/// The boxes that are left, by their places among `count`.
pub(super) struct Kept {
    pub places: Vec<usize>,
    pub count: usize,
}

impl Kept {
    /// The places along the first axis of `input` that are left. Without boxes, all are.
    pub fn along(kept: Option<&Self>, input: &Tensor) -> Result<Vec<usize>> {
        match (kept, input.shape().first()) {
            (None, Some(&len)) if len <= input.len() => Ok((0..len).collect()),
            (Some(kept), Some(&len)) if len == kept.count => Ok(kept.places.clone()),
            (kept, _) => Err(Error::input(format!(
                "the first axis must have an entry for each of {} boxes, but the shape is {:?}",
                kept.map_or(0, |kept| kept.count),
                input.shape()
            ))),
        }
    }
}

/// Moves points from one frame to another.
pub(super) struct Mover {
    pub motion: Motion,
    /// The width and height of the input, and of the output.
    frames: [[f64; 2]; 2],
    coordinates: Coordinates,
}

/// What a box needs to stay.
pub(super) struct Thresholds {
    pub visibility: f64,
    pub size: f64,
}

impl Mover {
    /// `sizes` are the height and width of the input, and of the output.
    pub fn new(motion: Motion, sizes: [[usize; 2]; 2], coordinates: Option<Coordinates>) -> Self {
        let frames = sizes.map(|[height, width]| [width as f64, height as f64]);
        Self { motion, frames, coordinates: coordinates.unwrap_or(Coordinates::Pixels) }
    }

    /// The pixels in a unit of the input's or the output's coordinates.
    fn unit(&self, frame: usize) -> [f64; 2] {
        if self.coordinates == Coordinates::Relative { self.frames[frame] } else { [1.0; 2] }
    }

    pub fn boxes(
        &self,
        input: &Tensor,
        format: BoxFormat,
        least: &Thresholds,
    ) -> Result<(Tensor, Kept)> {
        if !matches!(input.shape(), [_, 4] | [0] | [0, _]) {
            return Err(Error::input(format!(
                "boxes must have shape [n, 4], but have {:?}",
                input.shape()
            )));
        }
        let (values, [from, to]) = (input.to_f64_vec()?, [self.unit(0), self.unit(1)]);
        let (mut moved, mut places) = (Vec::new(), Vec::new());
        for (place, &given) in values.as_chunks::<4>().0.iter().enumerate() {
            let edges = format.to_edges(given);
            if !(edges.iter().all(|edge| edge.is_finite())
                && edges[0] <= edges[2]
                && edges[1] <= edges[3])
            {
                return Err(Error::input(format!(
                    "box {place}, {:?}, is not finite or has a negative size; check `box_format`",
                    given.map(|value| value as f32)
                )));
            }
            let in_pixels = std::array::from_fn(|edge| edges[edge] * from[edge % 2]);
            let whole = self.motion.outline(&Polygon::of_box(in_pixels).clipped(self.frames[0]));
            let visible = whole.clipped(self.frames[1]);
            let edges @ [left, top, right, bottom] = visible.bounds();
            if (right - left).min(bottom - top) >= least.size.max(2.0 * SLIVER) - SLIVER
                && visible.area() >= least.visibility * whole.area() * (1.0 - 1e-6)
            {
                moved.extend(
                    format.of_edges(std::array::from_fn(|edge| edges[edge] / to[edge % 2])),
                );
                places.push(place);
            }
        }
        let layout = if input.rank() == 2 { &input.layout()[..] } else { "" };
        let boxes = coordinates(input.dtype(), &[places.len(), 4], &moved)?.with_layout(layout)?;
        Ok((boxes, Kept { places, count: values.len() / 4 }))
    }

    /// `mirrored` gives, for each place in a set of points, the place that it takes from in a mirror.
    pub fn keypoints(&self, input: &Tensor, mirrored: Option<&[i64]>) -> Result<Tensor> {
        let (mut values, [from, to]) = (input.to_f64_vec()?, [self.unit(0), self.unit(1)]);
        let (set, width) = match *input.shape() {
            [0, ..] => (0, 2),
            [.., set, width @ (2 | 3)] => (set, width),
            [width @ (2 | 3)] => (1, width),
            _ => {
                return Err(Error::input(format!(
                    "keypoints must have 2 or 3 values along the last axis, but the shape is {:?}",
                    input.shape()
                )));
            }
        };
        for point in values.chunks_mut(width) {
            let moved = self.motion.apply([point[0] * from[0], point[1] * from[1]]);
            let is_inside =
                |axis: usize| (-SLIVER..=self.frames[1][axis] + SLIVER).contains(&moved[axis]);
            (point[0], point[1]) = (moved[0] / to[0], moved[1] / to[1]);
            if !(is_inside(0) && is_inside(1)) {
                point[2..].fill(0.0);
            }
        }
        if let Some(sources) = mirrored.filter(|_| set > 0) {
            if sources.len() != set {
                return Err(Error::argument(format!(
                    "`mirrored_keypoints` has {} values, but a set has {set} keypoints",
                    sources.len()
                )));
            }
            if self.motion.mirrors() {
                let sets = values.chunks(set * width);
                let points = sets.flat_map(|set| {
                    sources.iter().map(move |&source| &set[source as usize * width..][..width])
                });
                values = points.flatten().copied().collect();
            }
        }
        coordinates(input.dtype(), input.shape(), &values)?.with_layout(&input.layout())
    }
}

pub(super) fn coordinates(input: DType, shape: &[usize], values: &[f64]) -> Result<Tensor> {
    match coordinate_type(input) {
        DType::F64 => Tensor::new(shape, values),
        _ => Tensor::new(shape, &values.iter().map(|&value| value as f32).collect::<Vec<_>>()),
    }
}

/// The entries of `input`, along its first axis, whose boxes are left.
pub(super) fn selected(input: &Tensor, kept: Option<&Kept>) -> Result<Tensor> {
    let (places, bytes) = (Kept::along(kept, input)?, input.bytes()?);
    let len = bytes.len() / input.shape()[0].max(1);
    let entries: Vec<&[u8]> = places.iter().map(|place| &bytes[place * len..][..len]).collect();
    let shape = [&[places.len()], &input.shape()[1..]].concat();
    Tensor::from_bytes(input.dtype(), &shape, &entries.concat())?.with_layout(&input.layout())
}
