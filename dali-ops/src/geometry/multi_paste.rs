use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, DType, Error, GpuBatch, GpuOperator, Node, Operator, Plan, Queue, Result, Rule, Sample,
    Tensor, TensorMut, declare,
};
use dali_kernels::geometry::window::{Assembly, Region};
use dali_kernels::{Cpu, View};

use super::assembling::{Canvas, converted_type};
use super::image_axes;
use crate::arguments::exclusive;

declare! {
    /// Pastes regions of several images on one canvas of zeros, each over those before it.
    ///
    /// The regions come from the samples of the batch that `in_ids` lists, or else one from each
    /// input. Anchors and shapes have a `[y, x]` pair for each region. A region must lie inside its
    /// image and inside the canvas. It takes the 2-D layouts of `resize`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let dots = Batch::new([Tensor::new(&[1, 1], &[5u8])?, Tensor::new(&[1, 1], &[7u8])?])?;
    /// let mosaic = MultiPaste::new().in_ids([1, 0]).out_anchors([0, 0, 0, 2]).output_size([1, 3]);
    /// assert_eq!(mosaic.run(&dots)?[0].as_slice::<u8>()?, [7, 0, 5]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct MultiPaste: Operator("multi_paste", inputs: 1..=usize::MAX) -> Node {
        /// For each region, its sample's place in the batch. There must then be one input.
        in_ids: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// Where each region starts in its image. If absent, it is 0.
        in_anchors: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// `in_anchors` as fractions of the image, rounded down.
        in_anchors_rel: Arg<Vec<f32>> => Rule::UNIT,
        /// The regions' extents. If absent, they reach the ends of their images.
        shapes: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// `shapes` as fractions of the image, rounded up.
        shapes_rel: Arg<Vec<f32>> => Rule::UNIT,
        /// Where each region starts on the canvas. If absent, it is 0.
        out_anchors: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// `out_anchors` as fractions of the canvas, rounded down.
        out_anchors_rel: Arg<Vec<f32>> => Rule::UNIT,
        /// The canvas's `[height, width]`. It may be absent if all images have one shape.
        output_size: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// The output's type. If absent, it is the inputs'.
        dtype: Option<DType>,
    }
}

/// The regions of one canvas.
pub struct Collage {
    assembly: Assembly,
    images: Vec<Tensor>,
}

/// A pair for each region.
enum Pairs {
    Absent,
    Pixels(Vec<i64>),
    Fractions(Vec<f32>),
}

impl Pairs {
    fn read(
        pixels: &Arg<Vec<i64>>,
        fractions: &Arg<Vec<f32>>,
        sample: &Sample<'_>,
        regions: usize,
    ) -> Result<Self> {
        let (name, count, pairs) = match (pixels.array(sample)?, fractions.array(sample)?) {
            (Some((values, _)), _) => (pixels.name(), values.len(), Self::Pixels(values)),
            (_, Some((values, _))) => (fractions.name(), values.len(), Self::Fractions(values)),
            _ => return Ok(Self::Absent),
        };
        if count != 2 * regions {
            return Err(Error::argument(format!(
                "`{name}` has {count} values, but needs a [y, x] pair for each of {regions} regions"
            )));
        }
        Ok(pairs)
    }

    fn get(&self, place: usize, extent: usize, round: fn(f32) -> f32) -> Option<usize> {
        match self {
            Self::Absent => None,
            Self::Pixels(values) => Some(values[place] as usize),
            Self::Fractions(values) => Some(round(values[place] * extent as f32) as usize),
        }
    }
}

impl Operator for MultiPaste {
    type Details = Collage;

