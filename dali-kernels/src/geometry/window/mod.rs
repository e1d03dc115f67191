//! Slicing, padding, flipping, pasting and erasing, for any type and rank.
//!
//! All are lists of strided copies. A fill is a copy from one pixel, with strides of 0.

mod borders;
mod copy;
mod gpu;
mod grid_mask;
mod turns;

use std::ops::Range;

use dali_core::{DType, Result};
use smallvec::SmallVec;

use crate::scratch::Scratch;
use crate::tensors::cast::{cast, to_bytes};
use crate::{Cpu, View, ViewMut};

pub use gpu::{launch, upload};
pub use grid_mask::GridMask;

/// A range on each axis.
pub type Region = SmallVec<[Range<usize>; 5]>;

/// One axis of a copy, in elements.
#[derive(Clone, Copy, Debug)]
struct Axis {
    len: usize,
    from: isize,
    to: isize,
}

/// A strided copy. It is not empty.
#[derive(Clone, Debug)]
struct Block {
    /// The input that it reads, or `None` for the fill.
    source: Option<usize>,
    /// Blocks may overlap only those of other layers, unless all of them are fills.
    layer: usize,
    from: usize,
    to: usize,
    axes: SmallVec<[Axis; 5]>,
}

/// How one output is put together from parts of inputs and from a fill.
#[derive(Clone, Debug)]
pub struct Assembly {
    shape: SmallVec<[usize; 5]>,
    fill: Vec<f64>,
    channel_axis: Option<usize>,
    blocks: Vec<Block>,
    layer: usize,
}

impl Assembly {
    /// An output of which nothing is written yet. Its `shape` is within the limits, and its fill is 0.
    pub fn new(shape: &[usize]) -> Self {
        let (fill, blocks) = (vec![0.0], Vec::new());
        Self { shape: shape.into(), fill, channel_axis: None, blocks, layer: 0 }
    }

    /// Sets the fill, before any use of it: one value, or one for each index of `channel_axis`.
    #[must_use]
    pub fn with_fill(self, fill: Vec<f64>, channel_axis: Option<usize>) -> Self {
        let channel_axis = channel_axis.filter(|_| fill.len() != 1);
        assert_eq!(fill.len(), channel_axis.map_or(1, |axis| self.shape[axis]));
        Self { fill, channel_axis, ..self }
    }

    /// The output's shape.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// All of the output.
    pub fn whole(&self) -> Region {
        self.shape.iter().map(|&extent| 0..extent).collect()
    }

    /// What comes after this is written over what came before.
    pub fn next_layer(&mut self) {
        self.layer += 1;
    }

    /// Writes the window of the input `source` that begins at `start` and is as large as the output,
    /// and fills where that is outside the input.
    pub fn window(&mut self, source: usize, input: &[usize], start: &[i64]) {
        let (from, to) = self.overlap(input, start);
        self.copy(source, input, &from, &to);
        self.fill_around(&to);
    }

    /// Where such a window meets the input: in the input, and in the output.
    pub fn overlap(&self, input: &[usize], start: &[i64]) -> (Region, Region) {
        let along = |((&len, &extent), &start): ((&usize, &usize), &i64)| {
            let start = i128::from(start);
            let within = |low: i128, high: i128, len: usize| {
                low.clamp(0, len as i128) as usize..high.clamp(0, len as i128) as usize
            };
            (
                within(start, start + len as i128, extent),
                within(-start, extent as i128 - start, len),
            )
        };
        self.shape.iter().zip(input).zip(start).map(along).unzip()
    }

    /// Copies a region of the input `source`, whose shape is `input`, to one of the same size.
    pub fn copy(&mut self, source: usize, input: &[usize], from: &Region, to: &Region) {
        assert!(from.iter().map(Range::len).eq(to.iter().map(Range::len)));
        assert!(from.iter().zip(input).all(|(range, &extent)| range.end <= extent));
        let strides = strides(input);
        self.add(Some(source), offset(from, &strides), &strides, to);
    }

    /// Copies the input `source`, which has the output's shape, with some axes reversed.
    pub fn flip(&mut self, source: usize, is_flipped: impl Fn(usize) -> bool) {
        let (mut strides, mut first) = (strides(&self.shape), 0);
        for (axis, stride) in strides.iter_mut().enumerate().filter(|&(axis, _)| is_flipped(axis)) {
            first += self.shape[axis].saturating_sub(1) * *stride as usize;
            *stride = -*stride;
        }
        self.add(Some(source), first, &strides, &self.whole());
    }

    /// Copies every `step`th place of the input `source` along `axis`, from `first` on. The output
    /// has the shape `input` but for that axis, which it lacks if only one place is taken.
    pub fn subscript(
        &mut self,
        source: usize,
        input: &[usize],
        axis: usize,
        first: usize,
        step: isize,
    ) {
        let mut strides = strides(input);
        let from = first.wrapping_mul(strides[axis] as usize);
        if self.shape.len() < input.len() {
            strides.remove(axis);
        } else {
            strides[axis] = strides[axis].wrapping_mul(step);
        }
        self.add(Some(source), from, &strides, &self.whole());
    }

