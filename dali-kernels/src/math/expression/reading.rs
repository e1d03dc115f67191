//! Blocks of an input that is broadcast or transposed.

use bytemuck::Pod;
use smallvec::SmallVec;

/// Fills `block` with the elements from index `first` on, of `source` seen through `axes`: each an
/// extent and a stride.
pub(super) fn gather(
    source: &[u8],
    size: usize,
    axes: &[(usize, usize)],
    first: usize,
    block: &mut [u8],
) {
    match size {
        1 => gather_words::<u8>(source, axes, first, block),
        2 => gather_words::<u16>(source, axes, first, block),
        4 => gather_words::<u32>(source, axes, first, block),
        _ => gather_words::<u64>(source, axes, first, block),
    }
}

fn gather_words<W: Pod>(source: &[u8], axes: &[(usize, usize)], first: usize, block: &mut [u8]) {
    let (source, mut block): (&[W], &mut [W]) =
        (bytemuck::cast_slice(source), bytemuck::cast_slice_mut(block));
    let Some((&(run, step), outer)) = axes.split_last() else { return block.fill(source[0]) };
    let (mut place, mut rest, mut along) =
        (SmallVec::<[usize; 5]>::from_elem(0, outer.len()), first / run, first % run);
    let mut offset = 0;
    for (index, &(extent, stride)) in place.iter_mut().zip(outer).rev() {
        (*index, rest) = (rest % extent, rest / extent);
        offset += *index * stride;
    }
    let place = &mut place[..];
    while !block.is_empty() {
        let target;
        (target, block) = block.split_at_mut(block.len().min(run - along));
        let line = &source[offset + along * step..];
        match step {
            0 if target.len() > 4 => target.fill(line[0]),
            1 if target.len() > 4 => target.copy_from_slice(&line[..target.len()]),
            _ => target.iter_mut().enumerate().for_each(|(index, word)| *word = line[index * step]),
        }
        along = 0;
        for (index, &(extent, stride)) in place.iter_mut().zip(outer).rev() {
            (*index, offset) = (*index + 1, offset + stride);
            if *index < extent {
                break;
            }
            (*index, offset) = (0, offset - extent * stride);
        }
    }
}
