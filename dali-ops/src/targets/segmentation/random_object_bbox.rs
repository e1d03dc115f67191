use std::collections::BTreeSet;
use std::ops::Range;

use dali_core::__internal::Planner;
use dali_core::{
    Arg, Error, Node, Plan, Random, Result, Rule, Sample, Seed, Tensor, choices, declare,
};

use super::blobs::{self, Blob};
use crate::arguments::not_both;
use crate::computed::{Computed, list};

const LABEL: Rule = Rule::new("within int32", |label| label.abs() < f64::from(i32::MAX));

choices! {
    /// The outputs that describe a region.
    pub enum RegionFormat {
        /// Its first index, and its extents.
        AnchorShape = "anchor_shape",
        /// Its first index, and the one after its last.
        StartEnd = "start_end",
        /// One output with both of those.
        Box = "box",
    }
}

declare! {
    /// Draws an object of a mask of integer labels, and gives its bounds as `int32`.
    ///
    /// An object is a region of one label whose elements touch across faces. It draws a class, and then
    /// one of its objects. If there is none, or by `foreground_prob`, the bounds are the whole mask's.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let mask = Batch::from(Tensor::new(&[2, 3], &[0u8, 0, 0, 0, 4, 4])?);
    /// let [anchor, shape] = RandomObjectBbox::new().run_with(&mut Generator::new(1), &mask)?;
    /// assert_eq!([anchor[0].as_slice::<i32>()?, shape[0].as_slice()?], [[1, 1], [1, 2]]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct RandomObjectBbox: Operator("segmentation.random_object_bbox", inputs: 1..=1) -> [Node; 2] {
        /// The outputs.
        format: RegionFormat = RegionFormat::AnchorShape,
        /// Adds an output with the object's label, or else the background's.
        output_class: bool = false,
        /// The probability of drawing an object at all.
        foreground_prob: Arg<f32> = 1.0 => Rule::UNIT,
        /// The label of no object. If absent, it is 0, or if `classes` has that, 1 less than their least.
        background: Arg<i64> => LABEL,
        /// The labels of objects. If absent, all but the background are.
        classes: Arg<Vec<i64>> => LABEL,
        /// How likely each class is. Without `classes`, they count from 0 and leave out the background.
        class_weights: Arg<Vec<f32>> => Rule::NON_NEGATIVE,
        /// Makes all objects equally likely, whatever their classes.
        ignore_class: bool = false,
        /// The least extents of an object: one value, or one for each axis.
        threshold: Arg<Vec<i64>>,
        /// Draws only among this many objects, those with the largest bounds.
        k_largest: Option<i64> => Rule::POSITIVE,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

/// Each class with its weight.
type Classes = Vec<(i64, f64)>;

impl RandomObjectBbox {
    /// The background, and the classes if they are given.
    fn labels(&self, sample: &Sample<'_>) -> Result<(i64, Option<Classes>)> {
        let (classes, weights) =
            (self.classes.optional(sample)?, self.class_weights.optional(sample)?);
        let below_all = classes
            .as_ref()
            .filter(|it| it.contains(&0))
            .and_then(|it| it.iter().min().map(|it| it - 1));
        let background = self.background.optional(sample)?.or(below_all).unwrap_or(0);
        let counted =
            |weights: &Vec<f32>| (0..).filter(|&it| it != background).take(weights.len()).collect();
        let Some(classes): Option<Vec<i64>> = classes.or(weights.as_ref().map(counted)) else {
            return Ok((background, None));
        };
        let weights = weights.unwrap_or_else(|| vec![1.0; classes.len()]);
        if weights.len() != classes.len() || classes.contains(&background) {
            return Err(Error::argument(
                "`classes` must not have the background, and `class_weights` must have a value for each",
            ));
        }
        Ok((
            background,
            Some(classes.into_iter().zip(weights.into_iter().map(f64::from)).collect()),
        ))
    }

    fn draw(
        &self,
        random: &mut Random,
        classes: Option<Classes>,
        mut blobs: Vec<Blob>,
    ) -> Option<Blob> {
        if !self.ignore_class {
            let present = BTreeSet::from_iter(blobs.iter().map(|blob| blob.label));
            let mut classes =
                classes.unwrap_or_else(|| present.iter().map(|&label| (label, 1.0)).collect());
            classes.retain(|(label, weight)| *weight > 0.0 && present.contains(label));
            let mut left = random.unit() * classes.iter().map(|(_, weight)| weight).sum::<f64>();
            let reaches = |(_, weight): &&(i64, f64)| {
                left -= weight;
                left < 0.0
            };
            let (label, _) = classes.iter().find(reaches).or(classes.last())?;
            blobs.retain(|blob| blob.label == *label);
        }
        if let Some(count) = self.k_largest {
            blobs.sort_by_key(|blob| {
                std::cmp::Reverse(blob.bounds.iter().map(Range::len).product::<usize>())
            });
            blobs.truncate(count as usize);
        }
        (!blobs.is_empty()).then(|| blobs.swap_remove(random.below(blobs.len())))
    }
}

impl Planner for RandomObjectBbox {
    type Execution = Computed;

    fn check(&self) -> Result<()> {
        let uses = [
            ("classes", self.classes.is_set()),
            ("class_weights", self.class_weights.is_set()),
            ("output_class", self.output_class),
        ];
        uses.into_iter().try_for_each(|(name, is_set)| {
            not_both(["ignore_class", name], self.ignore_class && is_set)
        })
    }

    fn output_count(&self) -> usize {
        1 + usize::from(self.format != RegionFormat::Box) + usize::from(self.output_class)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Tensor>>> {
        let (mask, (background, classes)) = (sample.input(0), self.labels(sample)?);
        if mask.dtype().is_float()
            || mask.rank() == 0
            || mask.shape().iter().any(|&it| it > i32::MAX as usize)
        {
            let (dtype, shape) = (mask.dtype(), mask.shape());
            return Err(Error::input(format!(
                "expected a mask of integers, but the sample is {dtype}{shape:?}"
            )));
        }
        let least = self.threshold.optional(sample)?.filter(|it| !it.is_empty()).unwrap_or(vec![0]);
        if least.len() != 1 && least.len() != mask.rank() {
            return Err(Error::argument(format!(
                "`threshold` has {} values, but the mask has {} axes",
                least.len(),
                mask.rank()
            )));
        }
        let (mut random, mut drawn) = (sample.random()?, None);
        if random.unit() < self.foreground_prob.get(sample)?.into() {
            let is_wanted = |label| {
                classes
                    .as_ref()
                    .map_or(label != background, |all| all.iter().any(|it| it.0 == label))
            };
            let mut blobs = blobs::find(mask, &is_wanted)?;
            blobs.retain(|blob| {
                blob.bounds
                    .iter()
                    .zip(least.iter().cycle())
                    .all(|(own, &least)| own.len() as i64 >= least)
            });
            drawn = self.draw(&mut random, classes, blobs);
        }
        let whole = || Blob {
            label: background,
            bounds: mask.shape().iter().map(|&extent| 0..extent).collect(),
        };
        let Blob { label, bounds } = drawn.unwrap_or_else(whole);
        let each = |part: fn(&Range<usize>) -> usize| {
            Vec::from_iter(bounds.iter().map(|it| part(it) as i32))
        };
        let (starts, ends) = (each(|it| it.start), each(|it| it.end));
        let mut outputs = match self.format {
            RegionFormat::AnchorShape => vec![list(&starts)?, list(&each(Range::len))?],
            RegionFormat::StartEnd => vec![list(&starts)?, list(&ends)?],
            RegionFormat::Box => vec![list(&[starts, ends].concat())?],
        };
        if self.output_class {
            let too_large = |_| Error::input(format!("the label {label} does not fit int32"));
            outputs.push(Tensor::scalar(i32::try_from(label).map_err(too_large)?));
        }
        Computed::plan(outputs)
    }
}
