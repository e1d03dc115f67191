use dali_core::__internal::OnGpu;
use dali_core::{Batch, BatchOperator, Node, Result, Seed, WholeBatch, declare};

declare! {
    /// Draws an order of the batch for `permute_batch`: one `int32` index for each sample.
    ///
    /// With an input, it orders the samples that have that. In a branch, Rust and Python give it one, so
    /// that it orders the samples of the branch.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let order = BatchPermutation::new().no_fixed_points(true).generate(&mut Generator::new(7), 2)?;
    /// assert_eq!(order.to_scalars::<i32>()?, [1, 0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct BatchPermutation: BatchOperator("batch_permutation", inputs: 0..=1) -> Node {
        /// Draws each index on its own, so that some repeat and some are missing.
        allow_repetitions: bool = false,
        /// Gives no sample its own index, unless it is alone in its batch.
        no_fixed_points: bool = false,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

impl BatchOperator for BatchPermutation {
    fn on_gpu(&self) -> OnGpu {
        OnGpu::Uploads
    }

    fn execute(&self, batch: &WholeBatch<'_>) -> Result<Vec<Batch>> {
        let (size, mut random) = (batch.size(), batch.random()?);
        let must_move = self.no_fixed_points && size > 1;
        let mut order: Vec<usize> = (0..size).collect();
        if self.allow_repetitions {
            let least_shift = usize::from(must_move);
            order.iter_mut().for_each(|index| {
                *index = (*index + least_shift + random.below(size - least_shift)) % size
            });
        } else {
            // At least a third of all orders have no fixed point, so this takes few rounds.
            random.shuffle(&mut order);
            while must_move && order.iter().enumerate().any(|(place, &index)| place == index) {
                random.shuffle(&mut order);
            }
        }
        Ok(vec![Batch::from_scalars(order.into_iter().map(|index| index as i32))?])
    }
}
