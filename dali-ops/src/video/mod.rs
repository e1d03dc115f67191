//! Operators that decode video.

operators!();
