//! Filters that are not separable.
