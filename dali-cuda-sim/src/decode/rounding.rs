//! The rounding modes that Rust lacks. Values travel as `f64`, which holds every narrower float.

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Rounding {
    Nearest,
    Zero,
    Down,
    Up,
}

impl Rounding {
    pub fn parse(modifier: &str) -> Option<Self> {
        match modifier {
            "rn" => Some(Self::Nearest),
            "rz" => Some(Self::Zero),
            "rm" => Some(Self::Down),
            "rp" => Some(Self::Up),
            _ => None,
        }
    }

    #[inline]
    pub fn to_integral(self, value: f64) -> f64 {
        match self {
            Self::Nearest => value.round_ties_even(),
            Self::Zero => value.trunc(),
            Self::Down => value.floor(),
            Self::Up => value.ceil(),
        }
    }

    /// Rounds an exact result, given the nearest `f64` and the sign of what that leaves over.
    pub fn correct(self, nearest: f64, left_over: f64) -> f64 {
        match self {
            Self::Down if left_over < 0.0 => nearest.next_down(),
            Self::Up if left_over > 0.0 => nearest.next_up(),
            Self::Zero if left_over < 0.0 && nearest > 0.0 => nearest.next_down(),
            Self::Zero if left_over > 0.0 && nearest < 0.0 => nearest.next_up(),
            _ => nearest,
        }
    }

    /// Rounds to a value that the float type with this many bits holds.
    pub fn narrow(self, value: f64, bits: u32) -> f64 {
        let (fraction_bits, min_exponent, max) = match bits {
            _ if !value.is_finite() => return value,
            16 => (10, -14, 65504.0),
            32 => (23, -126, f32::MAX.into()),
            _ => return value,
        };
        let spacing = power_of_two(exponent(value).max(min_exponent) - fraction_bits);
        let rounded = self.to_integral(value / spacing) * spacing;
        match self {
            _ if rounded.abs() <= max => rounded,
            Self::Zero => max.copysign(value),
            Self::Down if value > 0.0 => max,
            Self::Up if value < 0.0 => -max,
            _ => f64::INFINITY.copysign(value),
        }
    }

    /// `a * b + c`, rounded once.
    pub fn fma(self, a: f64, b: f64, c: f64) -> f64 {
        // An exact cancellation gives -0 when rounding down.
        let nearest = if self == Self::Down { -(-a).mul_add(b, -c) } else { a.mul_add(b, c) };
        if nearest.is_infinite() && [a, b, c].iter().all(|operand| operand.is_finite()) {
            return self.correct(nearest, -nearest);
        }
        // The error of a fused multiply-add, after Boldo and Muller.
        let product = a * b;
        let (low, lowest) = sum_and_error(c, a.mul_add(b, -product));
        let (high, middle) = sum_and_error(product, low);
        self.correct(nearest, high - nearest + middle + lowest)
    }

    pub fn multiply(self, a: f64, b: f64) -> f64 {
        self.fma(a, b, 0f64.copysign(a * b))
    }

    pub fn divide(self, a: f64, b: f64) -> f64 {
        let nearest = a / b;
        self.correct(nearest, (-nearest).mul_add(b, a) * b.signum())
    }

    pub fn sqrt(self, a: f64) -> f64 {
        let nearest = a.sqrt();
        self.correct(nearest, (-nearest).mul_add(nearest, a))
    }
}

fn sum_and_error(a: f64, b: f64) -> (f64, f64) {
    let sum = a + b;
    let from_b = sum - a;
    (sum, (a - (sum - from_b)) + (b - from_b))
}

fn exponent(value: f64) -> i32 {
    (value.to_bits() >> 52 & 0x7ff) as i32 - 1023
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

pub(super) fn from_half(bits: u16) -> f64 {
    let fraction = f64::from(bits & 0x3ff);
    let magnitude = match i32::from(bits >> 10 & 0x1f) {
        0 => fraction * power_of_two(-24),
        31 if fraction == 0.0 => f64::INFINITY,
        31 => f64::NAN,
        exponent => (1024.0 + fraction) * power_of_two(exponent - 25),
    };
    if bits >> 15 == 0 { magnitude } else { -magnitude }
}

/// The bits of a value that `narrow` has rounded to 16 bits.
pub(super) fn to_half(value: f64) -> u16 {
    let sign = u16::from(value.is_sign_negative()) << 15;
    match exponent(value).max(-14) {
        _ if value.is_nan() => 0x7fff,
        16.. => sign | 0x7c00,
        // The leading 1 of a normal number carries into the exponent field.
        at => sign | ((((at + 14) as u16) << 10) + (value.abs() / power_of_two(at - 10)) as u16),
    }
}

#[cfg(test)]
mod tests {
    use super::Rounding::{Down, Nearest, Up, Zero};
    use super::*;

    #[test]
    fn every_half_converts_both_ways() {
        for bits in (0..=u16::MAX).filter(|&bits| !half::f16::from_bits(bits).is_nan()) {
            assert_eq!(from_half(bits).to_bits(), half::f16::from_bits(bits).to_f64().to_bits());
            assert_eq!(to_half(from_half(bits)), bits);
        }
    }

    #[test]
    fn overflow_depends_on_the_direction() {
        let rounded = [Nearest, Zero, Down, Up].map(|mode| mode.narrow(65520.0, 16));
        assert_eq!(rounded, [f64::INFINITY, 65504.0, 65504.0, f64::INFINITY]);
        let products = [Zero, Down, Up].map(|mode| mode.multiply(f64::MAX, -2.0));
        assert_eq!(products, [f64::MIN, f64::NEG_INFINITY, f64::MIN]);
    }

    #[test]
    fn a_tiny_addend_decides_the_direction() {
        let sums = [Zero, Down, Up].map(|mode| mode.fma(2.0, 3.0, -1e-200));
        assert_eq!(sums, [6f64.next_down(), 6f64.next_down(), 6.0]);
        assert!(Down.fma(2.0, 3.0, -6.0).is_sign_negative());
    }
}
