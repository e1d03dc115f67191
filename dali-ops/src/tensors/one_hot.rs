use dali_core::__internal::{Analysis, Facts};
use dali_core::{
    DType, Error, GpuBatch, GpuOperator, Layout, Node, Operator, Plan, Queue, Result, Rule, Sample,
    Tensor, TensorMut, declare,
};
use dali_kernels::tensors::one_hot::{self, BadLabel};
use smallvec::SmallVec;

use super::{layout_with_new_axis, resolve_axis};

declare! {
    /// Encodes class labels along a new axis.
    ///
    /// A label that is not a whole number from 0 to `num_classes - 1` is an error. With the default
    /// `axis`, a batch in which every sample has one element, such as a reader's labels, counts as
    /// scalars, and each output has the shape `[num_classes]`.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let targets = OneHot::new().num_classes(3).run(&Batch::from_scalars([2, 0])?)?;
    /// assert_eq!(targets[0].as_slice::<f32>()?, [0.0, 0.0, 1.0]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct OneHot: Operator("one_hot", inputs: 1..=1) -> Node {
        /// The number of classes. Required.
        num_classes: Option<i64> => Rule::POSITIVE,
        /// The new axis's place in the output, counted from the end if negative.
        axis: i64 = -1,
        /// The new axis's name. Without one, the output has no layout.
        axis_name: Option<char>,
        /// The output's type.
        dtype: DType = DType::F32,
        /// The value at the label's class. An integer type drops its fraction.
        on_value: f32 = 1.0 => Rule::ANY,
        /// The value at the other classes. An integer type drops its fraction.
        off_value: f32 = 0.0 => Rule::ANY,
        /// A label that turns no class on, such as 255 in a segmentation mask.
        ignore_index: Option<i64>,
    }
}

impl OneHot {
    fn classes(&self) -> Result<usize> {
        self.num_classes
            .map(|count| count as usize)
            .ok_or_else(|| Error::argument("`num_classes` is required"))
    }

    fn stored(&self, value: f32) -> f64 {
        match self.dtype {
            DType::Bool => f64::from(value != 0.0),
            dtype if dtype.is_float() => value.into(),
            _ => value.trunc().into(),
        }
    }

    fn refuse(BadLabel { index, value }: BadLabel, labels: usize, classes: usize) -> Error {
        let label = if f64::from(value as f32) == value {
            (value as f32).to_string()
        } else {
            value.to_string()
        };
        let place = if labels > 1 { format!(" at element {index}") } else { String::new() };
        Error::input(format!(
            "label {label}{place} is not a class: `num_classes` is {classes}, so labels are whole numbers from 0 to {}; \
             `ignore_index` allows one other",
            classes - 1
        ))
    }
}

impl Operator for OneHot {
    type Details = one_hot::OneHot;

    fn check(&self) -> Result<()> {
        if let Some(value) = [self.on_value, self.off_value]
            .into_iter()
            .find(|value| !value.is_finite() && !self.dtype.is_float())
        {
            return Err(Error::argument(format!(
                "`on_value` and `off_value` must fit {}, but one is {value}",
                self.dtype
            )));
        }
        self.classes().map(drop)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Self::Details>> {
        let (input, classes) = (sample.input(0), self.classes()?);
        let scalar = self.axis == -1 && input.len() == 1 && sample.input_is_uniform();
        let (shape, layout) =
            if scalar { (&[][..], Layout::NONE) } else { (input.shape(), input.layout()) };
        let axis = resolve_axis(self.axis, shape.len() + 1, shape.len())?;
        let layout = layout_with_new_axis(layout, shape.len(), axis, self.axis_name)?;
        let (on, off) = (self.stored(self.on_value), self.stored(self.off_value));
        let encoding = one_hot::OneHot {
            classes,
            inner: shape[axis..].iter().product(),
            on,
            off,
            ignored: self.ignore_index,
        };
        let mut shape = SmallVec::<[usize; 5]>::from_slice(shape);
        shape.insert(axis, classes);
        Ok(Plan::new(encoding).output(self.dtype, &shape, layout))
    }

    fn execute(
        &self,
        encoding: Self::Details,
        sample: &Sample<'_>,
        outputs: &mut [TensorMut],
    ) -> Result<()> {
        let labels = sample.input(0);
        encoding
            .run(labels.try_into()?, (&mut outputs[0]).into())
            .map_err(|bad| Self::refuse(bad, labels.len(), encoding.classes))
    }
}

impl GpuOperator for OneHot {
    fn launch(&self, queue: &mut Queue, batch: GpuBatch<'_, Self::Details>) -> Result<()> {
        let classes = self.classes()?;
        let refuse = move |bad, labels: &Tensor| Self::refuse(bad, labels.len(), classes);
        one_hot::launch(queue, &batch.details, &batch.inputs[0], &batch.outputs[0], refuse)
    }
}

impl Analysis for OneHot {
    fn facts(&self) -> Facts {
        let needs_whole_input = self.axis == -1;
        Facts { needs_whole_input, ..Facts::NONE }
    }
}
