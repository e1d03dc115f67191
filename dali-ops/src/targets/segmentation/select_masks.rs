use dali_core::__internal::Planner;
use dali_core::{Element, Error, Node, Plan, Result, Sample, Tensor, declare, with_element};

use super::integers;
use crate::computed::Computed;

declare! {
    /// Keeps the polygons of some objects, in the order in which those are named.
    ///
    /// The inputs are the objects' ids, and the polygons and vertices as `readers.coco` gives them. The
    /// outputs are the polygons and vertices that stay.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let polygons = Batch::from(Tensor::new(&[2, 3], &[0, 0, 3, 1, 3, 7])?);
    /// let vertices = Batch::from(Tensor::new(&[7, 2], &[0.0f32; 14])?);
    /// let [polygons, _] = SelectMasks::new().run([&Batch::from(Tensor::new(&[1], &[1])?), &polygons, &vertices])?;
    /// assert_eq!(polygons[0].as_slice::<i32>()?, [1, 0, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct SelectMasks: Operator("segmentation.select_masks", inputs: 3..=3) -> [Node; 2] {
        /// Replaces each id by its place among those that are named.
        reindex_masks: bool = false,
    }
}

impl Planner for SelectMasks {
    type Execution = Computed;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Tensor>>> {
        let [ids, polygons, vertices] = [0, 1, 2].map(|input| sample.input(input));
        let ([] | [_], [_, 3], &[count, dims]) = (ids.shape(), polygons.shape(), vertices.shape())
        else {
            return Err(Error::input(format!(
                "expected ids of shape [n], polygons of [m, 3] and vertices of [v, dims], but they have {:?}, {:?} and {:?}",
                ids.shape(),
                polygons.shape(),
                vertices.shape()
            )));
        };
        let (ids, table) = (integers("the ids", ids)?, integers("the polygons", polygons)?);
        let (mut rows, mut bytes, mut kept) = (Vec::new(), Vec::new(), 0);
        for (place, &id) in ids.iter().enumerate() {
            let mut own =
                table.as_chunks().0.iter().filter(|[object, _, _]| *object == id).peekable();
            if own.peek().is_none() || ids[..place].contains(&id) {
                return Err(Error::input(format!(
                    "the object {id} has no polygon, or is named twice"
                )));
            }
            for &[_, start, end] in own {
                if !(0 <= start && start <= end && end <= count as i64) {
                    return Err(Error::input(format!(
                        "a polygon has the vertices {start} to {end}, but there are {count}"
                    )));
                }
                let size = dims * vertices.dtype().size();
                bytes.extend(&vertices.bytes()?[start as usize * size..end as usize * size]);
                rows.extend([
                    if self.reindex_masks { place as i64 } else { id },
                    kept,
                    kept + end - start,
                ]);
                kept += end - start;
            }
        }
        let table = with_element!(polygons.dtype(), T => {
            Tensor::new(&[rows.len() / 3, 3], &Vec::from_iter(rows.iter().map(|&it| <T as Element>::from_f64(it as f64))))?
        });
        Computed::plan([
            table,
            Tensor::from_bytes(vertices.dtype(), &[kept as usize, dims], &bytes)?,
        ])
    }
}
