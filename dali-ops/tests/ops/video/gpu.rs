use super::clips::{H264, VARIABLE_RATE};
use super::*;

#[test]
fn decoded_frames_go_to_the_device_and_back_unchanged() {
    let graph = Graph::new();
    let file = graph.source(ExternalSource::from_samples(H264.file().to_vec()));
    let reader = VideoReader::new().filenames([VARIABLE_RATE.path().to_owned()]).labels([0]);
    let [read, _] = graph.source(reader.sequence_length(3).stride(14));
    let outputs = [file.apply(DecodeVideo::new().stride(14)).gpu(), read.gpu()];
    let mut pipeline = graph.pipeline(outputs).batch_size(1).build().unwrap();
    for (video, clip) in
        pipeline.epoch().next().unwrap().unwrap().iter().zip([&H264, &VARIABLE_RATE])
    {
        assert!(video.device().is_some());
        clip.assert_frames(&video.cpu().unwrap()[0], &[0, 14, 28]);
    }
}
