#![allow(unsafe_code)]

use dali_core::{Batch, DType, Queue, Result};

use super::Convolution;
use crate::gpu::{
    Elements, MOST_FOR_32_BITS, Pass, SHARED_BYTES, WARPS, blocks, descriptors, fixed_channels,
    kernel, real_for, real_table,
};

/// The rows of a tile. A [`Fixed`] kernel has the registers for more, which share their margins.
const TILE_ROWS: [usize; 2] = [32, 64];
const TILE_LEN: usize = 128;
const LARGEST_FIXED_RADIUS: usize = 7;
/// The axes in the order of their passes.
const ORDER: [usize; 3] = [0, 2, 1];

descriptors! {
    struct Tiled {
        from: u64,
        to: u64,
        weights: u64,
        terms: u32,
        size: [u32; 3],
        channels: u32,
        radii: [u32; 3],
        tiles: [u32; 2],
    }
    struct AlongAxis {
        from: u64,
        to: u64,
        len: u64,
        earlier: u64,
        weights: u64,
        radius: u64,
        extents: [u64; 3],
    }
}

/// Queues [`Convolution::run`] for a batch on the GPU.
pub fn launch(
    queue: &mut Queue,
    plans: &[Convolution],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    let (real, mut weights) = (real_for(input.dtype()), Vec::new());
    let fixed = Fixed::of(plans).filter(|_| real == DType::F32);
    let tile_rows = TILE_ROWS[usize::from(fixed.is_some())];
    let radii = |plan: &Convolution| fixed.map_or(plan.radii(), |fixed| fixed.radii);
    let starts: Vec<usize> =
        plans.iter().map(|plan| plan.push_weights(radii(plan), &mut weights)).collect();
    let table = real_table(queue, real, &weights)?;

    let (mut tiled, mut shared_bytes, mut passes) = (Pass::default(), 0, Vec::new());
    for (index, plan) in plans.iter().enumerate().filter(|&(index, _)| !output[index].is_empty()) {
        assert!([input, output].iter().all(|batch| batch[index].len() == plan.grid.len()));
        let (from, to) = (Elements::of(input, index), Elements::of(output, index));
        let weights = table + (starts[index] * real.size()) as u64;
        let needed =
            shared_len(tile_rows, radii(plan), plan.grid.channels).saturating_mul(real.size());
        if needed <= SHARED_BYTES && plan.has_short_offsets() {
            shared_bytes = shared_bytes.max(needed);
            plan.add_tiles(&mut tiled, tile_rows, from, to, weights);
        } else {
            let added = plan.add_passes(queue, &mut passes, real, [from, to], weights);
            added.map_err(|error| error.at_sample(index))?;
        }
    }
    let has_nans = input.dtype().is_float();
    let mut tiles = kernel!("convolve_tiles" in "convolve.cu")
        .define("HAS_NANS", has_nans)
        .define("TILE_ROWS", tile_rows)
        .define("TILE_LEN", TILE_LEN)
        .define("RESIDENT_BLOCKS", if real == DType::F32 { 2 } else { 1 });
    if let Some(Fixed { radii: [_, down, across], channels, terms }) = fixed {
        let tiles_of_pixels = tiles.define("CHANNELS", channels).define("TERMS", terms);
        tiles = tiles_of_pixels.define("RADIUS_Y", down).define("RADIUS_X", across);
    }
    let along_axis = kernel!("convolve_axis" in "convolve.cu").define("HAS_NANS", true);
    // SAFETY: every buffer has the grid's elements, and reflection keeps each read inside the grid.
    unsafe {
        tiled.launch(queue, &tiles, real, shared_bytes)?;
        passes.into_iter().try_for_each(|pass| pass.launch(queue, &along_axis, real, 0))
    }
}

/// What a batch of images with small windows has in common, and its kernel is compiled for.
#[derive(Clone, Copy)]
struct Fixed {
    /// The widest on each axis. Narrower windows are padded with zeros.
    radii: [usize; 3],
    channels: usize,
    terms: usize,
}

