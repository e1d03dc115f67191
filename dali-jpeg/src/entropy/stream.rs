//! A scan's coded data as plain bits, without stuffed bytes and markers.

use fearless_simd::prelude::*;

use crate::error::{Error, Result};
use crate::header::Image;
use crate::segments::END_OF_IMAGE;
use crate::simd::{Isa, dispatch, load};

/// Where the restart intervals are in the plain bits.
#[derive(Default)]
pub(crate) struct Intervals {
    /// The bit where each restart interval starts, and then the bit after the last.
    bounds: Vec<usize>,
    /// The marker after the data, unless the file ends first.
    terminator: Option<u8>,
    /// Whether a restart marker had the wrong number.
    is_out_of_order: bool,
}

impl Intervals {
    /// Writes the data, and then 8 zeros, to a `buffer` that has a vector more than the scan.
    pub fn load(&mut self, isa: Isa, image: &Image<'_>, buffer: &mut [u8]) -> Result<()> {
        self.bounds.clear();
        self.bounds.push(0);
        (self.terminator, self.is_out_of_order) = (None, false);
        let intervals = image.mcu_count().div_ceil(image.restart_interval);
        let len = dispatch!(isa, simd => self.unstuff(simd, image.scan, intervals, buffer));
        buffer[len..len + 8].fill(0);
        self.bounds.push(8 * len);
        if self.is_out_of_order {
            Err(Error::Damaged("its restart markers are out of order"))
        } else if self.bounds.len() <= intervals {
            Err(self.shortage(self.bounds.len() - 2))
        } else {
            Ok(())
        }
    }

    /// Copies the data of up to `intervals` restart intervals, and gives its length.
    #[inline(always)]
    fn unstuff<S: Simd>(
        &mut self,
        simd: S,
        mut scan: &[u8],
        intervals: usize,
        buffer: &mut [u8],
    ) -> usize {
        let (width, mut len) = (S::u8s::LEN, 0);
        loop {
            while scan.len() >= width {
                let bytes = load(simd, scan, 0);
                bytes.store_slice(&mut buffer[len..len + width]);
                let marks = bytes.simd_eq(0xFF).to_bitmask();
                if marks != 0 {
                    let plain = marks.trailing_zeros() as usize;
                    (scan, len) = (&scan[plain..], len + plain);
                    break;
                }
                (scan, len) = (&scan[width..], len + width);
            }
            match *scan {
                [] | [0xFF] => return len,
                [0xFF, 0xFF, ..] => scan = &scan[1..],
                [0xFF, marker @ 0xD0..=0xD7, ..] if self.bounds.len() < intervals => {
                    self.is_out_of_order |= usize::from(marker & 7) != (self.bounds.len() - 1) % 8;
                    self.bounds.push(8 * len);
                    scan = &scan[2..];
                }
                [0xFF, marker @ 1..=0xFE, ..] => {
                    self.terminator = Some(marker);
                    return len;
                }
                [byte, ..] => {
                    buffer[len] = byte;
                    (scan, len) = (&scan[1 + usize::from(byte == 0xFF)..], len + 1);
                }
            }
        }
    }

    /// The bytes that were written.
    pub fn written(&self) -> usize {
        self.bounds[self.bounds.len() - 1] / 8 + 8
    }

    /// The first bit of a restart interval.
    pub fn start(&self, interval: usize) -> usize {
        self.bounds[interval]
    }

    /// The bit after a restart interval.
    pub fn end(&self, interval: usize) -> usize {
        self.bounds[interval + 1]
    }

    pub fn has_end_marker(&self) -> bool {
        self.terminator == Some(END_OF_IMAGE)
    }

    /// The error for a restart interval whose data ends before its blocks do.
    pub fn shortage(&self, interval: usize) -> Error {
        let is_last = interval + 2 == self.bounds.len();
        match self.terminator {
            None | Some(END_OF_IMAGE) if is_last => Error::Truncated,
            _ => Error::Damaged("a marker comes too early in its coded data"),
        }
    }
}
