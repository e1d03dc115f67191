//! Reading a region of a stored array into a row-major sample.

use std::ops::Range;

use dali_core::{Element, Layout, Result, Sample, Tensor, TensorMut, with_element};

use super::header::Header;
use crate::readers::records::make_valid;
use crate::storage::{Source, Span};

/// One axis of the part of the region that lies in the array. Steps are in bytes.
struct Axis {
    len: usize,
    stored_step: usize,
    output_step: usize,
}

/// Reads from the region's first stored element to its last, and no more. The outside is `fill`.
pub(super) fn read(
    source: &Source,
    header: &Header,
    region: &[Range<i64>],
    fill: f32,
    sample: &Sample<'_>,
) -> Result<Tensor> {
    let shape: Vec<usize> = region.iter().map(|it| it.end.abs_diff(it.start) as usize).collect();
    let mut output = sample.allocate(header.dtype, &shape, Layout::NONE)?;
    write(source, header, region, fill, sample, &mut output).map(|()| output.freeze())
}

/// The same, into an output of the region's shape.
pub(super) fn write(
    source: &Source,
    header: &Header,
    region: &[Range<i64>],
    fill: f32,
    sample: &Sample<'_>,
    output: &mut TensorMut,
) -> Result<()> {
    let Header { dtype, is_column_major, .. } = *header;
    let inside: Vec<Range<i64>> = (region.iter().zip(&header.shape))
        .map(|(range, &extent)| range.start.max(0)..range.end.min(extent as i64))
        .collect();
    if inside != region {
        with_element!(dtype, T => output.as_mut_slice()?.fill(<T as Element>::from_f64(fill.into())));
    }
    if inside.iter().any(Range::is_empty) {
        return Ok(());
    }

    let stored_steps = steps(&header.shape, dtype.size(), is_column_major);
    let output_steps = steps(output.shape(), dtype.size(), false);
    let (mut span, mut first) = (Span { start: header.data_start, len: dtype.size() as u64 }, 0);
    let mut axes = Vec::new();
    for (axis, range) in inside.iter().enumerate() {
        let (stored_step, output_step) = (stored_steps[axis], output_steps[axis]);
        let len = (range.end - range.start) as usize;
        span.start += range.start as u64 * stored_step as u64;
        span.len += (len - 1) as u64 * stored_step as u64;
        first += (range.start - region[axis].start) as usize * output_step;
        axes.extend((len > 1).then_some(Axis { len, stored_step, output_step }));
    }
    let mut run = dtype.size();
    while let Some(axis) = axes.pop_if(|it| it.stored_step == run && it.output_step == run) {
        run *= axis.len;
    }

    let to_native = |bytes: &mut [u8]| {
        if header.is_swapped {
            bytes.chunks_exact_mut(dtype.size()).for_each(<[u8]>::reverse);
        }
        make_valid(dtype, bytes);
    };
    let target = &mut output.bytes_mut()[first..];
    if axes.is_empty() {
        source.read_at(span.start, &mut target[..run])?;
        to_native(&mut target[..run]);
    } else {
        let mut stored = source.load(span, sample)?;
        to_native(stored.bytes_mut());
        copy(&axes, run, stored.bytes_mut(), target);
    }
    Ok(())
}

fn steps(shape: &[usize], size: usize, is_column_major: bool) -> Vec<usize> {
    let (mut steps, mut step) = (vec![0; shape.len()], size);
    for place in 0..shape.len() {
        let axis = if is_column_major { place } else { shape.len() - 1 - place };
        steps[axis] = step;
        step *= shape[axis];
    }
    steps
}

/// Every axis has at least two elements, so there are too few to overflow the stack.
fn copy(axes: &[Axis], run: usize, stored: &[u8], output: &mut [u8]) {
    let Some((axis, inner)) = axes.split_first() else {
        return output[..run].copy_from_slice(&stored[..run]);
    };
    for index in 0..axis.len {
        let (from, to) = (index * axis.stored_step, index * axis.output_step);
        copy(inner, run, &stored[from..], &mut output[to..]);
    }
}
