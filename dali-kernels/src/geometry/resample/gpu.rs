#![allow(unsafe_code)]

use std::borrow::Cow;
use std::ops::Range;

use bytemuck::cast_slice;
use dali_core::{Batch, DType, Error, ErrorKind, Queue, Result};
use rayon::prelude::*;

use super::Resampling;
use super::weights::Weights;
use crate::Grid;
use crate::gpu::{
    Elements, MOST_FOR_32_BITS, Pass, WARPS, blocks, c_word, descriptors, fixed_channels, kernel,
    real_for,
};

/// The shared memory of each warp.
const STAGED_BYTES: usize = 4096;
/// The most output elements in a strip, so that enlarging a narrow image still makes many blocks.
const STRIP_LEN: usize = 1024;

descriptors! {
    struct Span {
        first: u64,
        len: u32,
        weights: u32,
    }
    struct Strip {
        first_pixel: u32,
        pixels: u32,
        first_element: u32,
        len: u16,
        most_taps: u16,
    }
    struct InStrips {
        from: u64,
        to: u64,
        input_len: u64,
        along_y: [u64; 2],
        along_x: [u64; 2],
        strips: u64,
        channels: u32,
        input_height: u32,
        input_row_len: u32,
        height: u32,
        row_len: u32,
        rows: u32,
        strip_count: u32,
        pitch: u32,
    }
    struct AlongAxis {
        from: u64,
        to: u64,
        len: u64,
        tables: [u64; 2],
        input_extent: u64,
        extents: [u64; 3],
    }
    struct Picked {
        from: u64,
        to: u64,
        len: u64,
        input_volume_len: u64,
        extents: [u64; 5],
        offsets: [u64; 3],
    }
}

/// Queues [`Resampling::run`] for a batch on the GPU.
pub fn launch(
    queue: &mut Queue,
    plans: &[Resampling],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    let (picked, filtered): (Vec<usize>, Vec<usize>) = (0..plans.len())
        .filter(|&index| !output[index].is_empty())
        .partition(|&index| plans[index].is_nearest() && input.dtype() == output.dtype());
    let ends = |index| [Elements::of(input, index), Elements::of(output, index)];
    if !picked.is_empty() {
        let is_sound = |&index: &usize| {
            [plans[index].input.len(), plans[index].output().len()]
                == [input[index].len(), output[index].len()]
        };
        assert!(picked.iter().all(is_sound));
        pick(queue, picked.into_iter().map(|index| (&plans[index], ends(index))).collect())?;
    }
    let (real, limits) = (real_for(input.dtype()), *queue.limits());
    let prepare = |&index: &usize| {
        let (plan, blame) = (&plans[index], |error: Error| error.at_sample(index));
        Prepared::new(plan.input, plan.weights(&limits).map_err(blame)?, real).map_err(blame)
    };
    let prepared: Vec<Result<Prepared>> = filtered.par_iter().map(prepare).collect();
    let prepared = prepared.into_iter().collect::<Result<Vec<_>>>()?;
    launch_prepared(queue, &prepared, &filtered, [input, output])
}

/// The rows and columns of a part of an image.
type Window = [Range<usize>; 2];

/// Queues windows of resampled images of bytes.
///
/// With no `whole` input, `make_input` is asked for just the windows that are read.
pub fn launch_windows(
    queue: &mut Queue,
    plans: &[(&Resampling, Window)],
    whole: Option<&Batch>,
    make_input: &mut dyn FnMut(&mut Queue, Vec<Window>) -> Result<Batch>,
    output: &Batch,
) -> Result<()> {
    let limits = *queue.limits();
    let prepare = |(plan, window): &(&Resampling, Window)| {
        let (mut grid, mut weights) = (plan.input, plan.weights_of(window.clone(), &limits)?);
        let mut needed = [0..grid.size[1], 0..grid.size[2]];
        if whole.is_none() {
            needed = [1, 2].map(|axis| weights[axis].rebase());
            grid.size = [1, needed[0].len(), needed[1].len()];
        }
        Ok((Prepared::new(grid, weights, DType::F32)?, needed))
    };
    let prepared: Vec<Result<_>> = plans.par_iter().map(prepare).collect();
    let blamed =
        prepared.into_iter().zip(0..).map(|(it, index)| it.map_err(|error| error.at_sample(index)));
    let (prepared, needed): (Vec<_>, Vec<_>) = blamed.collect::<Result<_>>()?;
    let input = whole.cloned().map_or_else(|| make_input(queue, needed), Ok)?;
    assert_eq!(input.dtype(), DType::U8);
    launch_prepared(queue, &prepared, &Vec::from_iter(0..plans.len()), [&input, output])
}

