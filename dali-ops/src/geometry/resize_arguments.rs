//! The arguments that give a resize its size and its region.

use dali_core::{Arg, Error, Result, Sample};

use super::axes::{PerAxis, SpatialAxes};
use super::resampling::Stretch;
use super::resize_size::{Request, ResizeMode, fractional_sizes};

/// A region of no extent is widened to this, so that it still has a scale.
const THINNEST_REGION: f64 = 1e-3;

/// Adds them to a declaration, and a method that gathers them.
macro_rules! size_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            /// The output's extents. One that is 0 follows from `mode`, and a negative one flips.
            size: dali_core::Arg<Vec<f32>>,
            /// The output's width, read as an entry of `size`.
            resize_x: dali_core::Arg<f32>,
            /// The output's height, read as an entry of `size`.
            resize_y: dali_core::Arg<f32>,
            /// The output's depth, read as an entry of `size`.
            resize_z: dali_core::Arg<f32>,
            /// The output's shortest extent. The aspect ratio is kept.
            resize_shorter: dali_core::Arg<f32>,
            /// The output's longest extent. The aspect ratio is kept.
            resize_longer: dali_core::Arg<f32>,
            /// How the size is read. `default` scales missing extents by the geometric mean of the given
            /// scales, and `stretch` leaves them. `not_larger` and `not_smaller` keep the aspect ratio.
            mode: Option<crate::ResizeMode>,
            /// The largest extents of the output, or 0 for no bound. Modes that keep the aspect ratio
            /// still do.
            max_size: Option<Vec<f32>> => dali_core::Rule::NON_NEGATIVE,
            /// Where the region of interest starts. An axis flips if this is past `roi_end`.
            roi_start: dali_core::Arg<Vec<f32>>,
            /// Where the region of interest ends.
            roi_end: dali_core::Arg<Vec<f32>>,
            /// Reads the region as fractions of the input's extents, not as pixels.
            roi_relative: bool = false,
            /// When a fractional size is rounded, stretches the region about its centre to keep the scale.
            subpixel_scale: bool = true,
            /// How a fractional size becomes whole. torchvision truncates, with no `subpixel_scale`.
            size_rounding: crate::SizeRounding = crate::SizeRounding::Round,
            $($fields)*
        });

        impl $type {
            fn sizing(&self) -> crate::geometry::resize_arguments::Sizing<'_> {
                crate::geometry::resize_arguments::Sizing {
                    size: &self.size,
                    resize_x: &self.resize_x,
                    resize_y: &self.resize_y,
                    resize_z: &self.resize_z,
                    resize_shorter: &self.resize_shorter,
                    resize_longer: &self.resize_longer,
                    mode: self.mode,
                    max_size: self.max_size.as_deref(),
                    roi_start: &self.roi_start,
                    roi_end: &self.roi_end,
                    roi_relative: self.roi_relative,
                    subpixel_scale: self.subpixel_scale,
                    size_rounding: self.size_rounding,
                }
            }
        }
    };
}
pub(crate) use size_arguments;

pub(crate) struct Sizing<'a> {
    pub size: &'a Arg<Vec<f32>>,
    pub resize_x: &'a Arg<f32>,
    pub resize_y: &'a Arg<f32>,
    pub resize_z: &'a Arg<f32>,
    pub resize_shorter: &'a Arg<f32>,
    pub resize_longer: &'a Arg<f32>,
    pub mode: Option<ResizeMode>,
    pub max_size: Option<&'a [f32]>,
    pub roi_start: &'a Arg<Vec<f32>>,
    pub roi_end: &'a Arg<Vec<f32>>,
    pub roi_relative: bool,
    pub subpixel_scale: bool,
    pub size_rounding: crate::SizeRounding,
}

