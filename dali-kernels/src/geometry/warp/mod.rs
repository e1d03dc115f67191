//! Affine and perspective warps of images, and affine maps of volumes and points.
//!
//! Coordinates are single-precision, and every path rounds them alike.

mod any;
mod bordered;
mod bytes;
mod fading;
mod gpu;
mod planar;
mod points;
mod quads;
mod scattered;

use dali_core::__internal::in_parallel;
use dali_core::{DType, Error, ErrorKind, Result};
use rayon::prelude::*;

use super::window::Assembly;
use crate::rows::BAND_ELEMENTS;
use crate::tensors::cast::to_bytes;
use crate::{Cpu, Grid, Isa, View, ViewMut};

pub use gpu::{Placed, launch, launch_at, launch_volumes};
pub use points::PointMap;
pub(crate) use scattered::Scattered;

/// Single precision still tells the halves of pixels apart this far out.
const LARGEST_EXTENT: usize = 1 << 22;
/// Coordinates are clamped to this, so that they fit an `i32`.
const FARTHEST: f32 = (1 << 30) as f32;
/// The rows that are written together, so that what they read stays in the cache.
const BAND_ROWS: usize = 32;

/// Takes a point of the output to a point of the input. Points go `x`, `y`, `z`, and the origin is
/// the corner of the first pixel.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mapping {
    /// An affine map of the plane.
    Affine([[f64; 3]; 2]),
    /// A projective map of the plane.
    Perspective([[f64; 3]; 3]),
    /// An affine map of space.
    Volume([[f64; 4]; 3]),
}

/// How a value between pixels is found.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Interpolation {
    /// The pixel that holds the point.
    Nearest,
    /// Two taps on each axis.
    Linear,
    /// Four taps on each axis: Keys's cubic with `a = -0.75`.
    Cubic,
}

/// What lies outside the input.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Border {
    /// The fill.
    Constant,
    /// `aaa|abcd|ddd`
    Clamp,
    /// `cba|abcd|dcb`
    Reflect,
    /// `dcb|abcd|cba`
    Reflect101,
    /// `bcd|abcd|abc`
    Wrap,
    /// The fill, where a linear filter on an image weights the input by the square of its share.
    Faded,
}

impl Border {
    /// Whether it is the fill, and not the input's pixels.
    pub fn is_constant(self) -> bool {
        matches!(self, Self::Constant | Self::Faded)
    }

    /// The pixel that stands at `index`, in a border that is not constant.
    pub(crate) fn resolve_wide(self, index: i128, extent: usize) -> usize {
        let extent = extent as i128;
        let mirrored = |period: i128, top: i128| {
            let place = index.rem_euclid(period.max(1));
            place.min(top - place)
        };
        (match self {
            _ if (0..extent).contains(&index) => index,
            Self::Wrap => index.rem_euclid(extent),
            Self::Reflect => mirrored(2 * extent, 2 * extent - 1),
            Self::Reflect101 => mirrored(2 * extent - 2, 2 * extent - 2),
            _ => index.clamp(0, extent - 1),
        }) as usize
    }
}

/// The warp of one sample. All its volumes share the mapping.
#[derive(Clone, Debug)]
pub struct Warp {
    /// The input's shape. The depth is 1 unless the mapping is of volumes.
    pub input: Grid,
    /// The output's depth, height and width.
    pub size: [usize; 3],
    /// From the output to the input.
    pub mapping: Mapping,
    /// The filter.
    pub interpolation: Interpolation,
    /// What lies outside the input.
    pub border: Border,
    /// The constant border: no value for 0, one, or one for each channel. It is rounded to the
    /// input's type, or by `Nearest` to the output's.
    pub fill: Vec<f64>,
}

impl Warp {
    /// The output's shape.
    pub fn output(&self) -> Grid {
        Grid { size: self.size, ..self.input }
    }

    /// Refuses a warp that has no result.
    pub fn check(&self) -> Result<()> {
        if self.output().shape().contains(&0) {
            return Ok(());
        }
        let longest = self.size.into_iter().chain(self.input.size).fold(0, usize::max);
        if longest > LARGEST_EXTENT {
            let message = format!(
                "an extent of {longest} is over the {LARGEST_EXTENT} pixels that can be warped"
            );
            return Err(Error::new(ErrorKind::Limit, message));
        }
        if self.input.size.contains(&0) && !self.border.is_constant() {
            return Err(Error::input(
                "an empty sample has no pixels to repeat; give it a constant border with `fill_value`",
            ));
        }
        Ok(())
    }

    /// Warps `input` into `output`. `Nearest` between equal types only moves bits.
    pub fn run(&self, cpu: &Cpu, input: View<'_>, mut output: ViewMut<'_>) -> Result<()> {
        self.check()?;
        if output.bytes.is_empty() {
            return Ok(());
        }
        assert_eq!([input.len(), output.len()], [self.input.len(), self.output().len()]);
        if self.border == Border::Faded {
            let plain = Self { border: Border::Constant, ..self.clone() };
            plain.run(cpu, input, output.part(0, self.output().len()))?;
            if self.fades() {
                fading::fade(self, output);
            }
            return Ok(());
        }
        if let Some(turn) = self.as_turn().filter(|_| input.dtype == output.dtype) {
            return turn.run(cpu, &[input], output);
        }
        let fill = self.fill_pixel(cpu.isa, self.fill_type(input.dtype, output.dtype));
        let (from_len, to_len) = (self.input.volume_len(), self.output().volume_len());
        for volume in 0..self.input.volumes {
            let from = input.part(volume * from_len, from_len);
            let to = output.part(volume * to_len, to_len);
            match planar::reach(self, from.dtype, to.dtype) {
                Some(reach) => planar::run(self, cpu, reach, from, &fill, to)?,
                None => any::run(self, cpu, from, &fill, to)?,
            }
        }
        Ok(())
    }

