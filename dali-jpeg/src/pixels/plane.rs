//! The latest samples of one component.

use fearless_simd::prelude::*;

use super::idct::{self, Quantization, Target};
use super::{Sampling, upsample};
use crate::header::Image;
use crate::layout::{GROUP, TILE};
use crate::region::Region;
use crate::simd::{Blocks, Isa, MAX_VECTOR, dispatch};

/// The bytes before the first sample of a row: room for a copy of it, which keeps the alignment.
const MARGIN: usize = MAX_VECTOR;

/// A ring of rows, as wide as the region's MCUs. Pairs are rows, then columns.
pub(super) struct Plane {
    quantization: Quantization,
    // These four are as in `Sampling`.
    blocks: [usize; 2],
    side: usize,
    ratio: [usize; 2],
    is_smooth: bool,
    /// The rows of the whole component.
    height: usize,
    /// The columns that are in both the region's MCUs and the image.
    width: usize,
    ring_rows: usize,
    stride: usize,
    /// The pixels from the first MCU to the end of the window.
    enlarged_len: usize,
}

impl Plane {
    pub fn new(image: &Image<'_>, region: &Region, index: usize) -> Self {
        let (component, most) = (&image.components[index], image.components[0].blocks);
        let Sampling { blocks, side, ratio, is_smooth, size: [height, width] } =
            Sampling::new(image, region, index);
        let (mcus, mcu_width) = (&region.mcus[1], blocks[1] * side);
        let columns = mcus.len().next_multiple_of(GROUP) * mcu_width;
        let enlarged_len = region.window[1].end - mcus.start * mcu_width * ratio[1];
        Self {
            quantization: Quantization::new(&component.quantization),
            blocks,
            side,
            ratio,
            is_smooth,
            height,
            width: width.min(mcus.end * mcu_width) - mcus.start * mcu_width,
            // Interpolating down needs the end of the last row of MCUs too.
            ring_rows: blocks[0] * side * most[0].min(2),
            stride: MARGIN + columns.next_multiple_of(2 * MAX_VECTOR) + 2 * MAX_VECTOR,
            enlarged_len,
        }
    }

    /// The bytes that it needs: the ring, then an enlarged row.
    pub fn memory(&self) -> usize {
        self.ring_rows * self.stride
            + self.enlarged_len.next_multiple_of(MAX_VECTOR)
            + 2 * MAX_VECTOR
    }

    /// Whether a row of pixels can depend on the next row of MCUs.
    pub fn looks_down(&self) -> bool {
        self.is_smooth && self.ratio[0] == 2
    }

    pub fn block_count(&self) -> usize {
        self.blocks[0] * self.blocks[1]
    }

    /// Where a row's first sample is.
    #[inline(always)]
    fn offset(&self, row: usize) -> usize {
        (row & (self.ring_rows - 1)) * self.stride + MARGIN
    }

    /// Transforms a row of MCUs. `tiles` starts at the component's first, and repeats after
    /// `mcu_blocks`.
    pub fn fill(
        &self,
        isa: Isa,
        memory: &mut [u8],
        mcu_row: usize,
        tiles: &mut [[i16; TILE]],
        mcu_blocks: usize,
    ) {
        let mcu_height = self.blocks[0] * self.side;
        let rows = mcu_row * mcu_height..(mcu_row + 1) * mcu_height;
        for block in 0..self.block_count() {
            let top = rows.start + block / self.blocks[1] * self.side;
            let target = Target {
                rows: &mut memory[self.offset(top) - MARGIN..],
                row_stride: self.stride,
                first: MARGIN / self.side + block % self.blocks[1],
                step: self.blocks[1],
            };
            let (tiles, steps) = (&mut tiles[block..], &self.quantization);
            macro_rules! transform {
                ($side:literal) => {
                    dispatch!(isa, simd => {
                        idct::transform::<_, $side>(simd, tiles, mcu_blocks, steps, target)
                    })
                };
            }
            match self.side {
                8 => transform!(8),
                4 => transform!(4),
                2 => transform!(2),
                _ => transform!(1),
            }
        }
        if self.is_smooth {
            // An edge of the image repeats. At other edges, no pixel of the window reads this.
            for start in rows.map(|row| self.offset(row)) {
                memory[start - 1] = memory[start];
                memory[start + self.width] = memory[start + self.width - 1];
            }
        }
    }

    /// A sample for each pixel in row `y` of the image, from the region's first MCU.
    #[inline(always)]
    pub fn row<'a, S: Blocks>(&self, simd: S, memory: &'a mut [u8], y: usize) -> &'a [u8] {
        if self.ratio == [1, 1] {
            return &memory[self.offset(y)..];
        }
        let (ring, enlarged) = memory.split_at_mut(self.ring_rows * self.stride);
        let (nearest, is_lower) = (y >> self.ratio[0].ilog2(), y % 2 == 1);
        let next = if is_lower { nearest + 1 } else { nearest.saturating_sub(1) };
        let near = &ring[self.offset(nearest) - 1..];
        let far = &ring[self.offset(next.min(self.height - 1)) - 1..];
        let output = &mut enlarged[..self.enlarged_len.next_multiple_of(2 * S::u8s::LEN)];
        match (self.is_smooth, self.ratio) {
            (true, [1, _]) => upsample::double_across(simd, near, output),
            (true, [_, 1]) => upsample::double_down(simd, near, far, is_lower, output),
            (true, _) => upsample::double_both(simd, near, far, output),
            (false, [_, 1]) => upsample::repeat::<1>(near, output),
            (false, [_, 2]) => upsample::repeat::<2>(near, output),
            (false, _) => upsample::repeat::<4>(near, output),
        }
        enlarged
    }
}
