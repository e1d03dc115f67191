//! Resampling of sound, and the steps from a waveform to its features.

mod decibels;
mod preemphasis;
mod projection;
pub mod resample;
mod silence;
mod spectrogram;

pub use decibels::Decibels;
pub use preemphasis::Preemphasis;
pub use projection::Projection;
pub use silence::Silence;
pub use spectrogram::Spectrogram;
