//! How the points of one frame move to another.

use dali_kernels::geometry::remap::Elastic;

use super::polygon::Polygon;
use crate::geometry::affine::Affine;

pub(super) struct Motion {
    /// It may be projective, if it keeps the input's frame on one side of the horizon.
    pub map: Affine,
    /// What comes after it. The shifts lead from the output back.
    pub bend: Option<Elastic>,
}

impl Motion {
    pub fn apply(&self, point: [f64; 2]) -> [f64; 2] {
        let point = self.map.apply(point);
        self.bend.as_ref().map_or(point, |bend| bend.source_of(point))
    }

    pub fn outline(&self, polygon: &Polygon) -> Polygon {
        let straight = polygon.mapped(|corner| self.map.apply(corner));
        match &self.bend {
            Some(bend) => straight.subdivided().mapped(|point| bend.source_of(point)),
            None => straight,
        }
    }

    pub fn mirrors(&self) -> bool {
        let [x, y, w] = self.map.rows::<3, 3>();
        let minor = |a: usize, b: usize| x[a] * y[b] - x[b] * y[a];
        w[0] * minor(1, 2) - w[1] * minor(0, 2) + w[2] * minor(0, 1) < 0.0
    }
}
