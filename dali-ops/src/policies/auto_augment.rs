use dali_core::__internal::Planner;
use dali_core::{Node, Plan, Result, Sample, choices, declare};
use dali_kernels::color::Stage;

use super::drawing::{Augmenting, Drawing, policy_arguments};
use super::primitives::STANDARD;
use super::tables::{CIFAR10, IMAGENET, SVHN};

choices! {
    /// The data set that an AutoAugment policy was learnt on.
    pub enum AutoAugmentPolicy {
        /// Reduced ImageNet.
        ImageNet = "imagenet",
        /// Reduced CIFAR-10.
        Cifar10 = "cifar10",
        /// Reduced SVHN.
        Svhn = "svhn",
    }
}

declare! {
    /// AutoAugment, as in torchvision: one of 25 learnt pairs of changes, each with its probability.
    ///
    /// It takes `uint8` images of 1 or 3 channels. All frames of a sequence share one draw.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let images = Batch::from(Tensor::new(&[8, 8, 3], &[90u8; 192])?.with_layout("HWC")?);
    /// let changed = AutoAugment::new().policy(AutoAugmentPolicy::Cifar10).run_with(&mut Generator::new(7), &images)?;
    /// assert_eq!(changed[0].shape(), [8, 8, 3]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct AutoAugment: Operator("auto_augment", inputs: 1..=1) -> Node {
        /// The table of pairs.
        policy: AutoAugmentPolicy = AutoAugmentPolicy::ImageNet,
    }
    with policy_arguments
}

impl Planner for AutoAugment {
    type Execution = Augmenting;

    fn check(&self) -> Result<()> {
        Drawing::check(self.interp_type)
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Vec<Stage>>> {
        let mut drawing = Drawing::new(sample, self.interp_type, &self.fill_value)?;
        let table = match self.policy {
            AutoAugmentPolicy::ImageNet => &IMAGENET,
            AutoAugmentPolicy::Cifar10 => &CIFAR10,
            AutoAugmentPolicy::Svhn => &SVHN,
        };
        for (primitive, probability, magnitude) in table[drawing.random.below(table.len())] {
            if drawing.random.unit() < probability {
                drawing.add(primitive, f64::from(magnitude) / 9.0, &STANDARD);
            }
        }
        Ok(drawing.plan())
    }
}
