//! Augmentation policies: whole recipes that draw their own changes.

mod auto_augment;
mod color_jitter;
mod drawing;
mod mixers;
mod mixing;
mod primitives;
mod rand_augment;
mod random_erasing;
mod tables;
mod timm_rand_augment;
mod trivial_augment;

operators! {
    auto_augment::{AutoAugment}, mixing::{CutMix, MixUp}, rand_augment::{RandAugment},
    color_jitter::{ColorJitter}, timm_rand_augment::{TimmRandAugment},
    random_erasing::{RandomErasing}, trivial_augment::{TrivialAugment};
    auto_augment::{AutoAugmentPolicy}
}