    /// The copy that it comes to if it turns by quarters, mirrors or shifts, and stays inside the input.
    fn as_turn(&self) -> Option<Assembly> {
        let Mapping::Affine(_) = self.mapping else { return None };
        let (input, matrix, [_, height, width]) = (self.input, self.index_matrix(), self.size);
        let (mut first, mut strides) = (0, [input.volume_len() as isize, 0, 0, 0, 1]);
        for (axis, [by_x, by_y, _, start]) in [(2, matrix[0]), (1, matrix[1])] {
            // Nearest has half a pixel to spare for a sine that is not quite 0.
            let is_nearest = self.interpolation == Interpolation::Nearest;
            let (slack, fraction) = if is_nearest { (1e-9, 0.5) } else { (0.0, 0.0) };
            let steps = [by_x, by_y].map(f32::round);
            let is_whole = (by_x - steps[0]).abs() + (by_y - steps[1]).abs() <= slack;
            let moves = [steps[0] * (width - 1) as f32, steps[1] * (height - 1) as f32];
            let ends = [start, start + moves[0] + moves[1]];
            let is_inside = ends.iter().all(|end| (0.0..input.size[axis] as f32).contains(end));
            let is_unit = steps[0].abs() + steps[1].abs() == 1.0;
            (is_whole && is_unit && is_inside && start.fract() == fraction).then_some(())?;
            first += start as usize * input.stride(axis);
            strides[3] += steps[0] as isize * input.stride(axis) as isize;
            strides[2] += steps[1] as isize * input.stride(axis) as isize;
        }
        let mut turn = Assembly::new(&self.output().shape());
        turn.strided(0, first, &strides);
        Some(turn)
    }

    fn fades(&self) -> bool {
        let is_flat = !matches!(self.mapping, Mapping::Volume(_));
        self.border == Border::Faded && self.interpolation == Interpolation::Linear && is_flat
    }

    fn fill_of(&self, channel: usize) -> f64 {
        *self.fill.get(channel).or(self.fill.first()).unwrap_or(&0.0)
    }

    fn fill_type(&self, from: DType, to: DType) -> DType {
        if self.interpolation == Interpolation::Nearest { to } else { from }
    }

    /// The bytes of a pixel of the constant border.
    fn fill_pixel(&self, isa: Isa, dtype: DType) -> Vec<u8> {
        let values: Vec<f64> =
            (0..self.input.channels).map(|channel| self.fill_of(channel)).collect();
        to_bytes(isa, &values, dtype)
    }

    /// Takes an output index `[x, y, z, 1]` to a point whose floor is the index of the tap before
    /// it. The third row gives `z`, or the divisor of a perspective.
    fn index_matrix(&self) -> [[f32; 4]; 3] {
        let with_z = |[x, y, one]: [f64; 3]| [x, y, 0.0, one];
        let mut rows = match self.mapping {
            Mapping::Affine([x, y]) => [with_z(x), with_z(y), [0.0; 4]],
            Mapping::Perspective(rows) => rows.map(with_z),
            Mapping::Volume(rows) => rows,
        };
        rows.iter_mut().for_each(|row| row[3] += 0.5 * (row[0] + row[1] + row[2]));
        let (axes, divisor) = match self.mapping {
            Mapping::Affine(_) => (2, [0.0, 0.0, 0.0, 1.0]),
            Mapping::Perspective(_) => (2, rows[2]),
            Mapping::Volume(_) => (3, [0.0, 0.0, 0.0, 1.0]),
        };
        if self.interpolation != Interpolation::Nearest {
            for row in &mut rows[..axes] {
                row.iter_mut().zip(divisor).for_each(|(entry, unit)| *entry -= 0.5 * unit);
            }
        }
        rows.map(|row| row.map(|entry| entry as f32))
    }

    fn is_perspective(&self) -> bool {
        matches!(self.mapping, Mapping::Perspective(_))
    }

    /// Calls `write` with the first row and the bytes of each band of one volume of the output.
    fn in_bands(&self, output: ViewMut<'_>, write: &(dyn Fn(usize, &mut [u8]) + Sync)) {
        let band_bytes = BAND_ROWS * self.output().row_len() * output.dtype.size();
        let write = |(band, bytes): (usize, &mut [u8])| write(band * BAND_ROWS, bytes);
        if output.len() > BAND_ELEMENTS {
            in_parallel(|| output.bytes.par_chunks_mut(band_bytes).enumerate().for_each(write));
        } else {
            output.bytes.chunks_mut(band_bytes).enumerate().for_each(write);
        }
    }
}

/// Where one row of an index matrix takes the first pixel of an output row.
#[inline(always)]
fn row_start(row: [f32; 4], y: usize, z: usize) -> f32 {
    row[1].mul_add(y as f32, row[2].mul_add(z as f32, row[3]))
}
