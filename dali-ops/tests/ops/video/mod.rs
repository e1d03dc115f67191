#[cfg(feature = "video-tests")]
mod clips;
#[cfg(feature = "video-tests")]
mod decoder;
#[cfg(all(feature = "video-tests", feature = "gpu-tests"))]
mod gpu;
#[cfg(feature = "video-tests")]
mod reader;

use super::*;

#[cfg(feature = "video-tests")]
pub fn uses(_seed: u64) -> Vec<Use> {
    let clips = [&clips::H264, &clips::VARIABLE_RATE];
    let file = |place: usize| clips[place % 2].file()[0].clone();
    let files = Batch::new((0..registry::SAMPLES).map(file)).unwrap();
    let reader = VideoReader::new().filenames(clips.map(|clip| clip.path().to_owned()));
    vec![
        Use::new(DecodeVideo::new().frames([1, 0, 99]).fill_value([1, 2, 3]), &[&files]),
        Use::new(
            VideoResizeReader::new()
                .filenames([clips[0].path().to_owned()])
                .sequence_length(3)
                .size([9, 14]),
            &[],
        ),
        Use::new(
            reader.sequence_length(2).step(7).random_shuffle(true).enable_timestamps(true),
            &[],
        ),
    ]
}

#[cfg(not(feature = "video-tests"))]
pub fn uses(_seed: u64) -> Vec<Use> {
    Vec::new()
}
