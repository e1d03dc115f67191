//! Pictures of a failed comparison.

use std::fs::{self, File};
use std::io::{self, BufWriter};
use std::path::Path;

use dali_core::{DType, Tensor};

use crate::check::errors;
use crate::samples::values_of;

/// Writes the three pictures of a sample, and says what became of them.
pub(crate) fn save(folder: &Path, index: usize, actual: &Tensor, expected: &Tensor) -> String {
    let (got, wanted, errors) = (values_of(actual), values_of(expected), errors(actual, expected));
    let value_range = if actual.dtype() == DType::U8 {
        (0.0, 255.0)
    } else {
        finite_range(got.iter().chain(&wanted))
    };
    let error_range = finite_range(errors.iter().chain(&[0.0]));
    let pictures = [
        ("actual", &got, value_range),
        ("expected", &wanted, value_range),
        ("difference", &errors, error_range),
    ];
    let written = fs::create_dir_all(folder).and_then(|()| {
        pictures.into_iter().try_for_each(|(name, values, range)| {
            write(&folder.join(format!("sample-{index}-{name}.png")), actual, values, range)
        })
    });
    match written {
        Ok(()) => format!("see the images in {}", folder.display()),
        Err(error) => format!("cannot write images to {}: {error}", folder.display()),
    }
}

fn finite_range<'a>(values: impl Iterator<Item = &'a f64>) -> (f64, f64) {
    values
        .filter(|value| value.is_finite())
        .fold((f64::MAX, f64::MIN), |(low, high), &value| (low.min(value), high.max(value)))
}

/// Trailing channels are colours if there are three. All axes above the width are stacked.
fn write(path: &Path, like: &Tensor, values: &[f64], (low, high): (f64, f64)) -> io::Result<()> {
    let has_channels =
        like.layout().ends_with('C') || (like.layout().is_empty() && like.rank() > 2);
    let (color, width) = match *like.shape() {
        [.., width, 3] if has_channels => (png::ColorType::Rgb, width),
        [.., width, channels] if has_channels => (png::ColorType::Grayscale, width * channels),
        [.., width] => (png::ColorType::Grayscale, width),
        [] => (png::ColorType::Grayscale, 1),
    };
    let level =
        |&value: &f64| ((value - low) / (high - low).max(f64::MIN_POSITIVE) * 255.0).round() as u8;
    let height = values.len() / color.samples() / width;
    let mut encoder =
        png::Encoder::new(BufWriter::new(File::create(path)?), width as u32, height as u32);
    encoder.set_color(color);
    let mut writer = encoder.write_header()?;
    writer.write_image_data(&values.iter().map(level).collect::<Vec<_>>())?;
    Ok(writer.finish()?)
}
