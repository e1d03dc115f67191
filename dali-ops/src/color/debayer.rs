use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    Arg, DType, Error, GpuBatch, GpuOperator, Layout, Node, Operator, Plan, Queue, Result, Rule,
    Sample, TensorMut, choices, declare,
};
use dali_kernels::color::debayer;

choices! {
    /// How the missing colours of a mosaic are found. The results are OpenCV's.
    pub enum DebayerAlgorithm {
        /// The mean of the nearest sensors of each colour.
        Bilinear = "bilinear_ocv",
        /// The same, but green is taken along edges and not across them.
        EdgeAware = "edgeaware_ocv",
        /// One channel: the luma of `Bilinear`.
        Gray = "gray_ocv",
    }
}

declare! {
    /// Makes RGB from a sensor's Bayer mosaic of `uint8` or `uint16`, in layout `HW`, `FHW`, or those
    /// with one channel. The output is `HWC` or `FHWC`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let mosaic = Batch::from(Tensor::new(&[2, 2], &[10u8, 20, 20, 30])?);
    /// assert_eq!(Debayer::new().blue_position([0, 0]).run(&mosaic)?[0].bytes()?[..3], [10, 20, 30]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Debayer: Operator("debayer", inputs: 1..=1) -> Node {
        /// The `[row, column]` of blue in the 2x2 tile that starts at the second row and column, by
        /// which OpenCV names patterns. That is also the place of red in the first tile. Required.
        blue_position: Arg<Vec<i64>> => Rule::UNIT,
        /// How the missing colours are found.
        algorithm: DebayerAlgorithm = DebayerAlgorithm::Bilinear,
    }
}

impl Operator for Debayer {
    type Details = debayer::Debayer;

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Self::Details>> {
        let (input, is_gray) = (sample.input(0), self.algorithm == DebayerAlgorithm::Gray);
        let (planes, layout) = match (&*input.layout(), input.shape()) {
            ("" | "HW", planes @ [_, _]) | ("" | "HWC", [planes @ .., 1]) if planes.len() == 2 => {
                (planes, "HWC")
            }
            ("FHW", planes) | ("FHWC", [planes @ .., 1]) => (planes, "FHWC"),
            _ => (&[][..], ""),
        };
        let (&[.., height @ (2..), width @ (2..)], DType::U8 | DType::U16) =
            (planes, input.dtype())
        else {
            return Err(Error::input(format!(
                "expected a mosaic of uint8 or uint16 with one channel and at least 2x2 pixels, but the sample is {}{:?}",
                input.dtype(),
                input.shape()
            )));
        };
        let [row, column] = self.blue_position.get(sample)?[..] else {
            return Err(Error::argument("`blue_position` must have two values"));
        };
        let (size, red) = ([height, width], [row == 1, column == 1]);
        let follows_edges = self.algorithm == DebayerAlgorithm::EdgeAware;
        let shape = [planes, &[if is_gray { 1 } else { 3 }]].concat();
        let plan = Plan::new(debayer::Debayer { size, red, follows_edges, is_gray });
        Ok(plan.output(input.dtype(), &shape, Layout::new(layout)?))
    }

    fn execute(
        &self,
        it: Self::Details,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        it.run(sample.input(0).try_into()?, (&mut outputs[0]).into());
        Ok(())
    }
}

impl GpuOperator for Debayer {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Self::Details>) -> Result<()> {
        debayer::Debayer::launch(queue, &batch.details, &batch.inputs[0], &batch.outputs[0])
    }
}

impl Analysis for Debayer {
    const FACTS: Facts = Facts::KEEPS_TYPE;
}
