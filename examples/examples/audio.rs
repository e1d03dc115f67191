//! Sound files become log-mel spectrograms at 16 kHz, as speech models take them.
//!
//! `cargo run --release --example audio -- [FOLDER]`. Without a folder, it makes up three tones.

use std::f32::consts::TAU;
use std::path::Path;

use dali_ops::prelude::*;

fn main() -> Result<()> {
    let graph = Graph::new();
    let file = match std::env::args_os().nth(1) {
        Some(folder) => graph.source(FileReader::new().file_root(Path::new(&folder)))[0].clone(),
        None => graph.source(ExternalSource::from_samples(vec![
            wav(440.0)?,
            wav(1000.0)?,
            wav(5000.0)?,
        ])),
    };
    let [sound, rate] = file.apply(DecodeAudio::new().downmix(true));
    let mels = sound
        .apply(AudioResample::new().in_rate(&rate).out_rate(16_000))
        .apply(PreemphasisFilter::new())
        .apply(Spectrogram::new().nfft(512).window_length(400).window_step(160))
        .apply(MelFilterBank::new().sample_rate(16_000).nfilter(80))
        .apply(ToDecibels::new().cutoff_db(-80));

    for batch in graph.pipeline(mels).batch_size(16).build()?.epoch() {
        for mels in &batch? {
            let levels = mels.as_slice::<f32>()?;
            let loudest =
                levels.iter().position(|&level| level == 0.0).map(|at| at / mels.shape()[1]);
            println!("bands and frames {:?}, loudest band {loudest:?}", mels.shape());
        }
    }
    Ok(())
}

/// One second of a tone, as a WAV file of 16 bits at 44.1 kHz.
fn wav(hertz: f32) -> Result<Tensor> {
    const RATE: u32 = 44_100;
    let mut file = Vec::new();
    for (name, numbers) in [
        (&b"RIFF"[..], &[36 + 2 * RATE][..]),
        (b"WAVEfmt ", &[16, 0x0001_0001, RATE, 2 * RATE, 0x0010_0002]),
        (b"data", &[2 * RATE]),
    ] {
        file.extend(name);
        file.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    }
    let level = |at: u32| (9000.0 * (TAU * hertz * at as f32 / RATE as f32).sin()) as i16;
    file.extend((0..RATE).flat_map(|at| level(at).to_le_bytes()));
    Tensor::new(&[file.len()], &file)
}
