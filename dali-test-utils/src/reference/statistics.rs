//! References for distributions.
