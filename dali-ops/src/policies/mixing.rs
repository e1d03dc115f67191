use dali_core::__internal::{Analysis, OnGpu};
use dali_core::{
    Batch, BatchOperator, DType, Error, GpuOperator, Node, Random, Result, Rule, Seed, Tensor,
    WholeBatch, declare,
};

use super::mixers::{Blend, Cut};
use crate::color::flat_grid;
use crate::random::gamma;
use crate::{Cast, OneHot};

declare! {
    /// MixUp, as in torchvision: blends each sample and its label with those before it in the batch.
    ///
    /// The inputs are samples of one shape, and their labels: classes with `num_classes`, or soft
    /// labels. The outputs are the samples, in their type, and soft labels. A sample's own share is
    /// drawn once for the batch, from Beta(`alpha`, `alpha`).
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let (samples, labels) = (Batch::from_scalars([1f32, 0.0])?, Batch::from_scalars([2, 0])?);
    /// let [mixed, soft] = MixUp::new().num_classes(3).run_with(&mut Generator::new(7), [&samples, &labels])?;
    /// assert_eq!(soft[0].as_slice::<f32>()?[2], mixed[0].item::<f32>()?);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct MixUp: BatchOperator("mixup", inputs: 2..=2) -> [Node; 2] {
        /// The parameter of the Beta distribution. Small values mostly keep one of the two samples.
        alpha: f32 = 1.0 => Rule::POSITIVE,
        /// The number of classes. Required unless the labels are soft.
        num_classes: Option<i64> => Rule::POSITIVE,
        /// The probability that a batch is mixed at all. Its labels are soft either way.
        probability: f32 = 1.0 => Rule::UNIT,
        /// The share of a class's label that is spread over all classes.
        label_smoothing: f32 = 0.0 => Rule::UNIT,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

declare! {
    /// CutMix, as in torchvision: each image takes a rectangle from the one before it in the batch.
    ///
    /// Inputs and outputs are those of `mixup`. The rectangle is drawn once for the batch, and is cut
    /// off at the image's edge. The labels mix by the area that remains.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let images = Batch::new([Tensor::new(&[8, 8], &[1u8; 64])?, Tensor::new(&[8, 8], &[0u8; 64])?])?;
    /// let labels = Batch::from_scalars([1, 0])?;
    /// let [mixed, soft] = CutMix::new().num_classes(2).run_with(&mut Generator::new(7), [&images, &labels])?;
    /// let own: u8 = mixed[0].as_slice::<u8>()?.iter().sum();
    /// assert_eq!(soft[0].as_slice::<f32>()?[1], f32::from(own) / 64.0);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct CutMix: BatchOperator("cutmix", inputs: 2..=2) -> [Node; 2] {
        /// The parameter of the Beta distribution of the share that an image keeps.
        alpha: f32 = 1.0 => Rule::POSITIVE,
        /// The number of classes. Required unless the labels are soft.
        num_classes: Option<i64> => Rule::POSITIVE,
        /// The probability that a batch gets `mixup` instead.
        mixup_probability: f32 = 0.0 => Rule::UNIT,
        /// The `alpha` of those batches.
        mixup_alpha: f32 = 1.0 => Rule::POSITIVE,
        /// The probability that a batch is mixed at all. Its labels are soft either way.
        probability: f32 = 1.0 => Rule::UNIT,
        /// The share of a class's label that is spread over all classes.
        label_smoothing: f32 = 0.0 => Rule::UNIT,
        /// Replaces the pipeline's seed.
        seed: Seed,
    }
}

impl BatchOperator for MixUp {
    fn on_gpu(&self) -> OnGpu {
        OnGpu::Runs
    }

    fn execute(&self, batch: &WholeBatch<'_>) -> Result<Vec<Batch>> {
        let (mut random, labels) = (batch.random()?, (self.num_classes, self.label_smoothing));
        let share = beta(&mut random, self.alpha);
        match random.unit() < self.probability.into() {
            true => blend(batch, share, labels),
            false => unmixed(batch, labels),
        }
    }
}

impl BatchOperator for CutMix {
    fn on_gpu(&self) -> OnGpu {
        OnGpu::Runs
    }

