//! Augmentation policies: whole recipes that draw their own changes.

mod auto_augment;
mod drawing;
mod mixers;
mod mixing;
mod primitives;
mod rand_augment;
mod random_erasing;
mod tables;
mod trivial_augment;

pub use auto_augment::{AutoAugment, AutoAugmentPolicy};
pub use mixing::{CutMix, MixUp};
pub use rand_augment::RandAugment;
pub use random_erasing::RandomErasing;
pub use trivial_augment::TrivialAugment;

operators!(AutoAugment, CutMix, MixUp, RandAugment, RandomErasing, TrivialAugment; AutoAugmentPolicy);
