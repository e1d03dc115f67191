//! The filter's weights, for each of several places between two input frames.

use std::cell::RefCell;
use std::f64::consts::PI;
use std::rc::Rc;

use dali_core::{DType, Limits, Result};

use super::{PARTS, Resampling};

/// Rates whose ratio needs no more phases and weights than this get exactly the phases they use.
const MOST_EXACT_PHASES: f64 = 1024.0;
const MOST_EXACT_WEIGHTS: f64 = 65536.0;
/// Other ratios blend two neighbours out of at least this many phases to a lobe.
const PHASES_PER_LOBE: f64 = 128.0;
/// DALI's window ends this far past the last lobe.
const WINDOW_OVERHANG: f64 = 1.0 / 64.0;
const KEPT_BANKS: usize = 8;

thread_local!(static RECENT: RefCell<Vec<Rc<Bank>>> = const { RefCell::new(Vec::new()) });

#[derive(Clone, Copy, PartialEq)]
pub(super) struct Design {
    /// The highest frequency kept, as a share of the input's Nyquist frequency.
    cutoff: f64,
    lobes: usize,
    /// The taps before the last frame that is not after the output's place.
    pub lead: usize,
    /// The weights in a row, a multiple of [`PARTS`].
    pub taps: usize,
    /// The rows for one frame of the input.
    pub phases: usize,
    /// The phases from one output to the next.
    pub advance: f64,
}

pub(super) struct Bank {
    pub design: Design,
    /// One row for each phase, and one more to blend the last with.
    pub weights: Vec<f32>,
}

impl Design {
    fn of(resampling: &Resampling) -> Self {
        let &Resampling { in_rate, out_rate, in_len, lobes, .. } = resampling;
        let cutoff = (out_rate / in_rate).min(1.0);
        // Taps that are further away than the sound is long would only ever meet zeros.
        let reach = if in_rate == out_rate { 1.0 } else { (lobes as f64 / cutoff).ceil() };
        let reach = (reach as usize).min(in_len + 1);
        let taps = (2 * reach).next_multiple_of(PARTS);
        let unit = common_divisor(in_rate, out_rate);
        let exact = out_rate / unit;
        let (phases, advance) =
            if exact <= MOST_EXACT_PHASES && exact * taps as f64 <= MOST_EXACT_WEIGHTS {
                (exact as usize, in_rate / unit)
            } else {
                let phases = ((PHASES_PER_LOBE * cutoff).ceil() as usize).next_power_of_two();
                (phases, phases as f64 * in_rate / out_rate)
            };
        Self { cutoff, lobes, lead: reach - 1, taps, phases, advance }
    }

    fn weight(&self, phase: usize, tap: usize) -> f32 {
        let distance = tap as f64 - self.lead as f64 - phase as f64 / self.phases as f64;
        let (lobe, lobes) = (distance * self.cutoff, self.lobes as f64);
        if lobe == 0.0 {
            return self.cutoff as f32;
        }
        if lobe.abs() >= lobes || lobe.fract() == 0.0 {
            return 0.0;
        }
        let window = 0.5 + 0.5 * (PI * lobe / (lobes + WINDOW_OVERHANG)).cos();
        (self.cutoff * window * (PI * lobe).sin() / (PI * lobe)) as f32
    }
}

impl Bank {
    pub fn of(resampling: &Resampling, limits: &Limits) -> Result<Rc<Self>> {
        let design = Design::of(resampling);
        limits.sample_bytes(DType::F32, &[design.phases + 1, design.taps])?;
        Ok(RECENT.with_borrow_mut(|recent| {
            if let Some(bank) = recent.iter().find(|bank| bank.design == design) {
                return bank.clone();
            }
            let row = |phase| (0..design.taps).map(move |tap| design.weight(phase, tap));
            let weights: Vec<f32> = (0..=design.phases).flat_map(row).collect();
            let bank = Rc::new(Self { design, weights });
            if bank.weights.len() as f64 <= 2.0 * MOST_EXACT_WEIGHTS {
                recent.truncate(KEPT_BANKS - 1);
                recent.insert(0, bank.clone());
            }
            bank
        }))
    }
}

/// Euclid's algorithm. The remainder of two floats is exact.
fn common_divisor(mut a: f64, mut b: f64) -> f64 {
    while b != 0.0 {
        (a, b) = (b, a % b);
    }
    a
}
