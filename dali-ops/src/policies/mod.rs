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

operators! {
    auto_augment::{AutoAugment}, mixing::{CutMix, MixUp}, rand_augment::{RandAugment},
    random_erasing::{RandomErasing}, trivial_augment::{TrivialAugment};
    auto_augment::{AutoAugmentPolicy}
}
