//! Operators on sound.

operators!();
