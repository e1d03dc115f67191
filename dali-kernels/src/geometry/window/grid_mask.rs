//! Zeroing a rotated grid of squares.
#![allow(unsafe_code)]

use dali_core::{Batch, Queue, Result};

use crate::gpu::{blocks, c_word, descriptors, kernel};
use crate::simd::dispatch;
use crate::{Grid, Isa, View, ViewMut};

/// The pixels whose mask is found at a time.
const RUN: usize = 256;

descriptors! {
    struct Sample {
        from: u64,
        to: u64,
        len: u64,
        extents: [u64; 4],
        matrix: [[f32; 3]; 2],
        tile: f32,
        side: f32,
    }
}

/// The mask of one sample.
#[derive(Clone, Copy, Debug)]
pub struct GridMask {
    /// The sample's shape. All planes get the same mask.
    pub input: Grid,
    /// Takes a pixel's index `[x, y, 1]` to the grid's own coordinates, in pixels.
    pub matrix: [[f32; 3]; 2],
    /// The distance from one square to the next.
    pub tile: f32,
    /// The side of a square.
    pub side: f32,
}

impl GridMask {
    /// Copies `input` to `output`, with zeros in the squares.
    pub fn run(&self, isa: Isa, input: View<'_>, output: ViewMut<'_>) {
        if output.bytes.is_empty() {
            return;
        }
        let ([_, height, width], pixel) =
            (self.input.size, self.input.channels * input.dtype.size());
        let rows = input.bytes.chunks(width * pixel).zip(output.bytes.chunks_mut(width * pixel));
        for (row, (from, to)) in rows.enumerate() {
            to.copy_from_slice(from);
            for (run, mut rest) in to.chunks_mut(RUN * pixel).enumerate() {
                let mask = &mut [false; RUN][..rest.len() / pixel];
                dispatch!(isa, _simd => self.find_squares(run * RUN, row % height, mask));
                for alike in mask.chunk_by(bool::eq) {
                    let bytes;
                    (bytes, rest) = rest.split_at_mut(alike.len() * pixel);
                    if alike[0] {
                        bytes.fill(0);
                    }
                }
            }
        }
    }

    #[inline(always)]
    fn find_squares(&self, left: usize, y: usize, mask: &mut [bool]) {
        for (x, is_in_square) in (left as i32..).zip(mask) {
            *is_in_square = true;
            for [per_x, per_y, shift] in self.matrix {
                let along = per_x.mul_add(x as f32, per_y.mul_add(y as f32, shift));
                let in_tile = (-(along / self.tile).floor()).mul_add(self.tile, along);
                *is_in_square &= in_tile.max(0.0) < self.side;
            }
        }
    }

    /// Queues [`run`](Self::run) for a batch on the GPU.
    pub fn launch(queue: &mut Queue, plans: &[Self], input: &Batch, output: &Batch) -> Result<()> {
        let run = (16 / input.dtype().size()).min(4);
        let describe = |(index, plan): (usize, &Self)| {
            let (from, to, &Self { input: grid, matrix, tile, side }) =
                (&input[index], &output[index], plan);
            assert_eq!(from.len(), to.len());
            let extents =
                [0, grid.size[1], grid.size[2], grid.channels].map(|extent| extent as u64);
            let (from, len, to) = (from.address(), to.len(), to.address());
            (Sample { from, to, len: len as u64, extents, matrix, tile, side }, blocks(len, run))
        };
        let kernel = kernel!("grid_mask" in "grid_mask.cu")
            .define("WORD", c_word(input.dtype().size()))
            .define("RUN", run);
        // SAFETY: the kernel touches `len` elements of each side.
        unsafe { queue.launch(kernel, 0, plans.iter().enumerate().map(describe)) }
    }
}
