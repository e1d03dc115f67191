//! Changes of colour and tone, and the mixing of samples.

mod augmentation;
mod bytes;
mod chain;
pub mod clahe;
pub mod debayer;
pub(crate) mod gpu;
pub mod jpeg_loss;
mod levels;
mod matrix;
mod mix;
mod rgb;
mod standardize;
mod table;
mod tone;

pub use augmentation::{Stage, augment};
pub use chain::{PixelMap, Step, run_chain};
pub use gpu::{
    launch_augmentations, launch_blend, launch_levels, launch_patches, launch_standardization,
    launch_steps,
};
pub use levels::{Curve, Levels};
pub use matrix::{LUMA, Matrix};
pub use mix::{Paint, Patch, blend};
pub use rgb::RgbMap;
pub use standardize::{Standardization, Statistics};
pub use table::Table;
pub use tone::Tone;
