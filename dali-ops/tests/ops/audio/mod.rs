mod decoder;
mod features;
#[cfg(feature = "gpu-tests")]
mod gpu;
mod resample;

use super::*;
use crate::registry::{OnGpu, SAMPLES};

fn sound_file(name: &str) -> Vec<u8> {
    std::fs::read(Path::new("tests/ops/audio/files").join(name)).unwrap()
}

fn sound_files() -> Batch {
    let names = ["tones.flac", "tones.ogg", "tones.mp3", "headerless.mp3", "tones.flac"];
    Batch::new(names.map(|name| encoded(&sound_file(name))[0].clone())).unwrap()
}

fn noise(seed: u64, shape: &[std::ops::RangeInclusive<usize>]) -> Batch {
    random_batch(seed).samples(SAMPLES).shape(shape.to_vec()).values(-1..=1).make::<f32>()
}

pub fn uses(seed: u64) -> Vec<Use> {
    let sounds = &noise(seed, &[40..=300]);
    let stereo = &random_batch(seed).samples(SAMPLES).shape([1..=200, 2..=2]).make::<i16>();
    let spectra = &random_batch(seed).samples(SAMPLES).shape([33..=33, 1..=20]).make::<f32>();
    let on_cpu = [
        Use::new(PreemphasisFilter::new().border(PreemphasisBorder::Reflect), &[sounds]),
        Use::new(Spectrogram::new().window_length(25).nfft(32).window_step(10), &[sounds]),
        Use::new(MelFilterBank::new().nfilter(12).mel_formula(MelFormula::Htk), &[spectra]),
        Use::new(ToDecibels::new().cutoff_db(-9), &[spectra]),
        Use::new(Mfcc::new().n_mfcc(5).lifter(22), &[spectra]),
        Use::new(NonsilentRegion::new().window_length(4).cutoff_db(-2), &[sounds]),
    ];
    let anywhere = [
        Use::new(AudioResample::new().in_rate(44_100).out_rate(16_000), &[sounds]),
        Use::new(AudioResample::new().scale(1.37).dtype(DType::U8), &[stereo]),
        Use::new(DecodeAudio::new().downmix(true).sample_rate(6000), &[&sound_files()]),
    ];
    on_cpu.map(|it| it.on_gpu(OnGpu::Refused)).into_iter().chain(anywhere).collect()
}
