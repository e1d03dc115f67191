//! Filters whose window is not separable: correlation with any weights, the median, and extremes.

mod box_sum;
mod correlate;
mod extreme;
pub(crate) mod gpu;
mod median;
mod padded;

pub use correlate::Correlation;
pub use extreme::Extreme;
pub use gpu::{launch_correlation, launch_median};

use crate::Grid;

/// What lies outside a sample.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outside {
    /// `dcb|abcd|cba`
    Mirrored,
    /// `cba|abcd|dcb`
    MirroredWithEdge,
    /// `bcd|abcd|abc`
    Wrapped,
    /// `aaa|abcd|ddd`
    Clamped,
    /// One value.
    Filled,
}

impl Outside {
    /// The place that stands for `at` on an axis of `len` places, or `None` for the fill value.
    fn resolve(self, at: isize, len: usize) -> Option<usize> {
        let len = len as isize;
        let place = match self {
            _ if (0..len).contains(&at) => at,
            Self::Mirrored => {
                let period = (2 * len - 2).max(1);
                at.rem_euclid(period).min((-at).rem_euclid(period))
            }
            Self::MirroredWithEdge => at.rem_euclid(2 * len).min((-1 - at).rem_euclid(2 * len)),
            Self::Wrapped => at.rem_euclid(len),
            Self::Clamped => at.clamp(0, len - 1),
            Self::Filled => return None,
        };
        Some(place as usize)
    }
}

/// Which elements of its channel each output element is made from. Lists are depth, height, width.
#[derive(Clone, Copy, Debug)]
pub struct Neighborhood {
    /// The input.
    pub input: Grid,
    /// The output's extents.
    pub output: [usize; 3],
    /// The window's extents, none of them 0.
    pub window: [usize; 3],
    /// How far the window starts before the output element.
    pub anchor: [usize; 3],
    /// What the window finds past the input.
    pub outside: Outside,
}

impl Neighborhood {
    /// A window about each element of `input`.
    pub fn centred(input: Grid, window: [usize; 3], outside: Outside) -> Self {
        Self { input, output: input.size, window, anchor: window.map(|extent| extent / 2), outside }
    }

    fn output_grid(&self) -> Grid {
        Grid { size: self.output, ..self.input }
    }
}