/// `places` has the place in the batches of each of `prepared`.
fn launch_prepared(
    queue: &mut Queue,
    prepared: &[Prepared],
    places: &[usize],
    [input, output]: [&Batch; 2],
) -> Result<()> {
    if prepared.is_empty() {
        return Ok(());
    }
    let (address, mut table) =
        queue.blank_table(prepared.iter().map(|it| it.tables.len()).sum())?;
    for Prepared { tables, .. } in prepared {
        table.split_off_mut(..tables.len()).expect("it has room for all").copy_from_slice(tables);
    }
    let (real, mut tables) = (real_for(input.dtype()), Cursor(address));
    let mut passes = Passes { real, along_axis: Default::default(), in_strips: Pass::default() };
    for (sample, &index) in prepared.iter().zip(places) {
        assert_eq!(
            [sample.input.len(), sample.output.len()],
            [input[index].len(), output[index].len()]
        );
        let ends = [Elements::of(input, index), Elements::of(output, index)];
        let added = passes.add(queue, sample, tables.take(sample.tables.len()), ends);
        added.map_err(|error| error.at_sample(index))?;
    }
    passes.launch(queue, fixed_channels(prepared.iter().map(|it| it.input.channels)))
}

/// Queues a copy of `values` into `output`, whose samples have one shape.
pub fn write_attributes(queue: &mut Queue, values: &[i32], output: &Batch) -> Result<()> {
    assert!(output.uniform_shape().is_some() && output.dtype() == DType::I32);
    assert_eq!(values.len(), output.len() * output[0].len());
    // SAFETY: an output whose samples have one shape is one block.
    unsafe { queue.write(output[0].address(), bytemuck::cast_slice(values)) }
}

fn pick(queue: &mut Queue, samples: Vec<(&Resampling, [Elements; 2])>) -> Result<()> {
    let offsets = samples.iter().flat_map(|&(plan, _)| {
        plan.axes.iter().enumerate().flat_map(move |(axis, map)| {
            (0..map.len).map(move |index| {
                (map.nearest(index, plan.input.size[axis]) * plan.input.stride(axis)) as u64
            })
        })
    });
    let mut offsets = Cursor(queue.table(&offsets.collect::<Vec<_>>())?);
    let size = samples[0].1[0].dtype.size();
    let run = (16 / size).min(8);
    let describe = |(plan, [from, to]): (&Resampling, [Elements; 2])| {
        let grid = plan.output();
        let sample = Picked {
            from: from.address,
            to: to.address,
            len: grid.len() as u64,
            input_volume_len: plan.input.volume_len() as u64,
            extents: grid.shape().map(|extent| extent as u64),
            offsets: grid.size.map(|len| offsets.take(len * size_of::<u64>())),
        };
        (sample, blocks(grid.len(), run))
    };
    let kernel =
        kernel!("resample_nearest" in "nearest.cu").define("WORD", c_word(size)).define("RUN", run);
    // SAFETY: the tables have an entry for each index of the output, and each is inside the input.
    unsafe { queue.launch(kernel, 0, samples.into_iter().map(describe)) }
}

/// The address of the next sample's part of a table.
struct Cursor(u64);

impl Cursor {
    fn take(&mut self, bytes: usize) -> u64 {
        self.0 += bytes as u64;
        self.0 - bytes as u64
    }
}

