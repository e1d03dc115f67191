//! Painting objects into a mask, with the pixels that `pycocotools` gives them.

use std::borrow::Cow;
use std::ops::Range;

use dali_core::Result;

use super::annotations::{Counts, Object, Runs, Segmentation};

/// Polygons are traced on a grid this many times finer than the pixels.
const FINE: i64 = 5;

pub(super) struct Mask<'a, T> {
    pub pixels: &'a mut [T],
    pub height: usize,
    pub width: usize,
}

pub(super) fn run_lengths(runs: &Runs) -> Result<Cow<'_, [u32]>, String> {
    Ok(match &runs.counts {
        Counts::Plain(counts) => counts[..].into(),
        Counts::Compressed(text) => {
            decompress(text).ok_or("its compressed mask is damaged")?.into()
        }
    })
}

/// Points whose bounding box is the mask's.
pub(super) fn corners_of_runs(runs: &Runs) -> Result<Vec<[f32; 2]>, String> {
    let (height, mut start, mut corners) = (runs.size[0].max(1) as u64, 0, Vec::new());
    for pair in run_lengths(runs)?.chunks_exact(2) {
        let first = start + u64::from(pair[0]);
        start = first + u64::from(pair[1]);
        if start > first {
            let [left, right] = [first, start - 1].map(|at| at / height);
            let [top, bottom] = if left == right {
                [first, start - 1].map(|at| at % height)
            } else {
                [0, height - 1]
            };
            corners.extend(
                [[left, top], [right + 1, bottom + 1]].map(|point| point.map(|it| it as f32)),
            );
        }
    }
    Ok(corners)
}

impl<T: Copy> Mask<'_, T> {
    pub fn paint(&mut self, object: &Object, label: T) -> Result<(), String> {
        match &object.segmentation {
            Some(Segmentation::Runs(runs)) => self.paint_runs(runs, label),
            _ => object.polygons().try_for_each(|it| it.map(|it| self.paint_polygon(it, label))),
        }
    }

    fn fill(&mut self, column: usize, rows: Range<usize>, label: T) {
        rows.for_each(|row| self.pixels[row * self.width + column] = label);
    }

    fn paint_runs(&mut self, runs: &Runs, label: T) -> Result<(), String> {
        let size = [self.height, self.width];
        if runs.size != size {
            return Err(format!("its mask has size {:?}, but the image has {size:?}", runs.size));
        }
        let counts = run_lengths(runs)?;
        let total: u64 = counts.iter().copied().map(u64::from).sum();
        if total != self.pixels.len() as u64 {
            return Err(format!(
                "the runs of its mask cover {total} pixels, but its size is {size:?}"
            ));
        }
        let mut start = 0;
        for pair in counts.chunks_exact(2) {
            start += pair[0] as usize;
            let end = start + pair[1] as usize;
            while start < end {
                let (column, row) = (start / self.height, start % self.height);
                let len = (end - start).min(self.height - row);
                self.fill(column, row..row + len, label);
                start += len;
            }
        }
        Ok(())
    }

    /// Goes column by column, and fills between alternate crossings of the outline.
    fn paint_polygon(&mut self, vertices: &[[f32; 2]], label: T) {
        // The product is rounded to `f32`, which restores the exact half that 10.7 stands for.
        let to_fine = |value: f32| (f64::from(value * FINE as f32) + 0.5) as i32 as i64;
        let corners: Vec<[i64; 2]> = vertices.iter().map(|vertex| vertex.map(to_fine)).collect();
        let columns = corners.iter().map(|corner| (corner[0] / FINE).max(0) as usize);
        let (first, last) = (columns.clone().min().unwrap_or(0), columns.max().unwrap_or(0));
        let mut rows = Vec::new();
        for column in first..self.width.min(last + 1) {
            let centre = column as i64 * FINE + FINE / 2;
            let edges = corners.iter().zip(corners.iter().cycle().skip(1));
            rows.clear();
            for (&from, &to) in edges.filter(|(from, to)| (from[0] <= centre) != (to[0] <= centre))
            {
                let row = (crossing(from, to, centre) + FINE / 2).div_euclid(FINE);
                rows.push(row.clamp(0, self.height as i64) as usize);
            }
            rows.sort_unstable();
            rows.chunks_exact(2).for_each(|pair| self.fill(column, pair[0]..pair[1], label));
        }
    }
}

/// The upper of the two fine rows in which the edge steps between fine column `x` and the next.
fn crossing(from: [i64; 2], to: [i64; 2], x: i64) -> i64 {
    let along = usize::from(from[0].abs_diff(to[0]) < from[1].abs_diff(to[1]));
    let (start, end) = if from[along] < to[along] { (from, to) } else { (to, from) };
    let (across, len) = (1 - along, end[along] - start[along]);
    let slope = (end[across] - start[across]) as f64 / len as f64;
    let after = |steps: i64| (start[across] as f64 + slope * steps as f64 + 0.5) as i64;
    if along == 0 {
        return after(x - start[0]).min(after(x + 1 - start[0]));
    }
    let (mut before, mut past) = (0, len);
    while past - before > 1 {
        let middle = (before + past) / 2;
        if (after(middle) <= x) == (start[0] <= x) { before = middle } else { past = middle }
    }
    start[1] + before
}

/// Each count is a signed number in characters of five bits, lowest first. From the fourth on, it is
/// the difference from the count two before.
fn decompress(text: &str) -> Option<Vec<u32>> {
    let (mut counts, mut value, mut bits) = (Vec::<u32>::new(), 0i64, 0);
    for byte in text.bytes() {
        let digit = byte.checked_sub(b'0').filter(|&digit| digit < 64 && bits < 40)?;
        value |= i64::from(digit & 31) << bits;
        bits += 5;
        if digit & 32 == 0 {
            let signed = (value << (64 - bits)) >> (64 - bits);
            let base = if counts.len() > 2 { counts[counts.len() - 2] } else { 0 };
            counts.push((signed + i64::from(base)).try_into().ok()?);
            (value, bits) = (0, 0);
        }
    }
    (bits == 0).then_some(counts)
}
