//! Random numbers for each element. `noise.cu` has a twin of every function here.
//!
//! Only operations that IEEE 754 rounds exactly are used, and none is fused, so the values are the
//! same everywhere.

use std::f32::consts::{FRAC_PI_2, LN_2, LOG2_E};

use fearless_simd::prelude::*;

/// Below this mean, a Poisson count comes from summing the probabilities.
pub(super) const SMALL_MEAN: f32 = 10.0;
/// With a small mean, one draw in 10^8 would count further.
const MOST_EVENTS: usize = 32;

/// Names the random numbers of one sample.
#[derive(Clone, Copy, Debug)]
pub struct Stream(pub(super) [u32; 4]);

impl Stream {
    /// Takes its name from the sample's own stream.
    pub fn new(mut random: dali_core::Random) -> Self {
        Self([(); 4].map(|()| (random.unit() * 4_294_967_296.0) as u32))
    }

    /// Philox4x32-10: a word for each element from `start` on, which is a multiple of 4. An element
    /// that needs more takes them from other rounds.
    #[inline(always)]
    pub(super) fn words<S: Simd>(self, simd: S, start: usize, round: u32) -> [S::u32s; 2] {
        const LOW: u64 = u32::MAX as u64;
        // Each lane has one block. Its high half is scratch, which saves shuffles.
        let [mut low_key, mut high_key, c, d] = self.0.map(u64::from);
        let mut a = S::u64s::from_fn(simd, |lane| lane as u64) + (start / 4) as u64;
        let mut b = S::u64s::splat(simd, round.into());
        let (mut c, mut d) = (S::u64s::splat(simd, c), S::u64s::splat(simd, d));
        for _ in 0..10 {
            let (first, second) = ((a & LOW) * 0xD251_1F53, (c & LOW) * 0xCD9E_8D57);
            (a, b) = ((second >> 32) ^ b ^ low_key, second);
            (c, d) = ((first >> 32) ^ d ^ high_key, first);
            (low_key, high_key) = (low_key + 0x9E37_79B9, high_key + 0xBB67_AE85);
        }
        let (first, second) = (pair::<S>(a, b)).interleave(pair::<S>(c, d));
        [first.bitcast(), second.bitcast()]
    }
}

/// The low halves of the lanes, side by side in memory.
#[inline(always)]
fn pair<S: Simd>(first: S::u64s, second: S::u64s) -> S::u64s {
    let (low, high) = if cfg!(target_endian = "big") { (second, first) } else { (first, second) };
    (low & u64::from(u32::MAX)) | (high << 32)
}

/// Horner's scheme. The coefficients start with the constant.
#[inline(always)]
fn polynomial<S: Simd, const N: usize>(x: S::f32s, coefficients: [f32; N]) -> S::f32s {
    let mut sum = x * coefficients[N - 1] + coefficients[N - 2];
    for place in (0..N - 2).rev() {
        sum = sum * x + coefficients[place];
    }
    sum
}

/// A number from `(0, 1]`.
#[inline(always)]
fn unit<S: Simd>(word: S::u32s) -> S::f32s {
    ((word >> 1).cast_signed().to_float::<S::f32s>() + 0.5) * (1.0 / 2_147_483_648.0)
}

/// The natural logarithm of a positive, normal number.
#[inline(always)]
fn log<S: Simd>(value: S::f32s) -> S::f32s {
    // The mantissa is brought between the square roots of a half and of two.
    let bits = value.to_bits().cast_signed();
    let exponent = (bits - 0x3F35_04F3) >> 23;
    let mantissa: S::f32s = (bits - (exponent << 23)).bitcast();
    let ratio = (mantissa - 1.0) / (mantissa + 1.0);
    let series = polynomial::<S, 4>(ratio * ratio, [2.0, 2.0 / 3.0, 2.0 / 5.0, 2.0 / 7.0]);
    exponent.to_float::<S::f32s>() * LN_2 + ratio * series
}

/// `e^-value`, for a value from 0 to `SMALL_MEAN`.
#[inline(always)]
fn decay<S: Simd>(value: S::f32s) -> S::f32s {
    // Adding 2^23 rounds to a whole number, and leaves it in the low bits.
    let shifted = value * LOG2_E + 8_388_608.0;
    let rest = (shifted - 8_388_608.0) * LN_2 - value;
    let taylor = [1.0, 1.0, 0.5, 1.0 / 6.0, 1.0 / 24.0, 1.0 / 120.0, 1.0 / 720.0];
    (polynomial::<S, 7>(rest, taylor).to_bits() - (shifted.to_bits() << 23)).bitcast()
}

