//! The largest or smallest element of a rectangle, found along the height and then the width.
#![allow(unsafe_code)]

use dali_core::{Batch, Element, Queue, Result, Tensor, with_element};

use super::Neighborhood;
use crate::gpu::{blocks, c_type, descriptors, kernel};
use crate::simd::dispatch;
use crate::{Isa, View, ViewMut};

descriptors! {
    struct Line {
        from: u64,
        to: u64,
        len: u64,
        extents: [u64; 3],
        window: i64,
        anchor: i64,
        outside: u32,
        is_largest: u32,
    }
}

/// Dilation or erosion of one sample.
#[derive(Clone, Copy, Debug)]
pub struct Extreme {
    /// A window of depth 1, whose outside is not filled.
    pub around: Neighborhood,
    /// Whether it is a dilation.
    pub is_largest: bool,
}

impl Extreme {
    /// Writes `output`, which has the input's type and shape.
    pub fn run(&self, isa: Isa, input: View<'_>, output: ViewMut<'_>) {
        if output.bytes.is_empty() {
            return;
        }
        with_element!(input.dtype, T => {
            let from: &[T] = bytemuck::checked::cast_slice(input.bytes);
            dispatch!(isa, _simd => self.rows(from, output.bytes))
        })
    }

    #[inline(always)]
    fn rows<T: Element + PartialOrd>(&self, from: &[T], to: &mut [u8]) {
        let Neighborhood { input: grid, window, anchor, outside, .. } = self.around;
        let ([_, height, width], len, channels) = (grid.size, grid.row_len(), grid.channels);
        let source = |axis: usize, at: usize, len| {
            outside.resolve(at as isize - anchor[axis] as isize, len).expect("there is no fill")
        };
        let (lead, padded_width) = (anchor[2], width + window[2] - 1);
        let (mut padded, mut best) = (vec![from[0]; padded_width * channels], from[..len].to_vec());
        for (row, to) in to.chunks_exact_mut(len * size_of::<T>()).enumerate() {
            let (top, y) = (row - row % height, row % height);
            let line = |tap: usize| &from[(top + source(1, y + tap, height)) * len..][..len];
            let inside = &mut padded[lead * channels..][..len];
            inside.copy_from_slice(line(0));
            for tap in 1..window[1] {
                self.improve(inside, line(tap));
            }
            for x in (0..lead).chain(lead + width..padded_width) {
                let start = (lead + source(2, x, width)) * channels;
                padded.copy_within(start..start + channels, x * channels);
            }
            best.copy_from_slice(&padded[..len]);
            for tap in 1..window[2] {
                self.improve(&mut best, &padded[tap * channels..]);
            }
            to.copy_from_slice(bytemuck::cast_slice(&best));
        }
    }

    #[inline(always)]
    fn improve<T: Copy + PartialOrd>(&self, best: &mut [T], others: &[T]) {
        let pairs = best.iter_mut().zip(others);
        if self.is_largest {
            for (best, &other) in pairs {
                *best = if other > *best { other } else { *best };
            }
        } else {
            for (best, &other) in pairs {
                *best = if other < *best { other } else { *best };
            }
        }
    }

    /// Queues [`run`](Self::run) for a batch on the GPU.
    pub fn launch(queue: &mut Queue, plans: &[Self], input: &Batch, output: &Batch) -> Result<()> {
        let mut passes = [Vec::new(), Vec::new()];
        let samples = plans.iter().zip(input).zip(output);
        for ((plan, from), to) in samples.filter(|(_, to): &(_, &Tensor)| !to.is_empty()) {
            let Neighborhood { input: grid, window, anchor, outside, .. } = plan.around;
            assert_eq!([from.len(), to.len()], [grid.len(); 2]);
            let stops =
                [from.address(), queue.scratch(to.len() * to.dtype().size())?, to.address()];
            for axis in [1, 2] {
                let line = Line {
                    from: stops[axis - 1],
                    to: stops[axis],
                    len: to.len() as u64,
                    extents: [0, grid.size[axis] as u64, grid.stride(axis) as u64],
                    window: window[axis] as i64,
                    anchor: anchor[axis] as i64,
                    outside: outside as u32,
                    is_largest: plan.is_largest.into(),
                };
                passes[axis - 1].push((line, blocks(to.len(), 1)));
            }
        }
        let kernel = kernel!("extreme" in "window.cuh", "extreme.cu")
            .define("ELEMENT", c_type(input.dtype()));
        // SAFETY: each side has `len` elements, and every tap is resolved to a place on its axis.
        passes.into_iter().try_for_each(|pass| unsafe { queue.launch(kernel.clone(), 0, pass) })
    }
}
