use dali_test_utils::compare_cpu_with_gpu;

use super::*;

#[test]
fn resampling_has_the_cpu_s_bits() {
    use DType::*;
    for mut case in cases(24) {
        let (from, to) = case.pick(&[(F32, F32), (F32, F32), (I16, U8), (U8, F32), (I32, I32)]);
        let channels = case.pick(&[1, 2, 3]);
        let input = random_batch(case.seed).shape([1..=200, channels..=channels]).make_as(from);
        let resample = AudioResample::new().quality(case.pick(&[0, 50, 70])).dtype(to);
        let resample = match case.pick(&[0, 1, 2]) {
            0 => resample.in_rate(44_100).out_rate(case.pick(&[16_000, 44_100, 48_000])),
            1 => resample.scale(case.random.random_range(0.01..3f32)),
            _ => resample.out_length(case.pick(&[0, 1, 150])),
        };
        compare_cpu_with_gpu(resample, &[input]).max_error(0).assert();
    }
}

#[test]
fn decoded_sound_survives_the_device_and_resamples_there_as_in_the_decoder() {
    let graph = Graph::new();
    let file = graph.source(ExternalSource::from_samples(sound_files().to_vec()));
    let [sound, rate] = file.apply(DecodeAudio::new());
    let [within, _] = file.apply(DecodeAudio::new().sample_rate(3000));
    let after = sound.gpu().apply(AudioResample::new().in_rate(&rate).out_rate(3000));
    let outputs = [sound.gpu(), sound, after, within];
    let mut pipeline = graph.pipeline(outputs).batch_size(SAMPLES).build().unwrap();
    let [uploaded, sound, after, within] = pipeline.epoch().next().unwrap().unwrap();
    assert!(uploaded.device().is_some() && after.device().is_some());
    assert!(uploaded.cpu().unwrap() == sound);
    assert!(after.cpu().unwrap() == within);
}
