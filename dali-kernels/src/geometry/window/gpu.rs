#![allow(unsafe_code)]

use bytemuck::Zeroable;
use dali_core::{Batch, DType, Queue, Result, Tensor};

use super::copy::for_each_start;
use super::{Assembly, Block};
use crate::Isa;
use crate::gpu::{blocks, c_type, c_word, descriptors, kernel, real_for};
use crate::tensors::cast::to_bytes;

/// The axes in a descriptor. A block that has more gets a descriptor for each outer index.
const AXES: usize = 4;

descriptors! {
    struct Strided {
        from: u64,
        to: u64,
        len: u64,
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
    let mut copies: Vec<((usize, DType), Strided)> = Vec::new();
    for (index, plan) in plans.iter().enumerate() {
        assert_eq!(plan.shape(), output[index].shape());
        for block in &plan.blocks {
            let input = block.source.map(|number| source(index, number));
            assert!(block.last_read() < input.map_or(plan.fill.len(), Tensor::len));
            let (from, from_type) = input.map_or((fill, dtype), |it| (it.address(), it.dtype()));
            block.describe([from, output[index].address()], [from_type, dtype], &mut |strided| {
                copies.push(((block.layer, from_type), strided));
            });
        }
        fill += (plan.fill.len() * dtype.size()) as u64;
    }
    copies.sort_by_key(|&((layer, from), _)| (layer, from == dtype));
    for alike in copies.chunk_by(|a, b| a.0 == b.0) {
        let from = alike[0].0.1;
        let name = |it: DType| if from == dtype { c_word(it.size()) } else { c_type(it) };
        let run = 16 / from.size().max(dtype.size());
        let kernel = kernel!("strided_copy" in "strided_copy.cu")
            .define("IN", name(from))
            .define("OUT", name(dtype))
            .define("REAL", if from == dtype { "void".into() } else { c_type(real_for(from)) })
            .define("MOVES", from == dtype)
            .define("RUN", run)
            .define("RESIDENT_BLOCKS", 2);
        let samples =
            alike.iter().map(|&(_, strided)| (strided, blocks(strided.len as usize, run)));
        // SAFETY: every block is inside the output's shape, and its last read is inside its source.
        unsafe { queue.launch(kernel, 0, samples) }?;
    }
    Ok(())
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

    fn describe(&self, addresses: [u64; 2], types: [DType; 2], add: &mut dyn FnMut(Strided)) {
        let (outer, inner) = self.axes.split_at(self.axes.len().saturating_sub(AXES));
        let mut strided = Strided { len: 1, extents: [1; AXES], ..Strided::zeroed() };
        for (place, axis) in (AXES - inner.len()..).zip(inner) {
            strided.len *= axis.len as u64;
            strided.extents[place] = axis.len as u64;
            strided.from_strides[place] = axis.from as i64;
            strided.to_strides[place] = axis.to as i64;
        }
        for_each_start(outer, self.from, self.to, &mut |from, to| {
            strided.from = addresses[0] + (from * types[0].size()) as u64;
            strided.to = addresses[1] + (to * types[1].size()) as u64;
            add(strided);
        });
    }
}
