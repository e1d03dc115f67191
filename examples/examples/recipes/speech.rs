//! Log-mel spectrograms of speech at 16 kHz, with SpecAugment's frequency and time masks.

use std::path::Path;

use dali_ops::prelude::*;

/// `data` holds sound files, in class folders or not. Gives `float32[80, frames]` padded to the
/// longest in the batch, the shape before padding, and the label.
pub fn wire(graph: &Graph, data: &Path) -> [Node; 3] {
    let [file, label] = graph.source(FileReader::new().file_root(data).random_shuffle(true));
    let [sound, _rate] = file.apply(DecodeAudio::new().downmix(true).sample_rate(16_000));
    let up_to = |high: f32| graph.source(Uniform::new().range([0.0, high]));
    let stripe = |axis: &str, share: f32| {
        let erase = Erase::new().axis_names(axis).normalized(true);
        erase.anchor(up_to(1.0 - share)).shape(up_to(share))
    };
    let mels = sound
        .apply(Spectrogram::new().nfft(512).window_length(400).window_step(160))
        .apply(MelFilterBank::new().sample_rate(16_000).nfilter(80))
        .apply(ToDecibels::new().cutoff_db(-80))
        .apply(Reshape::new().layout("ft"))
        .apply(Normalize::new().axis_names("t"))
        .apply(stripe("f", 0.25))
        .apply(stripe("t", 0.125));
    [mels.apply(Pad::new()), mels.apply(Shapes::new()), label]
}
