use dali_core::__internal::OnGpu;
use dali_core::{Arg, Batch, BatchOperator, Error, Node, Result, Rule, WholeBatch, declare};

declare! {
    /// Reorders the samples of a batch: output `i` is input `indices[i]`. Indices may repeat.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let picked = PermuteBatch::new().indices([2, 0, 0]).run(&Batch::from_scalars([10, 20, 30])?)?;
    /// assert_eq!(picked.to_scalars::<i32>()?, [30, 10, 10]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct PermuteBatch: BatchOperator("permute_batch", inputs: 1..=1) -> Node {
        /// A list as long as the batch, or one index for each sample, such as the output of
        /// `batch_permutation`. Required.
        indices: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
    }
}

impl BatchOperator for PermuteBatch {
    fn check(&self) -> Result<()> {
        if self.indices.is_set() { Ok(()) } else { Err(Error::argument("`indices` is required")) }
    }

    fn on_gpu(&self) -> OnGpu {
        OnGpu::Runs
    }

    fn reorders(&self) -> bool {
        true
    }

    fn execute(&self, batch: &WholeBatch<'_>) -> Result<Vec<Batch>> {
        let (input, size) = (&batch.inputs()[0], batch.size());
        let lists = self.indices.per_sample(batch)?;
        if let Some((sample, list)) =
            lists.iter().flatten().enumerate().find(|(_, list)| list.len() != 1)
        {
            let message =
                format!("`indices` takes one value for each sample, but has {}", list.len());
            return Err(Error::argument(message).at_sample(sample));
        }
        let indices = lists
            .map(|lists| lists.concat())
            .or_else(|| self.indices.constant().cloned())
            .unwrap_or_default();
        if indices.len() != size {
            return Err(Error::argument(format!(
                "`indices` has {} values, but the batch has {size} samples",
                indices.len()
            )));
        }
        let pick = |(sample, &index): (usize, &i64)| {
            let outside = || {
                Error::argument(format!("`indices` has {index}, but the batch has {size} samples"))
                    .at_sample(sample)
            };
            input.get(index as usize).cloned().ok_or_else(outside)
        };
        Ok(vec![Batch::new(indices.iter().enumerate().map(pick).collect::<Result<Vec<_>>>()?)?])
    }
}
