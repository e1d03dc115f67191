//! Comparing a batch with what it should be.

use std::fmt;
use std::path::PathBuf;

use dali_core::{DType, Tensor, with_element};

use crate::samples::values_of;
use crate::{Samples, images};

/// Starts a comparison of `actual` with `expected`. End it with [`assert`](BatchCheck::assert) or
/// [`result`](BatchCheck::result).
///
/// The number of samples, their shapes and their types must agree. With no tolerance, so must the
/// values. NaN matches NaN and nothing else, and an infinity only itself, whatever the tolerance.
pub fn check_batch(
    actual: &(impl Samples + ?Sized),
    expected: &(impl Samples + ?Sized),
) -> BatchCheck {
    let (actual, expected) = (actual.to_tensors(), expected.to_tensors());
    BatchCheck {
        actual,
        expected,
        max: None,
        mean: None,
        relative: 0.0,
        dtype: None,
        layout: None,
        image_folder: None,
    }
}

/// A comparison of two batches. See [`check_batch`].
#[must_use = "nothing is checked until `assert` or `result` is called"]
pub struct BatchCheck {
    actual: dali_core::Result<Vec<Tensor>>,
    expected: dali_core::Result<Vec<Tensor>>,
    max: Option<f64>,
    mean: Option<f64>,
    relative: f64,
    dtype: Option<DType>,
    layout: Option<String>,
    image_folder: Option<PathBuf>,
}

/// Why a check failed.
#[derive(Clone, PartialEq, Eq)]
pub struct Mismatch(pub(crate) String);

impl BatchCheck {
    /// Allows each element to be off by this much.
    pub fn max_error(mut self, error: impl Into<f64>) -> Self {
        self.max = Some(error.into());
        self
    }

    /// Bounds the mean absolute error of each sample. On its own, it lets single elements be off by
    /// any finite amount.
    pub fn mean_error(mut self, error: impl Into<f64>) -> Self {
        self.mean = Some(error.into());
        self
    }

    /// Also allows each element to be off by this share of the larger of the two values.
    pub fn relative_error(mut self, share: f64) -> Self {
        self.relative = share;
        self
    }

    /// Requires this layout of the actual samples. An empty one requires that they have none.
    pub fn layout(mut self, layout: &str) -> Self {
        self.layout = Some(layout.into());
        self
    }

    /// Requires this type of the actual samples, in place of the expected samples' type. That lets
    /// a reference stay in `f64`.
    pub fn dtype(mut self, dtype: DType) -> Self {
        self.dtype = Some(dtype);
        self
    }

    /// When values differ, writes the sample's `actual`, `expected` and `difference` as PNG files
    /// into `folder`.
    pub fn save_images(mut self, folder: impl Into<PathBuf>) -> Self {
        self.image_folder = Some(folder.into());
        self
    }

    /// Panics with the first mismatch.
    #[track_caller]
    pub fn assert(self) {
        if let Err(mismatch) = self.result() {
            panic!("{mismatch}");
        }
    }

    /// The first mismatch, if there is one.
    pub fn result(self) -> Result<(), Mismatch> {
        let (actual, expected) = (self.actual.clone()?, self.expected.clone()?);
        if self
            .max
            .into_iter()
            .chain(self.mean)
            .chain([self.relative])
            .any(|bound| bound.is_nan() || bound < 0.0)
        {
            return Err(Mismatch("a tolerance must be 0 or more".into()));
        }
        if actual.len() != expected.len() {
            return Err(Mismatch(format!(
                "got {} samples, expected {}",
                actual.len(),
                expected.len()
            )));
        }
        if actual.is_empty() {
            return Err(Mismatch("there are no samples to compare".into()));
        }
        for (index, (actual, expected)) in actual.iter().zip(&expected).enumerate() {
            let with_images = |cause| match &self.image_folder {
                Some(folder) => {
                    format!("{cause}; {}", images::save(folder, index, actual, expected))
                }
                None => cause,
            };
            let verdict = self
                .check_kind(actual, expected)
                .and_then(|()| self.check_values(actual, expected).map_err(with_images));
            let file = actual
                .origin()
                .path()
                .map(|path| format!(" ({})", path.display()))
                .unwrap_or_default();
            verdict.map_err(|cause| Mismatch(format!("sample {index}{file}: {cause}")))?;
        }
        Ok(())
    }

