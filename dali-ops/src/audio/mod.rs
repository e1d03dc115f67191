//! Operators on sound.

mod mel_filter_bank;
mod mfcc;
mod nonsilent_region;
mod power_spectrum;
mod preemphasis_filter;
pub(crate) mod resample;
mod spectrogram;
mod to_decibels;

operators! {
    mel_filter_bank::{MelFilterBank}, mfcc::{Mfcc}, nonsilent_region::{NonsilentRegion},
    preemphasis_filter::{PreemphasisFilter}, resample::{AudioResample}, spectrogram::{Spectrogram},
    power_spectrum::{PowerSpectrum}, to_decibels::{ToDecibels};
    mel_filter_bank::{MelFormula}, preemphasis_filter::{PreemphasisBorder},
    spectrogram::{SpectrogramLayout}
}

use dali_core::{DType, Error, Layout, Plan, Result, Tensor};
use dali_kernels::audio::Projection;

fn expect_float32(input: &Tensor) -> Result<()> {
    match input.dtype() {
        DType::F32 => Ok(()),
        other => Err(Error::input(format!("expected float32, but the sample is {other}"))),
    }
}

/// The length of a sound of one channel, whose other axes have extent 1.
fn mono_len(input: &Tensor) -> Result<usize> {
    if input.shape().iter().filter(|&&extent| extent != 1).count() > 1 {
        return Err(Error::input(format!(
            "expected a sound of one channel, but the shape is {:?}; decode it with `downmix`",
            input.shape()
        )));
    }
    Ok(input.len())
}

/// The plan that replaces `axis` of `input` by one weighted sum for each of `rows`.
fn project(input: &Tensor, axis: usize, rows: Vec<(usize, Vec<f32>)>) -> Plan<Projection> {
    let mut shape = input.shape().to_vec();
    let len = std::mem::replace(&mut shape[axis], rows.len());
    let inner = shape[axis + 1..].iter().product();
    Plan::new(Projection { len, inner, rows }).output(DType::F32, &shape, Layout::NONE)
}
