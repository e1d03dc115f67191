//! Reductions.

use ndarray::{ArrayD, Axis};

/// Applies `reduce` to the values along `axes`, for each place on the other axes.
pub fn reduce(array: &ArrayD<f64>, axes: &[usize], reduce: impl Fn(&[f64]) -> f64) -> ArrayD<f64> {
    let kept: Vec<usize> = (0..array.ndim()).filter(|axis| !axes.contains(axis)).collect();
    ArrayD::from_shape_fn(
        kept.iter().map(|&axis| array.len_of(Axis(axis))).collect::<Vec<_>>(),
        |place| {
            let mut part = array.view();
            kept.iter()
                .enumerate()
                .for_each(|(index, &axis)| part.collapse_axis(Axis(axis), place[index]));
            reduce(&part.iter().copied().collect::<Vec<_>>())
        },
    )
}
