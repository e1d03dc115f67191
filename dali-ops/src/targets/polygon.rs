//! Polygons, for what is left of a box that has been turned and cut.

use smallvec::SmallVec;

pub(super) struct Polygon(SmallVec<[[f64; 2]; 8]>);

impl Polygon {
    pub fn of_box([left, top, right, bottom]: [f64; 4]) -> Self {
        Self(SmallVec::from_slice(&[[left, top], [right, top], [right, bottom], [left, bottom]]))
    }

    pub fn mapped(&self, map: impl Fn([f64; 2]) -> [f64; 2]) -> Self {
        Self(self.0.iter().copied().map(map).collect())
    }

    /// With a corner every few pixels, so that its sides can bend.
    pub fn subdivided(&self) -> Self {
        let side = |(from, to): ([f64; 2], [f64; 2])| {
            let parts = ((to[0] - from[0]).hypot(to[1] - from[1]) / 3.0).ceil().clamp(1.0, 256.0);
            let at = move |part: u32| {
                [0, 1].map(|i| from[i] + (to[i] - from[i]) * f64::from(part) / parts)
            };
            (0..parts as u32).map(at)
        };
        Self(self.edges().flat_map(side).collect())
    }

    /// The part inside a frame of `[width, height]`.
    pub fn clipped(&self, frame: [f64; 2]) -> Self {
        self.cut(0, 0.0, 1.0).cut(0, frame[0], -1.0).cut(1, 0.0, 1.0).cut(1, frame[1], -1.0)
    }

    /// The part whose coordinate on `axis` is on the side `inward` of `limit`.
    fn cut(&self, axis: usize, limit: f64, inward: f64) -> Self {
        let mut kept = SmallVec::new();
        for (from, to) in self.edges() {
            let [near, far] = [from, to].map(|corner| (corner[axis] - limit) * inward);
            if near >= 0.0 {
                kept.push(from);
            }
            if near * far < 0.0 {
                let (mut crossing, other) = ([limit; 2], 1 - axis);
                crossing[other] = from[other] + (to[other] - from[other]) * (near / (near - far));
                kept.push(crossing);
            }
        }
        Self(kept)
    }

    fn edges(&self) -> impl Iterator<Item = ([f64; 2], [f64; 2])> {
        self.0.iter().copied().zip(self.0.iter().copied().cycle().skip(1))
    }

    pub fn area(&self) -> f64 {
        let first = self.0.first().copied().unwrap_or_default();
        let relative = |[x, y]: [f64; 2]| [x - first[0], y - first[1]];
        let cross = |(from, to)| {
            let (from, to) = (relative(from), relative(to));
            from[0] * to[1] - from[1] * to[0]
        };
        self.edges().map(cross).sum::<f64>().abs() / 2.0
    }

    /// Left, top, right and bottom.
    pub fn bounds(&self) -> [f64; 4] {
        let along = |axis: usize| self.0.iter().map(move |corner| corner[axis]);
        let [left, top] = [0, 1].map(|axis| along(axis).fold(f64::INFINITY, f64::min));
        let [right, bottom] = [0, 1].map(|axis| along(axis).fold(f64::NEG_INFINITY, f64::max));
        [left, top, right, bottom]
    }
}
