//! Resampling of images and volumes.

mod across;
mod cpu;
mod fixed;
mod gpu;
mod nearest;
mod part;
mod weights;

use std::ops::Range;

use dali_core::{DType, Limits, Result};
use weights::Weights;

use crate::{Cpu, Grid, View, ViewMut, rows};

pub use gpu::{launch, launch_windows, write_attributes};
pub use part::Part;

/// The shape of a resampling filter.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Window {
    /// The pixel under the centre.
    Nearest,
    /// `1 - |t|`.
    Triangle,
    /// The Catmull-Rom cubic.
    Cubic,
    /// Lanczos with three lobes.
    Lanczos3,
    /// `exp(-4 t^2)` for `|t| < 1`.
    Gaussian,
}

/// How one axis is resampled. Output pixel `o` is centred on `start + (o + 0.5) * step`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct AxisMap {
    /// The output's extent.
    pub len: usize,
    /// Where the output begins, in input pixels.
    pub start: f64,
    /// Input pixels for each output pixel. A negative step flips.
    pub step: f64,
    /// The filter.
    pub window: Window,
    /// The factor, 1 or more, by which the filter is widened.
    pub stretch: f64,
    /// Whether taps past the input, or past the pixels that the output covers, are left out and not clamped.
    pub is_trimmed: bool,
}

impl AxisMap {
    /// The map of an axis of extent 1 that the sample does not have.
    pub const ABSENT: Self = Self {
        len: 1,
        start: 0.0,
        step: 1.0,
        window: Window::Nearest,
        stretch: 1.0,
        is_trimmed: false,
    };

    /// How far the filter reaches from its centre, in input pixels.
    pub fn reach(&self) -> f64 {
        self.stretch
            * match self.window {
                Window::Nearest => 0.0,
                Window::Triangle | Window::Gaussian => 1.0,
                Window::Cubic => 2.0,
                Window::Lanczos3 => 3.0,
            }
    }

    /// The first and last input pixels that the output covers.
    fn covered(&self, input_len: usize) -> [i64; 2] {
        let end = self.start + self.len as f64 * self.step;
        // Rounding must not add a pixel.
        let (low, high) = (self.start.min(end) + 1e-6, self.start.max(end) - 1e-6);
        [low as i64, high as i64].map(|pixel| pixel.clamp(0, input_len as i64 - 1))
    }

    fn centre(&self, index: usize) -> f64 {
        self.start + (index as f64 + 0.5) * self.step
    }

    fn nearest(&self, index: usize, input_len: usize) -> usize {
        let mut centre = self.centre(index);
        // Pillow adds up its steps, and the error of that decides a tie.
        let is_tie = || (centre - centre.round()).abs() < 1e-9 && self.start.fract() == 0.0;
        if self.is_trimmed && index < 1 << 13 && is_tie() {
            centre =
                self.start + (0..index).fold(0.5 * self.step, |sum, _| sum + self.step).floor();
        }
        (centre as usize).min(input_len - 1)
    }
}

/// The resampling of one sample. Taps past the input clamp to its edge.
#[derive(Clone, Debug)]
pub struct Resampling {
    /// The input's shape.
    pub input: Grid,
    /// Depth, height and width.
    pub axes: [AxisMap; 3],
}

impl Resampling {
    /// The output's shape.
    pub fn output(&self) -> Grid {
        Grid { size: self.axes.map(|axis| axis.len), ..self.input }
    }

    /// Whether it only picks pixels, and so works on any type without loss.
    pub fn is_nearest(&self) -> bool {
        self.axes.iter().all(|axis| axis.window == Window::Nearest)
    }

    /// Resamples `input` into `output`. Between passes, bytes keep 7 bits after the point, and
    /// other types all.
    pub fn run(&self, cpu: &Cpu, input: View<'_>, output: ViewMut<'_>) -> Result<()> {
        if output.bytes.is_empty() {
            return Ok(());
        }
        if self.is_nearest() && input.dtype == output.dtype {
            return nearest::pick(self, cpu, input, output);
        }
        let (weights, width_first) =
            (self.weights(&cpu.limits)?, self.goes_width_first(input.dtype));
        let is_fixed = self.suits_fixed_point();
        rows::run(
            &cpu::Weighted { input: self.input, weights, width_first, is_fixed },
            cpu,
            input,
            output,
        )
    }

    /// Whether it is exact enough in fixed point, if it goes from bytes to bytes.
    fn suits_fixed_point(&self) -> bool {
        let is_short = |axis: &AxisMap| 2.0 * axis.reach() < fixed::MOST_TAPS as f64;
        cfg!(target_endian = "little")
            && self.input.size[0] == 1
            && self.axes[1..].iter().all(is_short)
    }

    /// The pass along rows is the dearer one, so it gets the fewer rows, unless it can read bytes.
    fn goes_width_first(&self, dtype: DType) -> bool {
        let [_, down, across] = self.axes.map(|axis| axis.step.abs());
        down < 1.0 || (dtype == DType::U8 && self.input.size[0] == 1 && down <= 2.0 * across)
    }

    /// Those of some rows and columns of an image.
    fn weights_of(
        &self,
        [rows, columns]: [Range<usize>; 2],
        limits: &Limits,
    ) -> Result<[Weights; 3]> {
        let along = |axis: usize, outputs| {
            Weights::new(&self.axes[axis], outputs, self.input.size[axis], limits)
        };
        Ok([along(0, 0..1)?, along(1, rows)?, along(2, columns)?])
    }

    fn weights(&self, limits: &Limits) -> Result<[Weights; 3]> {
        let along = |axis: usize| {
            Weights::new(&self.axes[axis], 0..self.axes[axis].len, self.input.size[axis], limits)
        };
        Ok([along(0)?, along(1)?, along(2)?])
    }
}
