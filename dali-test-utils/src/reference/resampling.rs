//! Resizing, one axis at a time.

use std::f64::consts::PI;

use ndarray::{ArrayD, Axis};

/// A resampling filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Filter {
    /// The pixel under the centre.
    Nearest,
    /// A triangle.
    Linear,
    /// Keys's cubic with `a = -0.5`.
    Cubic,
    /// `sinc(t) sinc(t / 3)`.
    Lanczos3,
    /// `exp(-4 t^2)`.
    Gaussian,
}

impl Filter {
    /// The distance from the centre at which the filter ends.
    pub fn radius(self) -> f64 {
        match self {
            Self::Nearest => 0.5,
            Self::Linear | Self::Gaussian => 1.0,
            Self::Cubic => 2.0,
            Self::Lanczos3 => 3.0,
        }
    }

    fn weight(self, offset: f64) -> f64 {
        let sinc = |x: f64| if x == 0.0 { 1.0 } else { (PI * x).sin() / (PI * x) };
        let (t, a) = (offset.abs(), -0.5);
        match self {
            Self::Nearest => f64::from(-0.5 < offset && offset <= 0.5),
            _ if t > self.radius() - 1e-11 => 0.0,
            Self::Linear => 1.0 - t,
            Self::Cubic if t <= 1.0 => (a + 2.0) * t.powi(3) - (a + 3.0) * t.powi(2) + 1.0,
            Self::Cubic => a * (t.powi(3) - 5.0 * t.powi(2) + 8.0 * t - 4.0),
            Self::Lanczos3 => sinc(t) * sinc(t / 3.0),
            Self::Gaussian => (-4.0 * t * t).exp(),
        }
    }
}

/// Resamples `region` of one axis to `len` pixels. Taps past the input clamp to its edge, and a
/// region that runs backwards flips.
pub fn resample_axis(
    input: &ArrayD<f64>,
    axis: usize,
    region: [f64; 2],
    len: usize,
    filter: Filter,
    antialias: bool,
) -> ArrayD<f64> {
    let last = input.shape()[axis] as i64 - 1;
    resample(input, axis, region, len, filter, antialias, |pixel| Some(pixel.clamp(0, last)))
}

/// Resizes as Pillow does, but with float intermediates: antialiased, and with taps past the input
/// left out. It differs from the `resize` operator only where the filter reaches the border.
pub fn resize_like_pillow(
    input: &ArrayD<f64>,
    axes: &[usize],
    size: &[usize],
    filter: Filter,
) -> ArrayD<f64> {
    axes.iter().zip(size).fold(input.clone(), |resized, (&axis, &len)| {
        let extent = input.shape()[axis] as i64;
        resample(&resized, axis, [0.0, extent as f64], len, filter, true, |pixel| {
            (0..extent).contains(&pixel).then_some(pixel)
        })
    })
}

fn resample(
    input: &ArrayD<f64>,
    axis: usize,
    [start, end]: [f64; 2],
    len: usize,
    filter: Filter,
    antialias: bool,
    border: impl Fn(i64) -> Option<i64>,
) -> ArrayD<f64> {
    let scale = (end - start) / len as f64;
    let width = if antialias && filter != Filter::Nearest { scale.abs().max(1.0) } else { 1.0 };
    let mut shape = input.shape().to_vec();
    shape[axis] = len;
    let mut output = ArrayD::zeros(shape);
    for (index, mut slice) in output.axis_iter_mut(Axis(axis)).enumerate() {
        let (centre, reach) = (start + (index as f64 + 0.5) * scale, filter.radius() * width + 2.0);
        let mut total = 0.0;
        for pixel in (centre - reach) as i64..=(centre + reach) as i64 {
            let weight = filter.weight((pixel as f64 + 0.5 - centre) / width);
            if let Some(source) = border(pixel).filter(|_| weight != 0.0) {
                slice.scaled_add(weight, &input.index_axis(Axis(axis), source as usize));
                total += weight;
            }
        }
        slice /= total;
    }
    output
}
