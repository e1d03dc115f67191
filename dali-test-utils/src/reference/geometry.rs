//! Warps and windows, element by element.

use ndarray::{ArrayD, Dimension};

use super::Filter;

/// What lies outside an array.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Outside {
    /// This value.
    Constant(f64),
    /// `aaa|abcd|ddd`
    Clamp,
    /// `cba|abcd|dcb`
    Reflect,
    /// `dcb|abcd|cba`
    Reflect101,
    /// `bcd|abcd|abc`
    Wrap,
}

impl Outside {
    fn read(self, array: &ArrayD<f64>, index: &[i64]) -> f64 {
        let mut inside = Vec::new();
        for (&(mut at), &len) in index.iter().zip(array.shape()) {
            let len = len as i64;
            while !(0..len).contains(&at) {
                at = match self {
                    Self::Constant(value) => return value,
                    _ if len == 1 => 0,
                    Self::Clamp => at.clamp(0, len - 1),
                    Self::Reflect => (if at < 0 { -1 } else { 2 * len - 1 }) - at,
                    Self::Reflect101 => (if at < 0 { 0 } else { 2 * len - 2 }) - at,
                    Self::Wrap => at - len * at.signum(),
                };
            }
            inside.push(at as usize);
        }
        array[&inside[..]]
    }
}

/// Samples `array` where `source` takes the centre of each output pixel. Points have a coordinate
/// for each of `axes`, with 0 at the first pixel's corner. The cubic has OpenCV's `a = -0.75`.
pub fn warp(
    array: &ArrayD<f64>,
    axes: &[usize],
    size: &[usize],
    filter: Filter,
    outside: Outside,
    source: impl Fn(&[f64]) -> Vec<f64>,
) -> ArrayD<f64> {
    let weight = |offset: f64| match (filter, offset.abs()) {
        (Filter::Nearest, _) => f64::from(-0.5 < offset && offset <= 0.5),
        (Filter::Linear, t) => (1.0 - t).max(0.0),
        (Filter::Cubic, t) if t < 1.0 => 1.25 * t.powi(3) - 2.25 * t * t + 1.0,
        (Filter::Cubic, t) if t < 2.0 => -0.75 * (t.powi(3) - 5.0 * t * t + 8.0 * t - 4.0),
        (Filter::Cubic, _) => 0.0,
        _ => panic!("{filter:?} is no filter of a warp"),
    };
    let mut shape = array.shape().to_vec();
    axes.iter().zip(size).for_each(|(&axis, &extent)| shape[axis] = extent);
    ArrayD::from_shape_fn(shape, |index| {
        let centre: Vec<f64> = axes.iter().map(|&axis| index[axis] as f64 + 0.5).collect();
        let mut taps = vec![(index.slice().iter().map(|&at| at as i64).collect::<Vec<_>>(), 1.0)];
        for (&axis, point) in axes.iter().zip(source(&centre)) {
            for (mut index, share) in std::mem::take(&mut taps) {
                for at in point as i64 - 3..=point as i64 + 3 {
                    let own = weight(at as f64 + 0.5 - point);
                    index[axis] = at;
                    taps.extend((own != 0.0).then(|| (index.clone(), share * own)));
                }
            }
        }
        taps.iter().map(|(index, share)| share * outside.read(array, index)).sum()
    })
}

/// The window of `shape` elements from `start` on. `fill` gives an element outside by its index in
/// the window.
pub fn window(
    array: &ArrayD<f64>,
    start: &[i64],
    shape: &[usize],
    fill: impl Fn(&[usize]) -> f64,
) -> ArrayD<f64> {
    ArrayD::from_shape_fn(shape, |index| {
        let source: Vec<i64> =
            index.slice().iter().zip(start).map(|(&at, start)| at as i64 + start).collect();
        Outside::Constant(fill(index.slice())).read(array, &source)
    })
}
