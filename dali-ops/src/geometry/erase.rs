use dali_core::__internal::Planner;
use dali_core::{Arg, Error, Node, Plan, Result, Rule, Sample, declare};
use dali_kernels::geometry::window::Assembly;

use super::assembling::{Assembling, Canvas, listed_axes};

declare! {
    /// Fills regions of a tensor of any rank.
    ///
    /// `anchor` and `shape` have a value for each listed axis of the first region, then of the
    /// second, and so on. A region spans all of the other axes. Its ends lose their fractions, and
    /// it may reach outside.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[2, 3], &[1u8; 6])?.with_layout("HW")?);
    /// let holed = Erase::new().anchor([0, 1]).shape([1, 5]).fill_value(9).run(&image)?;
    /// assert_eq!(holed[0].as_slice::<u8>()?, [1, 9, 9, 1, 1, 1]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Erase: Operator("erase", inputs: 1..=1) -> Node {
        /// Where the regions start. If absent, it is 0.
        anchor: Arg<Vec<f32>>,
        /// The regions' extents.
        shape: Arg<Vec<f32>> => Rule::NON_NEGATIVE,
        /// The axes that the lists refer to, counted from the end if negative.
        axes: Option<Vec<i64>>,
        /// The same by their names. If both are absent, it is every axis but `C`.
        axis_names: Option<String>,
        /// The regions' value: one, or one for each channel.
        fill_value: Arg<Vec<f32>> = 0.0 => Rule::ANY,
        /// Reads `anchor` as the regions' centres.
        centered_anchor: bool = false,
        /// Reads `anchor` and `shape` as fractions of the extents.
        normalized: Option<bool>,
        /// Reads only `anchor` so.
        normalized_anchor: Option<bool>,
        /// Reads only `shape` so.
        normalized_shape: Option<bool>,
    }
}

impl Planner for Erase {
    type Execution = Assembling;

    fn check(&self) -> Result<()> {
        match self.normalized.and(self.normalized_anchor.or(self.normalized_shape)) {
            Some(_) => Err(Error::argument(
                "`normalized` cannot be used together with `normalized_anchor` or `normalized_shape`",
            )),
            None => Ok(()),
        }
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Assembly>> {
        let input = sample.input(0);
        let (dtype, shape, layout) = (input.dtype(), input.shape(), input.layout());
        let axes =
            listed_axes(self.axes.as_deref(), self.axis_names.as_deref(), shape.len(), layout)?
                .unwrap_or_else(|| {
                    (0..shape.len()).filter(|&axis| layout.find('C') != Some(axis)).collect()
                });
        let (lens, _) = self.shape.array(sample)?.unwrap_or_default();
        let anchors =
            self.anchor.array(sample)?.map_or_else(|| vec![0.0; lens.len()], |(values, _)| values);
        if anchors.len() != lens.len() || !lens.len().is_multiple_of(axes.len()) {
            return Err(Error::argument(format!(
                "`anchor` has {} values and `shape` {}, but each needs {} for each region; `axis_names` chooses the axes",
                anchors.len(),
                lens.len(),
                axes.len()
            )));
        }
        let canvas = Canvas { dtype, shape, layout };
        let mut assembly = canvas.filled(sample, "fill_value", &self.fill_value.get(sample)?)?;
        assembly.flip(0, |_| false);
        assembly.next_layer();
        for first in (0..lens.len()).step_by(axes.len().max(1)) {
            let mut region = assembly.whole();
            for (place, &axis) in (first..).zip(&axes) {
                // Single precision decides whole numbers as DALI does.
                let unit = |own: Option<bool>| {
                    if self.normalized.or(own) == Some(true) { shape[axis] as f32 } else { 1.0 }
                };
                let anchor = anchors[place] * unit(self.normalized_anchor);
                let len = lens[place] * unit(self.normalized_shape);
                let start = if self.centered_anchor { anchor - len / 2.0 } else { anchor };
                let [start, end] = [start, start + len].map(|end| (end as usize).min(shape[axis]));
                region[axis] = start..end;
            }
            assembly.fill(&region);
        }
        Ok(Plan::new(assembly).output(dtype, shape, layout))
    }
}
