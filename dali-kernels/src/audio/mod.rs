//! Resampling of sound.
