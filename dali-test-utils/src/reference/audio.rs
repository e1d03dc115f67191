//! References for sound.
