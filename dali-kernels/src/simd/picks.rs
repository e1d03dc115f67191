//! Gathering nearby bytes into the lanes of a vector with one shuffle.

use fearless_simd::prelude::*;

use super::Lanes;

/// Reading picks may touch this many bytes past the last one.
pub(crate) const PICK_SLACK: usize = 64;

/// Which byte of a run each 32-bit lane takes.
#[derive(Clone, Copy)]
pub(crate) struct Picks<S: Lanes> {
    starts: [usize; 2],
    indices: S::u8s,
}

impl<S: Lanes> Picks<S> {
    /// `source` gives a lane's byte, or `None` for 0. It fails if the bytes are too far apart.
    #[inline(always)]
    pub fn new(simd: S, source: impl Fn(usize) -> Option<usize>) -> Option<Self> {
        // An index past the window gives 0, which fills the upper three bytes of each lane.
        let mut picks = Self { starts: [0; 2], indices: S::u8s::splat(simd, u8::MAX) };
        let lanes = S::f32s::LEN / S::WINDOWS;
        for window in 0..S::WINDOWS {
            let own = window * lanes..(window + 1) * lanes;
            let start = own.clone().filter_map(&source).min().unwrap_or(0);
            picks.starts[window] = start;
            for (lane, byte) in own.filter_map(|lane| Some((lane, source(lane)?))) {
                if byte - start >= 4 * lanes {
                    return None;
                }
                picks.indices[4 * lane] = (byte - start) as u8;
            }
        }
        cfg!(target_endian = "little").then_some(picks)
    }

    /// The picks from the run that starts at `bytes[offset]`.
    #[inline(always)]
    pub fn read(&self, simd: S, bytes: &[u8], offset: usize) -> S::f32s {
        let starts = [self.starts[0] + offset, self.starts[1] + offset];
        simd.shuffle_windows(bytes, starts, self.indices).bitcast::<S::i32s>().to_float()
    }
}
