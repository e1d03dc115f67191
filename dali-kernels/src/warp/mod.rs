//! Affine and perspective warps.
