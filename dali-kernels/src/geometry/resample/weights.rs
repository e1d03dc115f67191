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
    /// The most pixels in a span.
    pub longest: usize,
}

impl Weights {
    /// The weights of the output pixels `outputs`.
    pub fn new(
        axis: &AxisMap,
        outputs: Range<usize>,
        input_len: usize,
        limits: &Limits,
    ) -> Result<Self> {
        let longest = input_len.min(((2.0 * axis.reach()) as usize).saturating_add(1));
        limits.sample_bytes(
            DType::F64,
            &[axis.len, longest + size_of::<Span>() / size_of::<f64>()],
        )?;
        let mut values = Vec::with_capacity(outputs.len() * longest);
        let turn = (PI / 3.0 / axis.stretch).sin_cos();
        let mut spans = Vec::with_capacity(outputs.len());
        // The commonest window gets a loop of its own.
        match axis.window {
            Window::Triangle => {
                let axis = AxisMap { window: Window::Triangle, ..*axis };
                outputs.for_each(|index| {
                    spans.push(push_span(&axis, turn, index, input_len, &mut values))
                });
            }
            _ => outputs
                .for_each(|index| spans.push(push_span(axis, turn, index, input_len, &mut values))),
        }
        let start = spans.iter().map(|span| span.first).min().unwrap_or(0);
        let end = spans.iter().map(|span| span.first + span.len).max().unwrap_or(0);
        let longest = spans.iter().map(|span| span.len).max().unwrap_or(1);
        Ok(Self { spans, values, used: start..end, longest })
    }

    /// Counts the input from the first pixel that is used, and gives the pixels used as they were.
    pub fn rebase(&mut self) -> Range<usize> {
        let used = self.used.clone();
        self.spans.iter_mut().for_each(|span| span.first -= used.start);
        self.used = 0..used.len();
        used
    }

    /// The input pixels of output pixel `index`, with their weights.
    pub fn taps(&self, index: usize) -> impl Iterator<Item = (usize, f64)> + '_ {
        let span = self.spans[index];
        (span.first..).zip(self.values[span.weights..][..span.len].iter().copied())
    }
}

/// `turn` is the sine and cosine of the angle that Lanczos turns through from pixel to pixel.
#[inline(always)]
fn push_span(
    axis: &AxisMap,
    turn: (f64, f64),
    index: usize,
    input_len: usize,
    values: &mut Vec<f64>,
) -> Span {
    let weights = values.len();
    // In these coordinates, input pixel `i` is centred on `i`.
    let centre = axis.centre(index) - 0.5;
    let last_pixel = input_len as i64 - 1;
    // The Gaussian ends in a step, so rounding must not decide a tap that is exactly at its end.
    let reach = axis.reach() - 1e-9;
    let (mut low, mut high) =
        (floor(centre - reach).saturating_add(1), -floor(-centre - reach).saturating_add(1));
    if axis.is_trimmed {
        let [first, last] = axis.covered(input_len);
        // Farther out, the taps that are left could sum to nothing.
        if (first as f64 - 0.5..=last as f64 + 0.5).contains(&centre) {
            (low, high) = (low.max(first), high.min(last));
        }
    }
    if axis.window == Window::Nearest || high <= 0 || low >= last_pixel {
        values.push(1.0);
        return Span { first: axis.nearest(index, input_len), len: 1, weights };
    }
    let shrink = axis.stretch.recip();
    // Enlarging makes many spans of two pixels.
    if axis.window == Window::Triangle && low >= 0 && high == low + 1 {
        let pair =
            [low, high].map(|pixel| axis.window.at((pixel as f64 - centre).abs() * shrink, 0.0));
        if pair[0] > 0.0 && pair[1] > 0.0 {
            let normaliser = (pair[0] + pair[1]).recip();
            values.extend_from_slice(&pair.map(|weight| weight * normaliser));
            return Span { first: low as usize, len: 2, weights };
        }
    }
    // Most other spans of the triangle are clear of the edges, and have no zero.
    if axis.window == Window::Triangle && 0 <= low && low <= high && high <= last_pixel {
        let weight = |pixel: i64| axis.window.at((pixel as f64 - centre).abs() * shrink, 0.0);
        if weight(low) > 0.0 && weight(high) > 0.0 {
            let normaliser = (low..high + 1).map(weight).sum::<f64>().recip();
            values.extend((low..high + 1).map(|pixel| weight(pixel) * normaliser));
            return Span { first: low as usize, len: values.len() - weights, weights };
        }
    }
    let mut first = low.max(0);
    let is_lanczos = axis.window == Window::Lanczos3;
    let (mut sine, mut cosine) =
        if is_lanczos { (PI / 3.0 * (low as f64 - centre) * shrink).sin_cos() } else { (0.0, 0.0) };
    let mut total = 0.0;
    for pixel in low..high + 1 {
        let weight = axis.window.at((pixel as f64 - centre).abs() * shrink, sine);
        if is_lanczos {
            (sine, cosine) = (sine * turn.1 + cosine * turn.0, cosine * turn.1 - sine * turn.0);
        }
        total += weight;
        match values.last_mut() {
            Some(edge) if pixel > low && (pixel <= 0 || pixel > last_pixel) => *edge += weight,
            _ => values.push(weight),
        }
    }
    let normaliser = total.recip();
    values[weights..].iter_mut().for_each(|weight| *weight *= normaliser);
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
    /// The weight at `distance` from the centre, which is within the filter's reach. Lanczos needs
    /// the `sine` of `PI / 3 * distance`, of either sign.
    #[inline(always)]
    fn at(self, distance: f64, sine: f64) -> f64 {
        let t = distance;
        match self {
            Self::Nearest => 1.0,
            Self::Triangle => 1.0 - t,
            Self::Gaussian => (-4.0 * t * t).exp(),
            Self::Cubic if t < 1.0 => (1.5 * t - 2.5) * t * t + 1.0,
            Self::Cubic => ((2.5 - 0.5 * t) * t - 4.0) * t + 2.0,
            Self::Lanczos3 if t < 1e-6 => 1.0,
            Self::Lanczos3 if t == 1.0 || t == 2.0 => 0.0,
            Self::Lanczos3 => {
                // sin(3a) = sin(a) (3 - 4 sin(a)^2) saves one of the two sines.
                let square = sine * sine;
                3.0 * square * (3.0 - 4.0 * square) / (PI * t).powi(2)
            }
        }
    }
}
