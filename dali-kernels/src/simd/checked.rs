//! Views whose bounds are checked once. A check for each vector would double a short loop.
#![allow(unsafe_code)]

use std::marker::PhantomData;

/// Runs of one length, at any offsets in some bytes.
#[derive(Clone, Copy)]
pub(crate) struct Runs<'a, const N: usize> {
    bytes: &'a [u8],
    groups: &'a [[usize; N]],
    len: usize,
}

impl<'a, const N: usize> Runs<'a, N> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], groups: &'a [[usize; N]], len: usize) -> Self {
        let last = bytes.len().checked_sub(len).expect("a run fits");
        assert!(groups.as_flattened().iter().all(|&offset| offset <= last));
        Self { bytes, groups, len }
    }

    /// For each group, `width` bytes of each of its runs from `x` on.
    #[inline(always)]
    pub fn at(self, x: usize, width: usize) -> impl Iterator<Item = [&'a [u8]; N]> {
        assert!(width <= self.len && x <= self.len - width);
        self.groups.iter().map(
            #[inline(always)]
            move |group| {
                let mut parts = [self.bytes; N];
                for (part, offset) in parts.iter_mut().zip(group) {
                    // SAFETY: the run is inside the bytes, and the range inside the run.
                    *part = unsafe { self.bytes.get_unchecked(offset + x..offset + x + width) };
                }
                parts
            },
        )
    }
}

/// Rows of one length, a fixed number of bytes apart. `B` is `&[u8]` or `&mut [u8]`.
pub(crate) struct Strided<B> {
    first: *mut u8,
    stride: isize,
    shape: [usize; 2],
    bytes: PhantomData<B>,
}

impl<B> Strided<B> {
    /// `shape` is the rows, at least one, and the bytes of each.
    #[inline(always)]
    fn within(base: *mut u8, len: usize, start: usize, stride: isize, shape: [usize; 2]) -> Self {
        let last = start as i128 + (shape[0] as i128 - 1) * stride as i128;
        let fits = |row: i128| row >= 0 && row + shape[1] as i128 <= len as i128;
        assert!(shape[0] > 0 && fits(start as i128) && fits(last));
        Self { first: base.wrapping_add(start), stride, shape, bytes: PhantomData }
    }

    #[inline(always)]
    fn place(&self, row: usize, x: usize, width: usize) -> *mut u8 {
        assert!(row < self.shape[0] && width <= self.shape[1] && x <= self.shape[1] - width);
        self.address(row, x).cast_mut()
    }

    /// For a prefetch, so it may be outside.
    #[inline(always)]
    pub fn address(&self, row: usize, x: usize) -> *const u8 {
        self.first.wrapping_offset((row as isize).wrapping_mul(self.stride)).wrapping_add(x)
    }
}

impl<'a> Strided<&'a [u8]> {
    #[inline(always)]
    pub fn new(bytes: &'a [u8], start: usize, stride: isize, shape: [usize; 2]) -> Self {
        Self::within(bytes.as_ptr().cast_mut(), bytes.len(), start, stride, shape)
    }

    #[inline(always)]
    pub fn get(&self, row: usize, x: usize, width: usize) -> &'a [u8] {
        // SAFETY: the first and the last row are inside the borrowed bytes, and so are those between.
        unsafe { std::slice::from_raw_parts(self.place(row, x, width), width) }
    }
}

impl<'a> Strided<&'a mut [u8]> {
    #[inline(always)]
    pub fn new_mut(bytes: &'a mut [u8], start: usize, stride: isize, shape: [usize; 2]) -> Self {
        Self::within(bytes.as_mut_ptr(), bytes.len(), start, stride, shape)
    }

    #[inline(always)]
    pub fn get_mut(&mut self, row: usize, x: usize, width: usize) -> &mut [u8] {
        // SAFETY: as for `get`, and only one slice is out at a time.
        unsafe { std::slice::from_raw_parts_mut(self.place(row, x, width), width) }
    }
}