/// What the kernels read for one sample.
struct Prepared {
    input: Grid,
    output: Grid,
    keeps_depth: bool,
    tables: Vec<u8>,
    /// Where in those each axis has its spans and its weights. In strips, the width has its reaches.
    axes: [[usize; 2]; 3],
    /// Where the strips are, and how many. There are none if a pixel's span is too wide for one.
    strips: [usize; 2],
}

impl Prepared {
    fn new(input: Grid, weights: [Weights; 3], real: DType) -> Result<Self> {
        if weights.iter().any(|axis| u32::try_from(axis.values.len()).is_err()) {
            let message = "the filter has too many weights for the GPU";
            return Err(Error::new(ErrorKind::Limit, message));
        }
        let output = Grid { size: weights.each_ref().map(|axis| axis.spans.len()), ..input };
        let mut planes = weights[0].spans.iter().enumerate();
        let keeps_depth = output.size[0] == input.size[0]
            && planes.all(|(z, span)| (span.first, span.len) == (z, 1));
        let is_short =
            |grid: Grid| grid.row_len().max(grid.len() / grid.row_len()) <= MOST_FOR_32_BITS;
        let strips = (is_short(input) && is_short(output))
            .then(|| cut_strips(&weights[2], input.channels, STAGED_BYTES / real.size()));
        let strips = strips.flatten().unwrap_or_default();

        let mut tables = Vec::new();
        let mut add = |bytes: &[u8]| {
            let start = tables.len();
            tables.extend_from_slice(bytes);
            tables.resize(tables.len().next_multiple_of(size_of::<Span>()), 0);
            start
        };
        let narrow = |span: &super::weights::Span| Span {
            first: span.first as u64,
            len: span.len as u32,
            weights: span.weights as u32,
        };
        let axes = [0, 1, 2].map(|axis| {
            let Weights { spans, values, .. } = &weights[axis];
            let (spans, values) = match axis == 2 && !strips.is_empty() {
                true => {
                    let (reaches, values) = tap_by_tap(&weights[2], &strips, input.channels);
                    (add(cast_slice(&reaches)), Cow::Owned(values))
                }
                false => {
                    (add(cast_slice(&Vec::from_iter(spans.iter().map(narrow)))), values.into())
                }
            };
            match real {
                DType::F32 => {
                    [spans, add(cast_slice(&Vec::from_iter(values.iter().map(|&it| it as f32))))]
                }
                _ => [spans, add(cast_slice(&values))],
            }
        });
        let strips = [add(cast_slice(&strips)), strips.len()];
        Ok(Self { input, output, keeps_depth, tables, axes, strips })
    }
}

/// The entries for a row of `pixels`, of which a lane reads four from any on.
fn pitch(pixels: usize) -> usize {
    (pixels + 3).next_multiple_of(4)
}

/// Each pixel's first element in its strip and its taps, and the weights in the order of the taps, so
/// that the lanes of a warp read neighbours.
fn tap_by_tap(along_x: &Weights, strips: &[Strip], channels: usize) -> (Vec<[u16; 2]>, Vec<f64>) {
    let pitch = pitch(along_x.spans.len());
    let (mut reaches, mut values) = (vec![[0; 2]; pitch], vec![0.0; along_x.longest * pitch]);
    for strip in strips {
        for pixel in (strip.first_pixel as usize..).take(strip.pixels as usize) {
            let span = along_x.spans[pixel];
            let first = span.first * channels - strip.first_element as usize;
            reaches[pixel] = [first as u16, span.len as u16];
            let own = &along_x.values[span.weights..][..span.len];
            own.iter().enumerate().for_each(|(tap, &weight)| values[tap * pitch + pixel] = weight);
        }
    }
    (reaches, values)
}

