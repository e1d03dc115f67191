//! Finding the silence at both ends of a sound.

use std::ops::Range;

use dali_core::{Error, Result};

use crate::scratch::Scratch;
use crate::tensors::cast::widen;
use crate::{Cpu, View};

/// What counts as silent: a window whose mean square is below a share of a reference.
#[derive(Clone, Copy, Debug)]
pub struct Silence {
    /// The window's length, which is not 0.
    pub window: usize,
    /// The share.
    pub threshold: f64,
    /// The reference, or `None` for the loudest window's mean square.
    pub reference: Option<f64>,
}

impl Silence {
    /// From the start of the first window that is not silent to the end of the last. Windows may
    /// start before the sound, but do not end after it.
    pub fn trim(&self, cpu: &Cpu, sound: View<'_>) -> Result<Range<usize>> {
        let window = self.window.min(sound.len());
        let mut energies = Scratch::<f64>::new(&[sound.len()], &cpu.limits)?;
        widen(cpu.isa, sound, &mut energies);
        energies.iter_mut().for_each(|value| *value *= *value);
        if let Some(place) = energies.iter().position(|square| !square.is_finite()) {
            return Err(Error::input(format!(
                "the sound's power is not finite at element {place}"
            )));
        }
        sum_windows(&mut energies, window.max(1));
        let reference = self.reference.map(|power| power * window as f64);
        let least = self.threshold
            * reference.unwrap_or_else(|| energies.iter().copied().fold(0.0, f64::max));
        let is_loud = |&energy: &f64| energy >= least;
        let loud = energies.iter().position(is_loud).zip(energies.iter().rposition(is_loud));
        Ok(loud.map_or(0..0, |(first, last)| (first + 1).saturating_sub(window)..last + 1))
    }
}

/// Replaces each value by the sum of the window that ends with it. That is the start of one block
/// and the end of the block before, so nothing is subtracted and a loud part leaves no residue.
fn sum_windows(values: &mut [f64], window: usize) {
    for start in (0..values.len()).step_by(window).rev() {
        let (before, after) = values.split_at_mut(start);
        let len = window.min(after.len());
        let mut head = 0.0;
        for value in &mut after[..len] {
            head += *value;
            *value = head;
        }
        let mut tail = 0.0;
        for (place, value) in (0..window - 1).rev().zip(before.iter().rev()) {
            tail += value;
            if place < len {
                after[place] += tail;
            }
        }
    }
}