impl Fixed {
    fn of(plans: &[Convolution]) -> Option<Self> {
        let channels = fixed_channels(plans.iter().map(|plan| plan.grid.channels))?;
        let radii =
            [0, 1, 2].map(|axis| plans.iter().map(|it| it.radius(axis)).fold(0, usize::max));
        let terms = plans[0].terms.len();
        let is_small = radii[0] == 0 && radii.iter().all(|&radius| radius <= LARGEST_FIXED_RADIUS);
        let are_alike = plans.iter().all(|it| it.terms.len() == terms && it.has_short_offsets());
        (is_small && are_alike).then_some(Self { radii, channels, terms })
    }
}

/// The elements of a tile, and of each warp's staged row with its margins.
fn shared_len(rows: usize, [_, down, across]: [usize; 3], channels: usize) -> usize {
    let margin = (across * channels).next_multiple_of(4);
    (rows + 2 * down) * TILE_LEN + WARPS * (TILE_LEN + 2 * margin)
}

impl Convolution {
    fn radii(&self) -> [usize; 3] {
        [0, 1, 2].map(|axis| self.radius(axis))
    }

    fn has_short_offsets(&self) -> bool {
        self.grid.stride(0).max(self.grid.size[0]) <= MOST_FOR_32_BITS
    }

    /// Adds each term's windows, padded to `radii`, and returns where they start.
    fn push_weights(&self, radii: [usize; 3], weights: &mut Vec<f64>) -> usize {
        let start = weights.len();
        for (term, axis) in self.terms.iter().flat_map(|term| ORDER.map(|axis| (term, axis))) {
            let padding = std::iter::repeat_n(0.0, radii[axis] - term[axis].len() / 2);
            weights.extend(padding.clone().chain(term[axis].iter().copied()).chain(padding));
        }
        start
    }

    fn add_tiles(
        &self,
        pass: &mut Pass<Tiled>,
        rows: usize,
        from: Elements,
        to: Elements,
        weights: u64,
    ) {
        let grid = self.grid;
        let tiles = [grid.size[1].div_ceil(rows), grid.row_len().div_ceil(TILE_LEN)];
        let sample = Tiled {
            from: from.address,
            to: to.address,
            weights,
            terms: self.terms.len() as u32,
            size: grid.size.map(|extent| extent as u32),
            channels: grid.channels as u32,
            radii: self.radii().map(|radius| radius as u32),
            tiles: tiles.map(|count| count as u32),
        };
        pass.add(from, to, sample, grid.volumes * grid.size[0] * tiles[0] * tiles[1]);
    }

    /// Adds three passes for each term, through scratch space.
    fn add_passes(
        &self,
        queue: &mut Queue,
        passes: &mut Vec<Pass<AlongAxis>>,
        real: DType,
        [input, output]: [Elements; 2],
        mut weights: u64,
    ) -> Result<()> {
        let mut scratch = || Elements::scratch(queue, real, &[self.grid.len()]);
        let (first, second) = (scratch()?, scratch()?);
        let sum = if self.terms.len() > 1 { scratch()? } else { output };
        passes.resize_with(passes.len().max(3 * self.terms.len()), Pass::default);
        for (term, passes) in passes.chunks_mut(3).take(self.terms.len()).enumerate() {
            let stops =
                [input, first, second, if term + 1 == self.terms.len() { output } else { sum }];
            for (place, axis) in ORDER.into_iter().enumerate() {
                let (from, to, radius) = (stops[place], stops[place + 1], self.radius(axis));
                let sample = AlongAxis {
                    from: from.address,
                    to: to.address,
                    len: self.grid.len() as u64,
                    earlier: if term > 0 && place == 2 { sum.address } else { 0 },
                    weights,
                    radius: radius as u64,
                    extents: [0, self.grid.size[axis] as u64, self.grid.stride(axis) as u64],
                };
                passes[place].add(from, to, sample, blocks(self.grid.len(), 1));
                weights += ((2 * radius + 1) * real.size()) as u64;
            }
        }
        Ok(())
    }
}
