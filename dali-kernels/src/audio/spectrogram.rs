//! The magnitudes of a short-time Fourier transform.

use std::cell::RefCell;
use std::sync::Arc;

use dali_core::Result;
use realfft::{RealFftPlanner, RealToComplex};

use crate::Cpu;
use crate::scratch::Scratch;

/// The spectra that are transposed at a time: a cache line of each frequency's row.
const SPECTRA: usize = 16;

thread_local!(static LAST_PLAN: RefCell<Option<Arc<dyn RealToComplex<f32>>>> = const { RefCell::new(None) });

/// The spectra of evenly spaced windows of a sound.
#[derive(Clone, Debug)]
pub struct Spectrogram {
    /// The weights of a window. There are at most `nfft`.
    pub window: Vec<f32>,
    /// The length of the transform.
    pub nfft: usize,
    /// The number of windows.
    pub count: usize,
    /// The distance between windows.
    pub step: usize,
    /// How far before the sound the first window starts.
    pub lead: usize,
    /// Whether the sound is mirrored about its ends, or else 0 beyond them.
    pub reflects: bool,
    /// Whether the magnitudes are squared.
    pub squares: bool,
    /// Whether time is the output's outer axis.
    pub time_major: bool,
}

impl Spectrogram {
    /// The tables and buffers of a transform of the most awkward length, in multiples of it.
    pub const WORKSPACE: usize = 32;

    /// Writes the spectra of `sound`, which is not empty.
    pub fn run(&self, cpu: &Cpu, sound: &[f32], output: &mut [f32]) -> Result<()> {
        let (fft, bins) = (plan(self.nfft), self.nfft / 2 + 1);
        let (mut frame, mut spectrum) = (fft.make_input_vec(), fft.make_output_vec());
        let mut scratch = fft.make_scratch_vec();
        let mut transform = |index: usize, magnitudes: &mut [f32]| {
            self.cut(sound, index, &mut frame);
            fft.process_with_scratch(&mut frame, &mut spectrum, &mut scratch)
                .expect("the plan made the buffers");
            magnitudes.iter_mut().zip(&spectrum).for_each(|(to, bin)| *to = bin.norm_sqr());
            if !self.squares {
                magnitudes.iter_mut().for_each(|power| *power = power.sqrt());
            }
        };
        if self.time_major {
            output.chunks_mut(bins).enumerate().for_each(|(index, row)| transform(index, row));
            return Ok(());
        }
        let mut spectra = Scratch::<f32>::new(&[SPECTRA, bins], &cpu.limits)?;
        for first in (0..self.count).step_by(SPECTRA) {
            let indices = first..self.count.min(first + SPECTRA);
            indices.clone().zip(spectra.chunks_mut(bins)).for_each(|(at, row)| transform(at, row));
            for (bin, row) in output.chunks_mut(self.count).enumerate() {
                let column = spectra[bin..].iter().step_by(bins);
                row[indices.clone()].iter_mut().zip(column).for_each(|(to, from)| *to = *from);
            }
        }
        Ok(())
    }

    /// Fills `frame` with the weighted window at `index`, and zeros after it.
    fn cut(&self, sound: &[f32], index: usize, frame: &mut [f32]) {
        let (frame, padding) = frame.split_at_mut(self.window.len());
        padding.fill(0.0);
        let start = (index * self.step) as isize - self.lead as isize;
        let inside = sound.get(start as usize..).filter(|rest| rest.len() >= frame.len());
        let weighted = frame.iter_mut().zip(&self.window);
        match inside {
            Some(values) => weighted.zip(values).for_each(|((to, weight), at)| *to = weight * at),
            None => weighted
                .zip(start..)
                .for_each(|((to, weight), at)| *to = weight * self.extended(sound, at)),
        }
    }

    fn extended(&self, sound: &[f32], at: isize) -> f32 {
        if !self.reflects {
            return sound.get(at as usize).copied().unwrap_or(0.0);
        }
        let period = (2 * sound.len() - 2).max(1);
        let at = at.unsigned_abs() % period;
        sound[at.min(period - at)]
    }
}

fn plan(nfft: usize) -> Arc<dyn RealToComplex<f32>> {
    LAST_PLAN.with_borrow_mut(|last| {
        last.take_if(|plan| plan.len() != nfft);
        last.get_or_insert_with(|| RealFftPlanner::new().plan_fft_forward(nfft)).clone()
    })
}
