//! Slicing, padding, flipping and pasting.
