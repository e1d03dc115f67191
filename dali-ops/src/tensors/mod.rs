//! Operators on tensors of any meaning: their types, shapes, axes and sequences.

pub(crate) mod cast;
mod cat;
mod extents;
mod full;
mod inspection;
mod joining;
mod one_hot;
mod per_frame;
mod permute_batch;
mod reshape;
mod sequences;
mod stack;
mod subscript;
mod transpose;
mod unit_axes;

operators! {
    cast::{Cast, CastLike}, cat::{Cat}, extents::{Shapes}, one_hot::{OneHot}, per_frame::{PerFrame},
    permute_batch::{PermuteBatch}, reshape::{Reinterpret, Reshape},
    sequences::{ElementExtract, SequenceRearrange}, stack::{Stack}, subscript::{Subscript},
    transpose::{Transpose}, unit_axes::{ExpandDims, Squeeze},
    full::{Full, FullLike, Ones, OnesLike, Zeros, ZerosLike}, inspection::{DumpImage, GetProperty};
    inspection::{Property}
}

use dali_core::{Error, Layout, Result};

/// One of `places` places, counted from the end if `axis` is negative.
pub(crate) fn resolve_axis(axis: i64, places: usize, rank: usize) -> Result<usize> {
    let count = places as i64;
    match places {
        _ if (-count..count).contains(&axis) => Ok(axis.rem_euclid(count) as usize),
        0 => Err(Error::argument(format!(
            "`axis` is {axis}, but the sample is a scalar and has no axes"
        ))),
        _ => Err(Error::argument(format!(
            "`axis` is {axis}, but must be from -{count} to {} for a sample of rank {rank}",
            count - 1
        ))),
    }
}

/// The layout of the axes that stay.
pub(crate) fn layout_of_kept(layout: Layout, stays: impl Fn(usize) -> bool) -> Result<Layout> {
    let kept = layout.char_indices().filter(|&(axis, _)| stays(axis));
    Layout::new(&kept.map(|(_, name)| name).collect::<String>())
}

/// The layout after a new axis is put at `axis`. If that has no name, there is no layout.
fn layout_with_new_axis(
    layout: Layout,
    rank: usize,
    axis: usize,
    name: Option<char>,
) -> Result<Layout> {
    match name {
        None => Ok(Layout::NONE),
        Some(name) if layout.len() == rank => layout.inserting(axis, name),
        Some(_) => Err(Error::argument(
            "`axis_name` names the new axis, but the input's axes have no names; give it a layout",
        )),
    }
}
