//! Operators that move pixels and points.

operators!();
