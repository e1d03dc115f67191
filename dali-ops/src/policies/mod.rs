//! Augmentation policies.

operators!();
