#![allow(unsafe_code)]

use dali_core::{Batch, DType, Queue, Result};

use super::{Interpolation, Mapping, Warp};
use crate::gpu::{c_type, c_word, descriptors, fixed_channels, index_type, kernel, real_for};
use crate::{Grid, Isa};

const TILE_ROWS: usize = 64;
/// A warp of threads.
const TILE_WIDTH: usize = 32;

descriptors! {
    struct Sample {
        from: u64,
        to: u64,
        fill: u64,
        channels: u64,
        size: [u32; 3],
        extents: [u32; 3],
        matrix: [[f32; 4]; 3],
        border: u32,
        is_perspective: u32,
    }
}

/// A warp between two addresses on the GPU.
#[derive(Clone, Copy)]
pub struct Placed<'a> {
    /// The warp.
    pub warp: &'a Warp,
    /// The address of its input.
    pub from: u64,
    /// The address of its output.
    pub to: u64,
}

/// Queues [`Warp::run`] for a batch on the GPU.
pub fn launch(queue: &mut Queue, plans: &[Warp], input: &Batch, output: &Batch) -> Result<()> {
    let place = |(index, warp): (usize, _)| {
        let placed = Placed { warp, from: input[index].address(), to: output[index].address() };
        let lens = [warp.input.len(), warp.output().len()];
        assert_eq!(lens, [input[index].len(), output[index].len()]);
        placed
    };
    let samples: Vec<Placed> = plans.iter().enumerate().map(place).collect();
    // SAFETY: each warp has the lengths of its sample.
    unsafe { launch_at(queue, &samples, input.dtype(), output.dtype()) }
}

/// As [`launch`], where each output has only the listed volumes of its input.
pub fn launch_volumes(
    queue: &mut Queue,
    plans: &[(Warp, &[usize])],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    let single =
        |(warp, _): &(Warp, _)| Warp { input: Grid { volumes: 1, ..warp.input }, ..warp.clone() };
    let warps: Vec<Warp> = plans.iter().map(single).collect();
    let mut samples = Vec::new();
    for (index, warp) in warps.iter().enumerate() {
        let (from, to) = (&input[index], &output[index]);
        let (from_len, to_len) = (warp.input.len(), warp.output().len());
        for (place, volume) in plans[index].1.iter().enumerate() {
            assert!((volume + 1) * from_len <= from.len() && (place + 1) * to_len <= to.len());
            samples.push(Placed {
                warp,
                from: from.address() + (volume * from_len * from.dtype().size()) as u64,
                to: to.address() + (place * to_len * to.dtype().size()) as u64,
            });
        }
    }
    // SAFETY: each volume is inside its sample.
    unsafe { launch_at(queue, &samples, input.dtype(), output.dtype()) }
}

/// Queues [`Warp::run`] from elements of type `from` to elements of type `to`: one launch for each
/// kind of interpolation.
///
/// # Safety
/// Each address has its warp's elements in memory that the queue keeps, and no output overlaps an
/// input or another output.
pub unsafe fn launch_at(
    queue: &mut Queue,
    samples: &[Placed<'_>],
    from: DType,
    to: DType,
) -> Result<()> {
    samples.iter().try_for_each(|sample| sample.warp.check())?;
    let mut samples: Vec<&Placed> =
        samples.iter().filter(|sample| !sample.warp.output().shape().contains(&0)).collect();
    let kind = |warp: &Warp| {
        (warp.interpolation, matches!(warp.mapping, Mapping::Volume(_)), warp.fades())
    };
    let isa = Isa::selected()?;
    while let Some(first @ (interpolation, has_depth, fades)) =
        samples.first().map(|it| kind(it.warp))
    {
        let alike: Vec<_> = samples.extract_if(.., |it| kind(it.warp) == first).collect();
        let fill_type = alike[0].warp.fill_type(from, to);
        let fills: Vec<Vec<u8>> =
            alike.iter().map(|it| it.warp.fill_pixel(isa, fill_type)).collect();
        let mut next_fill = queue.table(&fills.concat())?;
        let describe = |(&&Placed { warp, from, to }, fill): (&&Placed, &Vec<u8>)| {
            let [depth, height, width] = warp.size;
            let sample = Sample {
                from,
                to,
                fill: next_fill,
                channels: warp.input.channels as u64,
                size: [2, 1, 0].map(|axis| warp.size[axis] as u32),
                extents: [2, 1, 0].map(|axis| warp.input.size[axis] as u32),
                matrix: warp.index_matrix(),
                border: if warp.border.is_constant() { 0 } else { warp.border as u32 },
                is_perspective: warp.is_perspective().into(),
            };
            next_fill += fill.len() as u64;
            (
                sample,
                warp.input.volumes
                    * depth
                    * height.div_ceil(TILE_ROWS)
                    * width.div_ceil(TILE_WIDTH),
            )
        };
        let moves = interpolation == Interpolation::Nearest && from == to;
        let name = |dtype: DType| if moves { c_word(dtype.size()) } else { c_type(dtype) };
        let channels = fixed_channels(alike.iter().map(|it| it.warp.input.channels));
        let reads_words = from == DType::U8 && interpolation == Interpolation::Linear && !has_depth;
        let lens = alike.iter().flat_map(|it| [it.warp.input.len(), it.warp.output().len()]);
        let kernel = kernel!("warp" in "warp.cu")
            .define("CHANNELS", channels.map_or("sample.channels".into(), |it| it.to_string()))
            .define("UNROLLS", channels.is_some())
            .define("READS_WORDS", reads_words && channels.is_some_and(|count| count > 1))
            .define("INDEX", index_type(lens))
            .define("TILE_ROWS", TILE_ROWS)
            .define("HAS_NANS", from.is_float())
            .define("IN", name(from))
            .define("OUT", name(to))
            .define("FILL", name(fill_type))
            .define("REAL", if moves { "f32".into() } else { c_type(real_for(from)) })
            .define("MOVES", moves)
            .define("FADES", fades)
            .define("TAPS", 1 << interpolation as u32)
            .define("HAS_DEPTH", has_depth)
            .define("RESIDENT_BLOCKS", if interpolation == Interpolation::Cubic { 1 } else { 2 });
        // SAFETY: every tap is resolved to a pixel of the input or to the fill, and the caller
        // vouches for the addresses.
        unsafe { queue.launch(kernel, 0, alike.iter().zip(&fills).map(describe)) }?;
    }
    Ok(())
}