/// Independent standard normal numbers, two from each two words, by the method of Box and Muller.
#[inline(always)]
pub(super) fn normals<S: Simd>(simd: S, words: [S::u32s; 2]) -> [S::f32s; 2] {
    let (radial, angular) = words[0].deinterleave(words[1]);
    let radius = (log::<S>(unit::<S>(radial)) * -2.0).sqrt();
    // The high bits give an angle in the right-hand quarter, and the two lowest pick the quarter.
    let steps: S::f32s = (angular.cast_signed() >> 9).to_float();
    let angle = (steps + 0.5) * (FRAC_PI_2 / 8_388_608.0);
    let square = angle * angle;
    let sine = angle * polynomial::<S, 4>(square, [1.0, -1.0 / 6.0, 1.0 / 120.0, -1.0 / 5040.0]);
    let cosine = polynomial::<S, 5>(square, [1.0, -0.5, 1.0 / 24.0, -1.0 / 720.0, 1.0 / 40320.0]);
    let radius: S::f32s = (radius.to_bits() ^ (angular << 31)).bitcast();
    let is_level = (angular & 2).simd_eq(S::u32s::splat(simd, 0));
    let (first, second) = (is_level.select(cosine, sine), is_level.select(sine, cosine));
    let (first, second) = (radius * first).interleave(radius * second);
    [first, second]
}

/// Poisson counts for means from 0 to `SMALL_MEAN`: where the probabilities add up to a uniform draw.
#[inline(always)]
pub(super) fn small_count<S: Simd>(simd: S, mean: S::f32s, word: S::u32s) -> S::f32s {
    let mut term = decay::<S>(mean);
    let (mut left, mut count) = (unit::<S>(word) - term, S::f32s::splat(simd, 0.0));
    for events in 1..=MOST_EVENTS {
        term *= mean * (1.0 / events as f32);
        // The sum may fall short of 1 by rounding, so a vanishing term ends the search too.
        let goes_on = left.simd_gt(0.0) & term.simd_gt(1e-8);
        if goes_on.all_false() {
            break;
        }
        count = goes_on.select(count + 1.0, count);
        left -= term;
        // Subnormal numbers are slow.
        term = term.max(1e-20);
    }
    count
}

/// What to add to a mean of at least `SMALL_MEAN`, before rounding down, for the Poisson count at
/// the quantile of `normal`: a Cornish-Fisher expansion, within 2e-4 in total variation.
#[inline(always)]
pub(super) fn poisson_deviation<S: Simd>(simd: S, mean: S::f32s, normal: S::f32s) -> S::f32s {
    let (spread, square) = (mean.sqrt(), normal * normal);
    let inverse = S::f32s::splat(simd, 1.0) / spread;
    let third = polynomial::<S, 3>(square, [-8.0 / 405.0, 7.0 / 810.0, 1.0 / 270.0]);
    let second = third * inverse - normal * polynomial::<S, 2>(square, [1.0 / 36.0, 1.0 / 72.0]);
    spread * normal + (polynomial::<S, 2>(square, [1.0 / 3.0, 1.0 / 6.0]) + second * inverse)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::Isa;
    use crate::simd::dispatch;

    fn check_philox<S: Simd>(simd: S) {
        let [words, _] = Stream([0; 4]).words(simd, 0, 0);
        assert_eq!(words.as_slice()[..4], [0x6627_e8d5, 0xe169_c58d, 0xbc57_ac4c, 0x9b00_dbd8]);
    }

    fn check_series<S: Simd>(simd: S) {
        let error = |found: S::f32s, exact: f64| (f64::from(found[0]) / exact - 1.0).abs();
        for word in (0..=u32::MAX).step_by(655_211).chain([1, u32::MAX]) {
            let value = unit::<S>(S::u32s::splat(simd, word));
            assert!(value[0] == 1.0 || error(log::<S>(value), f64::from(value[0]).ln()) < 5e-7);
            assert!(error(decay::<S>(value * 10.0), f64::from(value[0] * -10.0).exp()) < 2e-6);
            let words = S::u32s::from_fn(simd, |lane| [1 << 31, word][lane % 2]);
            let [pair, _] = normals(simd, [words; 2]);
            assert!((pair[0].hypot(pair[1]) - 4f32.ln().sqrt()).abs() < 1e-6);
        }
    }

    #[test]
    fn philox_gives_the_known_answer_of_random123() {
        Isa::available().into_iter().for_each(|isa| dispatch!(isa, simd => check_philox(simd)));
    }

    #[test]
    fn the_series_are_about_as_exact_as_their_type() {
        dispatch!(Isa::selected().unwrap(), simd => check_series(simd));
    }
}
