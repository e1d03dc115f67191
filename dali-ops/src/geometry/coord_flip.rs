use dali_core::__internal::Planner;
use dali_core::{Arg, Error, Layout, Node, Plan, Result, Sample, declare};
use dali_kernels::geometry::warp::PointMap;

use super::coord_transform::{MappingPoints, vector_len};
use super::coordinate_type;

declare! {
    /// Reflects points, whose 1 to 3 coordinates lie along the last axis.
    ///
    /// The output is `float32`, unless the input is `float64`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let points = Batch::from(Tensor::new(&[1, 2], &[0.25f32, 0.125])?);
    /// assert_eq!(CoordFlip::new().run(&points)?[0].as_slice::<f32>()?, [0.75, 0.125]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct CoordFlip: Operator("coord_flip", inputs: 1..=1) -> Node {
        /// Reflects `x`.
        flip_x: Arg<bool> = true,
        /// Reflects `y`.
        flip_y: Arg<bool> = false,
        /// Reflects `z`.
        flip_z: Arg<bool> = false,
        /// The `x` that stays where it is.
        center_x: Arg<f32> = 0.5,
        /// The `y` that stays where it is.
        center_y: Arg<f32> = 0.5,
        /// The `z` that stays where it is.
        center_z: Arg<f32> = 0.5,
        /// The order of the coordinates. If empty, it is `x`, `xy` or `xyz`.
        layout: String = "",
    }
}

impl Planner for CoordFlip {
    type Execution = MappingPoints;

    fn check(&self) -> Result<()> {
        let known = ['x', 'y', 'z'].into_iter().filter(|&name| self.layout.contains(name)).count();
        if known != self.layout.len() {
            return Err(Error::argument(format!(
                "`layout` must have each of x, y and z at most once, but is {:?}",
                self.layout
            )));
        }
        Ok(())
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<PointMap>> {
        let (input, columns) = (sample.input(0), vector_len(sample.input(0))?);
        let names = if self.layout.is_empty() { &"xyz"[..columns.min(3)] } else { &self.layout };
        if names.len() != columns {
            return Err(Error::input(format!(
                "points have {columns} coordinates, but `layout` is {names}"
            )));
        }
        let mut matrix = vec![0.0; columns * (columns + 1)];
        for ((place, name), row) in names.chars().enumerate().zip(matrix.chunks_mut(columns + 1)) {
            let (flip, centre) = match name {
                'x' => (&self.flip_x, &self.center_x),
                'y' => (&self.flip_y, &self.center_y),
                _ => (&self.flip_z, &self.center_z),
            };
            let centre = f64::from(centre.get(sample)?);
            (row[place], row[columns]) =
                if flip.get(sample)? { (-1.0, 2.0 * centre) } else { (1.0, 0.0) };
        }
        let dtype = coordinate_type(input.dtype());
        Ok(Plan::new(PointMap { columns, matrix }).output(dtype, input.shape(), Layout::NONE))
    }
}
