//! Colour from a sensor's mosaic.
#![allow(unsafe_code)]

use dali_core::{Batch, DType, Queue, Result};

use crate::gpu::{blocks, c_type, descriptors, kernel};
use crate::{View, ViewMut};

/// The shares of red, green and blue in grey, over 2^14.
const LUMA: [u32; 3] = [4899, 9617, 1868];

descriptors! {
    struct Sample {
        from: u64,
        to: u64,
        pixels: u64,
        extents: [u64; 3],
        red: [u32; 2],
        follows_edges: u32,
        is_gray: u32,
    }
}

/// The demosaicing of one sample of `uint8` or `uint16`.
#[derive(Clone, Copy, Debug)]
pub struct Debayer {
    /// The height and width of each plane, which are at least 2.
    pub size: [usize; 2],
    /// Whether the row and the column of red sensors are odd.
    pub red: [bool; 2],
    /// Whether green is taken along the smoother direction alone.
    pub follows_edges: bool,
    /// Whether the output has one channel, or else three.
    pub is_gray: bool,
}

/// The index that stands for `at`, and its neighbours. The border repeats the result next to it.
fn taps(at: usize, len: usize) -> [usize; 3] {
    if len == 2 {
        return [1 - at, at, 1 - at];
    }
    let at = at.clamp(1, len - 2);
    [at - 1, at, at + 1]
}

impl Debayer {
    /// Writes `output`, which has the input's type.
    pub fn run(&self, input: View<'_>, output: ViewMut<'_>) {
        match input.dtype {
            _ if output.bytes.is_empty() => {}
            DType::U8 => self.planes(input.bytes, output.bytes, |value| value as u8),
            _ => self.planes::<u16>(
                bytemuck::cast_slice(input.bytes),
                bytemuck::cast_slice_mut(output.bytes),
                |value| value as u16,
            ),
        }
    }

    fn planes<T: Copy + Into<u32>>(&self, from: &[T], to: &mut [T], narrow: impl Fn(u32) -> T) {
        let ([height, width], channels) = (self.size, if self.is_gray { 1 } else { 3 });
        for (row, to) in to.chunks_exact_mut(width * channels).enumerate() {
            let rows = taps(row % height, height);
            let lines = rows.map(|y| &from[(row - row % height + y) * width..][..width]);
            for (x, to) in to.chunks_exact_mut(channels).enumerate() {
                let columns = taps(x, width);
                let is_red =
                    [(rows[1] % 2 == 1) == self.red[0], (columns[1] % 2 == 1) == self.red[1]];
                let rgb =
                    self.quadrupled(lines.map(|line| columns.map(|x| line[x].into())), is_red);
                if self.is_gray {
                    let sum: u32 = rgb.iter().zip(LUMA).map(|(value, share)| value * share).sum();
                    to[0] = narrow((sum + (1 << 15)) >> 16);
                } else {
                    to.copy_from_slice(&rgb.map(|value| narrow((value + 2) >> 2)));
                }
            }
        }
    }

    /// Four times the colour at the centre, whose row and column may have red sensors.
    #[inline(always)]
    fn quadrupled(&self, [above, own, below]: [[u32; 3]; 3], is_red: [bool; 2]) -> [u32; 3] {
        let (centre, across, down) = (4 * own[1], own[0] + own[2], above[1] + below[1]);
        let corners = above[0] + above[2] + below[0] + below[2];
        let green = match own[0].abs_diff(own[2]) > above[1].abs_diff(below[1]) {
            _ if !self.follows_edges => across + down,
            true => 2 * down,
            false => 2 * across,
        };
        match is_red {
            [true, true] => [centre, green, corners],
            [true, false] => [2 * across, centre, 2 * down],
            [false, true] => [2 * down, centre, 2 * across],
            [false, false] => [corners, green, centre],
        }
    }

    /// Queues [`run`](Self::run) for a batch on the GPU.
    pub fn launch(queue: &mut Queue, plans: &[Self], input: &Batch, output: &Batch) -> Result<()> {
        let describe = |(index, plan): (usize, &Self)| {
            let (from, to) = (&input[index], &output[index]);
            assert_eq!(to.len(), from.len() * if plan.is_gray { 1 } else { 3 });
            let sample = Sample {
                from: from.address(),
                to: to.address(),
                pixels: from.len() as u64,
                extents: [0, plan.size[0] as u64, plan.size[1] as u64],
                red: plan.red.map(u32::from),
                follows_edges: plan.follows_edges.into(),
                is_gray: plan.is_gray.into(),
            };
            (sample, blocks(from.len(), 1))
        };
        let kernel = kernel!("debayer" in "debayer.cu").define("ELEMENT", c_type(input.dtype()));
        // SAFETY: the kernel reads inside each plane, and writes the channels of each pixel.
        unsafe { queue.launch(kernel, 0, plans.iter().enumerate().map(describe)) }
    }
}
