//! Filters in the manner of `scipy.ndimage`, with its `mirror` border.

use ndarray::{ArrayD, Dimension, IxDyn};

/// Correlates with `weights`, which has the input's rank and odd extents.
pub fn correlate(input: &ArrayD<f64>, weights: &ArrayD<f64>) -> ArrayD<f64> {
    let mut source = vec![0; input.ndim()];
    ArrayD::from_shape_fn(input.raw_dim(), |centre| {
        let term = |(tap, weight): (IxDyn, &f64)| {
            for (axis, index) in source.iter_mut().enumerate() {
                let position =
                    (centre[axis] + tap[axis]) as i64 - (weights.shape()[axis] / 2) as i64;
                *index = mirror(position, input.shape()[axis]);
            }
            weight * input[&source[..]]
        };
        weights.indexed_iter().map(term).sum()
    })
}

/// Correlates along one axis with a window of odd length.
pub fn correlate_axis(input: &ArrayD<f64>, axis: usize, window: &[f64]) -> ArrayD<f64> {
    correlate(input, &outer_product(input.ndim(), &[(axis, window.to_vec())]))
}

/// A Gaussian blur that is cut off `radii` pixels from the centre.
pub fn gaussian_filter(
    input: &ArrayD<f64>,
    axes: &[usize],
    sigmas: &[f64],
    radii: &[usize],
) -> ArrayD<f64> {
    (0..axes.len()).fold(input.clone(), |blurred, place| {
        let (sigma, radius) = (sigmas[place], radii[place] as f64);
        let bell = |tap: usize| (-(tap as f64 - radius).powi(2) / (2.0 * sigma * sigma)).exp();
        let window: Vec<f64> = (0..=2 * radii[place]).map(bell).collect();
        correlate_axis(&blurred, axes[place], &window) / window.iter().sum::<f64>()
    })
}

/// The sum of second differences, with no smoothing.
pub fn laplace(input: &ArrayD<f64>, axes: &[usize]) -> ArrayD<f64> {
    axes.iter().fold(ArrayD::zeros(input.raw_dim()), |sum, &axis| {
        sum + correlate_axis(input, axis, &[1.0, -2.0, 1.0])
    })
}

/// The sum of scaled Sobel second derivatives, each as one dense N-d correlation.
/// `sizes[i][j]` is the window's size along `axes[j]` in the derivative along `axes[i]`.
pub fn laplacian(
    input: &ArrayD<f64>,
    axes: &[usize],
    sizes: &[Vec<usize>],
    scales: &[f64],
) -> ArrayD<f64> {
    (0..axes.len()).fold(ArrayD::zeros(input.raw_dim()), |sum, along| {
        let window = |(place, &size): (usize, &usize)| {
            let n = size as i64 - 1;
            let second_difference =
                |k| binomial(n - 2, k) - 2.0 * binomial(n - 2, k - 1) + binomial(n - 2, k - 2);
            (
                axes[place],
                (0..=n)
                    .map(|k| if place == along { second_difference(k) } else { binomial(n, k) })
                    .collect(),
            )
        };
        let windows: Vec<(usize, Vec<f64>)> = sizes[along].iter().enumerate().map(window).collect();
        sum + correlate(input, &outer_product(input.ndim(), &windows)) * scales[along]
    })
}

fn binomial(n: i64, k: i64) -> f64 {
    if (0..=n).contains(&k) {
        (0..k).fold(1.0, |product, i| product * (n - i) as f64 / (i + 1) as f64)
    } else {
        0.0
    }
}

fn outer_product(rank: usize, windows: &[(usize, Vec<f64>)]) -> ArrayD<f64> {
    let mut shape = vec![1; rank];
    windows.iter().for_each(|(axis, window)| shape[*axis] = window.len());
    ArrayD::from_shape_fn(shape, |tap| {
        windows.iter().map(|(axis, window)| window[tap.slice()[*axis]]).product()
    })
}

fn mirror(mut position: i64, extent: usize) -> usize {
    let last = extent as i64 - 1;
    while last > 0 && !(0..=last).contains(&position) {
        position = if position < 0 { -position } else { 2 * last - position };
    }
    position.clamp(0, last) as usize
}
