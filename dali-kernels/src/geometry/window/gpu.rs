#![allow(unsafe_code)]

use bytemuck::Zeroable;
use dali_core::{Batch, DType, Queue, Result, Tensor};

use super::copy::for_each_start;
use super::{Assembly, Axis, Block};
use crate::Isa;
use crate::gpu::{
    MOST_FIXED_CHANNELS, blocks, c_type, c_word, descriptors, index_type, kernel, real_for,
};
use crate::tensors::cast::to_bytes;

/// The axes in a descriptor. A block that has more gets a descriptor for each outer index.
const AXES: usize = 4;

descriptors! {
    struct Strided {
        from: u64,
        to: u64,
        len: u64,
        readable: [u64; 2],
        extents: [u64; AXES],
        from_strides: [i64; AXES],
        to_strides: [i64; AXES],
    }
}

/// Queues [`Assembly::run`] for a batch on the GPU: one launch for each layer. `source` gives an
/// input by the sample and its number in the assembly.
pub fn launch<'a>(
    queue: &mut Queue,
    plans: &[&Assembly],
    source: &dyn Fn(usize, usize) -> &'a Tensor,
    output: &Batch,
) -> Result<()> {
    let (dtype, isa) = (output.dtype(), Isa::selected()?);
    let fills: Vec<f64> = plans.iter().flat_map(|plan| &plan.fill).copied().collect();
    let has_fills = plans.iter().flat_map(|plan| &plan.blocks).any(|block| block.source.is_none());
    let mut fill = if has_fills { queue.table(&to_bytes(isa, &fills, dtype))? } else { 0 };
    let mut copies = Vec::new();
    for (index, plan) in plans.iter().enumerate() {
        assert_eq!(plan.shape(), output[index].shape());
        for block in &plan.blocks {
            let input = block.source.map(|number| source(index, number));
            let (from, from_len, from_type) = input
                .map_or((fill, plan.fill.len(), dtype), |it| (it.address(), it.len(), it.dtype()));
            assert!(block.last_read() < from_len);
            copies.push(PlacedBlock { block, from, from_len, from_type, to: &output[index] });
        }
        fill += (plan.fill.len() * dtype.size()) as u64;
    }
    copies.sort_by_key(|it| (it.block.layer, it.from_type == dtype));
    for alike in
        copies.chunk_by(|a, b| (a.block.layer, a.from_type) == (b.block.layer, b.from_type))
    {
        let (from, pixel) = (alike[0].from_type, common_pixel(alike));
        let name = |it: DType| if from == dtype { c_word(it.size()) } else { c_type(it) };
        // A run of pixels is whole words, and about 16 bytes.
        let size = from.size().max(dtype.size());
        let run = (16 / (size * pixel.next_power_of_two())).max(1);
        let kernel = kernel!("strided_copy" in "strided_copy.cu")
            .define("IN", name(from))
            .define("OUT", name(dtype))
            .define("REAL", if from == dtype { "void".into() } else { c_type(real_for(from)) })
            .define("MOVES", from == dtype)
            .define("PIXEL", pixel)
            .define("RUN", run)
            .define("INDEX", index_type(alike.iter().flat_map(|it| [it.from_len, it.to.len()])))
            .define("RESIDENT_BLOCKS", 2);
        let mut samples = Vec::new();
        for copy in alike {
            copy.describe(pixel, &mut |it| samples.push((it, blocks(it.len as usize, run))));
        }
        // SAFETY: every block is inside the output's shape, and its last read is inside its source.
        unsafe { queue.launch(kernel, 0, samples) }?;
    }
    Ok(())
}

/// The elements that stay together in all of `copies`, such as the channels under a flip.
fn common_pixel(copies: &[PlacedBlock<'_>]) -> usize {
    let inner =
        || copies.iter().map(|it| it.block.axes.last().filter(|it| (it.from, it.to) == (1, 1)));
    let shortest = inner().flatten().map(|axis| axis.len).min();
    let divides_all =
        |&pixel: &usize| inner().all(|axis| axis.is_some_and(|it| it.len % pixel == 0));
    shortest.filter(|&len| len <= MOST_FIXED_CHANNELS).filter(divides_all).unwrap_or(1)
}

/// Queues one copy of the bytes of all `samples` into an operator's `output`.
pub fn upload(queue: &mut Queue, samples: &[&[u8]], output: &Batch) -> Result<()> {
    let (start, mut block) = (output[0].address(), Vec::new());
    for (bytes, to) in samples.iter().zip(output) {
        assert_eq!(bytes.len(), to.len() * to.dtype().size());
        if !bytes.is_empty() {
            block.resize((to.address() - start) as usize, 0);
            block.extend_from_slice(bytes);
        }
    }
    // SAFETY: the samples of an output lie in one block, in order.
    if block.is_empty() { Ok(()) } else { unsafe { queue.write(start, &block) } }
}

impl Block {
    fn last_read(&self) -> usize {
        let reach = self.axes.iter().map(|axis| (axis.len - 1) * axis.from.max(0) as usize);
        self.from + reach.sum::<usize>()
    }
}

/// A block, and its ends on the GPU.
struct PlacedBlock<'a> {
    block: &'a Block,
    from: u64,
    from_len: usize,
    from_type: DType,
    to: &'a Tensor,
}

impl PlacedBlock<'_> {
    fn describe(&self, pixel: usize, add: &mut dyn FnMut(Strided)) {
        let (mut axes, sizes) =
            (self.block.axes.clone(), [self.from_type, self.to.dtype()].map(DType::size));
        if pixel > 1
            && let Some(last) = axes.pop()
            && last.len > pixel
        {
            axes.push(Axis { len: last.len / pixel, from: pixel as isize, to: pixel as isize });
        }
        let (outer, inner) = axes.split_at(axes.len().saturating_sub(AXES));
        let readable = [self.from, self.from + (self.from_len * sizes[0]) as u64];
        let mut strided = Strided { len: 1, readable, extents: [1; AXES], ..Strided::zeroed() };
        for (place, axis) in (AXES - inner.len()..).zip(inner) {
            strided.len *= axis.len as u64;
            strided.extents[place] = axis.len as u64;
            strided.from_strides[place] = axis.from as i64;
            strided.to_strides[place] = axis.to as i64;
        }
        for_each_start(outer, self.block.from, self.block.to, &mut |from, to| {
            strided.from = self.from + (from * sizes[0]) as u64;
            strided.to = self.to.address() + (to * sizes[1]) as u64;
            add(strided);
        });
    }
}
