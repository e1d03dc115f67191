//! What convolution and resampling share: element types, the split between threads, and the sum.

mod direct;
mod shared_sum;
mod stored;
mod weighted_sum;

use std::ops::Range;

use dali_core::__internal::in_parallel;
use dali_core::{DType, Result};

use crate::scratch::Scratch;
use crate::simd::{Real, Stores};
use crate::tensors::cast::{narrow, widen};
use crate::{Cpu, Grid, View, ViewMut};

pub(crate) use direct::{Sink, Source};
pub(crate) use shared_sum::{SHARED_ROWS, SharedTap, shared_sum};
pub(crate) use weighted_sum::{Tap, copy_row, final_sum, weighted_sum};

/// A sample with more elements than this is shared between threads.
pub(crate) const BAND_ELEMENTS: usize = 4 << 20;
/// Each band computes again the rows that it shares with its neighbours, so it must not be thin.
const MIN_BAND_ROWS: usize = 64;

/// A linear filter that can write any band of its output's rows.
pub(crate) trait Filter<A>: Sync {
    fn output(&self) -> Grid;

    /// Writes `rows`, counted through all planes and volumes, into `sink`.
    fn write_rows(
        &self,
        cpu: &Cpu,
        source: Source<'_, A>,
        rows: Range<usize>,
        sink: Sink<'_, A>,
        stores: Stores,
    ) -> Result<()>;
}

/// Runs `filter` in `f32` if that holds the input's values, and in `f64` if not.
pub(crate) fn run(
    filter: &(impl Filter<f32> + Filter<f64>),
    cpu: &Cpu,
    input: View<'_>,
    output: ViewMut<'_>,
) -> Result<()> {
    match output.bytes.is_empty() {
        true => Ok(()),
        false if f32::holds(input.dtype) => run_in::<f32>(filter, cpu, input, output),
        false => run_in::<f64>(filter, cpu, input, output),
    }
}

/// Runs `filter` in `A`. The output must not be empty.
pub(crate) fn run_in<A: Real>(
    filter: &impl Filter<A>,
    cpu: &Cpu,
    input: View<'_>,
    output: ViewMut<'_>,
) -> Result<()> {
    let mut widened;
    let source = match input.dtype {
        DType::U8 => Source::Bytes(input.bytes),
        dtype if dtype == A::DTYPE => Source::Reals(bytemuck::cast_slice(input.bytes)),
        _ => {
            widened = Scratch::<A>::new(&[input.len()], &cpu.limits)?;
            widen(cpu.isa, input, &mut widened);
            Source::Reals(&widened)
        }
    };
    let rows = 0..output.len() / filter.output().row_len();
    let (work, stores) =
        (input.len().max(output.len()), Stores::for_rows(&output, filter.output().row_len()));
    match output.dtype {
        DType::U8 => in_bands(filter, cpu, source, rows, Sink::Bytes(output.bytes), stores, work),
        dtype if dtype == A::DTYPE => in_bands(
            filter,
            cpu,
            source,
            rows,
            Sink::Reals(bytemuck::cast_slice_mut(output.bytes)),
            stores,
            work,
        ),
        _ => {
            let mut reals = Scratch::<A>::new(&[output.len()], &cpu.limits)?;
            in_bands(filter, cpu, source, rows, Sink::Reals(&mut reals), Stores::CACHED, work)?;
            narrow(cpu.isa, &reals, output);
            Ok(())
        }
    }
}

fn in_bands<A: Real>(
    filter: &impl Filter<A>,
    cpu: &Cpu,
    source: Source<'_, A>,
    rows: Range<usize>,
    sink: Sink<'_, A>,
    stores: Stores,
    work: usize,
) -> Result<()> {
    if work <= BAND_ELEMENTS
        || rows.len() < 2 * MIN_BAND_ROWS
        || in_parallel(rayon::current_num_threads) == 1
    {
        let written = filter.write_rows(cpu, source, rows, sink, stores);
        stores.finish();
        return written;
    }
    let middle = rows.start + rows.len() / 2;
    let (upper, lower) = sink.split_at((middle - rows.start) * filter.output().row_len());
    let (upper, lower) = in_parallel(|| {
        rayon::join(
            || in_bands(filter, cpu, source, rows.start..middle, upper, stores, work / 2),
            || in_bands(filter, cpu, source, middle..rows.end, lower, stores, work / 2),
        )
    });
    upper.and(lower)
}

/// The rows that a band has in one plane.
pub(crate) struct PlaneRows {
    pub volume: usize,
    pub z: usize,
    pub ys: Range<usize>,
    /// The place of the first of them in the band.
    pub first: usize,
}

/// Cuts a band of `grid`'s rows at the ends of planes.
pub(crate) fn planes(grid: Grid, rows: Range<usize>) -> impl Iterator<Item = PlaneRows> {
    let [depth, height, _] = grid.size;
    (rows.start / height..rows.end.div_ceil(height)).map(move |plane| {
        let top = plane * height;
        let ys = rows.start.saturating_sub(top)..height.min(rows.end - top);
        PlaneRows {
            volume: plane / depth,
            z: plane % depth,
            first: top + ys.start - rows.start,
            ys,
        }
    })
}