    /// Copies the input `source` from its element `first` on, with a stride for each axis of the output.
    pub fn strided(&mut self, source: usize, first: usize, strides: &[isize]) {
        self.add(Some(source), first, strides, &self.whole());
    }

    /// Fills a region.
    pub fn fill(&mut self, region: &Region) {
        let strides = (0..region.len()).map(|axis| isize::from(Some(axis) == self.channel_axis));
        let strides: Strides = strides.collect();
        self.add(None, offset(region, &strides), &strides, region);
    }

    /// Fills all but a region.
    pub fn fill_around(&mut self, region: &Region) {
        if region.iter().map(Range::len).eq(self.shape.iter().copied()) {
            return;
        }
        let mut slab = self.whole();
        for (axis, kept) in region.iter().enumerate() {
            for side in [0..kept.start, kept.end..self.shape[axis]] {
                slab[axis] = side;
                self.fill(&slab);
            }
            slab[axis] = kept.clone();
        }
    }

    fn add(&mut self, source: Option<usize>, from: usize, from_strides: &[isize], to: &Region) {
        assert!(to.iter().zip(&self.shape).all(|(range, &extent)| range.end <= extent));
        if to.iter().any(Range::is_empty) {
            return;
        }
        let strides = strides(&self.shape);
        let axis =
            |axis: usize| Axis { len: to[axis].len(), from: from_strides[axis], to: strides[axis] };
        let axes = merged((0..self.shape.len()).map(axis));
        self.blocks.push(Block { source, layer: self.layer, from, to: offset(to, &strides), axes });
    }

    /// Writes the blocks, converting the elements of `sources` whose type is not the output's.
    pub fn run(&self, cpu: &Cpu, sources: &[View<'_>], output: ViewMut<'_>) -> Result<()> {
        let (dtype, fills) = (output.dtype, self.blocks.iter().any(|block| block.source.is_none()));
        let fill = if fills { to_bytes(cpu.isa, &self.fill, dtype) } else { Vec::new() };
        for block in &self.blocks {
            match block.source.map_or(View { dtype, bytes: &fill }, |source| sources[source]) {
                input if input.dtype == dtype => {
                    block.copy(cpu.isa, dtype.size(), input.bytes, output.bytes)
                }
                input => block.convert(cpu, input, dtype, output.bytes)?,
            }
        }
        Ok(())
    }
}

impl Block {
    fn len(&self) -> usize {
        self.axes.iter().map(|axis| axis.len).product()
    }

    /// Gathers, casts and scatters.
    fn convert(&self, cpu: &Cpu, input: View<'_>, dtype: DType, output: &mut [u8]) -> Result<()> {
        let lens: SmallVec<[usize; 5]> = self.axes.iter().map(|axis| axis.len).collect();
        let dense = || self.axes.iter().zip(strides(&lens));
        let gather =
            Block { to: 0, axes: merged(dense().map(|(&axis, to)| Axis { to, ..axis })), ..*self };
        let scatter = Block {
            from: 0,
            axes: merged(dense().map(|(&axis, from)| Axis { from, ..axis })),
            ..*self
        };
        let mut gathered = Scratch::<u8>::new(&[self.len(), input.dtype.size()], &cpu.limits)?;
        let mut converted = Scratch::<u8>::new(&[self.len(), dtype.size()], &cpu.limits)?;
        gather.copy(cpu.isa, input.dtype.size(), input.bytes, &mut gathered);
        cast(cpu.isa, View { bytes: &gathered, ..input }, ViewMut::new(dtype, &mut converted));
        scatter.copy(cpu.isa, dtype.size(), &converted, output);
        Ok(())
    }
}

type Strides = SmallVec<[isize; 5]>;

fn strides(shape: &[usize]) -> Strides {
    let mut strides = Strides::from_elem(1, shape.len());
    for axis in (1..shape.len()).rev() {
        strides[axis - 1] = strides[axis].wrapping_mul(shape[axis] as isize);
    }
    strides
}

fn offset(region: &Region, strides: &[isize]) -> usize {
    region.iter().zip(strides).map(|(range, &stride)| range.start * stride as usize).sum()
}

/// The same copy with the fewest axes.
fn merged(axes: impl Iterator<Item = Axis>) -> SmallVec<[Axis; 5]> {
    let mut fewest = SmallVec::<[Axis; 5]>::new();
    for axis in axes.filter(|axis| axis.len > 1) {
        let len = axis.len as isize;
        match fewest.last_mut() {
            Some(outer) if (outer.from, outer.to) == (axis.from * len, axis.to * len) => {
                *outer = Axis { len: outer.len * axis.len, ..axis }
            }
            _ => fewest.push(axis),
        }
    }
    fewest
}
