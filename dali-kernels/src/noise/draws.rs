//! Random numbers for each element. `noise.cu` has a twin of every function here.
//!
//! Only operations that IEEE 754 rounds exactly are used, and none is fused, so the values are the
//! same everywhere. The functions have no branches, so that loops over them are vectorised.

use std::f32::consts::{FRAC_PI_2, LN_2, LOG2_E};

/// Below this mean, a Poisson count comes from summing the probabilities.
pub(super) const SMALL_MEAN: f32 = 10.0;
/// With a small mean, one draw in 10^8 would count further.
pub(super) const MOST_EVENTS: usize = 32;

/// Names the random numbers of one sample.
#[derive(Clone, Copy, Debug)]
pub struct Stream(pub(super) [u32; 4]);

impl Stream {
    /// Takes its name from the sample's own stream.
    pub fn new(mut random: dali_core::Random) -> Self {
        Self([(); 4].map(|()| (random.unit() * 4_294_967_296.0) as u32))
    }

    /// Philox4x32-10: a word for each of the four elements in a block. An element that needs more
    /// takes them from other rounds.
    #[inline(always)]
    pub(super) fn words(self, block: u32, round: u32) -> [u32; 4] {
        let [mut low_key, mut high_key, c, d] = self.0;
        let mut words = [block, round, c, d];
        for _ in 0..10 {
            let first = u64::from(words[0]) * 0xD251_1F53;
            let second = u64::from(words[2]) * 0xCD9E_8D57;
            words = [
                (second >> 32) as u32 ^ words[1] ^ low_key,
                second as u32,
                (first >> 32) as u32 ^ words[3] ^ high_key,
                first as u32,
            ];
            low_key = low_key.wrapping_add(0x9E37_79B9);
            high_key = high_key.wrapping_add(0xBB67_AE85);
        }
        words
    }
}

/// A number from `(0, 1]`.
#[inline(always)]
pub(super) fn unit(word: u32) -> f32 {
    ((word >> 1) as i32 as f32 + 0.5) * (1.0 / 2_147_483_648.0)
}

/// The natural logarithm of a positive, normal number.
#[inline(always)]
fn log(value: f32) -> f32 {
    // The mantissa is brought between the square roots of a half and of two.
    let exponent = (value.to_bits() as i32 - 0x3F35_04F3) >> 23;
    let mantissa = f32::from_bits((value.to_bits() as i32 - (exponent << 23)) as u32);
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let square = ratio * ratio;
    let series = 2.0 + square * (2.0 / 3.0 + square * (2.0 / 5.0 + square * (2.0 / 7.0)));
    exponent as f32 * LN_2 + ratio * series
}

/// `e^-value`, for a value from 0 to `SMALL_MEAN`.
#[inline(always)]
pub(super) fn decay(value: f32) -> f32 {
    // Adding 2^23 rounds to a whole number, and leaves it in the low bits.
    let shifted = value * LOG2_E + 8_388_608.0;
    let x = (shifted - 8_388_608.0) * LN_2 - value;
    let tail = 1.0 / 24.0 + x * (1.0 / 120.0 + x * (1.0 / 720.0));
    let series = 1.0 + x * (1.0 + x * (0.5 + x * (1.0 / 6.0 + x * tail)));
    f32::from_bits(series.to_bits().wrapping_sub(shifted.to_bits() << 23))
}

/// Two independent standard normal numbers, by the method of Box and Muller.
#[inline(always)]
pub(super) fn normal_pair(radial: u32, angular: u32) -> [f32; 2] {
    let radius = (-2.0 * log(unit(radial))).sqrt();
    // The high bits give an angle in the right-hand quarter, and the two lowest pick the quarter.
    let angle = ((angular as i32 >> 9) as f32 + 0.5) * (FRAC_PI_2 / 8_388_608.0);
    let x = angle * angle;
    let sine = angle * (1.0 - x * (1.0 / 6.0 - x * (1.0 / 120.0 - x * (1.0 / 5040.0))));
    let cosine = 1.0 - x * (0.5 - x * (1.0 / 24.0 - x * (1.0 / 720.0 - x * (1.0 / 40320.0))));
    let radius = f32::from_bits(radius.to_bits() ^ (angular << 31));
    let (first, second) = if angular & 2 == 0 { (cosine, sine) } else { (sine, cosine) };
    [radius * first, radius * second]
}

/// The search for the Poisson count at which the probabilities add up to a uniform draw.
pub(super) struct Search {
    /// The probability of the count so far.
    pub term: f32,
    /// What is left of the draw after the terms so far.
    pub left: f32,
    pub count: f32,
}

impl Search {
    /// Goes on to `events` events, unless it has ended.
    #[inline(always)]
    pub(super) fn step(self, mean: f32, inverse_of_events: f32) -> Self {
        let term = self.term * (mean * inverse_of_events);
        // The sum may fall short of 1 by rounding, so vanishing terms end the search too.
        let term = if term > 1e-8 { term } else { 0.0 };
        let goes_on = (self.left > 0.0) & (term > 0.0);
        Self { term, left: self.left - term, count: self.count + if goes_on { 1.0 } else { 0.0 } }
    }
}

/// What to add to a mean of at least `SMALL_MEAN`, before rounding down, for the Poisson count at
/// the quantile of `normal`: a Cornish-Fisher expansion, within 2e-4 in total variation.
#[inline(always)]
pub(super) fn poisson_deviation(mean: f32, normal: f32) -> f32 {
    let (spread, square) = (mean.sqrt(), normal * normal);
    let inverse = 1.0 / spread;
    let third = square * (7.0 / 810.0 + square * (1.0 / 270.0)) - 8.0 / 405.0;
    let second = third * inverse - normal * (1.0 / 36.0 + square * (1.0 / 72.0));
    spread * normal + (1.0 / 3.0 + square * (1.0 / 6.0) + second * inverse)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn philox_gives_the_known_answers_of_random123() {
        let words = Stream([u32::MAX; 4]).words(u32::MAX, u32::MAX);
        assert_eq!(words, [0x408f_276d, 0x41c8_3b0e, 0xa20b_c7c6, 0x6d54_51fd]);
    }

    #[test]
    fn the_series_are_about_as_exact_as_their_type() {
        for word in (0..=u32::MAX).step_by(65_521).chain([1, u32::MAX]) {
            let (value, error) = (unit(word), |a: f32, b: f64| (f64::from(a) - b).abs() / b.abs());
            assert!(value == 1.0 || error(log(value), f64::from(value).ln()) < 5e-7);
            assert!(error(decay(10.0 * value), f64::from(-10.0 * value).exp()) < 2e-6);
            let [x, y] = normal_pair(1 << 31, word);
            assert!(error(x.hypot(y), 4f64.ln().sqrt()) < 1e-6);
        }
    }
}
