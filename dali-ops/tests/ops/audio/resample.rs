use std::f64::consts::TAU;

use super::*;

fn tone(hertz: f64, rate: f64, len: usize) -> Vec<f32> {
    (0..len).map(|at| (TAU * hertz * at as f64 / rate).sin() as f32).collect()
}

#[test]
fn resampling_matches_the_windowed_sinc() {
    for mut case in cases(60) {
        let channels = case.pick(&[1, 1, 2, 5]);
        let longest = case.pick(&[3, 90, 90, 700]);
        let shape = [1..=longest, channels..=channels];
        let input = noise(case.seed, &shape[..if channels == 1 { 1 } else { 2 }]);
        let (quality, lobes) = case.pick(&[(0, 3), (25, 5), (50, 16), (100, 64)]);
        let odd_rate = case.random.random_range(300.0..30_000f32);
        let in_rate = case.pick(&[16_000f32, 44_100.0, 48_000.0]);
        let out_rate = case.pick(&[8000.0, 16_000.0, 22_050.0, odd_rate, odd_rate]);
        let resample = AudioResample::new().in_rate(in_rate).out_rate(out_rate).quality(quality);
        let [in_rate, out_rate] = [in_rate, out_rate].map(f64::from);
        let expected = reference::map(&input, |sound| {
            let len = (sound.shape()[0] as f64 * out_rate / in_rate).ceil() as usize;
            reference::audio::resample(&sound, out_rate / in_rate, len, lobes)
        });
        check_rounded(&resample.run(&input).unwrap(), expected, DType::F32, 1e-4).assert();
    }
}

#[test]
fn a_length_or_a_scale_may_come_per_sample() {
    let input = noise(1, &[50..=90, 2..=2]).with_layout("tC").unwrap();
    let lengths = [0, 1, 7, 64, 1031];
    let resample = AudioResample::new().out_length(Batch::from_scalars(lengths).unwrap());
    let expected = input.iter().zip(lengths).map(|(sound, len)| {
        let scale = f64::from(len) / sound.shape()[0] as f64;
        reference::audio::resample(&reference::to_array(sound), scale, len as usize, 16)
    });
    let output = resample.run(&input).unwrap();
    check_rounded(&output, expected.collect(), DType::F32, 1e-4).layout("tC").assert();

    let scales = Batch::from_scalars([1e-30f32, 0.25, 0.33, 1.0, 3.0]).unwrap();
    let output = AudioResample::new().scale(scales).run(noise(2, &[10..=10])).unwrap();
    assert_eq!(output.iter().map(Tensor::len).collect::<Vec<_>>(), [1, 3, 4, 10, 30]);
}

#[test]
fn a_tone_above_the_new_nyquist_frequency_is_removed_and_one_below_is_kept() {
    // The second rate has no exact bank of phases. The sound is long enough to show any drift.
    for rate in [16_000, 16_001] {
        let resampled = |hertz| {
            let input = sample(&[200_000], "", &tone(hertz, 44_100.0, 200_000));
            let output = AudioResample::new().in_rate(44_100).out_rate(rate).run(&input).unwrap();
            output[0].as_slice::<f32>().unwrap()[..72_000].to_vec()
        };
        assert!(resampled(12_000.0)[50..].iter().all(|alias| alias.abs() < 1e-3));
        let (kept, expected) = (resampled(3000.0), tone(3000.0, rate.into(), 72_000));
        assert!(kept.iter().zip(expected).skip(50).all(|(got, want)| (got - want).abs() < 1e-3));
    }
}

#[test]
fn full_scale_maps_to_full_scale() {
    let convert = |input: Batch, dtype| {
        let output = AudioResample::new().scale(1).dtype(dtype).run(&input).unwrap();
        output[0].to_f64_vec().unwrap()
    };
    let floats = sample(&[4], "", &[-1f32, 0.0, 1.0, 2.0]);
    assert_eq!(convert(floats.clone(), DType::F32), [-1.0, 0.0, 1.0, 2.0]);
    assert_eq!(convert(floats, DType::U8), [0.0, 128.0, 255.0, 255.0]);
    let bytes = sample(&[4], "", &[0u8, 127, 128, 255]);
    assert_eq!(convert(bytes.clone(), DType::I16), [-32767.0, -128.0, 128.0, 32767.0]);
    assert_eq!(convert(bytes, DType::U16), [0.0, 32639.0, 32896.0, 65535.0]);
    assert_eq!(convert(sample(&[2], "", &[0u16, 65535]), DType::F32), [-1.0, 1.0]);
}

#[test]
fn bad_rates_and_sounds_are_refused() {
    let resample = AudioResample::new;
    assert_mentions(build(resample()), &["exactly one of"]);
    assert_mentions(build(resample().scale(2).out_length(3)), &["exactly one of"]);
    assert_mentions(build(resample().in_rate(2)), &["`in_rate` and `out_rate`"]);
    assert_mentions(build(resample().scale(0)), &["`scale`"]);
    assert_mentions(build(resample().scale(2).quality(101)), &["`quality`"]);
    assert_mentions(build(resample().scale(2).dtype(DType::F64)), &["`dtype`"]);
    assert_mentions(resample().scale(2).run(zeros(&[2, 2, 2], "")), &["[time, channels]"]);
    assert_mentions(resample().out_length(3).run(zeros(&[0], "")), &["empty", "`out_length`"]);
    assert_mentions(resample().scale(1e30).run(zeros(&[9], "")), &["max_sample_bytes"]);
}
