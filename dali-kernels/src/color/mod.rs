//! Work on each pixel's colour.
