//! Boxes in two or three dimensions, and the orders that their coordinates come in.

use std::array::from_fn;

use dali_core::{Error, Result};

use crate::targets::boxes::snapped;

/// How far outside the image a coordinate may be: annotations often pass its edge by a pixel.
const SLACK: f32 = 0.05;

/// A box along x, y and z. A flat one has the whole depth.
#[derive(Clone, Copy)]
pub struct Bounds {
    pub(super) low: [f64; 3],
    pub(super) high: [f64; 3],
}

impl Bounds {
    pub(super) const WHOLE: Self = Self { low: [0.0; 3], high: [1.0; 3] };

    pub(super) fn volume(&self) -> f64 {
        (0..3).map(|axis| (self.high[axis] - self.low[axis]).max(0.0)).product()
    }

    pub(super) fn shared_volume(&self, other: &Self) -> f64 {
        let low = from_fn(|axis| self.low[axis].max(other.low[axis]));
        Self { low, high: from_fn(|axis| self.high[axis].min(other.high[axis])) }.volume()
    }

    pub(super) fn has_centre_of(&self, other: &Self) -> bool {
        let centre = |axis: usize| (other.low[axis] + other.high[axis]) / 2.0;
        (0..3).all(|axis| (self.low[axis]..=self.high[axis]).contains(&centre(axis)))
    }

    /// The part in `window`, relative to that.
    pub(super) fn within(&self, window: &Self) -> Self {
        let [low, high] = [self.low, self.high].map(|corner| {
            let extent = |axis: usize| window.high[axis] - window.low[axis];
            from_fn(|axis| ((corner[axis] - window.low[axis]) / extent(axis)).clamp(0.0, 1.0))
        });
        Self { low, high }
    }
}

/// Where each coordinate of a box is.
#[derive(Clone)]
pub struct BoxFormat {
    /// The starts along each axis, and then the ends or extents.
    places: Vec<usize>,
    has_extents: bool,
}

/// The place in `layout` of each of `names`, if it has those and no others.
pub(super) fn places(layout: &str, names: &str) -> Option<Vec<usize>> {
    names.chars().map(|name| layout.find(name).filter(|_| layout.len() == names.len())).collect()
}

impl BoxFormat {
    pub(super) fn parse(layout: &str) -> Result<Self> {
        let with = |names: &str| {
            Some(Self { places: places(layout, names)?, has_extents: names.contains('W') })
        };
        ["xyXY", "xyWH", "xyzXYZ", "xyzWHD"].into_iter().find_map(with).ok_or_else(|| {
            Error::argument(format!(
                "`bbox_layout` must be xyXY, xyWH, xyzXYZ or xyzWHD in any order, but is {layout:?}"
            ))
        })
    }

    pub(super) fn axes(&self) -> usize {
        self.places.len() / 2
    }

    /// The box, unless it is reversed or outside the image.
    pub(super) fn read(&self, values: &[f32]) -> Option<Bounds> {
        let mut bounds = Bounds::WHOLE;
        for axis in 0..self.axes() {
            let [start, other] = [axis, axis + self.axes()].map(|place| values[self.places[place]]);
            let end = if self.has_extents { start + other } else { other };
            let [start, end] = [start, end].map(|coordinate| snapped(coordinate, 1.0, SLACK));
            (0.0 <= start && start <= end && end <= 1.0).then_some(())?;
            (bounds.low[axis], bounds.high[axis]) = (start.into(), end.into());
        }
        Some(bounds)
    }

    pub(super) fn write(&self, bounds: &Bounds, values: &mut [f32]) {
        for axis in 0..self.axes() {
            let (start, end) = (bounds.low[axis] as f32, bounds.high[axis] as f32);
            values[self.places[axis]] = start;
            values[self.places[axis + self.axes()]] =
                if self.has_extents { end - start } else { end };
        }
    }
}
