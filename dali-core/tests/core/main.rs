//! The framework, tested with operators of its own.

mod data;
mod executor;
mod files;
mod sources;
mod validation;

use dali_core::*;

declare! {
    /// Adds a number to an `int32` scalar, and refuses 13.
    pub struct Add: Operator("add", inputs: 1..=1) -> Node {
        /// The number.
        amount: Arg<i64> = 1 => Rule::NON_NEGATIVE,
    }
}

impl Operator for Add {
    type Details = i32;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<i32>> {
        match sample.input(0).item::<i32>()? {
            13 => Err(Error::input("13 is unlucky")),
            value => Ok(Plan::new(value + self.amount.get(sample)? as i32).output(
                DType::I32,
                &[],
                Layout::NONE,
            )),
        }
    }

    fn execute(&self, sum: i32, _: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        outputs[0].as_mut_slice()?[0] = sum;
        Ok(())
    }
}

declare! {
    /// Draws an `int32` below a million.
    pub struct Draw: Operator("draw", inputs: 0..=1) -> Node {
        /// The seed.
        seed: Seed,
    }
}

impl Operator for Draw {
    type Details = ();

    fn plan(&self, _: &Sample<'_>) -> Result<Plan<()>> {
        Ok(Plan::new(()).output(DType::I32, &[], Layout::NONE))
    }

    fn execute(&self, (): (), sample: &Sample<'_>, outputs: &mut [TensorMut]) -> Result<()> {
        outputs[0].as_mut_slice()?[0] = sample.random()?.below(1_000_000) as i32;
        Ok(())
    }
}

declare! {
    /// Reverses a batch.
    pub struct Reverse: BatchOperator("reverse", inputs: 1..=1) -> Node {}
}

impl BatchOperator for Reverse {
    fn execute(&self, batch: &WholeBatch<'_>) -> Result<Vec<Batch>> {
        Ok(vec![Batch::new(batch.inputs()[0].iter().rev().cloned())?])
    }
}

fn numbers(graph: &Graph, count: i32) -> Node {
    graph.source(ExternalSource::from_samples((0..count).map(Tensor::scalar)))
}

fn batch(values: &[i32]) -> Batch {
    Batch::from_scalars(values.iter().copied()).unwrap()
}

fn next(pipeline: &mut Pipeline<Node>) -> Vec<i32> {
    pipeline.run().unwrap().unwrap().to_scalars().unwrap()
}

fn epoch(pipeline: &mut Pipeline<Node>) -> Vec<Vec<i32>> {
    pipeline.epoch().map(|batch| batch.unwrap().to_scalars().unwrap()).collect()
}

#[track_caller]
fn assert_mentions<T>(result: Result<T>, words: &[&str]) -> Error {
    let Err(error) = result else { panic!("expected an error that mentions {words:?}") };
    assert!(
        words.iter().all(|word| error.to_string().contains(word)),
        "{words:?} are not all in: {error}"
    );
    error
}
