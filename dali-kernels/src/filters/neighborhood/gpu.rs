#![allow(unsafe_code)]

use dali_core::{Batch, DType, Kernel, Queue, Result};

use super::median::order_flips;
use super::{Correlation, Neighborhood};
use crate::color::gpu::{Job, jobs};
use crate::gpu::{
    MOST_FOR_32_BITS, Pass, blocks, c_word, descriptors, fixed_channels, kernel, real_for,
};

const TILE_ROWS: usize = 64;
const TILE_LEN: usize = 128;
/// Larger windows, along an axis and in all, would not fit in a thread's registers.
const LONGEST_TILED: usize = 9;
const LARGEST_TILED: usize = 49;

descriptors! {
    struct Sample {
        from: u64,
        to: u64,
        len: u64,
        extents: [u64; 5],
        input: [i64; 3],
        window: [i64; 3],
        anchor: [i64; 3],
        outside: u32,
        copies_edges: u32,
        weights: u64,
        fill: u64,
        frame_volumes: u64,
        weights_step: u64,
        fill_step: u64,
    }
}

/// What a kernel of tiles is compiled for.
#[derive(Clone, Copy, PartialEq)]
struct Tiling {
    window: [usize; 2],
    anchor_x: usize,
    channels: usize,
}

impl Tiling {
    /// The one that all `samples` have.
    fn common<'a>(samples: impl Iterator<Item = &'a Neighborhood>, staged: DType) -> Option<Self> {
        let mut tilings = samples.map(|around| Self::of(around, staged));
        tilings.next()?.filter(|&first| tilings.all(|other| other == Some(first)))
    }

    /// `None` if the window has depth or is too large, or staged values have more than 32 bits.
    fn of(around: &Neighborhood, staged: DType) -> Option<Self> {
        let Neighborhood { input, window: [depth, height, width], anchor, .. } = *around;
        let is_small =
            depth == 1 && height.max(width) <= LONGEST_TILED && height * width <= LARGEST_TILED;
        let fits = staged.size() <= 4 && input.stride(0) <= MOST_FOR_32_BITS;
        let channels = fixed_channels([input.channels].into_iter()).filter(|_| is_small && fits)?;
        Some(Self { window: [height, width], anchor_x: anchor[2], channels })
    }

    fn specialise(self, kernel: Kernel) -> Kernel {
        let kernel = kernel.define("WINDOW_Y", self.window[0]).define("WINDOW_X", self.window[1]);
        let kernel = kernel.define("ANCHOR_X", self.anchor_x).define("CHANNELS", self.channels);
        kernel.define("TILE_ROWS", TILE_ROWS).define("RESIDENT_BLOCKS", 2)
    }
}

/// The steps of Batcher's odd-even merge sort of `count` keys, as statements.
fn sorting_network(count: usize) -> String {
    let mut steps = String::new();
    for sorted in (0..).map(|power| 1 << power).take_while(|&sorted| sorted < count) {
        for gap in (0..).map(|power| sorted >> power).take_while(|&gap| gap > 0) {
            let lows =
                (gap % sorted..count - gap).filter(|low| (low - gap % sorted) % (2 * gap) < gap);
            for low in lows.filter(|low| low / (2 * sorted) == (low + gap) / (2 * sorted)) {
                steps += &format!("order(keys[{low}],keys[{}]);", low + gap);
            }
        }
    }
    steps
}

fn describe<P>(around: &Neighborhood, job: &Job<'_, P>, tiling: Option<Tiling>) -> (Sample, usize) {
    let (output, signed) =
        (around.output_grid(), |values: [usize; 3]| values.map(|value| value as i64));
    let sample = Sample {
        from: job.from.address,
        to: job.to.address,
        len: output.len() as u64,
        extents: output.shape().map(|extent| extent as u64),
        input: signed(around.input.size),
        window: signed(around.window),
        anchor: signed(around.anchor),
        outside: around.outside as u32,
        copies_edges: 0,
        weights: 0,
        fill: 0,
        frame_volumes: 1,
        weights_step: 0,
        fill_step: 0,
    };
    let tiles = output.size[1].div_ceil(TILE_ROWS) * output.row_len().div_ceil(TILE_LEN);
    (sample, tiling.map_or(blocks(output.len(), 1), |_| output.volumes * output.size[0] * tiles))
}