impl Sizing<'_> {
    pub fn check(&self) -> Result<()> {
        let by_axis = [self.resize_x, self.resize_y, self.resize_z]
            .into_iter()
            .find(|extent| extent.is_set());
        let by_side =
            [self.resize_shorter, self.resize_longer].into_iter().filter(|side| side.is_set());
        let mut ways: Vec<&str> = self.size.is_set().then_some("size").into_iter().collect();
        ways.extend(by_axis.into_iter().chain(by_side.clone()).map(Arg::name));
        ways.extend(self.mode.filter(|_| by_side.count() > 0).map(|_| "mode"));
        match ways[..] {
            [] => Err(Error::argument(
                "no size is given; pass `size`, `resize_x`, `resize_y`, `resize_z`, `resize_shorter` or `resize_longer`",
            )),
            [first, second, ..] => {
                Err(Error::argument(format!("`{first}` and `{second}` cannot be used together")))
            }
            _ if self.roi_start.is_set() != self.roi_end.is_set() => {
                Err(Error::argument("`roi_start` and `roi_end` must be given together"))
            }
            _ => Ok(()),
        }
    }

    /// What becomes of each spatial axis.
    pub fn stretches(
        &self,
        sample: &Sample<'_>,
        axes: &SpatialAxes<'_>,
    ) -> Result<PerAxis<Stretch>> {
        let (sizes, mode) = self.requested_size(sample, axes)?;
        let max_sizes = axes.spread("max_size", self.max_size.unwrap_or(&[0.0]))?;
        let request = |(((start, end), size), max_size): (((f64, f64), f32), f32)| Request {
            start,
            end,
            size: size.into(),
            max_size: if max_size == 0.0 { f64::INFINITY } else { max_size.into() },
        };
        let requests: PerAxis<Request> =
            self.region(sample, axes)?.into_iter().zip(sizes).zip(max_sizes).map(request).collect();
        let stretch = |(request, size): (&Request, f64)| {
            request.rounded(size, self.size_rounding, self.subpixel_scale.then_some(0.5))
        };
        Ok(requests.iter().zip(fractional_sizes(&requests, mode)).map(stretch).collect())
    }

    fn requested_size(
        &self,
        sample: &Sample<'_>,
        axes: &SpatialAxes<'_>,
    ) -> Result<(PerAxis<f32>, ResizeMode)> {
        for (side, mode) in [
            (self.resize_shorter, ResizeMode::NotSmaller),
            (self.resize_longer, ResizeMode::NotLarger),
        ] {
            if let Some(extent) = side.optional(sample)? {
                return Ok((axes.spread(side.name(), &[extent])?, mode));
            }
        }
        let mode = self.mode.unwrap_or(ResizeMode::Default);
        if let Some(size) = self.size.optional(sample)? {
            return Ok((axes.spread("size", &size)?, mode));
        }
        if axes.count() == 2 && self.resize_z.optional(sample)?.is_some_and(|depth| depth != 0.0) {
            return Err(Error::argument(format!(
                "`resize_z` is given, but layout {} has no depth",
                axes.layout
            )));
        }
        let extents =
            [self.resize_z, self.resize_y, self.resize_x].into_iter().skip(3 - axes.count());
        Ok((
            extents
                .map(|extent| Ok(extent.optional(sample)?.unwrap_or(0.0)))
                .collect::<Result<_>>()?,
            mode,
        ))
    }

    /// The start and end of the region on each axis, in pixels.
    fn region(&self, sample: &Sample<'_>, axes: &SpatialAxes<'_>) -> Result<PerAxis<(f64, f64)>> {
        let Some(starts) = self.roi_start.optional(sample)? else {
            return Ok(axes.extents().iter().map(|&extent| (0.0, extent as f64)).collect());
        };
        let ends = axes.spread("roi_end", &self.roi_end.get(sample)?)?;
        let bounds = |((start, end), &extent): ((f32, f32), &usize)| {
            let unit = if self.roi_relative { extent as f64 } else { 1.0 };
            let (start, end) = (f64::from(start) * unit, f64::from(end) * unit);
            let (centre, half) =
                ((start + end) / 2.0, (THINNEST_REGION / 2.0).copysign(end - start));
            match extent {
                0 => (0.0, 0.0),
                _ if (end - start).abs() < THINNEST_REGION => (centre - half, centre + half),
                _ => (start, end),
            }
        };
        let starts = axes.spread("roi_start", &starts)?;
        Ok(starts.into_iter().zip(ends).zip(axes.extents()).map(bounds).collect())
    }
}
