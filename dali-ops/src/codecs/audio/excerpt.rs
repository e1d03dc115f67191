//! The part of a sound that is wanted.

use dali_core::{Error, Result};

/// Which part of a sound is wanted. Times are in seconds.
#[derive(Clone, Copy, Default)]
pub(crate) struct Excerpt {
    pub offset: f64,
    pub duration: Option<f64>,
    /// In place of `offset`: the share of what is left over that lies before the part.
    pub position: Option<f64>,
    /// What is added to a number of frames before its fraction is dropped.
    pub rounding: f64,
}

impl Excerpt {
    /// The first frame, and the one after the last. Finding the `total` may be slow.
    pub(super) fn frames(
        &self,
        rate: u32,
        total: impl FnOnce() -> Result<usize>,
    ) -> Result<[usize; 2]> {
        let frames = |seconds: f64| (seconds * f64::from(rate) + self.rounding) as usize;
        let len = self.duration.map_or(usize::MAX, frames);
        let start = match self.position {
            None => frames(self.offset),
            Some(share) => (share * total()?.saturating_sub(len) as f64).round() as usize,
        };
        Ok([start, start.saturating_add(len)])
    }

    /// The same, within a sound of `total` frames.
    pub(super) fn within(&self, total: usize, rate: u32) -> Result<[usize; 2]> {
        let [start, end] = self.frames(rate, || Ok(total))?;
        (start <= total).then_some([start, end.min(total)]).ok_or_else(|| past_the_end(total, rate))
    }
}

pub(super) fn past_the_end(frames: usize, rate: u32) -> Error {
    let end = frames as f64 / f64::from(rate);
    Error::input(format!("its `offset` is past the sound's end, at {end} s"))
}
