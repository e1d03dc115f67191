use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, DType, Error, GpuBatch, GpuOperator, Node, Operator, Plan, Queue, Result, Rule, Sample,
    Seed, TensorMut, declare,
};
use dali_kernels::Cpu;
use dali_kernels::color::{Matrix, PixelMap, Step};
use dali_kernels::geometry::window::{self, Assembly};

use crate::geometry::axes::SpatialAxes;

declare! {
    /// Puts the channels of an image into a random order, or into a given one.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[1, 1, 3], &[10u8, 20, 30])?);
    /// assert_eq!(ChannelShuffle::new().order([2, 0, 1]).run(&image)?[0].as_slice::<u8>()?, [30, 10, 20]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct ChannelShuffle: Operator("channel_shuffle", inputs: 1..=1) -> Node {
        /// The input's channel for each of the output's. If absent, it is drawn.
        order: Arg<Vec<i64>> => Rule::NON_NEGATIVE,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

impl Operator for ChannelShuffle {
    /// The copies, and for three channels of bytes a faster way on the CPU.
    type Details = (Assembly, Option<Matrix>);

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Self::Details>> {
        let (input, shape) = (sample.input(0), sample.input(0).shape());
        let layout = SpatialAxes::of_image(input)?.layout;
        let axis = layout
            .find('C')
            .ok_or_else(|| Error::input(format!("layout {layout} has no channels")))?;
        let channels = shape[axis];
        sample.limits().sample_bytes(DType::U64, &[channels, 32])?;
        let mut order = Vec::from_iter(0..channels);
        match self.order.optional(sample)? {
            None => sample.random()?.shuffle(&mut order),
            Some(given)
                if given.len() == channels && given.iter().all(|&it| it < channels as i64) =>
            {
                order = given.into_iter().map(|channel| channel as usize).collect();
            }
            Some(given) => {
                return Err(Error::argument(format!(
                    "`order` must list {channels} of the channels, from 0, but is {given:?}"
                )));
            }
        }
        let mut assembly = Assembly::new(shape);
        for (place, &source) in order.iter().enumerate() {
            let (mut from, mut to) = (assembly.whole(), assembly.whole());
            (from[axis], to[axis]) = (source..source + 1, place..place + 1);
            assembly.copy(0, shape, &from, &to);
        }
        let is_rgb = input.dtype() == DType::U8 && channels == 3 && axis + 1 == shape.len();
        let row = |row: usize| std::array::from_fn(|column| f64::from(column == order[row]));
        let matrix = is_rgb.then(|| Matrix::new(3, 3, std::array::from_fn(row)));
        Ok(Plan::new((assembly, matrix)).output(input.dtype(), shape, input.layout()))
    }

    fn execute(
        &self,
        (assembly, matrix): Self::Details,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let (cpu, input) = (Cpu::new(sample.limits())?, sample.input(0).try_into()?);
        let Some(matrix) = matrix else {
            return assembly.run(&cpu, &[input], (&mut outputs[0]).into());
        };
        Step { map: PixelMap::Matrix(matrix), dtype: DType::U8 }.run(
            cpu.isa,
            input,
            (&mut outputs[0]).into(),
        );
        Ok(())
    }
}

impl GpuOperator for ChannelShuffle {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Self::Details>) -> Result<()> {
        let (plans, input) =
            (Vec::from_iter(batch.details.iter().map(|it| &it.0)), &batch.inputs[0]);
        window::launch(queue, &plans, &|index, _| &input[index], &batch.outputs[0])
    }
}

impl Analysis for ChannelShuffle {
    const FACTS: Facts = Facts::KEEPS_TYPE;
}
