//! Sound that is stored sample by sample.

use dali_core::Result;

use super::samples::Collector;

/// The values that are converted at a time.
const PART: usize = 1 << 13;

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Coding {
    Signed,
    Unsigned,
    Float,
    ALaw,
    MuLaw,
}

pub(super) struct Pcm<'a> {
    pub data: &'a [u8],
    pub coding: Coding,
    /// The bytes of a value.
    pub width: usize,
    pub is_big_endian: bool,
    pub channels: usize,
    pub rate: u32,
}

impl Pcm<'_> {
    pub fn is_supported(&self) -> bool {
        match self.coding {
            Coding::Signed => (1..=4).contains(&self.width),
            Coding::Float => [4, 8].contains(&self.width),
            _ => self.width == 1,
        }
    }

    pub fn frames(&self) -> usize {
        self.data.len() / (self.width * self.channels)
    }

    pub fn decode(&self, [start, end]: [usize; 2], collector: &mut Collector<'_>) -> Result<()> {
        let frame = self.width * self.channels;
        let wanted = &self.data[start * frame..end * frame];
        let (mut reals, mut integers) = (Vec::new(), Vec::new());
        for part in wanted.chunks(PART.div_ceil(self.channels) * frame) {
            let float = |bits: u64| f32::from_bits((bits >> 32) as u32);
            match (self.coding, self.width) {
                (Coding::Float, 4) => self.convert::<4, _>(part, &mut reals, float),
                (Coding::Float, _) => {
                    self.convert::<8, _>(part, &mut reals, |bits| f64::from_bits(bits) as f32)
                }
                (Coding::Unsigned, _) => {
                    self.convert::<1, _>(part, &mut integers, |bits| high(bits) ^ i32::MIN)
                }
                (Coding::ALaw, _) => self.convert::<1, _>(part, &mut integers, a_law),
                (Coding::MuLaw, _) => self.convert::<1, _>(part, &mut integers, mu_law),
                (Coding::Signed, 1) => self.convert::<1, _>(part, &mut integers, high),
                (Coding::Signed, 2) => self.convert::<2, _>(part, &mut integers, high),
                (Coding::Signed, 3) => self.convert::<3, _>(part, &mut integers, high),
                (Coding::Signed, _) => self.convert::<4, _>(part, &mut integers, high),
            }
            match self.coding {
                Coding::Float => collector.push_reals(&mut reals)?,
                _ => collector.push_integers(&integers)?,
            }
        }
        Ok(())
    }

    /// `value` is given each one's bits, at the top of a number.
    fn convert<const N: usize, T>(
        &self,
        part: &[u8],
        values: &mut Vec<T>,
        value: impl Fn(u64) -> T,
    ) {
        let push = |bits: u64, &byte: &u8| bits >> 8 | u64::from(byte) << 56;
        let stored = part.as_chunks::<N>().0.iter();
        values.clear();
        if self.is_big_endian {
            values.extend(stored.map(|bytes| value(bytes.iter().rfold(0, push))));
        } else {
            values.extend(stored.map(|bytes| value(bytes.iter().fold(0, push))));
        }
    }
}

fn high(bits: u64) -> i32 {
    (bits >> 32) as i32
}

/// ITU-T G.711: a sign, three bits of exponent and four of mantissa, with every other bit inverted.
fn a_law(bits: u64) -> i32 {
    let code = (bits >> 56) as i32 ^ 0x55;
    let (exponent, mantissa) = (code >> 4 & 7, 2 * (code & 15) + 1);
    let level = if exponent == 0 { mantissa } else { (mantissa + 32) << (exponent - 1) };
    (if code < 0x80 { -level } else { level }) << 19
}

/// The same fields, with all bits inverted.
fn mu_law(bits: u64) -> i32 {
    let code = (bits >> 56) as i32 ^ 0xFF;
    let level = ((2 * (code & 15) + 33) << (code >> 4 & 7)) - 33;
    (if code < 0x80 { level } else { -level }) << 18
}
