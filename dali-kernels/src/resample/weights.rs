//! The filter's weights for each output pixel of one axis.

use std::f64::consts::PI;
use std::ops::Range;

use dali_core::{DType, Limits, Result};

use super::{AxisMap, Window};

/// The run of input pixels that makes one output pixel.
#[derive(Clone, Copy)]
pub(super) struct Span {
    pub first: usize,
    pub len: usize,
    /// Where its weights start among the axis's.
    pub weights: usize,
}

pub(super) struct Weights {
    pub spans: Vec<Span>,
    pub values: Vec<f64>,
    /// The input pixels that any span reads.
    pub used: Range<usize>,
}

impl Weights {
    pub fn new(axis: &AxisMap, input_len: usize, limits: &Limits) -> Result<Self> {
        let longest = input_len.min(((2.0 * axis.reach()) as usize).saturating_add(1));
        limits.sample_bytes(
            DType::F64,
            &[axis.len, longest + size_of::<Span>() / size_of::<f64>()],
        )?;
        let mut values = Vec::with_capacity(axis.len * longest);
        let spans: Vec<Span> =
            (0..axis.len).map(|index| push_span(axis, index, input_len, &mut values)).collect();
        let start = spans.iter().map(|span| span.first).min().unwrap_or(0);
        let end = spans.iter().map(|span| span.first + span.len).max().unwrap_or(0);
        Ok(Self { spans, values, used: start..end })
    }

    /// The input pixels of output pixel `index`, with their weights.
    pub fn taps(&self, index: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
        let span = self.spans[index];
        (span.first..).zip(self.values[span.weights..][..span.len].iter().copied())
    }
}

fn push_span(axis: &AxisMap, index: usize, input_len: usize, values: &mut Vec<f64>) -> Span {
    let weights = values.len();
    // In these coordinates, input pixel `i` is centred on `i`.
    let centre = axis.centre(index) - 0.5;
    let last_pixel = input_len as i64 - 1;
    // The Gaussian ends in a step, so rounding must not decide a tap that is exactly at its end.
    let reach = axis.reach() - 1e-9;
    let (low, high) =
        (floor(centre - reach).saturating_add(1), -floor(-centre - reach).saturating_add(1));
    if axis.window == Window::Nearest || high <= 0 || low >= last_pixel {
        values.push(1.0);
        return Span { first: axis.nearest(index, input_len), len: 1, weights };
    }
    let mut first = low.max(0);
    values.resize(weights + (high.min(last_pixel) - first + 1) as usize, 0.0);
    let (run, shrink) = (&mut values[weights..], axis.stretch.recip());
    for pixel in low..=high {
        run[(pixel.clamp(0, last_pixel) - first) as usize] +=
            axis.window.at((pixel as f64 - centre).abs() * shrink);
    }
    let normaliser = run.iter().sum::<f64>().recip();
    run.iter_mut().for_each(|weight| *weight *= normaliser);
    // A zero weight would still spread a NaN or an infinity.
    while values.last() == Some(&0.0) {
        values.pop();
    }
    while values[weights] == 0.0 {
        values.remove(weights);
        first += 1;
    }
    Span { first: first as usize, len: values.len() - weights, weights }
}

/// Without SSE4, `f64::floor` is a library call.
fn floor(value: f64) -> i64 {
    let truncated = value as i64;
    truncated.saturating_sub(i64::from(truncated as f64 > value))
}

impl Window {
    /// The weight at `distance` from the centre, which is within the filter's reach.
    fn at(self, distance: f64) -> f64 {
        let t = distance;
        match self {
            Self::Nearest => 1.0,
            Self::Triangle => 1.0 - t,
            Self::Gaussian => (-4.0 * t * t).exp(),
            Self::Cubic if t < 1.0 => (1.5 * t - 2.5) * t * t + 1.0,
            Self::Cubic => ((2.5 - 0.5 * t) * t - 4.0) * t + 2.0,
            Self::Lanczos3 if t < 1e-9 => 1.0,
            Self::Lanczos3 if t == 1.0 || t == 2.0 => 0.0,
            Self::Lanczos3 => {
                // sin(3a) = sin(a) (3 - 4 sin(a)^2) saves one of the two sines.
                let square = (PI / 3.0 * t).sin().powi(2);
                3.0 * square * (3.0 - 4.0 * square) / (PI * t).powi(2)
            }
        }
    }
}
