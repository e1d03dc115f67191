use dali_core::__internal::Planner;
use dali_core::ndarray::s;
use dali_core::{
    Error, Node, Plan, Random, Result, Rule, Sample, Seed, Tensor, declare, with_element,
};

use super::boxes::{labels_of, overlap, rows_of};
use crate::computed::{Computed, list};

/// The least overlaps, of which `None` stands for the whole image.
const CHOICES: [Option<f32>; 7] =
    [None, Some(0.0), Some(0.1), Some(0.3), Some(0.5), Some(0.7), Some(0.9)];

declare! {
    /// Crops an image in layout `HWC` with its boxes and labels, as SSD's training does.
    /// `random_bbox_crop` does the same with more choice, and lets the decoder skip the rest of the image.
    ///
    /// Boxes are relative, as `[left, top, right, bottom]`. It draws a least overlap, or the whole image.
    /// A window has from 0.3 to all of each side, and keeps the boxes whose centres are in it.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[20, 20, 1], &[0u8; 400])?);
    /// let boxes = Batch::from(Tensor::new(&[1, 4], &[0.2f32, 0.2, 0.8, 0.8])?);
    /// let labels = Batch::from(Tensor::new(&[1], &[7])?);
    /// let [_, _, kept] = SsdRandomCrop::new().run_with(&mut Generator::new(1), [&image, &boxes, &labels])?;
    /// assert_eq!(kept[0].as_slice::<i32>()?, [7]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct SsdRandomCrop: Operator("ssd_random_crop", inputs: 3..=3) -> [Node; 3] {
        /// How many windows to draw before it draws another overlap.
        num_attempts: i64 = 1 => Rule::new("from 1 to 100000", |count| (1.0..=1e5).contains(&count)),
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

fn has_centre(window: &[f32; 4], own: &[f32; 4]) -> bool {
    (0..2).all(|axis| {
        (window[axis]..=window[axis + 2]).contains(&(0.5 * (own[axis] + own[axis + 2])))
    })
}

impl SsdRandomCrop {
    fn window(&self, random: &mut Random, boxes: &[[f32; 4]]) -> Option<[f32; 4]> {
        loop {
            let least = CHOICES[random.below(CHOICES.len())]?;
            for _ in 0..self.num_attempts {
                let [width, height] = [(); 2].map(|()| 0.3 + 0.7 * random.unit() as f32);
                let [left, top] =
                    [width, height].map(|extent| (1.0 - extent) * random.unit() as f32);
                let window = [left, top, left + width, top + height];
                if (0.5..=2.0).contains(&(width / height))
                    && boxes.iter().all(|own| overlap(own, &window) >= least)
                    && boxes.iter().any(|own| has_centre(&window, own))
                {
                    return Some(window);
                }
            }
        }
    }
}

impl Planner for SsdRandomCrop {
    type Execution = Computed;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Tensor>>> {
        let (image, boxes) = (sample.input(0), rows_of(sample.input(1))?);
        let labels = labels_of(sample.input(2), boxes.len())?;
        let (&[height, width, _], "" | "HWC") = (image.shape(), &*image.layout()) else {
            return Err(Error::input(format!(
                "expected an image in layout HWC, but the shape is {:?}",
                image.shape()
            )));
        };
        let Some(window) = self.window(&mut sample.random()?, boxes) else {
            return Computed::plan([
                image.clone(),
                Tensor::new(&[boxes.len(), 4], boxes.as_flattened())?,
                list(labels)?,
            ]);
        };
        let within = |own: &[f32; 4]| {
            [0, 1, 2, 3].map(|at| {
                ((own[at] - window[at % 2]) / (window[at % 2 + 2] - window[at % 2])).clamp(0.0, 1.0)
            })
        };
        let kept = boxes.iter().zip(labels).filter(|(own, _)| has_centre(&window, own));
        let (rows, labels): (Vec<_>, Vec<i32>) =
            kept.map(|(own, label)| (within(own), label)).unzip();
        let [left, top, right, bottom] = [0, 1, 2, 3].map(|at| {
            let extent = [width, height][at % 2];
            ((window[at] * extent as f32).round() as usize).min(extent)
        });
        let cropped = with_element!(image.dtype(), T => Tensor::from_array(&image.view::<T>()?.slice(s![top..bottom, left..right, ..]))?);
        Computed::plan([
            cropped.with_layout(&image.layout())?,
            Tensor::new(&[rows.len(), 4], rows.as_flattened())?,
            list(&labels)?,
        ])
    }
}
