#![allow(unsafe_code)]

use dali_core::{Batch, DType, Error, ErrorKind, Limits, Queue, Result};
use rayon::prelude::*;

use super::Resampling;
use super::weights::Weights;
use crate::gpu::{
    Elements, Pass, WARPS, blocks, c_word, descriptors, kernel, real_for, real_table,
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
        first_pixel: u64,
        pixels: u64,
        first_element: u64,
        len: u64,
    }
    struct InStrips {
        from: u64,
        to: u64,
        channels: u64,
        input_height: u64,
        input_row_len: u64,
        height: u64,
        row_len: u64,
        rows: u64,
        along_y: [u64; 2],
        along_x: [u64; 2],
        strips: u64,
        strip_count: u64,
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
        .inspect(|&index| {
            let lens = [plans[index].input, plans[index].output()].map(|grid| grid.len());
            assert_eq!(lens, [input[index].len(), output[index].len()]);
        })
        .partition(|&index| plans[index].is_nearest() && input.dtype() == output.dtype());
    let ends = |index| [Elements::of(input, index), Elements::of(output, index)];
    if !picked.is_empty() {
        pick(queue, picked.into_iter().map(|index| (&plans[index], ends(index))).collect())?;
    }
    if filtered.is_empty() {
        return Ok(());
    }

    let (real, limits) = (real_for(input.dtype()), *queue.limits());
    let prepare = |&index: &usize| {
        Tables::new(&plans[index], real, &limits).map_err(|error| error.at_sample(index))
    };
    let tables: Vec<Result<Tables>> = filtered.par_iter().map(prepare).collect();
    let tables = tables.into_iter().collect::<Result<Vec<_>>>()?;
    let mut passes = Passes::new(queue, real, &tables)?;
    for (&index, tables) in filtered.iter().zip(&tables) {
        passes
            .add(queue, &plans[index], tables, ends(index))
            .map_err(|error| error.at_sample(index))?;
    }
    passes.launch(queue)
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
struct Tables {
    weights: [Weights; 3],
    /// Empty if a pixel's span is too wide for one.
    strips: Vec<Strip>,
}

impl Tables {
    fn new(plan: &Resampling, real: DType, limits: &Limits) -> Result<Self> {
        let weights = plan.weights(limits)?;
        if weights.iter().any(|axis| u32::try_from(axis.values.len()).is_err()) {
            return Err(Error::new(
                ErrorKind::Limit,
                "the filter has too many weights for the GPU",
            ));
        }
        let strips = cut_strips(&weights[2], plan.input.channels, STAGED_BYTES / real.size());
        Ok(Self { strips: strips.unwrap_or_default(), weights })
    }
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
        let [first_element, len] = [start as u64, (end - start) as u64];
        strips.push(Strip {
            first_pixel: first_pixel as u64,
            pixels: pixels as u64,
            first_element,
            len,
        });
        first_pixel += pixels;
    }
    Some(strips)
}

/// The launches for the samples that are filtered.
struct Passes {
    real: DType,
    spans: Cursor,
    weights: Cursor,
    strips: Cursor,
    along_axis: [Pass<AlongAxis>; 3],
    in_strips: Pass<InStrips>,
}

impl Passes {
    /// Uploads the tables. The samples must be added in their order.
    fn new(queue: &mut Queue, real: DType, tables: &[Tables]) -> Result<Self> {
        let axes = || tables.iter().flat_map(|tables| &tables.weights);
        let spans = axes().flat_map(|axis| &axis.spans);
        let spans = spans.map(|span| Span {
            first: span.first as u64,
            len: span.len as u32,
            weights: span.weights as u32,
        });
        let weights: Vec<f64> = axes().flat_map(|axis| &axis.values).copied().collect();
        let strips: Vec<Strip> = tables.iter().flat_map(|tables| &tables.strips).copied().collect();
        Ok(Self {
            real,
            spans: Cursor(queue.table(&spans.collect::<Vec<_>>())?),
            weights: Cursor(real_table(queue, real, &weights)?),
            strips: Cursor(queue.table(&strips)?),
            along_axis: Default::default(),
            in_strips: Pass::default(),
        })
    }

    fn add(
        &mut self,
        queue: &mut Queue,
        plan: &Resampling,
        tables: &Tables,
        [mut from, output]: [Elements; 2],
    ) -> Result<()> {
        let addresses = tables.weights.each_ref().map(|axis| {
            [
                self.spans.take(axis.spans.len() * size_of::<Span>()),
                self.weights.take(axis.values.len() * self.real.size()),
            ]
        });
        let mut grid = plan.input;
        let mut planes = tables.weights[0].spans.iter().enumerate();
        let keeps_depth = plan.axes[0].len == grid.size[0]
            && planes.all(|(z, span)| (span.first, span.len) == (z, 1));
        let one_by_one = if tables.strips.is_empty() { 3 } else { 1 };
        for (axis, &addresses) in
            addresses[..one_by_one].iter().enumerate().skip(keeps_depth.into())
        {
            let input_extent = std::mem::replace(&mut grid.size[axis], plan.axes[axis].len) as u64;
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
        if tables.strips.is_empty() {
            return Ok(());
        }
        let to = plan.output();
        let rows = to.len() / to.row_len();
        let sample = InStrips {
            from: from.address,
            to: output.address,
            channels: grid.channels as u64,
            input_height: grid.size[1] as u64,
            input_row_len: grid.row_len() as u64,
            height: to.size[1] as u64,
            row_len: to.row_len() as u64,
            rows: rows as u64,
            along_y: addresses[1],
            along_x: addresses[2],
            strips: self.strips.take(size_of_val(&tables.strips[..])),
            strip_count: tables.strips.len() as u64,
        };
        self.in_strips.add(from, output, sample, rows.div_ceil(WARPS) * tables.strips.len());
        Ok(())
    }

    fn launch(self, queue: &mut Queue) -> Result<()> {
        let along_axis = kernel!("resample_axis" in "resample.cu");
        let in_strips =
            kernel!("resample_strips" in "resample.cu").define("STAGED_BYTES", STAGED_BYTES);
        // SAFETY: each buffer has the elements of its grid, and every span is inside the input.
        unsafe {
            self.along_axis
                .into_iter()
                .try_for_each(|pass| pass.launch(queue, &along_axis, self.real, 0))?;
            self.in_strips.launch(queue, &in_strips, self.real, 0)
        }
    }
}
