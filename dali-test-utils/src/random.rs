//! Seeded batches of random shapes and values.

use std::ops::RangeInclusive;

use dali_core::{Batch, DType, Element, Tensor, with_element};
use rand::rngs::Xoshiro256PlusPlus;
use rand::{RngExt, SeedableRng};

/// Starts a batch of random shapes and values that depend on `seed` alone.
pub fn random_batch(seed: u64) -> RandomBatch {
    RandomBatch {
        seed,
        samples: 4,
        shape: vec![1..=32, 1..=32, 3..=3],
        layout: String::new(),
        values: None,
    }
}

/// The description of a random batch. See [`random_batch`].
#[derive(Clone, Debug)]
#[must_use]
pub struct RandomBatch {
    seed: u64,
    samples: usize,
    shape: Vec<RangeInclusive<usize>>,
    layout: String,
    values: Option<RangeInclusive<f64>>,
}

impl RandomBatch {
    /// The number of samples. Default: 4.
    pub fn samples(mut self, samples: usize) -> Self {
        self.samples = samples;
        self
    }

    /// The range of each axis's extent. Default: `[1..=32, 1..=32, 3..=3]`.
    pub fn shape(mut self, extents: impl IntoIterator<Item = RangeInclusive<usize>>) -> Self {
        self.shape = extents.into_iter().collect();
        self
    }

    /// The layout. Default: none.
    pub fn layout(mut self, layout: &str) -> Self {
        self.layout = layout.into();
        self
    }

    /// The range of the values. Default: 0 to 1 for floats and bool, and for integers all that the
    /// type holds.
    pub fn values<T: Into<f64>>(mut self, range: RangeInclusive<T>) -> Self {
        let (low, high) = range.into_inner();
        self.values = Some(low.into()..=high.into());
        self
    }

    /// Makes the batch with elements of type `T`.
    ///
    /// # Panics
    /// If a range is empty, there are no samples, or the layout does not fit the shape.
    #[track_caller]
    pub fn make<T: Element>(&self) -> Batch {
        let whole_type = match T::DTYPE {
            dtype if dtype.is_float() || dtype == DType::Bool => 0.0..=1.0,
            _ => T::from_f64(f64::MIN).to_f64()..=T::from_f64(f64::MAX).to_f64(),
        };
        let (low, high) = self.values.clone().unwrap_or(whole_type).into_inner();
        assert!(low <= high, "the range of values is empty");
        let mut random = Xoshiro256PlusPlus::seed_from_u64(self.seed);
        // All shapes come first, so that they do not depend on the type.
        let mut shape =
            |_| self.shape.iter().map(|extent| random.random_range(extent.clone())).collect();
        let shapes: Vec<Vec<usize>> = (0..self.samples).map(&mut shape).collect();
        let mut value = |_| match random.random::<f64>() {
            unit if T::DTYPE.is_float() => T::from_f64(low + unit * (high - low)),
            unit => T::from_f64((low + unit * (high - low + 1.0)).floor()),
        };
        let sample = |shape: &Vec<usize>| {
            Tensor::new(shape, &(0..shape.iter().product()).map(&mut value).collect::<Vec<T>>())
        };
        let samples: dali_core::Result<Vec<Tensor>> = shapes.iter().map(sample).collect();
        samples
            .and_then(Batch::new)
            .and_then(|batch| batch.with_layout(&self.layout))
            .expect("cannot make the batch")
    }

    /// As [`make`](Self::make), for a type chosen at run time.
    #[track_caller]
    pub fn make_as(&self, dtype: DType) -> Batch {
        with_element!(dtype, T => self.make::<T>())
    }
}
