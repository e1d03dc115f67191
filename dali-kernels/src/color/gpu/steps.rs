use bytemuck::Zeroable;
use dali_core::{Batch, DType, Kernel, Queue, Result};

use super::{Job, jobs};
use crate::color::{PixelMap, RgbMap, Step};
use crate::gpu::{Pass, blocks, c_type, c_word, descriptors, kernel, real_for};
use crate::{Isa, View, ViewMut};

/// The pixels that a thread multiplies at a time.
const MATRIX_RUN: usize = 4;

descriptors! {
    struct ToneSample {
        from: u64,
        to: u64,
        len: u64,
        factor: f64,
        offset: f64,
        threshold: f64,
    }
    struct MatrixSample {
        from: u64,
        to: u64,
        pixels: u64,
        rows: [[f64; 4]; 3],
        fixed_rows: [[i32; 4]; 3],
        shift: u64,
    }
    struct RgbSample {
        from: u64,
        to: u64,
        pixels: u64,
        is_hsv: u32,
        hue: f32,
        saturation: [f32; 2],
        value: [f32; 2],
        white: f32,
        padding: f32,
    }
    struct LookupSample {
        from: u64,
        to: u64,
        len: u64,
        table: u64,
        last: u64,
        extents: [u64; 3],
    }
}

/// Queues [`Step::run`] for a batch on the GPU.
pub fn launch_steps(
    queue: &mut Queue,
    steps: &[Step],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    queue_steps(queue, &jobs(steps, input, output))
}

/// All jobs have the same types, and all their matrices the same numbers of channels.
pub(crate) fn queue_steps(queue: &mut Queue, jobs: &[Job<'_, Step>]) -> Result<()> {
    let Some(first) = jobs.first() else { return Ok(()) };
    let (from_type, to_type) = (first.from.dtype, first.to.dtype);
    let on_bytes = from_type == DType::U8 && to_type == DType::U8;
    let run = 16 / from_type.size().max(to_type.size());
    let (mut tones, mut matrices, mut lookups) = (Pass::default(), Pass::default(), Vec::new());
    let (mut channels, mut words, mut latest_table) = ([0; 2], Vec::<u64>::new(), None);
    let mut colors = Pass::default();
    for job in jobs {
        let (from, to, len) = (job.from.address, job.to.address, job.len as u64);
        let mut look_up = |start: usize, last: usize| {
            let (table, last) = (8 * start as u64, last as u64);
            lookups.push((
                LookupSample { from, to, len, table, last, ..Zeroable::zeroed() },
                blocks(job.len, run),
            ));
        };
        match &job.plan.map {
            PixelMap::Matrix(matrix) => {
                channels = [matrix.inputs, matrix.outputs];
                let (fixed, pixels) = (matrix.fixed.unwrap_or_default(), job.len / matrix.inputs);
                let sample = MatrixSample {
                    from,
                    to,
                    pixels: pixels as u64,
                    rows: matrix.rows,
                    fixed_rows: fixed.rows,
                    shift: fixed.shift.into(),
                };
                matrices.add(job.from, job.to, sample, blocks(pixels, MATRIX_RUN));
            }
            PixelMap::Rgb(map) => {
                let plain = RgbSample { from, to, pixels: len / 3, ..Zeroable::zeroed() };
                let sample = match *map {
                    RgbMap::Saturation(factor) => RgbSample { saturation: [factor, 0.0], ..plain },
                    RgbMap::Hsv { hue, saturation, value, white } => {
                        RgbSample { is_hsv: 1, hue, saturation, value, white, ..plain }
                    }
                };
                colors.add(job.from, job.to, sample, blocks(job.len / 3, 1));
            }
            PixelMap::Table(table) => {
                if latest_table != Some(table) {
                    words.extend(table.words.iter());
                    latest_table = Some(table);
                }
                look_up(words.len() - table.words.len(), table.last);
            }
            PixelMap::Tone(tone) if !on_bytes => {
                let sample = ToneSample {
                    from,
                    to,
                    len,
                    factor: tone.factor,
                    offset: tone.offset,
                    threshold: tone.threshold,
                };
                tones.add(job.from, job.to, sample, blocks(job.len, run));
            }
            PixelMap::Tone(_) | PixelMap::Mask(_) => {
                look_up(words.len(), 255);
                words.extend(tabulate(job.plan)?);
                latest_table = None;
            }
        }
    }
    if !lookups.is_empty() {
        let tables = queue.table(&words)?;
        lookups.iter_mut().for_each(|(sample, _)| sample.table += tables);
    }
    let tone = kernel!("tone" in "tone.cu").define("RUN", run);
    let matrix = kernel!("color_matrix" in "color_matrix.cu")
        .define("INPUTS", channels[0])
        .define("OUTPUTS", channels[1])
        .define("ON_BYTES", on_bytes)
        .define("RUN", MATRIX_RUN)
        .define("RESIDENT_BLOCKS", 2);
    // SAFETY: the kernels touch the jobs' elements, and no key reaches past a table's last entry.
    unsafe {
        tones.launch(queue, &tone, real_for(from_type), 0)?;
        matrices.launch(queue, &matrix, real_for(from_type), 0)?;
        colors.launch(queue, &kernel!("map_rgb" in "rgb.cu"), DType::F32, 0)?;
        queue.launch(lookup_kernel(from_type, to_type, false), 0, lookups)
    }
}

/// Looks up bytes in tables on the GPU: one for each channel of each volume.
///
/// # Safety
/// Each sample is a job, the address of its tables, and its volumes, pixels and channels.
pub(super) unsafe fn queue_channel_lookups<'a, P: 'a>(
    queue: &mut Queue,
    samples: impl Iterator<Item = (&'a Job<'a, P>, u64, [u64; 3])>,
) -> Result<()> {
    let samples = samples.map(|(job, table, extents)| {
        let (from, to, len) = (job.from.address, job.to.address, job.len as u64);
        (LookupSample { from, to, len, table, last: 255, extents }, blocks(job.len, 16))
    });
    // SAFETY: the caller's promise.
    unsafe { queue.launch(lookup_kernel(DType::U8, DType::U8, true), 0, samples) }
}

fn lookup_kernel(from: DType, to: DType, by_channel: bool) -> Kernel {
    kernel!("lookup" in "lookup.cu")
        .define("IN", c_type(from))
        .define("WORD", c_word(to.size()))
        .define("RUN", 16 / from.size().max(to.size()))
        .define("BY_CHANNEL", by_channel)
        .define("RESIDENT_BLOCKS", if by_channel { 2 } else { 4 })
}

/// What the CPU makes of each byte.
fn tabulate(step: &Step) -> Result<[u64; 32]> {
    let (bytes, mut table) = (std::array::from_fn::<u8, 256, _>(|byte| byte as u8), [0; 32]);
    let output = ViewMut::new(DType::U8, bytemuck::cast_slice_mut(&mut table));
    step.run(Isa::selected()?, View { dtype: DType::U8, bytes: &bytes }, output);
    Ok(table)
}
