//! References for colours.
