use dali_core::__internal::Planner;
use dali_core::{Error, Node, Plan, Result, Rule, Sample, Tensor, declare};

use super::boxes::{labels_of, overlap, rows_of};
use crate::computed::{Computed, list};

declare! {
    /// Gives each of SSD's anchors the box that it is to predict.
    ///
    /// The inputs are `float32` boxes as `[left, top, right, bottom]`, and their `int32` labels. Each box
    /// takes the anchor that it overlaps most, and any other anchor takes the box that it overlaps most, if
    /// by more than `criteria`. The outputs have a row for each anchor: `[centre x, centre y, width,
    /// height]`, and a label. An anchor with no box gives itself, and the label 0.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let boxes = Batch::from(Tensor::new(&[1, 4], &[0.5f32, 0.0, 1.0, 0.5])?);
    /// let halves = BoxEncoder::new().anchors([0.0, 0.0, 0.5, 1.0, 0.5, 0.0, 1.0, 1.0]);
    /// let [_, labels] = halves.run([&boxes, &Batch::from(Tensor::new(&[1], &[7])?)])?;
    /// assert_eq!(labels[0].as_slice::<i32>()?, [0, 7]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct BoxEncoder: Operator("box_encoder", inputs: 2..=2) -> [Node; 2] {
        /// The anchors end to end, each as `[left, top, right, bottom]`. Required.
        anchors: Option<Vec<f32>>,
        /// The intersection over union that a match must exceed.
        criteria: f32 = 0.5 => Rule::UNIT,
        /// Gives each box as its centre's distance from the anchor's, in the anchor's extents, and the
        /// logarithm of its extents in those. An anchor with no box gives zeros.
        offset: bool = false,
        /// What is taken from those four offsets.
        means: Vec<f32> = [0.0; 4],
        /// What they are then divided by.
        stds: Vec<f32> = [1.0; 4] => Rule::new("other than 0", |it| it != 0.0),
        /// What boxes and anchors are multiplied by before the offsets are found.
        scale: f32 = 1.0 => Rule::POSITIVE,
    }
}

fn centred([left, top, right, bottom]: [f32; 4]) -> [f32; 4] {
    [0.5 * (left + right), 0.5 * (top + bottom), right - left, bottom - top]
}

impl BoxEncoder {
    fn anchor_rows(&self) -> Result<&[[f32; 4]]> {
        match self.anchors.as_deref().unwrap_or_default().as_chunks() {
            (anchors @ [_, ..], []) => Ok(anchors),
            _ => Err(Error::argument("`anchors` is required, with four values for each")),
        }
    }

    fn encoded(&self, own: [f32; 4], anchor: [f32; 4]) -> [f32; 4] {
        if !self.offset {
            return centred(own);
        }
        let [own, anchor] = [own, anchor].map(|it| centred(it).map(|value| value * self.scale));
        let raw = |at: usize| {
            if at < 2 {
                (own[at] - anchor[at]) / anchor[at + 2]
            } else {
                (own[at] / anchor[at]).ln()
            }
        };
        [0, 1, 2, 3].map(|at| (raw(at) - self.means[at]) / self.stds[at])
    }
}

impl Planner for BoxEncoder {
    type Execution = Computed;

    fn check(&self) -> Result<()> {
        if self.means.len() != 4 || self.stds.len() != 4 {
            return Err(Error::argument("`means` and `stds` must have four values each"));
        }
        self.anchor_rows().map(drop)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Tensor>>> {
        let (boxes, anchors) = (rows_of(sample.input(0))?, self.anchor_rows()?);
        let labels = labels_of(sample.input(1), boxes.len())?;
        let (mut best, mut matches) = (vec![0.0; anchors.len()], vec![0; anchors.len()]);
        let mut overlaps = best.clone();
        // Of equal overlaps the later wins, as in DALI.
        for (number, own) in boxes.iter().enumerate() {
            overlaps.iter_mut().zip(anchors).for_each(|(to, anchor)| *to = overlap(own, anchor));
            let most = overlaps.iter().copied().fold(0.0, f32::max);
            let nearest = overlaps.iter().rposition(|&it| it == most).unwrap_or(0);
            overlaps[nearest] = 2.0;
            for ((best, matched), &overlap) in best.iter_mut().zip(&mut matches).zip(&overlaps) {
                (*best, *matched) =
                    if overlap >= *best { (overlap, number) } else { (*best, *matched) };
            }
        }
        let row =
            |((&anchor, &best), &number): ((&[f32; 4], &f32), &usize)| match best > self.criteria {
                true => (self.encoded(boxes[number], anchor), labels[number]),
                false => (if self.offset { [0.0; 4] } else { centred(anchor) }, 0),
            };
        let (rows, labels): (Vec<_>, Vec<_>) =
            anchors.iter().zip(&best).zip(&matches).map(row).unzip();
        Computed::plan([Tensor::new(&[rows.len(), 4], rows.as_flattened())?, list(&labels)?])
    }
}
