//! Operators that draw a window, for `slice` to cut out.

use dali_core::__internal::Planner;
use dali_core::{Arg, Error, Node, Plan, Result, Rule, Sample, Seed, Tensor, declare};

use super::random_crop::random_crop_arguments;
use super::require;
use crate::arguments::exclusive;
use crate::computed::{Computed, list};

declare! {
    /// Draws the window that `random_resized_crop` would. The input is an image's shape, which starts
    /// with its height and width. The outputs are the window's anchor and shape, as `int32[2]`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let shape = Batch::from(Tensor::new(&[3], &[40, 40, 3])?);
    /// let quarter = RandomCropGenerator::new().random_area(0.25).random_aspect_ratio(1);
    /// let [_, size] = quarter.run_with(&mut Generator::new(1), &shape)?;
    /// assert_eq!(size[0].as_slice::<i32>()?, [20, 20]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct RandomCropGenerator: Operator("random_crop_generator", inputs: 1..=1) -> [Node; 2] {}
    with random_crop_arguments
}

impl Planner for RandomCropGenerator {
    type Execution = Computed;

    fn check(&self) -> Result<()> {
        self.random_crop().map(drop)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Tensor>>> {
        let is_extent = |it: f64| it.fract() == 0.0 && (1.0..=f64::from(i32::MAX)).contains(&it);
        let size = match sample.input(0).to_f64_vec()?[..] {
            [height, width] | [height, width, _] if is_extent(height) && is_extent(width) => {
                [height, width]
            }
            _ => {
                return Err(Error::input(
                    "the input must be the shape of an image that is not empty: [height, width], or with channels",
                ));
            }
        };
        let window = self.random_crop()?.draw(&mut sample.random()?, size.map(|it| it as usize));
        let [start, len] =
            [window.clone().map(|it| it.start as i32), window.map(|it| it.len() as i32)];
        Computed::plan([list(&start)?, list(&len)?])
    }
}

const COORDINATE: Rule = Rule::new("within 2^53", |at| at.abs() < 9e15);
const EXTENT: Rule = Rule::new("from 0 to 2^53", |len| (0.0..9e15).contains(&len));

declare! {
    /// Draws the `int64` anchor of a window that overlaps a region as much as it can: on each axis, the
    /// longer of the two holds the other.
    ///
    /// With an input or `in_shape`, the window also stays inside that shape.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let around = RoiRandomCrop::new().crop_shape([4, 4]).roi_start([0, 6]).roi_end([1, 10]);
    /// let anchors = around.in_shape([9, 20]).generate(&mut Generator::new(1), 1)?;
    /// assert_eq!(anchors[0].as_slice::<i64>()?, [0, 6]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct RoiRandomCrop: Operator("roi_random_crop", inputs: 0..=1) -> Node {
        /// The window's extents. Required.
        crop_shape: Arg<Vec<i64>> => EXTENT,
        /// The region's first index on each axis. Required.
        roi_start: Arg<Vec<i64>> => COORDINATE,
        /// The index after the region's last.
        roi_end: Arg<Vec<i64>> => COORDINATE,
        /// The region's extents, in place of `roi_end`.
        roi_shape: Arg<Vec<i64>> => EXTENT,
        /// The shape to stay inside, in place of an input.
        in_shape: Arg<Vec<i64>> => EXTENT,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

impl Planner for RoiRandomCrop {
    type Execution = Computed;

    fn check(&self) -> Result<()> {
        exclusive(&self.roi_end, &self.roi_shape)?;
        let end = if self.roi_shape.is_set() { &self.roi_shape } else { &self.roi_end };
        [&self.crop_shape, &self.roi_start, end].into_iter().try_for_each(require)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Tensor>>> {
        let crop = self.crop_shape.get(sample)?;
        let alike = |name: &str, values: Option<Vec<i64>>| match values {
            Some(values) if values.len() != crop.len() => Err(Error::argument(format!(
                "{name} has {} values, but `crop_shape` has {}",
                values.len(),
                crop.len()
            ))),
            values => Ok(values),
        };
        let of = |it: &Arg<Vec<i64>>| alike(&format!("`{}`", it.name()), it.optional(sample)?);
        let (starts, ends, lens) =
            (of(&self.roi_start)?.unwrap_or_default(), of(&self.roi_end)?, of(&self.roi_shape)?);
        let own = sample
            .inputs()
            .first()
            .map(|input| input.shape().iter().map(|&it| it as i64).collect());
        let bounds = match (alike("the input's shape", own)?, of(&self.in_shape)?) {
            (Some(_), Some(_)) => {
                return Err(Error::argument("`in_shape` cannot be used together with an input"));
            }
            (own, given) => own.or(given),
        };
        let mut random = sample.random()?;
        let anchor = |axis: usize| {
            let (start, len) = (starts[axis], crop[axis]);
            let end = lens
                .as_ref()
                .map(|lens| start + lens[axis])
                .or(ends.as_ref().map(|it| it[axis]))
                .unwrap_or(start);
            let (mut low, mut high) = (start.min(end - len), start.max(end - len));
            let extent = bounds.as_ref().map(|bounds| bounds[axis]);
            if end < start || extent.is_some_and(|extent| start < 0 || end > extent || len > extent)
            {
                let within =
                    extent.map_or(String::new(), |it| format!(", and both must fit in {it}"));
                return Err(Error::argument(format!(
                    "on axis {axis} the region goes from {start} to {end} and the window has {len}; the region must not be reversed{within}"
                )));
            }
            if let Some(extent) = extent {
                (low, high) = (low.max(0), high.min(extent - len));
            }
            Ok(low + random.below((high - low + 1) as usize) as i64)
        };
        Computed::plan([list(&(0..crop.len()).map(anchor).collect::<Result<Vec<_>>>()?)?])
    }
}
