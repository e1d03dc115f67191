#![allow(unsafe_code)]

use dali_core::{Batch, DType, Queue, Result};

use super::Convolution;
use crate::gpu::{
    Elements, Pass, SHARED_BYTES, WARPS, blocks, descriptors, kernel, real_for, real_table,
};

const TILE_ROWS: usize = 32;
const TILE_LEN: usize = 128;
/// The axes in the order of their passes.
const ORDER: [usize; 3] = [0, 2, 1];

descriptors! {
    struct Tiled {
        from: u64,
        to: u64,
        weights: u64,
        terms: u64,
        size: [u64; 3],
        channels: u64,
        radii: [u64; 3],
        margin: u64,
        tiles: [u64; 2],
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
    let starts: Vec<usize> = plans.iter().map(|plan| plan.push_weights(&mut weights)).collect();
    let table = real_table(queue, real, &weights)?;

    let (mut tiled, mut shared_bytes, mut passes) = (Pass::default(), 0, Vec::new());
    for (index, plan) in plans.iter().enumerate().filter(|&(index, _)| !output[index].is_empty()) {
        assert!([input, output].iter().all(|batch| batch[index].len() == plan.grid.len()));
        let (from, to) = (Elements::of(input, index), Elements::of(output, index));
        let weights = table + (starts[index] * real.size()) as u64;
        let needed = plan.shared_len().saturating_mul(real.size());
        if needed <= SHARED_BYTES {
            shared_bytes = shared_bytes.max(needed);
            plan.add_tiles(&mut tiled, from, to, weights);
        } else {
            let added = plan.add_passes(queue, &mut passes, real, [from, to], weights);
            added.map_err(|error| error.at_sample(index))?;
        }
    }
    let tiles = kernel!("convolve_tiles" in "convolve.cu")
        .define("TILE_ROWS", TILE_ROWS)
        .define("TILE_LEN", TILE_LEN)
        .define("RESIDENT_BLOCKS", if real == DType::F32 { 2 } else { 1 });
    let along_axis = kernel!("convolve_axis" in "convolve.cu");
    // SAFETY: every buffer has the grid's elements, and reflection keeps each read inside the grid.
    unsafe {
        tiled.launch(queue, &tiles, real, shared_bytes)?;
        passes.into_iter().try_for_each(|pass| pass.launch(queue, &along_axis, real, 0))
    }
}

impl Convolution {
    /// The elements that a staged row has beyond each end of its tile.
    fn margin(&self) -> usize {
        (self.radius(2) * self.grid.channels).next_multiple_of(4)
    }

    fn shared_len(&self) -> usize {
        (TILE_ROWS + 2 * self.radius(1)) * TILE_LEN + WARPS * (TILE_LEN + 2 * self.margin())
    }

    /// Adds each term's windows, padded to the widest on their axis, and returns where they start.
    fn push_weights(&self, weights: &mut Vec<f64>) -> usize {
        let start = weights.len();
        for (term, axis) in self.terms.iter().flat_map(|term| ORDER.map(|axis| (term, axis))) {
            let padding = std::iter::repeat_n(0.0, self.radius(axis) - term[axis].len() / 2);
            weights.extend(padding.clone().chain(term[axis].iter().copied()).chain(padding));
        }
        start
    }

    fn add_tiles(&self, pass: &mut Pass<Tiled>, from: Elements, to: Elements, weights: u64) {
        let grid = self.grid;
        let tiles = [grid.size[1].div_ceil(TILE_ROWS), grid.row_len().div_ceil(TILE_LEN)];
        let sample = Tiled {
            from: from.address,
            to: to.address,
            weights,
            terms: self.terms.len() as u64,
            size: grid.size.map(|extent| extent as u64),
            channels: grid.channels as u64,
            radii: [0, 1, 2].map(|axis| self.radius(axis) as u64),
            margin: self.margin() as u64,
            tiles: tiles.map(|count| count as u64),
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
