//! Working memory that each thread reuses.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};

use bytemuck::Pod;
use dali_core::{Element, Error, ErrorKind, Limits, Result};

use crate::simd::MAX_LANES;

/// Larger buffers go back to the system, so that one huge sample does not pin memory for good.
const LARGEST_KEPT_BYTES: usize = 32 << 20;
const ALIGNMENT: usize = 64;

thread_local!(static IDLE: RefCell<Vec<Box<[u8]>>> = const { RefCell::new(Vec::new()) });

/// Elements of unspecified value, aligned to a cache line.
///
/// The buffer leaves the thread's store while in use: rayon may start another kernel on this
/// thread in the middle of one.
pub(crate) struct Scratch<T> {
    buffer: Box<[u8]>,
    bytes: std::ops::Range<usize>,
    element: PhantomData<T>,
}

impl<T: Element + Pod> Scratch<T> {
    pub fn new(shape: &[usize], limits: &Limits) -> Result<Self> {
        let len = limits.sample_bytes(T::DTYPE, shape)?;
        let needed = len.saturating_add(ALIGNMENT);
        let idle = IDLE.with_borrow_mut(|idle| {
            // When none fits, one is dropped, so the store never outgrows the most in use at once.
            let best =
                (0..idle.len()).min_by_key(|&place| idle[place].len().wrapping_sub(needed))?;
            Some(idle.swap_remove(best)).filter(|buffer| buffer.len() >= needed)
        });
        let buffer = idle.or_else(|| bytemuck::try_zeroed_slice_box(needed).ok());
        let buffer = buffer.ok_or_else(|| {
            Error::new(ErrorKind::Memory, format!("out of memory for {len} bytes"))
        })?;
        let start = buffer.as_ptr().addr().wrapping_neg() % ALIGNMENT;
        Ok(Self { buffer, bytes: start..start + len, element: PhantomData })
    }
}

impl<T: Pod> Deref for Scratch<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        bytemuck::cast_slice(&self.buffer[self.bytes.clone()])
    }
}

impl<T: Pod> DerefMut for Scratch<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        bytemuck::cast_slice_mut(&mut self.buffer[self.bytes.clone()])
    }
}

impl<T> Drop for Scratch<T> {
    fn drop(&mut self) {
        if self.buffer.len() <= LARGEST_KEPT_BYTES {
            IDLE.with_borrow_mut(|idle| idle.push(std::mem::take(&mut self.buffer)));
        }
    }
}

/// A stride for rows of `len` reals: an odd number of cache lines, so that neighbouring rows fall
/// into different cache sets.
pub(crate) fn odd_stride(len: usize) -> usize {
    (len.div_ceil(MAX_LANES) | 1) * MAX_LANES
}
