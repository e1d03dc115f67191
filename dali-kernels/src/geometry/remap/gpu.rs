#![allow(unsafe_code)]

use bytemuck::Zeroable;
use dali_core::{Batch, Queue, Result};

use super::{Field, Remap};
use crate::Isa;
use crate::gpu::{blocks, c_type, descriptors, kernel, real_for};
use crate::tensors::cast::to_bytes;

descriptors! {
    struct Sample {
        from: u64,
        to: u64,
        pixels: u64,
        extents: [u64; 3],
        input: [i64; 3],
        tables: [u64; 2],
        /// The seed, the volumes of a map, or the rows of a cell.
        number: u64,
        fill: u64,
        spread: u32,
        values: [f32; 9],
    }
}

/// What a kernel is compiled for: the field, the border, and whether it blends.
type Kind = (&'static str, u32, bool);

/// Queues [`Remap::run`] for a batch. `inputs` are the images, and then any maps.
pub fn launch(queue: &mut Queue, plans: &[Remap], inputs: &[Batch], output: &Batch) -> Result<()> {
    let mut samples = Vec::new();
    for (index, plan) in plans.iter().enumerate().filter(|(index, _)| !output[*index].is_empty()) {
        let (kind, mut sample) = describe(queue, plan, output)?;
        (sample.from, sample.to) = (inputs[0][index].address(), output[index].address());
        sample.pixels *= plan.input.volumes as u64;
        let lens = [plan.input.len(), sample.pixels as usize * plan.input.channels];
        assert_eq!([inputs[0][index].len(), output[index].len()], lens);
        if let Field::Maps { volumes_per_map, .. } = plan.field {
            let maps = [1, 2].map(|input| &inputs[input][index]);
            assert!(maps.iter().all(|map| map.len() * volumes_per_map == sample.pixels as usize));
            sample.tables = maps.map(|map| map.address());
        }
        samples.push((kind, sample));
    }
    // SAFETY: the lengths are checked above.
    unsafe { launch_kinds(queue, samples, output) }
}

/// As [`launch`] with no maps, where each output has only the listed volumes of its input.
pub fn launch_volumes(
    queue: &mut Queue,
    plans: &[(&Remap, &[usize])],
    input: &Batch,
    output: &Batch,
) -> Result<()> {
    let (mut samples, size) = (Vec::new(), output.dtype().size());
    for (index, (plan, volumes)) in plans.iter().enumerate() {
        assert!(!matches!(plan.field, Field::Maps { .. }));
        let ((kind, sample), from, to) =
            (describe(queue, plan, output)?, &input[index], &output[index]);
        let lens = [plan.input.volume_len(), sample.pixels as usize * plan.input.channels];
        for (place, volume) in volumes.iter().enumerate().filter(|_| lens[1] > 0) {
            assert!((volume + 1) * lens[0] <= from.len() && (place + 1) * lens[1] <= to.len());
            let from = from.address() + (volume * lens[0] * size) as u64;
            let to = to.address() + (place * lens[1] * size) as u64;
            samples.push((kind, Sample { from, to, ..sample }));
        }
    }
    // SAFETY: each volume is inside its sample.
    unsafe { launch_kinds(queue, samples, output) }
}

/// One volume of `plan`, but for its addresses and maps.
fn describe(queue: &mut Queue, plan: &Remap, output: &Batch) -> Result<(Kind, Sample)> {
    let (grid, [height, width]) = (plan.input, plan.size);
    let mut sample = Sample {
        pixels: (height * width) as u64,
        extents: [0, height as u64, width as u64],
        input: [grid.size[1], grid.size[2], grid.channels].map(|extent| extent as i64),
        fill: queue.table(&to_bytes(Isa::selected()?, &plan.pixel(), output.dtype()))?,
        ..Zeroable::zeroed()
    };
    let field = match &plan.field {
        &Field::Maps { shift, is_relative, volumes_per_map } => {
            sample.values[..2].copy_from_slice(&[shift, u8::from(is_relative).into()]);
            sample.number = volumes_per_map as u64;
            "MAPS"
        }
        Field::Shifts(table) | Field::Axes(table) => {
            assert_eq!(table.len(), height + width);
            sample.tables[0] = queue.table(table)?;
            if matches!(plan.field, Field::Axes(_)) { "AXES" } else { "SHIFTS" }
        }
        Field::Sphere => "SPHERE",
        &Field::Jitter { seed, spread } => {
            (sample.number, sample.spread) = (seed, spread);
            "JITTER"
        }
        &Field::Lens(k) => {
            sample.values[0] = k;
            "LENS"
        }
        Field::Elastic(elastic, matrix) => {
            assert_eq!(elastic.size, plan.size);
            (sample.tables[0], sample.number) =
                (queue.table(&elastic.shifts)?, elastic.step as u64);
            sample.values.copy_from_slice(matrix.as_flattened());
            "ELASTIC"
        }
    };
    Ok(((field, plan.border as u32, plan.is_linear), sample))
}

/// # Safety
/// Each sample's addresses have the elements that it describes.
unsafe fn launch_kinds(
    queue: &mut Queue,
    mut samples: Vec<(Kind, Sample)>,
    output: &Batch,
) -> Result<()> {
    samples.sort_by_key(|(kind, _)| *kind);
    for alike in samples.chunk_by(|a, b| a.0 == b.0) {
        let (field, border, is_linear) = alike[0].0;
        let kernel = kernel!("remap" in "remap.cu")
            .define("FIELD", field)
            .define("BORDER", border)
            .define("IS_LINEAR", is_linear)
            .define("ELEMENT", c_type(output.dtype()))
            .define("REAL", c_type(real_for(output.dtype())))
            .define("RESIDENT_BLOCKS", 2);
        let alike = alike.iter().map(|&(_, sample)| (sample, blocks(sample.pixels as usize, 1)));
        // SAFETY: the caller's promise, and the kernel reads the input only at indices inside it.
        unsafe { queue.launch(kernel, 0, alike) }?;
    }
    Ok(())
}
