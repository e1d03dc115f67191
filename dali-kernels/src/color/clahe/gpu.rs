#![allow(unsafe_code)]

use dali_core::{Batch, DType, Queue, Result};

use super::{Clahe, lab};
use crate::gpu::{Elements, blocks, descriptors, kernel};

descriptors! {
    /// One channel of one volume.
    struct Plane {
        from: u64,
        to: u64,
        stride: u64,
        tables: u64,
        size: [u64; 2],
        tile: [u64; 2],
        tiles: [u64; 2],
        ceiling: u64,
    }
    struct Pixels {
        from: u64,
        to: u64,
        pixels: u64,
        tables: u64,
    }
}

/// Queues [`Clahe::run`] for a batch.
pub fn launch(queue: &mut Queue, plans: &[Clahe], input: &Batch, output: &Batch) -> Result<()> {
    let has_colors = plans.iter().any(|plan| plan.is_of_lightness);
    let curves = if has_colors { queue.table(&[*lab::TABLES])? } else { 0 };
    let (mut planes, mut to_lab, mut to_rgb) = (Vec::new(), Vec::new(), Vec::new());
    for (index, plan) in plans.iter().enumerate().filter(|(index, _)| !input[*index].is_empty()) {
        let (grid, tiles) = (plan.grid, plan.tiles[0] * plan.tiles[1]);
        assert_eq!([input[index].len(), output[index].len()], [grid.len(); 2]);
        let (mut from, to) = (input[index].address(), output[index].address());
        let changed = if plan.is_of_lightness { 1 } else { grid.channels };
        let shape = [grid.volumes, changed, tiles, 256];
        let mut tables = Elements::scratch(queue, DType::U8, &shape)?.address;
        if plan.is_of_lightness {
            // The output holds L*a*b* meanwhile. Each thread changes only its own pixels.
            let (count, pixels) = (blocks(grid.len() / 3, 1), grid.len() as u64 / 3);
            to_lab.push((Pixels { from, to, pixels, tables: curves }, count));
            to_rgb.push((Pixels { from: to, to, pixels, tables: curves }, count));
            from = to;
        }
        for place in 0..grid.volumes * changed {
            let start = (place / changed * grid.volume_len() + place % changed) as u64;
            let wide = |values: [usize; 2]| values.map(|value| value as u64);
            planes.push(Plane {
                from: from + start,
                to: to + start,
                stride: grid.channels as u64,
                tables,
                size: wide([grid.size[1], grid.size[2]]),
                tile: wide(plan.tile()),
                tiles: wide(plan.tiles),
                ceiling: plan.ceiling().into(),
            });
            tables += 256 * tiles as u64;
        }
    }
    let by_tile = planes.iter().map(|&it| (it, (it.tiles[0] * it.tiles[1]) as usize));
    let by_pixel = planes.iter().map(|&it| (it, blocks((it.size[0] * it.size[1]) as usize, 1)));
    // SAFETY: the lengths are checked above, and there is a table for each tile of each plane.
    unsafe {
        queue.launch(kernel!("lab" in "lab.cu").define("TO_RGB", false), 0, to_lab)?;
        queue.launch(kernel!("clahe_tables" in "clahe.cu").define("COUNTS", true), 0, by_tile)?;
        queue.launch(kernel!("clahe" in "clahe.cu").define("COUNTS", false), 0, by_pixel)?;
        queue.launch(kernel!("lab" in "lab.cu").define("TO_RGB", true), 0, to_rgb)
    }
}
