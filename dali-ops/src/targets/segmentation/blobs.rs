//! The connected regions of a mask. Elements touch across faces, and not at corners.

use std::ops::Range;

use dali_core::{Element, Result, Tensor, with_element};

/// A region of one label.
pub(super) struct Blob {
    pub label: i64,
    /// Its bounds on each axis.
    pub bounds: Vec<Range<usize>>,
}

/// A stretch of one label along the last axis.
struct Run {
    label: i64,
    columns: Range<usize>,
    /// An earlier run of the same region, or itself.
    parent: usize,
}

/// The regions of the labels that `is_wanted`, in the order of their first elements.
pub(super) fn find(mask: &Tensor, is_wanted: &dyn Fn(i64) -> bool) -> Result<Vec<Blob>> {
    let Some((&width, outer)) = mask.shape().split_last().filter(|_| !mask.is_empty()) else {
        return Ok(Vec::new());
    };
    let (mut runs, mut starts) = (Vec::<Run>::new(), vec![0]);
    with_element!(mask.dtype(), T => for row in mask.as_slice::<T>()?.chunks_exact(width) {
        let mut end = 0;
        for alike in row.chunk_by(T::eq) {
            let (label, start) = (Element::to_f64(alike[0]) as i64, end);
            end += alike.len();
            if is_wanted(label) {
                runs.push(Run { label, columns: start..end, parent: runs.len() });
            }
        }
        starts.push(runs.len());
    });

    let strides =
        Vec::from_iter((0..outer.len()).map(|axis| outer[axis + 1..].iter().product::<usize>()));
    let place = |row: usize, axis: usize| row / strides[axis] % outer[axis];
    let of_row = |row: usize| starts[row]..starts[row + 1];
    for row in 0..starts.len() - 1 {
        for axis in (0..outer.len()).filter(|&axis| place(row, axis) > 0) {
            join(&mut runs, of_row(row - strides[axis]), of_row(row));
        }
    }

    let (mut blobs, mut numbers) = (Vec::<Blob>::new(), Vec::with_capacity(runs.len()));
    for (row, at) in (0..starts.len() - 1).flat_map(|row| of_row(row).map(move |at| (row, at))) {
        let Run { label, ref columns, parent } = runs[at];
        let own = (0..outer.len())
            .map(|axis| place(row, axis)..place(row, axis) + 1)
            .chain([columns.clone()]);
        numbers.push(if parent == at { blobs.len() } else { numbers[parent] });
        match blobs.get_mut(numbers[at]) {
            Some(blob) => blob.bounds.iter_mut().zip(own).for_each(|(all, own)| {
                *all = all.start.min(own.start)..all.end.max(own.end);
            }),
            None => blobs.push(Blob { label, bounds: own.collect() }),
        }
    }
    Ok(blobs)
}

/// Unites the runs of two neighbouring rows that touch.
fn join(runs: &mut [Run], mut earlier: Range<usize>, mut later: Range<usize>) {
    while !earlier.is_empty() && !later.is_empty() {
        let [a, b] = [&runs[earlier.start], &runs[later.start]];
        let touches = a.label == b.label
            && a.columns.start < b.columns.end
            && b.columns.start < a.columns.end;
        let ends_first = a.columns.end <= b.columns.end;
        if touches {
            let [a, b] = [earlier.start, later.start].map(|at| root(runs, at));
            runs[a.max(b)].parent = a.min(b);
        }
        if ends_first { earlier.start += 1 } else { later.start += 1 }
    }
}

fn root(runs: &mut [Run], mut at: usize) -> usize {
    while runs[at].parent != at {
        runs[at].parent = runs[runs[at].parent].parent;
        at = runs[at].parent;
    }
    at
}
