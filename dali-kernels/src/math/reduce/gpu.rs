#![allow(unsafe_code)]

use dali_core::{Batch, Kernel, Queue, Result};

use super::Reduction;
use crate::gpu::{ELEMENTS, c_type, descriptors, new_kernel};
use crate::math::expression::gpu::{Blame, FUNCTIONS, specialise};

const SOURCES: &[&str] = &[ELEMENTS, FUNCTIONS, include_str!("reduce.cu")];
/// A sample is cut into about this many threads' work, but a thread has at least a few values.
const THREADS: usize = 1 << 16;
const FEWEST_VALUES: usize = 32;
const MOST_PARTS: usize = 2048;

descriptors! {
    struct Sample {
        table: u64,
        parts: u64,
        to: u64,
        outputs: u64,
        values: u64,
        part_count: u64,
        walks: u64,
        outputs_adjoin: u64,
        divisor: f64,
    }
}

/// Queues [`Reduction::run`] for a batch on the GPU. The reductions differ only in their shapes.
pub fn launch(
    queue: &mut Queue,
    reductions: &[Reduction],
    output: &Batch,
    blame: Blame,
) -> Result<()> {
    let (first, expressions) =
        (&reductions[0], reductions.iter().map(|it| it.values.clone()).collect::<Vec<_>>());
    let (kernel, tables) =
        specialise(new_kernel("reduce_parts", SOURCES), queue, &expressions, output, blame)?;
    let walks: Vec<[Vec<[u64; 2]>; 2]> = reductions.iter().map(walks).collect();
    let axes =
        [0, 1].map(|kind| walks.iter().map(|walks| walks[kind].len()).max().unwrap_or(0).max(1));
    let padded = |walks: &[Vec<[u64; 2]>; 2]| {
        [0, 1]
            .map(|kind| {
                walks[kind]
                    .iter()
                    .copied()
                    .chain(std::iter::repeat([1, 0]))
                    .take(axes[kind])
                    .collect::<Vec<_>>()
            })
            .concat()
    };
    let walk_table = queue.table(&walks.iter().flat_map(padded).collect::<Vec<_>>())?;

    let (mut samples, mut part_bytes) = (Vec::new(), 0);
    for (index, (reduction, to)) in reductions.iter().zip(output).enumerate() {
        let (outputs, values) =
            (to.len(), walks[index][1].iter().map(|axis| axis[0] as usize).product::<usize>());
        assert_eq!(outputs * values, reduction.values.len());
        let part_count =
            values.div_ceil(FEWEST_VALUES).min(THREADS.div_ceil(outputs.max(1))).min(MOST_PARTS);
        samples.push(Sample {
            table: tables[index],
            parts: part_bytes,
            to: to.address(),
            outputs: outputs as u64,
            values: values as u64,
            part_count: part_count as u64,
            walks: walk_table + (index * (axes[0] + axes[1]) * size_of::<[u64; 2]>()) as u64,
            outputs_adjoin: walks[index][0].first().is_some_and(|axis| axis[1] == 1).into(),
            divisor: reduction.divisor.unwrap_or(1.0),
        });
        part_bytes +=
            queue.limits().sample_bytes(first.values.dtype(), &[outputs, part_count])? as u64;
    }
    let parts = queue.scratch(part_bytes as usize)?;
    samples.iter_mut().for_each(|sample| sample.parts += parts);

    let with_blocks = |threads: fn(&Sample) -> u64| {
        samples
            .iter()
            .map(move |sample| (*sample, (threads(sample) as usize).div_ceil(Kernel::THREADS)))
    };
    let kernel = kernel
        .define("COMBINE", first.combine as u8)
        .define("KEPT", axes[0])
        .define("REDUCED", axes[1]);
    // SAFETY: it reads the values, which `specialise` describes, and writes the scratch space.
    unsafe { queue.launch(kernel, 0, with_blocks(|sample| sample.outputs * sample.part_count)) }?;
    let kernel = new_kernel("reduce_totals", SOURCES)
        .define("RESULT", c_type(first.values.dtype()))
        .define("STATEMENTS", "return 0;")
        .define("COMBINE", first.combine as u8)
        .define("FINISH", u8::from(first.divisor.is_some()) + u8::from(first.takes_root))
        .define("OUT", c_type(output.dtype()));
    // SAFETY: it reads that scratch space, and writes each output's elements.
    unsafe { queue.launch(kernel, 0, with_blocks(|sample| sample.outputs)) }
}

/// The extent and stride of each kept run of axes, and of each reduced one, innermost first.
fn walks(reduction: &Reduction) -> [Vec<[u64; 2]>; 2] {
    let (mut walks, mut stride) = ([Vec::new(), Vec::new()], 1);
    for (extent, reduced) in reduction.runs().into_iter().rev() {
        walks[usize::from(reduced)].push([extent as u64, stride]);
        stride *= extent as u64;
    }
    walks
}
