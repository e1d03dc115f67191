//! Affine maps of any number of dimensions.

use dali_core::ndarray::{Array1, Array2, ArrayView1, s};
use dali_core::{Error, Result};

/// `n` rows of `n + 1` entries, above the row `[0, ..., 0, 1]`. A map of the plane may have another last row.
#[derive(Clone, Debug)]
pub(crate) struct Affine(Array2<f64>);

impl Affine {
    /// `entry` gives the linear part by row and column.
    pub fn linear(dims: usize, entry: impl Fn(usize, usize) -> f64) -> Self {
        let entry = |(row, column)| match row < dims && column < dims {
            true => entry(row, column),
            false => f64::from(row == column),
        };
        Self(Array2::from_shape_fn((dims + 1, dims + 1), entry))
    }

    pub fn scaling(factors: &[f64]) -> Self {
        Self::linear(factors.len(), |row, column| if row == column { factors[row] } else { 0.0 })
    }

    pub fn translation(offset: &[f64]) -> Self {
        let (dims, mut map) = (offset.len(), Array2::eye(offset.len() + 1));
        map.slice_mut(s![..dims, dims]).assign(&ArrayView1::from(offset));
        Self(map)
    }

    /// Turns the `x` axis towards the `y` axis.
    pub fn rotation(degrees: f64) -> Self {
        let (sin, cos) = sin_cos(degrees);
        Self::linear(2, |row, column| [[cos, -sin], [sin, cos]][row][column])
    }

    /// The right-handed rotation about the argument `axis`.
    pub fn rotation_about(axis: &[f32], degrees: f64) -> Result<Self> {
        let length = axis.iter().map(|&part| f64::from(part).powi(2)).sum::<f64>().sqrt();
        let Some(axis) = <[f32; 3]>::try_from(axis).ok().filter(|_| length > 0.0) else {
            return Err(Error::argument(format!(
                "`axis` must be [x, y, z], not all 0, but is {axis:?}"
            )));
        };
        let (unit @ [x, y, z], (sin, cos)) =
            (axis.map(|part| f64::from(part) / length), sin_cos(degrees));
        let cross = [[0.0, -z, y], [z, 0.0, -x], [-y, x, 0.0]];
        Ok(Self::linear(3, |row, column| {
            (1.0 - cos) * unit[row] * unit[column]
                + if row == column { cos } else { sin * cross[row][column] }
        }))
    }

    /// `values` are `dims` rows of `dims + 1`.
    pub fn from_rows(dims: usize, values: &[f64]) -> Self {
        let mut map = Array2::eye(dims + 1);
        map.iter_mut().zip(values).for_each(|(entry, &value)| *entry = value);
        Self(map)
    }

    pub fn dims(&self) -> usize {
        self.0.nrows() - 1
    }

    pub fn entry(&self, row: usize, column: usize) -> f64 {
        self.0[[row, column]]
    }

    /// The entries of the upper rows.
    pub fn entries(&self) -> impl Iterator<Item = f64> {
        self.0.iter().copied().take(self.dims() * (self.dims() + 1))
    }

    pub fn rows<const ROWS: usize, const COLUMNS: usize>(&self) -> [[f64; COLUMNS]; ROWS] {
        std::array::from_fn(|row| std::array::from_fn(|column| self.entry(row, column)))
    }

    /// This map, and `next` on its result.
    pub fn then(&self, next: &Self) -> Self {
        // The library's product would round differently from one processor to another.
        let entry = |(row, column)| {
            next.0.row(row).iter().zip(self.0.column(column)).map(|(a, b)| a * b).sum()
        };
        Self(Array2::from_shape_fn(self.0.dim(), entry))
    }

    /// This map with `centre` as its origin.
    pub fn about(&self, centre: &[f64]) -> Self {
        self.between(centre, centre)
    }

    /// This map with `from` as the origin of its inputs, and `to` as that of its outputs.
    pub fn between(&self, from: &[f64], to: &[f64]) -> Self {
        let back: Vec<f64> = from.iter().map(|part| -part).collect();
        Self::translation(&back).then(self).then(&Self::translation(to))
    }

    /// Where a map of the plane takes a point.
    pub fn apply(&self, [x, y]: [f64; 2]) -> [f64; 2] {
        let [u, v, w] = self.rows().map(|[per_x, per_y, offset]| per_x * x + per_y * y + offset);
        [u / w, v / w]
    }

    /// Whether a map of the plane has another last row.
    pub fn is_projective(&self) -> bool {
        self.dims() == 2 && self.rows::<3, 3>()[2] != [0.0, 0.0, 1.0]
    }

    /// The projective map of the unit square onto these corners, clockwise from the top left.
    pub fn onto([a, b, c, d]: [[f64; 2]; 4]) -> Self {
        let cross = |p: [f64; 2], q: [f64; 2]| p[0] * q[1] - p[1] * q[0];
        let [right, below] = [b, d].map(|corner| [corner[0] - c[0], corner[1] - c[1]]);
        let bulge = [0, 1].map(|axis| a[axis] - b[axis] + c[axis] - d[axis]);
        let [g, h] = [cross(bulge, below), cross(right, bulge)].map(|it| it / cross(right, below));
        let row = |i: usize| [b[i] * (1.0 + g) - a[i], d[i] * (1.0 + h) - a[i], a[i]];
        Self::from_rows(2, [row(0), row(1), [g, h, 1.0]].as_flattened())
    }

    pub fn inverse(&self) -> Option<Self> {
        invert(self.0.clone()).map(Self)
    }
}

/// Gauss-Jordan elimination. It fails on a matrix that is singular within rounding.
pub(super) fn invert(mut matrix: Array2<f64>) -> Option<Array2<f64>> {
    let size = matrix.nrows();
    let mut inverse = Array2::eye(size);
    for column in 0..size {
        let weight = |row: &usize| matrix[[*row, column]].abs();
        let pivot = (column..size).max_by(|a, b| weight(a).total_cmp(&weight(b)))?;
        if weight(&pivot) == 0.0 {
            return None;
        }
        let factors = matrix.column(column).to_owned();
        for side in [&mut matrix, &mut inverse] {
            let leading: Array1<f64> = &side.row(pivot) / factors[pivot];
            for (mut row, &factor) in side.rows_mut().into_iter().zip(&factors) {
                row.zip_mut_with(&leading, |entry, lead| {
                    let rest = *entry - factor * lead;
                    *entry = if rest.abs() < 1e-14 * entry.abs() { 0.0 } else { rest };
                });
            }
            let displaced = side.row(column).to_owned();
            side.row_mut(pivot).assign(&displaced);
            side.row_mut(column).assign(&leading);
        }
    }
    inverse.iter().all(|entry| entry.is_finite()).then_some(inverse)
}

/// Exact for quarter turns, which then only move pixels.
fn sin_cos(degrees: f64) -> (f64, f64) {
    let (sin, cos) = (degrees % 360.0).to_radians().sin_cos();
    if degrees % 90.0 == 0.0 { (sin.round(), cos.round()) } else { (sin, cos) }
}

pub(crate) fn widened(values: &[f32]) -> Vec<f64> {
    values.iter().map(|&value| value.into()).collect()
}
