//! Hints for data that is larger than the caches: stores that go past them, and early loads.
#![allow(unsafe_code)]

use bytemuck::Pod;
use fearless_simd::prelude::*;

use super::{Lanes, dispatch};
use crate::{Isa, ViewMut};

const LINE: usize = 64;

/// How a kernel writes its output. A streaming store does not read the line that it replaces.
#[derive(Clone, Copy)]
pub(crate) struct Stores {
    stream: bool,
}

impl Stores {
    pub const CACHED: Self = Self { stream: false };

    /// For `output`, written in rows of `row_len` elements. Only whole lines are worth streaming.
    pub fn for_rows(output: &ViewMut<'_>, row_len: usize) -> Self {
        let ends = output.bytes.as_ptr().addr() | (row_len * output.dtype.size());
        Self { stream: output.outlives_cache && ends.is_multiple_of(LINE) }
    }

    /// Copies rows of a kernel's output from the cache.
    pub fn copy_out(self, isa: Isa, input: &[u8], output: &mut [u8]) {
        dispatch!(isa, simd => self.copy(simd, input, output));
    }

    /// Each thread must call this after its last `put`, before anything reads the output.
    pub fn finish(self) {
        #[cfg(target_arch = "x86_64")]
        if self.stream {
            #[allow(unused_unsafe)]
            // SAFETY: every x86-64 has SSE.
            unsafe {
                std::arch::x86_64::_mm_sfence();
            }
        }
    }

    /// Copies `input` into `output`, which is as long.
    #[inline(always)]
    pub fn copy<S: Lanes>(self, simd: S, input: &[u8], output: &mut [u8]) {
        let (width, streamed) =
            (S::u8s::LEN, if self.stream { input.len() / LINE * LINE } else { 0 });
        for (from, to) in input[..streamed].chunks_exact(width).zip(output.chunks_exact_mut(width))
        {
            self.put(simd, [S::u8s::from_slice(simd, from)], to);
        }
        output[streamed..].copy_from_slice(&input[streamed..]);
    }

    /// Writes `vectors` end to end into `output`, which is as long.
    #[inline(always)]
    pub fn put<S: Lanes, T: Pod, const N: usize>(
        self,
        simd: S,
        vectors: [S::u8s; N],
        output: &mut [T],
    ) {
        let width = S::u8s::LEN;
        let output = &mut bytemuck::cast_slice_mut::<T, u8>(output)[..N * width];
        // With `into_iter`, some compilers pass each vector through the stack, several times slower.
        if self.stream && output.as_ptr().addr().is_multiple_of(width) {
            for (place, &vector) in vectors.iter().enumerate() {
                // SAFETY: the target is aligned and one vector long, and `finish` follows.
                unsafe { simd.stream(vector, &mut output[place * width..][..width]) };
            }
        } else {
            for (place, &vector) in vectors.iter().enumerate() {
                vector.store_slice(&mut output[place * width..][..width]);
            }
        }
    }
}

/// Input that is needed next, which a busy loop asks for piece by piece.
pub(crate) struct Ahead<'a> {
    lines: std::slice::Iter<'a, [u8; LINE]>,
    lines_each: usize,
}

impl<'a> Ahead<'a> {
    pub fn new(bytes: &'a [u8], pieces: usize) -> Self {
        let lines = bytes.as_chunks().0;
        Self { lines: lines.iter(), lines_each: lines.len().div_ceil(pieces.max(1)) }
    }

    #[inline(always)]
    pub fn fetch(&mut self) {
        for _ in 0..self.lines_each {
            let Some(line) = self.lines.next() else { return };
            prefetch(line.as_ptr());
        }
    }
}

/// Asks for all of `bytes`.
#[inline(always)]
pub(crate) fn prefetch_all(bytes: &[u8]) {
    (0..bytes.len() + LINE - 1)
        .step_by(LINE)
        .for_each(|at| prefetch(bytes.as_ptr().wrapping_add(at)));
}

/// Asks for the line at `address`, which need not be valid.
#[inline(always)]
pub(crate) fn prefetch(_address: *const u8) {
    #[cfg(target_arch = "x86_64")]
    #[allow(unused_unsafe)]
    // SAFETY: a prefetch has no effect on memory, and never faults.
    unsafe {
        use std::arch::x86_64::{_MM_HINT_T1, _mm_prefetch};
        _mm_prefetch::<_MM_HINT_T1>(_address.cast());
    }
}
