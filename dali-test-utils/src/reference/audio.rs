//! References for the operators on sound. Spectra have frequency as their first axis.

use std::f64::consts::{PI, TAU};
use std::ops::Range;

use ndarray::{Array2, ArrayD, Axis};

/// Applies `matrix` to each line along `axis`.
pub fn apply_matrix(matrix: &Array2<f64>, input: &ArrayD<f64>, axis: usize) -> ArrayD<f64> {
    let mut shape = input.shape().to_vec();
    shape[axis] = matrix.nrows();
    let mut output = ArrayD::zeros(shape);
    for (mut to, from) in output.lanes_mut(Axis(axis)).into_iter().zip(input.lanes(Axis(axis))) {
        to.assign(&matrix.dot(&from));
    }
    output
}

/// `len` frames at `scale` times the rate of `sound`, whose first axis is time, through a sinc of
/// `lobes` lobes on each side under a Hann window.
pub fn resample(sound: &ArrayD<f64>, scale: f64, len: usize, lobes: usize) -> ArrayD<f64> {
    let (band, lobes) = (scale.min(1.0), lobes as f64);
    let weight = |(to, from): (usize, usize)| match band * (from as f64 - to as f64 / scale) {
        0.0 => band,
        t if t.abs() >= lobes => 0.0,
        t => band * (PI * t).sin() / (PI * t) * (PI / 2.0 * t / (lobes + 1.0 / 64.0)).cos().powi(2),
    };
    apply_matrix(&Array2::from_shape_fn((len, sound.shape()[0]), weight), sound, 0)
}

/// The magnitudes of the transforms of length `nfft`, of every whole window that starts at a
/// multiple of `step`.
pub fn spectrogram(sound: &[f64], window: &[f64], step: usize, nfft: usize) -> Array2<f64> {
    let frames: Vec<&[f64]> = sound.windows(window.len()).step_by(step).collect();
    Array2::from_shape_fn((nfft / 2 + 1, frames.len()), |(bin, frame)| {
        let (mut real, mut imaginary) = (0.0, 0.0);
        for (at, (value, weight)) in frames[frame].iter().zip(window).enumerate() {
            let (sin, cos) = (TAU * (bin * at) as f64 / nfft as f64).sin_cos();
            real += value * weight * cos;
            imaginary += value * weight * sin;
        }
        f64::hypot(real, imaginary)
    })
}

/// `count` frequencies from `low` to `high` hertz, evenly spaced on HTK's mel scale or Slaney's.
pub fn mel_frequencies(low: f64, high: f64, count: usize, htk: bool) -> Vec<f64> {
    let pitch = |hertz: f64| match htk {
        true => (hertz + 700.0).ln(),
        false => hertz.min(1000.0) * 0.015 + (hertz / 1000.0).max(1.0).ln() * 27.0 / 6.4f64.ln(),
    };
    let solve = |index: usize| {
        let wanted = pitch(low) + (pitch(high) - pitch(low)) * index as f64 / (count - 1) as f64;
        let halve = |[below, above]: [f64; 2], _| match (below + above) / 2.0 {
            middle if pitch(middle) < wanted => [middle, above],
            middle => [below, middle],
        };
        (0..60).fold([low, high], halve)[0]
    };
    (0..count).map(solve).collect()
}

/// One triangle for each three neighbouring `corners`, sampled at `bins` frequencies from 0 to
/// `nyquist`. Each has a peak of 1, or else an area of 1.
pub fn triangles(corners: &[f64], bins: usize, nyquist: f64, unit_area: bool) -> Array2<f64> {
    Array2::from_shape_fn((corners.len() - 2, bins), |(row, bin)| {
        let hertz = nyquist * bin as f64 / (bins - 1) as f64;
        let foot = corners[if hertz < corners[row + 1] { row } else { row + 2 }];
        let height = ((hertz - foot) / (corners[row + 1] - foot)).max(0.0);
        if unit_area { 2.0 * height / (corners[row + 2] - corners[row]) } else { height }
    })
}

/// The matrix of the cosine transform of type 1 to 4: half of SciPy's, or else orthonormal.
pub fn dct(kind: usize, len: usize, orthonormal: bool) -> Array2<f64> {
    if (kind, orthonormal) == (3, true) {
        return dct(2, len, true).reversed_axes();
    }
    let mut matrix = Array2::from_shape_fn((len, len), |(k, n)| {
        let [numerator, denominator] = match kind {
            1 => [k * n, len - 1],
            2 => [k * (2 * n + 1), 2 * len],
            3 => [(2 * k + 1) * n, 2 * len],
            _ => [(2 * k + 1) * (2 * n + 1), 4 * len],
        };
        let is_halved = (kind % 2 == 1 && n == 0) || (kind == 1 && n == len - 1);
        (PI * numerator as f64 / denominator as f64).cos() / if is_halved { 2.0 } else { 1.0 }
    });
    if orthonormal {
        for mut row in matrix.rows_mut() {
            row /= row.dot(&row).sqrt();
        }
    }
    matrix
}

/// The span of the windows whose mean square is at least `cutoff_db` from `reference`, or from the
/// largest. Windows may start before the sound.
pub fn nonsilent_region(
    sound: &[f64],
    window: usize,
    cutoff_db: f64,
    reference: Option<f64>,
) -> Range<usize> {
    let window = window.min(sound.len());
    let spans = (1..=sound.len()).map(|end| end.saturating_sub(window)..end);
    let power = |span: Range<usize>| sound[span].iter().map(|x| x * x).sum::<f64>() / window as f64;
    let reference = reference.unwrap_or_else(|| spans.clone().map(power).fold(0.0, f64::max));
    let loud = spans.filter(|span| power(span.clone()) >= reference * 10f64.powf(cutoff_db / 10.0));
    loud.reduce(|first, last| first.start..last.end).unwrap_or(0..0)
}
