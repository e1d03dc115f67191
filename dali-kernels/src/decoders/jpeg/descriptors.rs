//! One image, as the three kernels see it.

use std::ops::Range;

use bytemuck::{Pod, Zeroable, bytes_of};
use dali_core::{Kernel, Queue, Tensor};
use dali_jpeg::Level;
use dali_jpeg::offload::{CodeTable, Offload, Sampling};

use super::{ALIGNMENT, Job};
use crate::gpu::blocks;

/// A shorter leg seldom falls into step, and a longer one keeps a large file from stopping early.
const LEG_BITS: Range<usize> = 512..8192;
const BLOCK_BYTES: usize = size_of::<[i16; 64]>();

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Stretch {
    bits: [u32; 2],
    first_mcu: u32,
    blocks: u32,
    first_leg: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Scan {
    bits: u64,
    stretches: u64,
    codes: u64,
    coefficients: u64,
    error_record: u64,
    error_tag: u64,
    stretch_count: u32,
    code_count: u32,
    leg_bits: u32,
    components: u32,
    mcu_blocks: u32,
    kept_blocks: u32,
    mcus_across: u32,
    /// The first and the count, of rows and then of columns.
    region: [[u32; 2]; 2],
    unused: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Plane {
    coefficients: u64,
    quantization: u64,
    samples: u64,
    kept_blocks: u32,
    mcus_across: u32,
    blocks: [u32; 2],
    side: u32,
    count: u32,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
struct Component {
    samples: u64,
    stride: u32,
    is_smooth: u32,
    last: [u32; 2],
    shifts: [u32; 2],
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub(super) struct Picture {
    to: u64,
    components: [Component; 3],
    pixels: u32,
    width: u32,
    channels: u32,
    conversion: u32,
    corner: [i32; 2],
    /// The steps down the output, and across it.
    steps: [[i32; 2]; 2],
    is_reversed: u32,
    is_mixed: u32,
    mix: [[f32; 4]; 3],
}

enum Conversion {
    AsStored,
    FromYCbCr,
    FromLuma,
}

/// An image's part of the table has its quantisation tables, its codes and its bits.
const CODES: usize = 3 * BLOCK_BYTES;
const BITS: usize = CODES + 6 * size_of::<CodeTable>();

/// The memory that an image takes.
pub(super) struct Layout {
    pub table_len: usize,
    pub coefficient_bytes: usize,
    pub plane_bytes: usize,
}

impl Layout {
    pub fn of(offload: &Offload<'_>) -> Self {
        let mcus: usize = offload.mcus().iter().map(|axis| axis.len()).product();
        Self {
            table_len: BITS + offload.data_len().next_multiple_of(ALIGNMENT),
            coefficient_bytes: mcus * kept_blocks(offload) * BLOCK_BYTES,
            plane_bytes: offload.planes().map(|(it, _)| plane_bytes(offload, it)).sum(),
        }
    }
}

/// The blocks of an MCU, from the first, that the pixels depend on.
fn kept_blocks(offload: &Offload<'_>) -> usize {
    offload.planes().map(|(it, _)| it.blocks[0] * it.blocks[1]).sum()
}

/// The rows and columns of a component's samples in the region.
fn plane_size(offload: &Offload<'_>, sampling: Sampling) -> [usize; 2] {
    [0, 1].map(|axis| offload.mcus()[axis].len() * sampling.blocks[axis] * sampling.side)
}

fn plane_bytes(offload: &Offload<'_>, sampling: Sampling) -> usize {
    plane_size(offload, sampling).iter().product::<usize>().next_multiple_of(ALIGNMENT)
}

pub(super) struct Stretches {
    pub leg_bits: usize,
    /// With one more, which says where the legs end.
    pub all: Vec<Stretch>,
}

pub(super) fn write_table(
    offload: &Offload<'_>,
    level: Level,
    table: &mut [u8],
) -> Result<Stretches, dali_jpeg::Error> {
    for (to, (_, steps)) in table.chunks_exact_mut(BLOCK_BYTES).zip(offload.planes()) {
        to.copy_from_slice(bytemuck::cast_slice(steps));
    }
    for (to, code) in table[CODES..].chunks_exact_mut(size_of::<CodeTable>()).zip(offload.codes()) {
        to.copy_from_slice(bytes_of(&code));
    }
    let needed = offload.write_bits(level, &mut table[BITS..])?;
    // Each stretch ends in a short leg, and all should still be walked at once.
    let threads = Kernel::THREADS.saturating_sub(needed.len()).max(Kernel::THREADS / 2);
    let leg_bits = needed.iter().map(|it| it.bits.len()).sum::<usize>().div_ceil(threads);
    let leg_bits = leg_bits.clamp(LEG_BITS.start, LEG_BITS.end);
    let (mcu_blocks, mut all, mut first_leg) = (offload.block_components().count(), Vec::new(), 0);
    for dali_jpeg::offload::Stretch { bits, mcus } in needed {
        let (first_mcu, blocks) = (mcus.start as u32, (mcus.len() * mcu_blocks) as u32);
        all.push(Stretch {
            bits: [bits.start as u32, bits.end as u32],
            first_mcu,
            blocks,
            first_leg,
        });
        first_leg += bits.len().div_ceil(leg_bits).max(1) as u32;
    }
    all.push(Stretch { first_leg, ..Stretch::zeroed() });
    Ok(Stretches { leg_bits, all })
}

/// An image whose part of the table is written.
pub(super) struct Staged<'a> {
    pub job: &'a Job<'a>,
    /// Its place in the batch.
    pub index: usize,
    pub table: u64,
    pub leg_bits: usize,
    /// Its own, among those of all images.
    pub stretches: Range<usize>,
}

impl Staged<'_> {
    pub fn scan(&self, stretches: u64, error_record: u64, coefficients: u64) -> Scan {
        let offload = &self.job.offload;
        let placed = |(block, component): (usize, usize)| (component << (2 * block)) as u32;
        Scan {
            bits: self.table + BITS as u64,
            stretches: stretches + (self.stretches.start * size_of::<Stretch>()) as u64,
            codes: self.table + CODES as u64,
            coefficients,
            error_record,
            error_tag: Queue::error_tag(self.index) + self.index as u64,
            stretch_count: self.stretches.len() as u32 - 1,
            code_count: offload.block_components().last().map_or(0, |last| 2 * (last as u32 + 1)),
            leg_bits: self.leg_bits as u32,
            components: offload.block_components().enumerate().map(placed).sum(),
            mcu_blocks: offload.block_components().count() as u32,
            kept_blocks: kept_blocks(offload) as u32,
            mcus_across: offload.mcus_across() as u32,
            region: offload.mcus().clone().map(|axis| [axis.start as u32, axis.len() as u32]),
            unused: 0,
        }
    }

    /// Adds its `planes`, and gives its picture. Each comes with its number of blocks.
    pub fn pixels(
        &self,
        [mut coefficients, mut samples]: [u64; 2],
        to: &Tensor,
        planes: &mut Vec<(Plane, usize)>,
    ) -> (Picture, usize) {
        let Job { offload, swaps_axes, reverses, is_bgr, mix } = self.job;
        let (mcus, window, mut picture) = (offload.mcus(), offload.window(), Picture::zeroed());
        for (place, (sampling, _)) in offload.planes().enumerate() {
            let Sampling { blocks, side, ratio, is_smooth, size: whole } = sampling;
            let (size, own_blocks) = (plane_size(offload, sampling), blocks[0] * blocks[1]);
            let count = mcus[0].len() * mcus[1].len() * own_blocks;
            let plane = Plane {
                coefficients,
                quantization: self.table + (place * BLOCK_BYTES) as u64,
                samples,
                kept_blocks: kept_blocks(offload) as u32,
                mcus_across: mcus[1].len() as u32,
                blocks: blocks.map(|it| it as u32),
                side: side as u32,
                count: count as u32,
            };
            planes.push((plane, count.div_ceil(Kernel::THREADS)));
            let in_image = |axis: usize| whole[axis] - mcus[axis].start * blocks[axis] * side;
            picture.components[place] = Component {
                samples,
                stride: size[1] as u32,
                is_smooth: is_smooth.into(),
                last: [0, 1].map(|axis| size[axis].min(in_image(axis)) as u32 - 1),
                shifts: ratio.map(usize::ilog2),
            };
            coefficients += (own_blocks * BLOCK_BYTES) as u64;
            samples += plane_bytes(offload, sampling) as u64;
        }
        for (stored, Range { start, end }) in window.into_iter().enumerate() {
            let upright = stored ^ usize::from(*swaps_axes);
            assert_eq!(to.shape()[upright], end - start);
            (picture.corner[stored], picture.steps[upright][stored]) =
                if reverses[stored] { (end as i32 - 1, -1) } else { (start as i32, 1) };
        }
        let conversion = match offload.planes().count() {
            1 => Conversion::FromLuma,
            _ if offload.is_rgb() => Conversion::AsStored,
            _ => Conversion::FromYCbCr,
        };
        let &[height, width, channels @ (1 | 3)] = to.shape() else { panic!("not an image") };
        let picture = Picture {
            to: to.address(),
            pixels: (height * width) as u32,
            width: width as u32,
            channels: channels as u32,
            conversion: conversion as u32,
            is_reversed: (*is_bgr).into(),
            is_mixed: mix.is_some().into(),
            mix: mix.unwrap_or_default(),
            ..picture
        };
        (picture, blocks(height * width, 4))
    }
}
