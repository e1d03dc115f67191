use dali_core::{Batch, Queue, Result};

use crate::Isa;
use crate::color::{Paint, Patch};
use crate::gpu::{blocks, c_type, c_word, descriptors, kernel, real_for};

descriptors! {
    struct BlendSample {
        first: u64,
        second: u64,
        to: u64,
        len: u64,
        share: f64,
    }
    struct PatchSample {
        from: u64,
        to: u64,
        len: u64,
        extents: [u64; 4],
        start: [u64; 2],
        size: [u64; 2],
        paint: u64,
        source: u64,
        count: u64,
        seed: u64,
    }
}

/// Queues [`blend`](crate::color::blend) for two batches on the GPU.
pub fn launch_blend(queue: &mut Queue, share: f32, inputs: &[Batch], output: &Batch) -> Result<()> {
    let (dtype, run) = (output.dtype(), 16 / output.dtype().size());
    let describe = |index: usize| {
        let [first, second, to] = [&inputs[0][index], &inputs[1][index], &output[index]];
        assert!([first, second].iter().all(|from| from.len() == to.len() && from.dtype() == dtype));
        let [first, second, address] = [first, second, to].map(|sample| sample.address());
        (
            BlendSample { first, second, to: address, len: to.len() as u64, share: share.into() },
            blocks(to.len(), run),
        )
    };
    let kernel = kernel!("blend" in "blend.cu")
        .define("TYPE", c_type(dtype))
        .define("REAL", c_type(real_for(dtype)))
        .define("RUN", run);
    // SAFETY: the kernel touches that many elements of each.
    unsafe { queue.launch(kernel, 0, (0..output.len()).map(describe)) }
}

/// Queues [`Patch::run`] for a batch on the GPU. A second input serves [`Paint::Second`].
pub fn launch_patches(
    queue: &mut Queue,
    plans: &[Patch],
    inputs: &[Batch],
    output: &Batch,
) -> Result<()> {
    let (dtype, run) = (output.dtype(), (16 / output.dtype().size()).min(8));
    let (mut samples, mut palette) = (Vec::new(), (&[][..], 0));
    for (index, Patch { grid, window, paint }) in plans.iter().enumerate() {
        // The samples of a batch seldom differ in this.
        if paint.values() != palette.0 && !paint.values().is_empty() {
            palette = (paint.values(), queue.table(&paint.palette(Isa::selected()?, dtype))?);
        }
        let (kind, source, seed) = match paint {
            Paint::Second => (0, inputs[1][index].address(), 0),
            Paint::Channels(_) => (1, palette.1, 0),
            Paint::Noise(_, seed) => (2, palette.1, *seed),
        };
        assert!(
            inputs.iter().all(|input| input[index].len() == grid.len() && input.dtype() == dtype)
        );
        let sample = PatchSample {
            from: inputs[0][index].address(),
            to: output[index].address(),
            len: grid.len() as u64,
            extents: [grid.volumes, grid.size[1], grid.size[2], grid.channels]
                .map(|extent| extent as u64),
            start: window.each_ref().map(|range| range.start as u64),
            size: window.each_ref().map(|range| range.len() as u64),
            paint: kind,
            source,
            count: paint.values().len() as u64,
            seed,
        };
        samples.push((sample, blocks(grid.len(), run)));
    }
    let kernel = kernel!("patch" in "patch.cu")
        .define("WORD", c_word(dtype.size()))
        .define("RUN", run)
        .define("RESIDENT_BLOCKS", 2);
    // SAFETY: all samples have the grid's length, and an index into a palette is below its count.
    unsafe { queue.launch(kernel, 0, samples) }
}
