//! What an RGB image loses as a JPEG file with chroma at half size, without making the file.
//!
//! The planes are rounded where libjpeg rounds them. The transform is in `f32`.

mod gpu;

use std::array::from_fn;
use std::f64::consts::PI;
use std::sync::LazyLock;

use dali_core::Result;

use crate::scratch::Scratch;
use crate::simd::dispatch;
use crate::{Cpu, View, ViewMut};

pub use gpu::launch;

type Block = [[f32; 8]; 8];

/// Tables K.1 and K.2 of the JPEG standard.
#[rustfmt::skip]
const STEPS: [[[u8; 8]; 8]; 2] = [
    [
        [16, 11, 10, 16, 24, 40, 51, 61], [12, 12, 14, 19, 26, 58, 60, 55],
        [14, 13, 16, 24, 40, 57, 69, 56], [14, 17, 22, 29, 51, 87, 80, 62],
        [18, 22, 37, 56, 68, 109, 103, 77], [24, 35, 55, 64, 81, 104, 113, 92],
        [49, 64, 78, 87, 103, 121, 120, 101], [72, 92, 95, 98, 112, 100, 103, 99],
    ],
    [
        [17, 18, 24, 47, 99, 99, 99, 99], [18, 21, 26, 66, 99, 99, 99, 99],
        [24, 26, 56, 99, 99, 99, 99, 99], [47, 66, 99, 99, 99, 99, 99, 99],
        [99; 8], [99; 8], [99; 8], [99; 8],
    ],
];

/// The weights of red, green and blue in each plane, and its offset, over 2^16.
const FROM_RGB: [[i32; 4]; 3] = [
    [19595, 38470, 7471, 32768],
    [-11059, -21709, 32768, (128 << 16) + 32767],
    [32768, -27439, -5329, (128 << 16) + 32767],
];

/// The orthonormal cosine transform, and its transpose.
static COSINES: LazyLock<[Block; 2]> = LazyLock::new(|| {
    let entry = |wave: usize, at: usize| {
        let scale = if wave == 0 { 0.125f64.sqrt() } else { 0.5 };
        (scale * (PI * wave as f64 * (at as f64 + 0.5) / 8.0).cos()) as f32
    };
    [from_fn(|y| from_fn(|x| entry(y, x))), from_fn(|y| from_fn(|x| entry(x, y)))]
});

/// The loss of one sample.
#[derive(Clone, Copy, Debug)]
pub struct JpegLoss {
    /// The height and width of each frame.
    pub size: [usize; 2],
    /// From 1 to 100.
    pub quality: u32,
}

impl JpegLoss {
    /// The quantisation's steps for luma and for chroma.
    fn steps(&self) -> [Block; 2] {
        let percent = if self.quality < 50 { 5000 / self.quality } else { 200 - 2 * self.quality };
        let scaled = |step: u8| ((u32::from(step) * percent + 50) / 100).clamp(1, 255) as f32;
        STEPS.map(|table| table.map(|row| row.map(scaled)))
    }

    /// The blocks down and across a plane.
    fn blocks(&self, plane: usize) -> [usize; 2] {
        self.size.map(|extent| extent.div_ceil(if plane == 0 { 8 } else { 16 }))
    }

    /// Where a plane starts among those of a frame, which have whole blocks.
    fn start(&self, plane: usize) -> usize {
        (0..plane).map(|plane| 64 * self.blocks(plane)[0] * self.blocks(plane)[1]).sum()
    }

    /// Writes `output`. Both have frames of three bytes to a pixel.
    pub fn run(&self, cpu: &Cpu, input: View<'_>, output: ViewMut<'_>) -> Result<()> {
        if output.bytes.is_empty() {
            return Ok(());
        }
        let len = 3 * self.size[0] * self.size[1];
        let mut planes = Scratch::<u8>::new(&[self.start(3)], &cpu.limits)?;
        for (from, to) in input.bytes.chunks_exact(len).zip(output.bytes.chunks_exact_mut(len)) {
            for plane in 0..3 {
                let own = &mut planes[self.start(plane)..self.start(plane + 1)];
                dispatch!(cpu.isa, _simd => self.lose(plane, from, own));
            }
            dispatch!(cpu.isa, _simd => self.to_rgb(&planes, to));
        }
        Ok(())
    }

