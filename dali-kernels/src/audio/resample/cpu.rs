use dali_core::Result;
use fearless_simd::f32x8;
use fearless_simd::prelude::*;

use super::bank::Bank;
use super::{PARTS, Resampling, rescaling};
use crate::scratch::Scratch;
use crate::simd::{Lanes, dispatch};
use crate::tensors::cast::{narrow, widen};
use crate::{Cpu, View, ViewMut};

/// The frames that are converted at a time.
const CHUNK: usize = 512;

impl Resampling {
    /// Resamples `input` into `output`, from the full scale of the one's type to the other's.
    pub fn run(&self, cpu: &Cpu, input: View<'_>, mut output: ViewMut<'_>) -> Result<()> {
        let &Self { in_len, out_len, channels, .. } = self;
        assert_eq!([input.len(), output.len()], [in_len * channels, out_len * channels]);
        if output.bytes.is_empty() {
            return Ok(());
        }
        let bank = Bank::of(self, &cpu.limits)?;
        let (lead, padded) = (bank.design.lead, in_len + bank.design.taps);
        let mut planes = Scratch::<f32>::new(&[channels, padded], &cpu.limits)?;
        let chunk = CHUNK.min(in_len.max(out_len));
        let mut reals = Scratch::<f32>::new(&[chunk, channels], &cpu.limits)?;

        let [in_silence, gain, out_silence] = rescaling(input.dtype, output.dtype);
        for plane in planes.chunks_mut(padded) {
            plane[..lead].fill(0.0);
            plane[lead + in_len..].fill(0.0);
        }
        for start in (0..in_len).step_by(chunk) {
            let reals = &mut reals[..chunk.min(in_len - start) * channels];
            widen(cpu.isa, input.part(start * channels, reals.len()), reals);
            reals.iter_mut().for_each(|real| *real = (*real - in_silence) * gain + out_silence);
            if channels == 1 {
                planes[lead + start..][..reals.len()].copy_from_slice(reals);
                continue;
            }
            for (channel, plane) in planes.chunks_mut(padded).enumerate() {
                let own = reals[channel..].iter().step_by(channels);
                plane[lead + start..].iter_mut().zip(own).for_each(|(to, from)| *to = *from);
            }
        }

        for start in (0..out_len).step_by(chunk) {
            let reals = &mut reals[..chunk.min(out_len - start) * channels];
            for (channel, plane) in planes.chunks(padded).enumerate() {
                let own = reals[channel..].iter_mut().step_by(channels);
                dispatch!(cpu.isa, simd => filter(simd, &bank, plane, start, own));
            }
            narrow(cpu.isa, reals, output.part(start * channels, reals.len()));
        }
        Ok(())
    }
}

/// Writes the outputs from `first` on, of one channel with its zeros on both sides.
#[inline(always)]
fn filter<'a, S: Lanes>(
    simd: S,
    bank: &Bank,
    plane: &[f32],
    first: usize,
    outputs: impl Iterator<Item = &'a mut f32>,
) {
    let (taps, phases) = (bank.design.taps, bank.design.phases as i64);
    let (in_len, per_phase) = (plane.len() - taps, 1.0 / phases as f64);
    let row = |phase: i64| bank.weights[phase as usize * taps..][..taps].as_chunks::<PARTS>().0;
    for (index, output) in (first as i64..).zip(outputs) {
        let place = index as f64 * bank.design.advance;
        let whole = place as i64;
        // The half keeps the rounding of the reciprocal from reaching a frame's boundary.
        let frame = ((whole as f64 + 0.5) * per_phase) as i64;
        let (phase, blend) = (whole - frame * phases, (place - whole as f64) as f32);
        let values = plane[(frame as usize).min(in_len)..][..taps].as_chunks::<PARTS>().0;
        let mut sums = f32x8::splat(simd, 0.0);
        if blend == 0.0 {
            for (values, weights) in values.iter().zip(row(phase)) {
                sums = f32x8::from_slice(simd, values)
                    .mul_add_precise(f32x8::from_slice(simd, weights), sums);
            }
        } else {
            let blend = f32x8::splat(simd, blend);
            for (values, (below, above)) in values.iter().zip(row(phase).iter().zip(row(phase + 1)))
            {
                let below = f32x8::from_slice(simd, below);
                let weights =
                    (f32x8::from_slice(simd, above) - below).mul_add_precise(blend, below);
                sums = f32x8::from_slice(simd, values).mul_add_precise(weights, sums);
            }
        }
        let (low, high) = sums.split();
        let sums = low + high;
        *output = (sums[0] + sums[2]) + (sums[1] + sums[3]);
    }
}