    fn check_kind(&self, actual: &Tensor, expected: &Tensor) -> Result<(), String> {
        let dtype = self.dtype.unwrap_or(expected.dtype());
        match &self.layout {
            _ if actual.dtype() != dtype => {
                Err(format!("got type {}, expected {dtype}", actual.dtype()))
            }
            _ if actual.shape() != expected.shape() => {
                Err(format!("got shape {:?}, expected {:?}", actual.shape(), expected.shape()))
            }
            Some(layout) if **layout != *actual.layout() => {
                Err(format!("got layout {:?}, expected {layout:?}", actual.layout()))
            }
            _ => Ok(()),
        }
    }

    fn check_values(&self, actual: &Tensor, expected: &Tensor) -> Result<(), String> {
        let errors = errors(actual, expected);
        let max = self.max.unwrap_or(if self.mean.is_some() && self.relative == 0.0 {
            f64::MAX
        } else {
            0.0
        });
        let (got, wanted) = (values_of(actual), values_of(expected));
        let is_near = |at: usize| {
            self.relative > 0.0
                && approx::relative_eq!(
                    got[at],
                    wanted[at],
                    epsilon = 0.0,
                    max_relative = self.relative
                )
        };
        let past: Vec<usize> = (0..errors.len())
            .filter(|&at| errors[at] > max.min(f64::MAX) && !is_near(at))
            .collect();
        let worst = |places: &mut dyn DoubleEndedIterator<Item = usize>| {
            let at = places.rev().max_by(|&a, &b| errors[a].total_cmp(&errors[b])).unwrap_or(0);
            format!(
                "at {:?}, got {}, expected {}",
                coordinates(at, actual.shape()),
                show(actual, at),
                show(expected, at)
            )
        };
        if !past.is_empty() {
            let fault = if max == 0.0 || max == f64::MAX {
                "differ".into()
            } else {
                format!("are off by more than {max}")
            };
            return Err(format!(
                "{}; {} of {} elements {fault}",
                worst(&mut past.iter().copied()),
                past.len(),
                errors.len()
            ));
        }
        let mean = errors.iter().sum::<f64>() / errors.len().max(1) as f64;
        match self.mean {
            Some(bound) if mean > bound => Err(format!(
                "the mean error, {mean}, is over {bound}; {}",
                worst(&mut (0..errors.len()))
            )),
            _ => Ok(()),
        }
    }
}

/// The absolute error of each element: infinite where only one side is NaN.
pub(crate) fn errors(actual: &Tensor, expected: &Tensor) -> Vec<f64> {
    if let (Some(actual), Some(expected)) = (integers(actual), integers(expected)) {
        return actual
            .iter()
            .zip(expected)
            .map(|(actual, expected)| actual.abs_diff(expected) as f64)
            .collect();
    }
    let error = |(actual, expected): (f64, f64)| match (actual - expected).abs() {
        _ if actual == expected || (actual.is_nan() && expected.is_nan()) => 0.0,
        error if error.is_nan() => f64::INFINITY,
        error => error,
    };
    values_of(actual).into_iter().zip(values_of(expected)).map(error).collect()
}

/// Exact values: `f64` would merge neighbouring 64-bit integers.
fn integers(tensor: &Tensor) -> Option<Vec<i128>> {
    match tensor.dtype() {
        DType::I64 => {
            Some(tensor.as_slice::<i64>().ok()?.iter().map(|&value| value.into()).collect())
        }
        DType::U64 => {
            Some(tensor.as_slice::<u64>().ok()?.iter().map(|&value| value.into()).collect())
        }
        dtype => (!dtype.is_float())
            .then(|| values_of(tensor).into_iter().map(|value| value as i128).collect()),
    }
}

fn show(tensor: &Tensor, at: usize) -> String {
    with_element!(tensor.dtype(), T => tensor.as_slice::<T>().map_or_else(|error| error.to_string(), |values| format!("{:?}", values[at])))
}

fn coordinates(mut at: usize, shape: &[usize]) -> Vec<usize> {
    let mut coordinates = shape.to_vec();
    for coordinate in coordinates.iter_mut().rev() {
        (*coordinate, at) = (at % *coordinate, at / *coordinate);
    }
    coordinates
}

impl From<dali_core::Error> for Mismatch {
    fn from(error: dali_core::Error) -> Self {
        Self(error.to_string())
    }
}

impl fmt::Display for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl fmt::Debug for Mismatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for Mismatch {}
