//! Samples of any type and layout as RGB pictures.

use dali_ops::ndarray::{Array3, ArrayD, Axis};
use dali_ops::prelude::*;

pub fn is_spectrogram(sample: &Tensor) -> bool {
    matches!(&*sample.layout(), "ft" | "tf")
}

/// Whether it is more likely a list of boxes or points than an image.
pub fn is_table(sample: &Tensor) -> bool {
    matches!((&*sample.layout(), sample.shape()), ("", [_, 0..=4]))
}

/// An image as height, width and channels. Of frames or slices, the middle one stands for all.
/// A spectrogram has its low frequencies at the bottom.
pub fn as_plane(sample: &Tensor) -> Result<Option<ArrayD<f64>>> {
    let layout = sample.layout();
    let layout = match (&*layout, sample.shape()) {
        ("", [_, _]) => "HW",
        ("", [_, _, 1..=4]) => "HWC",
        ("ft", _) => "HW",
        ("tf", _) => "WH",
        (layout, _) => layout,
    };
    let mut names: Vec<char> = layout.chars().collect();
    let is_image = ['H', 'W'].iter().all(|name| names.contains(name));
    if !is_image {
        return Ok(None);
    }
    if sample.is_empty() {
        return Ok(Some(ArrayD::zeros(vec![1, 1, 1])));
    }
    let mut array =
        ArrayD::from_shape_vec(sample.shape(), sample.to_f64_vec()?).map_err(Error::user)?;
    while let Some(axis) = (0..names.len())
        .find(|&axis| !"HWC".contains(names[axis]) || names[..axis].contains(&names[axis]))
    {
        let middle = array.len_of(Axis(axis)) / 2;
        array = array.index_axis_move(Axis(axis), middle);
        names.remove(axis);
    }
    if !names.contains(&'C') {
        array.insert_axis_inplace(Axis(names.len()));
        names.push('C');
    }
    let order: Vec<usize> =
        "HWC".chars().filter_map(|name| names.iter().position(|&known| known == name)).collect();
    let mut plane = array.permuted_axes(order);
    if is_spectrogram(sample) {
        plane.invert_axis(Axis(0));
    }
    Ok(Some(plane))
}

/// Bytes are shown as they are. Other types are stretched from their least to their greatest value.
pub fn to_pictures(planes: &[ArrayD<f64>], dtype: DType) -> Result<Vec<Tensor>> {
    let finite = planes.iter().flatten().filter(|value| value.is_finite());
    let (low, high) = match dtype {
        DType::U8 => (0.0, 255.0),
        _ => finite
            .fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value))),
    };
    let picture = |plane: &ArrayD<f64>| {
        let shape = plane.shape();
        let level = |(y, x, channel)| {
            (plane[[y, x, if shape[2] < 3 { 0 } else { channel }]] - low) / (high - low)
        };
        Tensor::from_array(&Array3::from_shape_fn((shape[0], shape[1], 3), |at| {
            (255.0 * level(at)).round() as u8
        }))?
        .with_layout("HWC")
    };
    planes.iter().map(picture).collect()
}
