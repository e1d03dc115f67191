//! `dali preview`: a contact sheet of a pipeline's image outputs.

use std::path::PathBuf;

use clap::{Args, value_parser};
use dali_ops::ndarray::{Array3, ArrayD, Axis};
use dali_ops::prelude::*;

use crate::contact_sheet;
use crate::feeds::{self, Feed};

const COLUMNS: usize = 8;

#[derive(Args)]
pub struct Options {
    /// The pipeline file
    pipeline: PathBuf,
    /// Take the samples of external source NAME from DIR/*.npy, in name order
    #[arg(long, value_name = "NAME=DIR")]
    feed: Vec<Feed>,
    /// Draw the first N samples
    #[arg(long, value_name = "N", default_value_t = 16, value_parser = value_parser!(u16).range(1..=1024))]
    samples: u16,
    /// The PNG file to write
    #[arg(long, value_name = "FILE", default_value = "dali-preview.png")]
    sheet: PathBuf,
}

pub fn main(options: &Options) -> Result<String> {
    let builder = PipelineFile::load(&options.pipeline)?.wire(&registry())?;
    let mut pipeline = feeds::attach(builder, &options.feed)?.0.prefetch(1).build()?;
    feeds::check_all_fed(&pipeline)?;
    let names: Vec<String> = pipeline.output_names().into_iter().map(String::from).collect();
    let (wanted, mut samples) = (usize::from(options.samples), vec![Vec::new(); names.len()]);
    while samples[0].len() < wanted
        && let Some(batches) = pipeline.run()?
    {
        for (samples, batch) in samples.iter_mut().zip(batches) {
            samples.extend(batch.cpu()?.into_iter().take(wanted - samples.len()));
        }
    }

    let mut drawn: Vec<(&str, Vec<Tensor>)> = Vec::new();
    for (name, samples) in names.iter().zip(&samples) {
        let planes = samples.iter().map(as_plane).collect::<Result<Option<Vec<_>>>>()?;
        if let Some(planes) = planes.filter(|planes| !planes.is_empty()) {
            drawn.push((name, to_pictures(&planes, samples[0].dtype())?));
        }
    }
    let Some(count) = drawn.first().map(|(_, pictures)| pictures.len()) else {
        return Err(Error::argument(
            "the pipeline gave no images to draw: an image has layout HW, with any of F, D and C",
        ));
    };
    let rows = (0..count).step_by(COLUMNS).flat_map(|first| {
        drawn.iter().map(move |(_, pictures)| &pictures[first..count.min(first + COLUMNS)])
    });
    contact_sheet::write(&options.sheet, &rows.collect::<Vec<_>>())?;
    let names: Vec<&str> = drawn.iter().map(|(name, _)| *name).collect();
    Ok(format!(
        "wrote {}: {count} samples, in rows of {}\n",
        options.sheet.display(),
        names.join(", ")
    ))
}

/// An image as height, width and channels. Of frames or slices, the middle one stands for all.
fn as_plane(sample: &Tensor) -> Result<Option<ArrayD<f64>>> {
    let layout = sample.layout();
    let layout = match (&*layout, sample.shape()) {
        ("", [_, _]) => "HW",
        ("", [_, _, 1..=4]) => "HWC",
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
    Ok(Some(array.permuted_axes(order)))
}

/// Bytes are shown as they are. Other types are stretched from their least to their greatest value.
fn to_pictures(planes: &[ArrayD<f64>], dtype: DType) -> Result<Vec<Tensor>> {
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