    /// A plane's value, with the edge repeated.
    #[inline(always)]
    fn value(&self, plane: usize, y: usize, x: usize, image: &[u8]) -> i32 {
        let ([height, width], [red, green, blue, offset]) = (self.size, FROM_RGB[plane]);
        let at = |y: usize, x: usize| {
            let pixel = &image[3 * (y.min(height - 1) * width + x.min(width - 1))..][..3];
            (red * pixel[0] as i32 + green * pixel[1] as i32 + blue * pixel[2] as i32 + offset)
                >> 16
        };
        if plane == 0 {
            return at(y, x);
        }
        let (top, left) = (2 * y.min((height - 1) / 2), 2 * x);
        let sum = at(top, left) + at(top, left + 1) + at(top + 1, left) + at(top + 1, left + 1);
        (sum + 1 + (x % 2) as i32) >> 2
    }

    #[inline(always)]
    fn lose(&self, plane: usize, image: &[u8], to: &mut [u8]) {
        let ([down, across], steps, [forward, back]) =
            (self.blocks(plane), self.steps()[plane.min(1)], &*COSINES);
        for (top, left) in (0..down * across).map(|at| (at / across * 8, at % across * 8)) {
            let mut block = [[0.0; 8]; 8];
            for (at, value) in block.as_flattened_mut().iter_mut().enumerate() {
                *value = (self.value(plane, top + at / 8, left + at % 8, image) - 128) as f32;
            }
            block = product(&product(forward, &block), back);
            for (value, step) in block.as_flattened_mut().iter_mut().zip(steps.as_flattened()) {
                let eighths = (8.0 * value.abs() + 0.5).floor();
                *value = (((eighths + 4.0 * step) / (8.0 * step)).floor() * step).copysign(*value);
            }
            for (y, row) in product(&product(back, &block), forward).iter().enumerate() {
                for (to, value) in to[(top + y) * 8 * across + left..].iter_mut().zip(row) {
                    *to = (value + 128.5) as u8;
                }
            }
        }
    }

    #[inline(always)]
    fn to_rgb(self, planes: &[u8], image: &mut [u8]) {
        let [height, width] = self.size;
        let line =
            |plane: usize, y: usize| &planes[self.start(plane) + y * 8 * self.blocks(plane)[1]..];
        // The chroma sample that is second nearest.
        let far =
            |at: usize, len: usize| (at / 2 + 2 * (at % 2)).saturating_sub(1).min((len - 1) / 2);
        for (y, row) in image.chunks_exact_mut(3 * width).enumerate() {
            let chroma = [1, 2].map(|plane| [line(plane, y / 2), line(plane, far(y, height))]);
            for ((x, pixel), &luma) in row.chunks_exact_mut(3).enumerate().zip(line(0, y)) {
                let [blue, red] = chroma.map(|[near, other]| {
                    let column = |x: usize| 3 * i32::from(near[x]) + i32::from(other[x]);
                    ((3 * column(x / 2) + column(far(x, width)) + 8 - (x % 2) as i32) >> 4) - 128
                });
                let shifts = [91881 * red, -22554 * blue - 46802 * red, 116130 * blue];
                let rgb = shifts
                    .map(|shift| (i32::from(luma) + ((shift + 32768) >> 16)).clamp(0, 255) as u8);
                pixel.copy_from_slice(&rgb);
            }
        }
    }
}

#[inline(always)]
fn product(left: &Block, right: &Block) -> Block {
    let mut product = [[0.0; 8]; 8];
    for (sums, factors) in product.iter_mut().zip(left) {
        for (factor, row) in factors.iter().zip(right) {
            for (sum, value) in sums.iter_mut().zip(row) {
                *sum = factor.mul_add(*value, *sum);
            }
        }
    }
    product
}