/// Cuts the output's columns into strips that each read at most `capacity` elements of a row.
fn cut_strips(along_x: &Weights, channels: usize, capacity: usize) -> Option<Vec<Strip>> {
    let (mut strips, mut first_pixel) = (Vec::new(), 0);
    while first_pixel < along_x.spans.len() {
        let spans = along_x.spans[first_pixel..].iter().take((STRIP_LEN / channels).max(4));
        // Reads start on a multiple of 4 elements, which keeps them wide where the rows are aligned.
        let reach = |read: &mut (usize, usize), span: &super::weights::Span| {
            *read = (
                read.0.min(span.first * channels / 4 * 4),
                read.1.max((span.first + span.len) * channels),
            );
            Some(*read).filter(|(start, end)| end - start <= capacity)
        };
        let reads: Vec<(usize, usize)> = spans.scan((usize::MAX, 0), reach).collect();
        // So do the next strip's writes.
        let is_last = first_pixel + reads.len() == along_x.spans.len();
        let pixels = if is_last || reads.len() < 4 { reads.len() } else { reads.len() / 4 * 4 };
        let (start, end) = reads[pixels.checked_sub(1)?];
        let own = &along_x.spans[first_pixel..][..pixels];
        strips.push(Strip {
            first_pixel: first_pixel as u32,
            pixels: pixels as u32,
            first_element: start as u32,
            len: (end - start) as u16,
            most_taps: own.iter().map(|span| span.len as u16).fold(0, u16::max),
        });
        first_pixel += pixels;
    }
    Some(strips)
}

/// The launches for the samples that are filtered.
struct Passes {
    real: DType,
    along_axis: [Pass<AlongAxis>; 3],
    in_strips: Pass<InStrips>,
}

impl Passes {
    /// `tables` is the address of the sample's.
    fn add(
        &mut self,
        queue: &mut Queue,
        prepared: &Prepared,
        tables: u64,
        [mut from, output]: [Elements; 2],
    ) -> Result<()> {
        let &Prepared { input: mut grid, output: to, keeps_depth, axes, strips, .. } = prepared;
        let addresses = axes.map(|axis| axis.map(|offset| tables + offset as u64));
        let one_by_one = if strips[1] == 0 { 3 } else { 1 };
        for (axis, &addresses) in
            addresses[..one_by_one].iter().enumerate().skip(keeps_depth.into())
        {
            let input_extent = std::mem::replace(&mut grid.size[axis], to.size[axis]) as u64;
            let to = if axis == 2 {
                output
            } else {
                Elements::scratch(queue, self.real, &grid.shape())?
            };
            let sample = AlongAxis {
                from: from.address,
                to: to.address,
                len: grid.len() as u64,
                tables: addresses,
                input_extent,
                extents: [0, grid.size[axis] as u64, grid.stride(axis) as u64],
            };
            self.along_axis[axis].add(from, to, sample, blocks(grid.len(), 1));
            from = to;
        }
        if strips[1] == 0 {
            return Ok(());
        }
        let rows = to.len() / to.row_len();
        let sample = InStrips {
            from: from.address,
            to: output.address,
            input_len: grid.len() as u64,
            along_y: addresses[1],
            along_x: addresses[2],
            strips: tables + strips[0] as u64,
            channels: grid.channels as u32,
            input_height: grid.size[1] as u32,
            input_row_len: grid.row_len() as u32,
            height: to.size[1] as u32,
            row_len: to.row_len() as u32,
            rows: rows as u32,
            strip_count: strips[1] as u32,
            pitch: pitch(to.size[2]) as u32,
        };
        self.in_strips.add(from, output, sample, rows.div_ceil(WARPS) * strips[1]);
        Ok(())
    }

    fn launch(self, queue: &mut Queue, channels: Option<usize>) -> Result<()> {
        let along_axis = kernel!("resample_axis" in "resample.cu");
        let in_strips =
            kernel!("resample_strips" in "resample.cu").define("STAGED_BYTES", STAGED_BYTES);
        let in_strips =
            channels.into_iter().fold(in_strips, |it, count| it.define("CHANNELS", count));
        // SAFETY: each buffer has the elements of its grid, and every span is inside the input.
        unsafe {
            self.along_axis
                .into_iter()
                .try_for_each(|pass| pass.launch(queue, &along_axis, self.real, 0))?;
            self.in_strips.launch(queue, &in_strips, self.real, 0)
        }
    }
}
