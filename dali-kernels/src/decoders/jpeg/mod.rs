//! Windows of baseline JPEG images, with the pixels of `dali-jpeg`.
//!
//! The host reads the headers, and drops the stuffed bytes while it copies the files into one table.
//! Three kernels do the rest. Images that the host has decoded travel in the same table.
#![allow(unsafe_code)]

mod descriptors;

use std::sync::Arc;

use bytemuck::cast_slice;
use dali_core::{Batch, Error, Kernel, Queue, Result};
use dali_jpeg::offload::Offload;
use descriptors::{Layout, Stretches};
use rayon::prelude::*;

use crate::Isa;
use crate::gpu::kernel;

/// Images are decoded in groups whose coefficients and planes take at most this, or else alone.
const MOST_SCRATCH_BYTES: usize = 512 << 20;
/// Each image's part of a table starts on this boundary.
const ALIGNMENT: usize = 16;

/// The decoding of one window.
pub struct Job<'a> {
    /// The stored window.
    pub offload: Offload<'a>,
    /// Whether the output's rows are the stored columns.
    pub swaps_axes: bool,
    /// Whether the stored rows, and the stored columns, run backwards in it.
    pub reverses: [bool; 2],
    /// Whether it is blue, green, red.
    pub is_bgr: bool,
    /// If each channel is a mix: the weights of red, green and blue, and an offset.
    pub mix: Option<[[f32; 4]; 3]>,
}

/// Where one image of a batch comes from.
#[expect(clippy::large_enum_variant, reason = "most are files")]
pub enum Source<'a> {
    /// A file for the GPU to decode.
    File(Job<'a>),
    /// Rows on the host: the bytes from the first on, and those from one row to the next.
    Pixels(&'a [u8], usize),
}

/// Queues the making of `output`. The error of a file that is refused, now or by a kernel, is what
/// `explain` gives for its place. `files` only names the samples.
pub fn launch(
    queue: &mut Queue,
    sources: &[Source<'_>],
    (files, explain): (&Batch, Arc<dyn Fn(usize) -> Error + Send + Sync>),
    output: &Batch,
) -> Result<()> {
    let byte_len = |index: usize| output[index].len() * output.dtype().size();
    let len = |(index, source): (usize, &Source<'_>)| match source {
        Source::File(job) => Layout::of(&job.offload).table_len,
        Source::Pixels(..) => byte_len(index).next_multiple_of(ALIGNMENT),
    };
    let lens: Vec<usize> = sources.iter().enumerate().map(len).collect();
    let (mut address, mut table) = queue.blank_table(lens.iter().sum())?;
    let parts = lens.iter().map(|&len| table.split_off_mut(..len).expect("it has room for all"));
    let (parts, level): (Vec<&mut [u8]>, _) = (parts.collect(), Isa::selected()?.level());
    let write = |(index, (source, part)): (usize, (&Source<'_>, &mut [u8]))| match source {
        Source::File(job) => descriptors::write_table(&job.offload, level, part).map(Some),
        Source::Pixels(bytes, stride) => {
            let len = byte_len(index).checked_div(output[index].shape()[0]).unwrap_or(0);
            let rows = part[..byte_len(index)].chunks_exact_mut(len.max(1));
            rows.zip(bytes.chunks(1.max(*stride)))
                .for_each(|(to, from)| to.copy_from_slice(&from[..len]));
            Ok(None)
        }
    };
    let written: Vec<_> = sources.par_iter().zip(parts).enumerate().map(write).collect();

    let (mut pieces, mut staged, mut stretches) = (Vec::new(), Vec::new(), Vec::new());
    for (index, (source, written)) in sources.iter().zip(written).enumerate() {
        match (source, written.map_err(|_| explain(index).at_sample(index))?) {
            (Source::File(job), Some(own)) => {
                let Stretches { leg_bits, all } = own;
                let place = stretches.len()..stretches.len() + all.len();
                staged.push(descriptors::Staged {
                    job,
                    index,
                    table: address,
                    leg_bits,
                    stretches: place,
                });
                stretches.extend(all);
            }
            _ => pieces.push([address, output[index].address(), byte_len(index) as u64]),
        }
        address += lens[index] as u64;
    }
    // SAFETY: each piece is a part of the table, and a sample of the output.
    unsafe { queue.copy_pieces(pieces) }?;
    if staged.is_empty() {
        return Ok(());
    }
    let stretches = queue.table::<u8>(cast_slice(&stretches))?;
    let record = queue.error_record(files, move |_, index| explain(index as usize))?;
    decode(queue, &staged, [stretches, record], output)
}

fn decode(
    queue: &mut Queue,
    staged: &[descriptors::Staged<'_>],
    [stretches, record]: [u64; 2],
    output: &Batch,
) -> Result<()> {
    let mut groups: Vec<(Vec<_>, [usize; 2])> = Vec::new();
    for image in staged {
        let layout = Layout::of(&image.job.offload);
        let own = [layout.coefficient_bytes, layout.plane_bytes];
        let has_room = |(_, used): &(_, [usize; 2])| {
            used.iter().chain(&own).sum::<usize>() <= MOST_SCRATCH_BYTES
        };
        if !groups.last().is_some_and(has_room) {
            groups.push(Default::default());
        }
        let last = groups.len() - 1;
        let (images, used) = &mut groups[last];
        images.push((image, *used));
        *used = [0, 1].map(|at| used[at] + own[at]);
    }
    let most = groups.iter().map(|(_, [coefficients, planes])| coefficients + planes).max();
    let scratch = queue.scratch(most.unwrap_or(0))?;

    for (images, [coefficient_bytes, _]) in groups {
        let (mut scans, mut planes, mut pictures) = (Vec::new(), Vec::new(), Vec::new());
        for (image, [coefficients, samples]) in images {
            let [coefficients, samples] =
                [coefficients, coefficient_bytes + samples].map(|at| scratch + at as u64);
            scans.push((image.scan(stretches, record, coefficients), 1));
            pictures.push(image.pixels([coefficients, samples], &output[image.index], &mut planes));
        }
        let wide = |kernel: Kernel| kernel.define("RESIDENT_BLOCKS", 2);
        // SAFETY: a leg ends with its stretch, which is inside its table; a coefficient is written
        // only to a block of the region; and a pixel's samples are clamped to the region's planes.
        unsafe {
            queue.clear(scratch, coefficient_bytes);
            queue.launch(wide(kernel!("jpeg_entropy" in "entropy.cu")), 0, scans)?;
            queue.launch(wide(kernel!("jpeg_idct" in "idct.cu")), 0, planes)?;
            queue.launch(wide(kernel!("jpeg_color" in "color.cu")), 0, pictures)?;
        }
    }
    Ok(())
}
