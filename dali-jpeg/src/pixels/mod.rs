//! The pixel stage: from rows of quantised coefficients to the pixels of a window.

mod color;
mod idct;
mod plane;
mod sampling;
mod upsample;

use std::ops::Range;

use self::plane::Plane;
pub use self::sampling::Sampling;
use crate::header::Image;
use crate::region::Region;
use crate::request::Color;
use crate::simd::{Blocks, Isa, aligned, dispatch};

pub(crate) struct PixelStage<'a> {
    isa: Isa,
    region: &'a Region,
    is_rgb: bool,
    /// The rows and columns of pixels in an MCU.
    mcu_size: [usize; 2],
    /// Each with its memory.
    planes: Vec<(Plane, &'a mut [u8])>,
    next_mcu_row: usize,
    next_row: usize,
    output: &'a mut [u8],
}

impl<'a> PixelStage<'a> {
    pub fn new(
        isa: Isa,
        image: &Image<'_>,
        region: &'a Region,
        scratch: &'a mut Vec<u8>,
        output: &'a mut [u8],
    ) -> Self {
        let mut planes: Vec<(Plane, &mut [u8])> = (0..region.components)
            .map(|index| (Plane::new(image, region, index), Default::default()))
            .collect();
        let mut free = aligned(scratch, planes.iter().map(|(plane, _)| plane.memory()).sum());
        for (plane, memory) in &mut planes {
            (*memory, free) = free.split_at_mut(plane.memory());
        }
        Self {
            isa,
            region,
            is_rgb: image.is_rgb,
            mcu_size: image.components[0].blocks.map(|blocks| blocks * region.block_side),
            planes,
            next_mcu_row: region.mcus[0].start,
            next_row: region.window[0].start,
            output,
        }
    }

    /// Takes the region's next row of MCUs, clears it, and writes the pixels that it completes.
    pub fn push_row(&mut self, coefficients: &mut [i16]) {
        let mut tiles = coefficients.as_chunks_mut().0;
        for (plane, memory) in &mut self.planes {
            plane.fill(self.isa, memory, self.next_mcu_row, tiles, self.region.mcu_blocks);
            tiles = &mut tiles[plane.block_count()..];
        }
        self.next_mcu_row += 1;
        let must_wait = self.next_mcu_row < self.region.mcus[0].end
            && self.planes.iter().any(|(plane, _)| plane.looks_down());
        let ready = self.next_mcu_row * self.mcu_size[0] - usize::from(must_wait);
        let rows = self.next_row..ready.clamp(self.next_row, self.region.window[0].end);
        self.next_row = rows.end;
        dispatch!(self.isa, simd => self.write_rows(simd, rows));
    }

    #[inline(always)]
    fn write_rows<S: Blocks>(&mut self, simd: S, rows: Range<usize>) {
        let region = self.region;
        let left = region.window[1].start - region.mcus[1].start * self.mcu_size[1];
        let is_ycbcr = region.components == 3 && !self.is_rgb;
        for y in rows {
            let start = (y - region.window[0].start) * region.row_bytes();
            let output = &mut self.output[start..start + region.row_bytes()];
            let mut inputs: [&[u8]; 3] = [&[]; 3];
            for (index, (plane, memory)) in self.planes.iter_mut().enumerate() {
                // A lone component stands for all three.
                inputs[index..].fill(&plane.row(simd, memory, y)[left..]);
            }
            match (region.color, is_ycbcr) {
                (Color::Gray, _) if self.is_rgb => color::rgb_to_gray(inputs, output),
                (Color::Gray, _) => output.copy_from_slice(&inputs[0][..output.len()]),
                (Color::Rgb, true) => color::interleave::<S, true, false>(simd, inputs, output),
                (Color::Bgr, true) => color::interleave::<S, true, true>(simd, inputs, output),
                (Color::Rgb, false) => color::interleave::<S, false, false>(simd, inputs, output),
                (Color::Bgr, false) => color::interleave::<S, false, true>(simd, inputs, output),
            }
        }
    }
}
