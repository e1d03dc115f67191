//! Band-limited resampling of sound: a sinc under a Hann window, cut off at the lower of the two
//! Nyquist frequencies. The CPU and the GPU add in the same order, and so give the same bits.

mod bank;
mod cpu;
mod gpu;

use dali_core::{DType, Element, with_element};

pub use gpu::launch;

/// Each output is summed in this many interleaved parts, whatever the width of a vector.
const PARTS: usize = 8;

/// The resampling of one sound, whose channels are interleaved. Beyond its ends it is 0.
#[derive(Clone, Copy, Debug)]
pub struct Resampling {
    /// The input's rate, in any unit.
    pub in_rate: f64,
    /// The output's rate, in the same unit.
    pub out_rate: f64,
    /// The input's length, in frames.
    pub in_len: usize,
    /// The output's length. Its last frame lies before the input's end.
    pub out_len: usize,
    /// The elements in a frame.
    pub channels: usize,
    /// The sinc's lobes on each side of its centre.
    pub lobes: usize,
}

/// `[a, gain, b]`, such that `(x - a) * gain + b` takes the full scale of one type to another's.
/// Measuring from silence keeps quiet sounds precise.
fn rescaling(from: DType, to: DType) -> [f32; 3] {
    let silence_and_peak = |dtype: DType| {
        let [low, high] = [f64::MIN, f64::MAX]
            .map(|end| with_element!(dtype, T => <T as Element>::from_f64(end).to_f64()));
        match low {
            _ if dtype.is_float() => [0.0, 1.0],
            0.0 => [high / 2.0; 2],
            _ => [0.0, high],
        }
    };
    if from == to {
        return [0.0, 1.0, 0.0];
    }
    let ([from_silence, from_peak], [to_silence, to_peak]) =
        (silence_and_peak(from), silence_and_peak(to));
    [from_silence, to_peak / from_peak, to_silence].map(|real| real as f32)
}
