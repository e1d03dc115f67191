//! Smooth random shifts: uniform noise under a Gaussian blur.

use std::sync::Arc;

use dali_core::{DType, Result};

use super::fields::scrambled;
use crate::filters::convolve::Convolution;
use crate::{Cpu, Grid, View, ViewMut};

/// A blur this many cells wide loses little by being drawn on a lattice and interpolated.
const CELLS_IN_SIGMA: f64 = 2.5;

/// The shifts of every `step`th row of an image. Those between are interpolated.
#[derive(Clone, Debug)]
pub struct Elastic {
    pub(super) step: usize,
    pub(super) size: [usize; 2],
    /// For each such row, the shifts across and then those down.
    pub(super) shifts: Arc<Vec<f32>>,
}

impl Elastic {
    /// `alpha` times noise from -1 to 1 that is blurred by `sigma`, for a height and a width.
    pub fn draw(cpu: &Cpu, seed: u64, size: [usize; 2], alpha: f64, sigma: f64) -> Result<Self> {
        let step = ((sigma / CELLS_IN_SIGMA) as usize).clamp(1, size[0].max(size[1]).max(1));
        let [rows, columns] = size.map(|extent| extent.saturating_sub(1) / step + 2);
        cpu.limits.sample_bytes(DType::F32, &[rows, 2, size[1].max(columns)])?;
        // A cell stands for the mean of `step` squared pixels.
        let scale = (alpha / step as f64) as f32 / (1u64 << 31) as f32;
        let uniform = |cell: usize| scrambled(seed, cell as u64) as i32 as f32 * scale;
        let noise: Vec<f32> = (0..2 * rows * columns).map(uniform).collect();

        let sigma = (sigma / step as f64).clamp(1e-3, 2.0 * CELLS_IN_SIGMA);
        let radius = (4.0 * sigma).ceil() as i32;
        let bell = (-radius..=radius).map(|x| libm::exp(-0.5 * (f64::from(x) / sigma).powi(2)));
        let total: f64 = bell.clone().sum();
        let window: Vec<f64> = bell.map(|weight| weight / total).collect();
        let grid = Grid { volumes: 2, size: [1, rows, columns], channels: 1 };
        let mut lattice = vec![0f32; noise.len()];
        Convolution { grid, terms: vec![[vec![1.0], window.clone(), window]] }.run(
            cpu,
            View { dtype: DType::F32, bytes: bytemuck::cast_slice(&noise) },
            ViewMut::new(DType::F32, bytemuck::cast_slice_mut(&mut lattice)),
        )?;

        let shares: Vec<f32> = (0..step).map(|at| at as f32 / step as f32).collect();
        let mut shifts = vec![0.0; 2 * rows * size[1]];
        for (place, to) in shifts.chunks_mut(size[1].max(1)).enumerate() {
            let from = &lattice[(place % 2 * rows + place / 2) * columns..][..columns];
            for (to, ends) in to.chunks_mut(step).zip(from.windows(2)) {
                let between = |share: &f32| ends[0] + (ends[1] - ends[0]) * share;
                to.iter_mut().zip(&shares).for_each(|(to, share)| *to = between(share));
            }
        }
        Ok(Self { step, size, shifts: shifts.into() })
    }

    /// The shifts along `axis` of the lattice's rows around row `y`, and the second one's share.
    pub(super) fn around(&self, axis: usize, y: usize) -> ([&[f32]; 2], f32) {
        let row = |row: usize| &self.shifts[(2 * row + axis) * self.size[1]..][..self.size[1]];
        ([row(y / self.step), row(y / self.step + 1)], (y % self.step) as f32 / self.step as f32)
    }

    /// The point that is shifted onto `target`. Where the field folds over, it is only near one.
    pub fn source_of(&self, target: [f64; 2]) -> [f64; 2] {
        let mut point = target;
        for _ in 0..24 {
            let shift = self.at(point);
            point = [0, 1].map(|axis| 0.3 * point[axis] + 0.7 * (target[axis] - shift[axis]));
        }
        point
    }

    fn at(&self, point: [f64; 2]) -> [f64; 2] {
        let [(left, right, across), (top, bottom, down)] = [0, 1].map(|axis| {
            let last = self.size[1 - axis] - 1;
            let at = (point[axis] - 0.5).clamp(0.0, last as f64);
            (at as usize, last.min(at as usize + 1), at.fract())
        });
        let mix = |from: f64, to: f64, share: f64| from + (to - from) * share;
        [0, 1].map(|axis| {
            let [upper, lower] = [top, bottom].map(|y| {
                let ([first, second], share) = self.around(axis, y);
                let of = |x: usize| mix(first[x].into(), second[x].into(), share.into());
                mix(of(left), of(right), across)
            });
            mix(upper, lower, down)
        })
    }
}
