//! The built-in operators against references, and against each other.

mod audio;
mod boxes;
mod color;
mod convolution;
mod geometry;
mod noise;
mod policies;
mod records;
mod targets;
mod video;

mod cache;
mod control;
mod decoders;
mod fixed_point;
mod formats;
mod fusion;
mod generic;
#[cfg(feature = "gpu-tests")]
mod gpu;
mod jit;
mod lists;
mod math;
mod normalize;
#[cfg(feature = "opencv-tests")]
mod opencv;
mod random;
mod reader;
mod recipes;
mod registry;
mod resize;
mod shapes;

use std::path::{Path, PathBuf};

use dali_ops::ndarray::{ArrayD, Axis};
use dali_ops::prelude::*;
use dali_ops::{Element, with_element};
use dali_test_utils::{BatchCheck, check_batch, random_batch, reference};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

use registry::Use;

/// The random choices of one case of a property test. A failure prints its seed.
struct Case {
    seed: u64,
    random: Xoshiro256PlusPlus,
}

fn cases(count: u64) -> impl Iterator<Item = Case> {
    (0..count).map(|seed| Case { seed, random: Xoshiro256PlusPlus::seed_from_u64(seed) })
}

impl Case {
    fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.random.random_range(..choices.len())]
    }

    fn flip(&mut self) -> bool {
        self.random.random()
    }

    fn list<T>(
        &mut self,
        len: usize,
        mut item: impl FnMut(&mut Xoshiro256PlusPlus) -> T,
    ) -> Vec<T> {
        (0..len).map(|_| item(&mut self.random)).collect()
    }

    fn numeric_type(&mut self) -> DType {
        if self.flip() { DType::U8 } else { self.pick(&DType::ALL[1..]) }
    }

    /// A ragged batch with values from 0 to 127, which every numeric type holds.
    fn images(&mut self, layout: &str, dtype: DType, largest: usize) -> Batch {
        let channels = self.random.random_range(1..=5);
        let largest = if layout.contains('D') { largest.min(7) } else { largest };
        let extent = |name| match name {
            'C' => channels..=channels,
            'F' => 1..=3,
            _ => 1..=largest,
        };
        random_batch(self.seed)
            .samples(2)
            .shape(layout.chars().map(extent))
            .layout(layout)
            .values(0..=127)
            .make_as(dtype)
    }
}

impl Drop for Case {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("in the case with seed {}", self.seed);
        }
    }
}

fn spatial_axes(layout: &str) -> Vec<usize> {
    layout.match_indices(['D', 'H', 'W']).map(|(axis, _)| axis).collect()
}

/// Compares with exact values: integers must be the nearest that the type has, give or take
/// `slack`, and floats within `slack` or their own precision.
fn check_rounded(actual: &Batch, exact: Vec<ArrayD<f64>>, dtype: DType, slack: f64) -> BatchCheck {
    let [low, high] = [f64::MIN, f64::MAX]
        .map(|end| with_element!(dtype, T => Element::to_f64(<T as Element>::from_f64(end))));
    let clamped: Vec<_> =
        exact.into_iter().map(|array| array.mapv(|value| value.clamp(low, high))).collect();
    let check = check_batch(actual, &clamped).dtype(dtype).max_error(if dtype.is_float() {
        slack
    } else {
        0.5 + slack
    });
    if dtype == DType::F16 { check.relative_error(1e-3) } else { check }
}

/// How far past rounding a blur or a resize may be: `usual`, but for the fixed point of bytes.
fn filter_slack(to: DType, usual: f64) -> f64 {
    if to == DType::U8 { 0.1 } else { usual }
}

/// Each sample's slices along its first axis, as one batch.
fn frames(batch: &Batch) -> Batch {
    let arrays: Vec<_> =
        batch.iter().flat_map(|sample| sample.view::<u8>().unwrap().into_outer_iter()).collect();
    Batch::from_arrays(&arrays).unwrap().with_layout(&batch.layout()[1..]).unwrap()
}

fn sample<T: Element>(shape: &[usize], layout: &str, values: &[T]) -> Batch {
    Tensor::new(shape, values).unwrap().with_layout(layout).unwrap().into()
}

fn zeros(shape: &[usize], layout: &str) -> Batch {
    sample(shape, layout, &vec![0u8; shape.iter().product()])
}

fn image_path(name: &str) -> PathBuf {
    Path::new("tests/images").join(name)
}

fn encoded(bytes: &[u8]) -> Batch {
    sample(&[bytes.len()], "", bytes)
}

fn file(name: &str) -> Batch {
    encoded(&std::fs::read(image_path(name)).unwrap())
}

/// The error, if any, of building a pipeline in which `operator` reads one source.
fn build(operator: impl IntoOp) -> Result<Pipeline> {
    let graph = Graph::new();
    graph
        .pipeline(graph.source(ExternalSource::fed("x")).apply(operator.with_all_outputs()))
        .build()
}

#[track_caller]
fn assert_mentions<T>(result: Result<T>, words: &[&str]) -> Error {
    let Err(error) = result else { panic!("expected an error that mentions {words:?}") };
    assert!(
        words.iter().all(|word| error.to_string().contains(word)),
        "{words:?} are not all in: {error}"
    );
    assert_ne!(error.kind(), ErrorKind::Panic, "{error}");
    error
}
