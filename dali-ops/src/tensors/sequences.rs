use dali_core::__internal::{Analysis, Facts, Planner, Viewing};
use dali_core::{
    Arg, Error, GpuBatch, GpuOperator, Layout, Node, Operator, Plan, Queue, Result, Rule, Sample,
    Tensor, TensorMut, declare,
};

declare! {
    /// Takes frames of a sequence, each as an output of its own. It copies nothing.
    ///
    /// In Rust, take several with `with_outputs::<N>()`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let [last, first] = ElementExtract::new().element_map([2, 0]).with_outputs().run(&[7u8, 8, 9])?;
    /// assert_eq!((last[0].item::<u8>()?, first[0].item::<u8>()?), (9, 7));
    /// # Ok::<(), Error>(())
    /// ```
    pub struct ElementExtract: Operator("element_extract", inputs: 1..=1) -> Node {
        /// The frames. Required.
        element_map: Option<Vec<i64>> => Rule::NON_NEGATIVE,
    }
}

impl Planner for ElementExtract {
    type Execution = Viewing;

    fn check(&self) -> Result<()> {
        let is_given = self.element_map.as_ref().is_some_and(|frames| !frames.is_empty());
        is_given.then_some(()).ok_or_else(|| Error::argument("`element_map` is required"))
    }

    fn output_count(&self) -> usize {
        self.element_map.as_ref().map_or(1, |frames| frames.len().max(1))
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<()>> {
        let input = sample.input(0);
        let frames = frames(input, "element_map", self.element_map.as_deref().unwrap_or_default())?;
        let (shape, layout) =
            (&input.shape()[1..], Layout::new(input.layout().get(1..).unwrap_or_default())?);
        let len = shape.iter().product::<usize>() * input.dtype().size();
        Ok(frames.into_iter().fold(Plan::new(()), |plan, frame| {
            plan.view(input.dtype(), shape, layout, frame * len)
        }))
    }
}

declare! {
    /// Reorders, repeats or drops the frames of a sequence: output frame `i` is `new_order[i]`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let picked = SequenceRearrange::new().new_order([2, 2, 0]).run(&[7u8, 8, 9])?;
    /// assert_eq!(picked[0].as_slice::<u8>()?, [9, 9, 7]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct SequenceRearrange: Operator("sequence_rearrange", inputs: 1..=1) -> Node {
        /// The frames. Required.
        new_order: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
    }
}

impl Operator for SequenceRearrange {
    type Details = Vec<usize>;

    fn check(&self) -> Result<()> {
        self.new_order
            .is_set()
            .then_some(())
            .ok_or_else(|| Error::argument("`new_order` is required"))
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<usize>>> {
        let input = sample.input(0);
        let order = frames(input, "new_order", &self.new_order.get(sample)?)?;
        let shape = [&[order.len()], &input.shape()[1..]].concat();
        Ok(Plan::new(order).output(input.dtype(), &shape, input.layout()))
    }

    fn execute(
        &self,
        order: Vec<usize>,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let (input, output) = (sample.input(0).bytes()?, outputs[0].bytes_mut());
        let len = output.len() / order.len().max(1);
        output
            .chunks_exact_mut(len.max(1))
            .zip(order)
            .for_each(|(to, frame)| to.copy_from_slice(&input[frame * len..][..len]));
        Ok(())
    }
}

impl GpuOperator for SequenceRearrange {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Vec<usize>>) -> Result<()> {
        dali_kernels::tensors::copy::pick_frames(
            queue,
            &batch.details,
            &batch.inputs[0],
            &batch.outputs[0],
        )
    }
}

impl Analysis for SequenceRearrange {
    const FACTS: Facts = Facts::KEEPS_TYPE;
}

fn frames(input: &Tensor, name: &str, wanted: &[i64]) -> Result<Vec<usize>> {
    let layout = input.layout();
    let Some(&count) =
        input.shape().first().filter(|_| layout.is_empty() || layout.starts_with('F'))
    else {
        return Err(Error::input(format!(
            "expected a sequence, with frames first, but the sample is {:?} {layout}",
            input.shape()
        )));
    };
    match wanted.iter().find(|&&frame| frame as usize >= count) {
        Some(frame) => Err(Error::argument(format!(
            "`{name}` has {frame}, but the sequence has {count} frames"
        ))),
        None => Ok(wanted.iter().map(|&frame| frame as usize).collect()),
    }
}
