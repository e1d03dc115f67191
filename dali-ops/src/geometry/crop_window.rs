//! A crop window given by its size and relative position.

use dali_core::{Arg, Error, Result, Sample, choices};

/// Far past any real extent, and far from overflowing.
const LARGEST_CROP: f32 = 1e15;

choices! {
    /// How a window's fractional start becomes a pixel.
    pub enum Rounding {
        /// To the nearest, halves away from zero.
        Round = "round",
        /// Towards zero.
        Truncate = "truncate",
        /// As torchvision's centre crop: halves go to the even pixel, and a start before the input towards zero.
        Even = "even",
    }
}

choices! {
    /// What to do with a window that reaches outside its input.
    pub enum OutOfBounds {
        /// Fail.
        Error = "error",
        /// Fill the outside.
        Pad = "pad",
        /// Cut the window down to the input.
        TrimToShape = "trim_to_shape",
    }
}

/// Adds the arguments of a crop window to a declaration, and a method that gathers them.
macro_rules! crop_arguments {
    ($rest:tt $type:ident $head:tt { $($fields:tt)* }) => {
        dali_core::declare!(@fields $rest $type $head {
            $($fields)*
            /// The window's `[height, width]` or `[depth, height, width]`. An extent of 0 or less is
            /// the whole axis. In a sequence of images, the depth counts frames.
            crop: dali_core::Arg<Vec<f32>>,
            /// The window's width, in place of `crop`. It needs `crop_h`.
            crop_w: dali_core::Arg<f32>,
            /// The window's height, in place of `crop`. It needs `crop_w`.
            crop_h: dali_core::Arg<f32>,
            /// The window's depth, in place of `crop`. It needs `crop_w` and `crop_h`.
            crop_d: dali_core::Arg<f32>,
            /// The window starts at `crop_pos_x * (width - crop_w)`.
            crop_pos_x: dali_core::Arg<f32> = 0.5 => dali_core::Rule::UNIT,
            /// The window starts at `crop_pos_y * (height - crop_h)`.
            crop_pos_y: dali_core::Arg<f32> = 0.5 => dali_core::Rule::UNIT,
            /// The window starts at `crop_pos_z * (depth - crop_d)`.
            crop_pos_z: dali_core::Arg<f32> = 0.5 => dali_core::Rule::UNIT,
            /// How the window's start becomes a whole pixel.
            rounding: crate::Rounding = crate::Rounding::Round,
        });

        impl $type {
            fn crop_window(&self) -> crate::geometry::crop_window::CropWindow<'_> {
                crate::geometry::crop_window::CropWindow {
                    crop: &self.crop,
                    extents: [&self.crop_d, &self.crop_h, &self.crop_w],
                    positions: [&self.crop_pos_z, &self.crop_pos_y, &self.crop_pos_x],
                    rounding: self.rounding,
                }
            }
        }
    };
}
pub(crate) use crop_arguments;

/// The arguments of a crop window. Arrays go depth, height, width.
pub(crate) struct CropWindow<'a> {
    pub crop: &'a Arg<Vec<f32>>,
    pub extents: [&'a Arg<f32>; 3],
    pub positions: [&'a Arg<f32>; 3],
    pub rounding: Rounding,
}

/// A window along one axis, which may reach outside the input.
#[derive(Clone, Copy)]
pub(crate) struct Interval {
    pub start: i64,
    pub len: usize,
}

impl CropWindow<'_> {
    pub fn check(&self) -> Result<()> {
        match self.extents.map(Arg::is_set) {
            [false, false, false] => {
                self.crop.constant().map_or(Ok(()), |crop| three_extents(crop).map(drop))
            }
            _ if self.crop.is_set() => Err(Error::argument(
                "`crop` cannot be used together with `crop_w`, `crop_h` or `crop_d`",
            )),
            [_, true, true] => Ok(()),
            _ => Err(Error::argument(
                "`crop_w` and `crop_h` must be given together, and `crop_d` needs both",
            )),
        }
    }

    /// The window in an input of the given depth, if it has one, height and width. `policy` is
    /// `None` for an operator that offers no choice.
    pub fn resolve(
        &self,
        sample: &Sample<'_>,
        input: [Option<usize>; 3],
        policy: Option<OutOfBounds>,
    ) -> Result<[Interval; 3]> {
        let crop = self.crop.optional(sample)?.map(|crop| three_extents(&crop)).transpose()?;
        let mut window = [Interval { start: 0, len: 1 }; 3];
        for (axis, name) in ["depth", "height", "width"].into_iter().enumerate() {
            let Some(extent) = input[axis] else { continue };
            let (argument, wanted) = match crop {
                Some(crop) => ("crop", crop[axis]),
                None => {
                    (self.extents[axis].name(), self.extents[axis].optional(sample)?.unwrap_or(0.0))
                }
            };
            let len = match wanted.min(LARGEST_CROP) as usize {
                0 => extent,
                len if len <= extent || policy == Some(OutOfBounds::Pad) => len,
                _ if policy == Some(OutOfBounds::TrimToShape) => extent,
                len => {
                    let advice =
                        policy.map_or("", |_| "; resize it first, or set `out_of_bounds_policy`");
                    return Err(Error::argument(format!(
                        "`{argument}` asks for a {name} of {len}, but the sample's is {extent}{advice}"
                    )));
                }
            };
            let start = f64::from(self.positions[axis].get(sample)?) * (extent as f64 - len as f64);
            let start = match self.rounding {
                Rounding::Round => start.round(),
                Rounding::Even if start > 0.0 => start.round_ties_even(),
                _ => start,
            };
            window[axis] = Interval { start: start as i64, len };
        }
        Ok(window)
    }
}

fn three_extents(crop: &[f32]) -> Result<[f32; 3]> {
    match *crop {
        [height, width] => Ok([0.0, height, width]),
        [depth, height, width] => Ok([depth, height, width]),
        _ => Err(Error::argument(format!(
            "`crop` must be [height, width] or [depth, height, width], but is {crop:?}"
        ))),
    }
}
