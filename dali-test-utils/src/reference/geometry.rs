//! References for geometry.