/// Queues [`Correlation::run`] for a batch on the GPU. The inputs are the data, and then any weights
/// and fill values.
pub fn launch_correlation(
    queue: &mut Queue,
    plans: &[Correlation],
    inputs: &[Batch],
    output: &Batch,
) -> Result<()> {
    queue_correlations(queue, &jobs(plans, &inputs[0], output), &inputs[1..])
}

/// `data` has the weights and fill values, unless the jobs have their own.
pub(crate) fn queue_correlations(
    queue: &mut Queue,
    jobs: &[Job<'_, Correlation>],
    data: &[Batch],
) -> Result<()> {
    let Some(first) = jobs.first() else { return Ok(()) };
    assert!(jobs.iter().all(|job| job.plan.own.is_some() == data.is_empty()));
    let own: Vec<f32> =
        jobs.iter().flat_map(|job| job.plan.own.iter().flatten()).copied().collect();
    let mut own = if own.is_empty() { 0 } else { queue.table(&own)? };
    let (real, mut pass) = (real_for(first.from.dtype), Pass::default());
    let tiling = Tiling::common(jobs.iter().map(|job| &job.plan.neighborhood), real);
    for (index, job) in jobs.iter().enumerate() {
        let (mut sample, blocks) = describe(&job.plan.neighborhood, job, tiling);
        let address = |place: usize| data.get(place).map(|batch| batch[index].address());
        sample.copies_edges = job.plan.copies_edges.into();
        sample.weights = address(0).unwrap_or(own);
        own += job.plan.own.as_deref().map_or(0, size_of_val) as u64;
        sample.fill = address(1).unwrap_or(0);
        let Correlation { neighborhood, frames, .. } = job.plan;
        let step = |place: usize, len: usize| {
            if data.get(place).is_some_and(|batch| batch[index].len() > len) {
                len as u64
            } else {
                0
            }
        };
        sample.frame_volumes = neighborhood.input.volumes.checked_div(*frames).unwrap_or(1) as u64;
        (sample.weights_step, sample.fill_step) =
            (step(0, neighborhood.window.iter().product()), step(1, 1));
        pass.add(job.from, job.to, sample, blocks);
    }
    let kernel = match tiling {
        Some(tiling) => tiling.specialise(kernel!("correlate_tiles" in "window.cuh", "tiles.cu")),
        None => {
            kernel!("correlate" in "window.cuh", "neighborhood.cu").define("RESIDENT_BLOCKS", 1)
        }
    };
    // SAFETY: every place is resolved into the input, and the weights are as many as the window.
    unsafe { pass.launch(queue, &kernel, real, 0) }
}

/// Queues [`Neighborhood::median`] for a batch on the GPU.
pub fn launch_median(
    queue: &mut Queue,
    plans: &[Neighborhood],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    plans
        .iter()
        .try_for_each(|plan| queue.limits().sample_bytes(DType::U64, &plan.window).map(drop))?;
    let tiling = Tiling::common(plans.iter(), input.dtype());
    let kernel = match tiling {
        Some(tiling) => tiling
            .specialise(kernel!("median_tiles" in "window.cuh", "tiles.cu"))
            .define("SORTING_NETWORK", sorting_network(tiling.window.iter().product())),
        None => kernel!("median" in "window.cuh", "neighborhood.cu").define("RESIDENT_BLOCKS", 2),
    };
    let [flip, flip_high] = order_flips(input.dtype());
    let kernel = kernel
        .define("WORD", c_word(input.dtype().size()))
        .define("FLIP", format_args!("{flip}ull"))
        .define("FLIP_HIGH", format_args!("{flip_high}ull"));
    let samples =
        jobs(plans, input, output).into_iter().map(|job| describe(job.plan, &job, tiling));
    // SAFETY: every place is resolved into the input.
    unsafe { queue.launch(kernel, 0, samples) }
}
