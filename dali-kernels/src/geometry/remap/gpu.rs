#![allow(unsafe_code)]

use dali_core::{Batch, Queue, Result};

use super::{Field, Remap};
use crate::gpu::{blocks, c_type, descriptors, kernel, real_for};

descriptors! {
    struct Sample {
        from: u64,
        to: u64,
        pixels: u64,
        extents: [u64; 3],
        input: [i64; 3],
        tables: [u64; 2],
        /// The seed, or the volumes of a map.
        number: u64,
        fill: f64,
        spread: u32,
        shift: f32,
        is_linear: u64,
    }
}

/// Queues [`Remap::run`] for a batch. `inputs` are the images, and then any maps.
pub fn launch(queue: &mut Queue, plans: &[Remap], inputs: &[Batch], output: &Batch) -> Result<()> {
    let mut samples = Vec::new();
    for (index, plan) in plans.iter().enumerate().filter(|(index, _)| !output[*index].is_empty()) {
        let (grid, [height, width]) = (plan.input, plan.size);
        let pixels = grid.volumes * height * width;
        assert_eq!(
            [inputs[0][index].len(), output[index].len()],
            [grid.len(), pixels * grid.channels]
        );
        let (tables, number, spread, shift) = match plan.field {
            Field::Maps { shift, volumes_per_map } => {
                let maps = [1, 2].map(|input| &inputs[input][index]);
                assert!(maps.iter().all(|map| map.len() * volumes_per_map == pixels));
                (maps.map(|map| map.address()), volumes_per_map as u64, 0, shift)
            }
            Field::Shifts(ref shifts) => {
                assert_eq!(shifts.len(), height + width);
                ([queue.table(shifts)?, 0], 0, 0, 0.0)
            }
            Field::Sphere => ([0; 2], 0, 0, 0.0),
            Field::Jitter { seed, spread } => ([0; 2], seed, spread, 0.0),
        };
        let sample = Sample {
            from: inputs[0][index].address(),
            to: output[index].address(),
            pixels: pixels as u64,
            extents: [0, height as u64, width as u64],
            input: [grid.size[1], grid.size[2], grid.channels].map(|extent| extent as i64),
            tables,
            number,
            fill: plan.fill,
            spread,
            shift,
            is_linear: plan.is_linear.into(),
        };
        samples.push((sample, blocks(pixels, 1)));
    }
    // One operator makes all the plans, so they have one kind of field.
    let field = match plans.first().map(|plan| &plan.field) {
        Some(Field::Maps { .. }) => "MAPS",
        Some(Field::Shifts(_)) => "SHIFTS",
        Some(Field::Jitter { .. }) => "JITTER",
        Some(Field::Sphere) | None => "SPHERE",
    };
    let kernel = kernel!("remap" in "remap.cu")
        .define("FIELD", field)
        .define("ELEMENT", c_type(output.dtype()))
        .define("REAL", c_type(real_for(output.dtype())));
    // SAFETY: the lengths are checked above, and the kernel reads the input only at indices inside it.
    unsafe { queue.launch(kernel, 0, samples) }
}