    fn check(&self) -> Result<()> {
        exclusive(&self.in_anchors, &self.in_anchors_rel)?;
        exclusive(&self.shapes, &self.shapes_rel)?;
        exclusive(&self.out_anchors, &self.out_anchors_rel)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Collage>> {
        let (first, images) = (sample.input(0), self.images(sample)?);
        let (axes, height) = image_axes(first)?;
        let (layout, shape) =
            (axes.layout, axes.shape_with(self.canvas_size(sample, axes.extents())?));
        let dtype = converted_type(first.dtype(), self.dtype)?;
        let mut assembly = Canvas { dtype, shape: &shape, layout }.filled(sample, "", &[])?;
        assembly.fill(&assembly.whole());

        let read = |pixels, fractions| Pairs::read(pixels, fractions, sample, images.len());
        let in_anchors = read(&self.in_anchors, &self.in_anchors_rel)?;
        let shapes = read(&self.shapes, &self.shapes_rel)?;
        let out_anchors = read(&self.out_anchors, &self.out_anchors_rel)?;
        for (region, image) in images.iter().enumerate() {
            let (own, _) = image_axes(image)?;
            if image.dtype() != first.dtype()
                || own.layout != layout
                || own.shape_with([0, 0]) != axes.shape_with([0, 0])
            {
                return Err(Error::input(format!(
                    "region {region} is from {} {:?} {}, which differs from the sample's {} {:?} {layout} in more than height and width",
                    image.dtype(),
                    image.shape(),
                    own.layout,
                    first.dtype(),
                    first.shape()
                )));
            }
            let (mut from, mut to): (Region, Region) = (assembly.whole(), assembly.whole());
            for (place, axis) in [(2 * region, height), (2 * region + 1, height + 1)] {
                let (extent, room) = (image.shape()[axis], shape[axis]);
                let start = in_anchors.get(place, extent, f32::floor).unwrap_or(0);
                let len =
                    shapes.get(place, extent, f32::ceil).unwrap_or(extent.saturating_sub(start));
                let at = out_anchors.get(place, room, f32::floor).unwrap_or(0);
                (from[axis], to[axis]) = (start..start + len, at..at + len);
                for (range, extent, name, place) in [
                    (&from[axis], extent, "in_anchors", "image"),
                    (&to[axis], room, "out_anchors", "canvas"),
                ] {
                    if range.end > extent {
                        return Err(Error::argument(format!(
                            "region {region} spans {range:?} on axis {axis}, but its {place} has {extent}; check `{name}` and `shapes`"
                        )));
                    }
                }
            }
            assembly.next_layer();
            assembly.copy(region, image.shape(), &from, &to);
        }
        Ok(Plan::new(Collage { assembly, images }).output(dtype, &shape, layout))
    }

    fn execute(
        &self,
        collage: Collage,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let images = collage.images.iter().map(View::try_from).collect::<Result<Vec<_>>>()?;
        collage.assembly.run(&Cpu::new(sample.limits())?, &images, (&mut outputs[0]).into())
    }
}

impl GpuOperator for MultiPaste {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Collage>) -> Result<()> {
        let plans: Vec<_> = batch.details.iter().map(|collage| &collage.assembly).collect();
        let image = |index: usize, region: usize| &batch.details[index].images[region];
        dali_kernels::geometry::window::launch(queue, &plans, &image, &batch.outputs[0])
    }
}

impl Analysis for MultiPaste {
    fn facts(&self) -> Facts {
        let needs_whole_input = self.in_ids.is_set() || !self.output_size.is_set();
        Facts { needs_whole_input, ..Facts::KEEPS_TYPE }
    }
}

impl MultiPaste {
    /// The image of each region.
    fn images(&self, sample: &Sample<'_>) -> Result<Vec<Tensor>> {
        let Some(ids) = self.in_ids.optional(sample)? else {
            return Ok(sample.inputs().iter().copied().cloned().collect());
        };
        if sample.inputs().len() > 1 {
            return Err(Error::argument("with `in_ids`, there must be one input"));
        }
        let batch = sample.whole_input().samples();
        let image = |id: i64| {
            batch.get(id as usize).cloned().ok_or_else(|| {
                Error::argument(format!(
                    "`in_ids` has {id}, but the batch has {} samples",
                    batch.len()
                ))
            })
        };
        ids.into_iter().map(image).collect()
    }

    fn canvas_size(&self, sample: &Sample<'_>, own: &[usize]) -> Result<[usize; 2]> {
        let is_like_first = |input: &&Tensor| input.shape() == sample.input(0).shape();
        match self.output_size.optional(sample)?.as_deref() {
            Some(&[side]) => Ok([side as usize; 2]),
            Some(&[height, width]) => Ok([height as usize, width as usize]),
            None if sample.input_is_uniform() && sample.inputs().iter().all(is_like_first) => {
                Ok([own[0], own[1]])
            }
            _ => Err(Error::argument(
                "`output_size` must be [height, width], unless all images have one shape",
            )),
        }
    }
}
