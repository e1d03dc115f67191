//! What stands in for frames past the end of a video.

use dali_core::{Error, Result, Rule, choices};

pub(crate) const BYTE: Rule = Rule::new("from 0 to 255", |value| (0.0..=255.0).contains(&value));

choices! {
    /// What follows the last frame of a video `ABC`.
    pub enum VideoPadding {
        /// Nothing.
        None = "none",
        /// Frames of `fill_value`.
        Constant = "constant",
        /// `ABC|CCC`.
        Edge = "edge",
        /// The same as `edge`.
        Repeat = "repeat",
        /// `ABC|CBA`.
        Symmetric = "symmetric",
        /// The same as `symmetric`.
        Reflect1001 = "reflect_1001",
        /// `ABC|BAB`.
        Reflect = "reflect",
        /// The same as `reflect`.
        Reflect101 = "reflect_101",
    }
}

impl VideoPadding {
    /// The frame to show in place `frame` of a video of `count` frames, if any.
    pub(crate) fn source(self, frame: u128, count: usize) -> Option<usize> {
        let count = count as u128;
        let mirrored = |period: u128, sum: u128| (frame % period).min(sum - frame % period);
        Some(match self {
            _ if frame < count => frame,
            Self::None | Self::Constant => return None,
            Self::Edge | Self::Repeat => count - 1,
            Self::Symmetric | Self::Reflect1001 => mirrored(2 * count, 2 * count - 1),
            Self::Reflect | Self::Reflect101 => mirrored((2 * count - 2).max(1), 2 * count - 2),
        } as usize)
    }

    /// The sources of `len` frames from `start` on, `stride` apart.
    pub(crate) fn run(self, [start, stride, len]: [usize; 3], count: usize) -> Vec<Option<usize>> {
        (0..len as u128).map(|at| self.source(start as u128 + at * stride as u128, count)).collect()
    }
}

pub(crate) fn fill_pixel(values: &[i64]) -> Result<[u8; 3]> {
    match *values {
        [value] => Ok([value as u8; 3]),
        [a, b, c] => Ok([a as u8, b as u8, c as u8]),
        _ => Err(Error::argument(format!("`fill_value` has {} values; pass 1 or 3", values.len()))),
    }
}
