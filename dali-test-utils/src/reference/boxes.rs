//! References for boxes.