    fn execute(&self, batch: &WholeBatch<'_>) -> Result<Vec<Batch>> {
        let grid = flat_grid(&batch.inputs()[0][0]).map_err(|error| error.at_sample(0))?;
        let (mut random, labels) = (batch.random()?, (self.num_classes, self.label_smoothing));
        if random.unit() < self.mixup_probability.into() {
            let share = beta(&mut random, self.mixup_alpha);
            return match random.unit() < self.probability.into() {
                true => blend(batch, share, labels),
                false => unmixed(batch, labels),
            };
        }
        let ([_, height, width], reach) =
            (grid.size, (1.0 - beta(&mut random, self.alpha)).sqrt() / 2.0);
        let [[top, bottom], [left, right]] = [height, width].map(|extent| {
            let (centre, reach) = (random.below(extent), (reach * extent as f64) as usize);
            [centre.saturating_sub(reach), extent.min(centre + reach)]
        });
        let share = 1.0 - ((bottom - top) * (right - left)) as f64 / (height * width).max(1) as f64;
        match random.unit() < self.probability.into() {
            true => mix(batch, Cut::new().edges([top, bottom, left, right]), share, labels),
            false => unmixed(batch, labels),
        }
    }
}

/// The number of classes, and the smoothing.
type Classes = (Option<i64>, f32);

fn unmixed(batch: &WholeBatch<'_>, classes: Classes) -> Result<Vec<Batch>> {
    expect_one_shape("samples", &batch.inputs()[0])?;
    Ok(vec![batch.inputs()[0].clone(), soft_labels(batch, classes)?])
}

fn blend(batch: &WholeBatch<'_>, share: f64, classes: Classes) -> Result<Vec<Batch>> {
    mix(batch, Blend::new().share(share), share, classes)
}

fn mix(
    batch: &WholeBatch<'_>,
    mixer: impl GpuOperator + Analysis,
    share: f64,
    classes: Classes,
) -> Result<Vec<Batch>> {
    let mut outputs = batch.apply(mixer, &with_partners("samples", batch.inputs()[0].clone())?)?;
    let labels = with_partners("labels", soft_labels(batch, classes)?)?;
    outputs.extend(batch.apply(Blend::new().share(share), &labels)?);
    Ok(outputs)
}

/// The batch, and for each sample the one before it.
fn with_partners(name: &str, batch: Batch) -> Result<[Batch; 2]> {
    expect_one_shape(name, &batch)?;
    let mut partners = batch.to_vec();
    partners.rotate_right(1);
    Ok([batch, Batch::new(partners)?])
}

fn expect_one_shape(name: &str, batch: &[Tensor]) -> Result<()> {
    let Some(odd) = batch.iter().position(|sample| sample.shape() != batch[0].shape()) else {
        return Ok(());
    };
    let (own, first) = (batch[odd].shape(), batch[0].shape());
    let message = format!(
        "the {name} must have one shape to be mixed, but this has {own:?} and the first {first:?}"
    );
    Err(Error::input(message).at_sample(odd))
}

fn soft_labels(batch: &WholeBatch<'_>, (classes, smoothing): Classes) -> Result<Batch> {
    let (labels, input) = (&batch.inputs()[1], &batch.inputs()[1..]);
    expect_one_shape("labels", labels)?;
    let (is_single, is_float) = (labels[0].len() == 1, labels.dtype().is_float());
    let refuse = |message: String| Err(Error::argument(message).at_sample(0));
    let mut soft = match classes {
        Some(classes) if is_single && (classes > 1 || !is_float) => {
            let off = smoothing / classes as f32;
            let one_hot = OneHot::new().num_classes(classes).off_value(off);
            batch.apply(one_hot.on_value(1.0 - smoothing + off), input)?
        }
        _ if smoothing > 0.0 => {
            return refuse(
                "`label_smoothing` needs labels that are classes, and `num_classes`".into(),
            );
        }
        None if is_single && !is_float => {
            return refuse("`num_classes` is required, since the labels are classes".into());
        }
        Some(classes) if labels[0].shape().last() != Some(&(classes as usize)) => {
            return refuse(format!(
                "`num_classes` is {classes}, but the soft labels have shape {:?}",
                labels[0].shape()
            ));
        }
        _ if is_float => input.to_vec(),
        _ => batch.apply(Cast::new().dtype(DType::F32), input)?,
    };
    Ok(soft.remove(0))
}

/// A draw from Beta(`alpha`, `alpha`).
fn beta(random: &mut Random, alpha: f32) -> f64 {
    let shape = f64::from(alpha);
    let draw =
        |()| gamma::log_of_draw(shape + 1.0, random) + gamma::log_of_step_down(shape, random);
    let [first, second] = [(); 2].map(draw);
    1.0 / (1.0 + libm::exp(second - first))
}
