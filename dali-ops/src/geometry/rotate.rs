use dali_core::__internal::Planner;
use dali_core::{Arg, Error, Node, Plan, Result, Sample, declare};
use dali_kernels::geometry::warp::Warp;

use super::affine::Affine;
use super::axes::{PerAxis, SpatialAxes};
use super::warping::{Interpolating, mapping, warp_arguments};

/// A corner that sticks out by less than this share of a pixel does not enlarge the canvas.
const SLIVER: f64 = 0.01;

declare! {
    /// Rotates images, volumes and sequences of them about their centres.
    ///
    /// It takes the layouts of `resize`. Without `size` or `keep_size`, the canvas grows to hold the
    /// whole rotated input.
    ///
    /// ```
    /// # use dali_ops::prelude::*;
    /// let image = Batch::from(Tensor::new(&[2, 3], &[1u8, 2, 3, 4, 5, 6])?);
    /// let turned = Rotate::new().angle(90).run(&image)?;
    /// assert_eq!(turned[0].shape(), [3, 2]);
    /// assert_eq!(turned[0].as_slice::<u8>()?, [3, 6, 2, 5, 1, 4]);
    /// # Ok::<(), Error>(())
    /// ```
    pub struct Rotate: Operator("rotate", inputs: 1..=1) -> Node {
        /// Degrees: anticlockwise for an image, and right-handed about `axis` for a volume. Required.
        angle: Arg<f32>,
        /// For volumes, the `[x, y, z]` of the axis of rotation, of any length but 0.
        axis: Arg<Vec<f32>>,
        /// Keeps the input's extents, unless `size` is given.
        keep_size: bool = false,
    } with warp_arguments
}

impl Planner for Rotate {
    type Execution = Interpolating;

    fn check(&self) -> Result<()> {
        super::require(&self.angle)?;
        self.warping().check()
    }

    fn plan(&self, sample: &Sample<'_>) -> Result<Plan<Warp>> {
        let axes = SpatialAxes::of_image(sample.input(0))?;
        let map = turn(
            axes.count(),
            self.angle.get(sample)?.into(),
            self.axis.optional(sample)?.as_ref(),
        )?;
        let size = match self.warping().size(sample, &axes)? {
            Some(size) => size,
            None if self.keep_size || axes.extents().contains(&0) => axes.extents().into(),
            None => canvas(&self.turns_of_all_frames(sample, axes.count())?, axes.extents()),
        };
        let centre = |extents: &[usize]| -> PerAxis<f64> {
            extents.iter().rev().map(|&extent| extent as f64 / 2.0).collect()
        };
        let map = map.between(&centre(&size), &centre(axes.extents()));
        self.warping().plan(sample, &axes, &size, mapping(&map))
    }
}

impl Rotate {
    fn turns_of_all_frames(&self, sample: &Sample<'_>, dims: usize) -> Result<Vec<Affine>> {
        let (angles, axes) = (self.angle.in_all_frames(sample)?, self.axis.in_all_frames(sample)?);
        let of_frame = |frame: usize| {
            let angle = f64::from(angles[frame % angles.len()]);
            let rounded = as_dali_rounds(angle);
            turn(dims, if dims == 2 { rounded } else { angle }, axes.get(frame).or(axes.first()))
        };
        (0..angles.len().max(axes.len())).map(of_frame).collect()
    }
}

/// The map from the output to the input, in which `y` points down.
fn turn(dims: usize, angle: f64, axis: Option<&Vec<f32>>) -> Result<Affine> {
    match (dims, axis) {
        (2, _) => Ok(Affine::rotation(angle)),
        (_, Some(axis)) => Affine::rotation_about(axis, -angle),
        (_, None) => Err(Error::argument("`axis` is required to rotate a volume")),
    }
}

/// The height and width that an image has after a turn.
pub(crate) fn planar_canvas(degrees: f32, size: [usize; 2]) -> PerAxis<usize> {
    canvas(&[Affine::rotation(as_dali_rounds(degrees.into()))], &size)
}

/// Radians in single precision decide the tie on a diagonal as DALI does.
fn as_dali_rounds(degrees: f64) -> f64 {
    f64::from(degrees.to_radians() as f32).to_degrees()
}

/// The smallest extents that hold the input in every frame. Each is odd or even as the input's axis
/// most nearly along it is in most frames, so that a small turn does not move the centre by half a
/// pixel and blur it.
fn canvas(turns: &[Affine], extents: &[usize]) -> PerAxis<usize> {
    let dims = extents.len();
    let extent = |axis: usize| extents[dims - 1 - axis];
    let along = |axis: usize| {
        let (mut len, mut odd) = (0, 0);
        for turn in turns {
            let share = |source: usize| turn.entry(source, axis).abs();
            let span: f64 = (0..dims).map(|source| share(source) * extent(source) as f64).sum();
            let nearer = |best, other| if share(other) > share(best) + 1e-9 { other } else { best };
            len = len.max((span - SLIVER).ceil() as usize);
            odd += extent((0..dims).fold(axis, nearer)) % 2;
        }
        len + (len + usize::from(2 * odd > turns.len())) % 2
    };
    (0..dims).rev().map(along).collect()
}
