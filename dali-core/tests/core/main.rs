//! The framework, tested with operators of its own.

mod checkpoints;
mod data;
mod epochs;
mod executor;
mod files;
mod in_flight;
mod inspection;
mod layers;
mod panics;
mod ranks;
mod skipping;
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

declare! {
    /// Reads the numbers from 0, whose class is whether they are below 10.
    pub struct Count: Reader("count", inputs: 0..=0) -> Node {
        /// How many.
        len: i64 = 10,
        /// Those that cannot be read.
        bad: Option<Vec<i64>>,
    } with sampling_arguments
}

impl Reader for Count {
    fn sampling(&self) -> Sampling {
        self.declared_sampling()
    }

    fn open(&self) -> Result<Box<dyn Dataset>> {
        Ok(Box::new(self.clone()))
    }
}

impl Dataset for Count {
    fn sample_count(&self) -> usize {
        self.len as usize
    }

    fn path(&self, index: usize) -> Option<std::path::PathBuf> {
        Some(index.to_string().into())
    }

    fn read(&self, index: usize, _: &Sample<'_>) -> Result<Vec<Tensor>> {
        let is_bad = self.bad.iter().flatten().any(|&bad| bad == index as i64);
        if is_bad {
            Err(Error::input("unreadable"))
        } else {
            Ok(vec![Tensor::scalar(index as i32)])
        }
    }

    fn class(&self, index: usize) -> Option<i64> {
        Some((index < 10).into())
    }
}

fn counting(reader: Count) -> PipelineBuilder<Node> {
    let graph = Graph::new();
    graph.pipeline(graph.source(reader)).on_skip(|_| {})
}

/// Seeded choices for one case of a property test.
struct Case(rand::rngs::Xoshiro256PlusPlus);

fn cases(count: u64) -> impl Iterator<Item = Case> {
    (0..count).map(|seed| Case(rand::SeedableRng::seed_from_u64(seed)))
}

impl Case {
    fn within(&mut self, range: std::ops::RangeInclusive<usize>) -> usize {
        rand::RngExt::random_range(&mut self.0, range)
    }

    fn flip(&mut self) -> bool {
        self.within(0..=1) == 1
    }

    fn policy(&mut self) -> LastBatch {
        [LastBatch::Partial, LastBatch::Drop, LastBatch::Pad][self.within(0..=2)]
    }

    /// Up to half of the numbers below `len`, or none.
    fn bad(&mut self, len: usize) -> Vec<i64> {
        let one_in = self.within(2..=20);
        (0..len as i64).filter(|_| self.within(1..=one_in) == 1).collect()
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
