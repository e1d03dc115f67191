use std::f64::consts::PI;

use dali_ops::ndarray::s;
use reference::audio;

use super::*;

#[test]
fn preemphasis_takes_away_a_share_of_the_element_before() {
    use PreemphasisBorder::*;
    for mut case in cases(30) {
        let (from, to) = (case.numeric_type(), case.numeric_type());
        let (border, longest) = (case.pick(&[Zero, Clamp, Reflect]), case.pick(&[2, 2500]));
        let input = random_batch(case.seed).shape([1..=longest]).values(0..=127).make_as(from);
        let expected = reference::map(&input, |sound| {
            let first = match border {
                Zero => 0.0,
                Clamp => sound[0],
                _ => sound[1 % sound.len()],
            };
            let before = |at: usize| if at == 0 { first } else { sound[at - 1] };
            ArrayD::from_shape_fn(sound.shape(), |at| sound[at[0]] - 0.875 * before(at[0]))
        });
        let filter = PreemphasisFilter::new().preemph_coeff(0.875).border(border).dtype(to);
        check_rounded(&filter.run(&input).unwrap(), expected, to, 1e-4).assert();
    }
}

fn padded(sound: &[f64], before: usize, after: usize, reflects: bool) -> Vec<f64> {
    let last = sound.len() as isize - 1;
    let value = |mut at: isize| {
        while reflects && !(0..=last).contains(&at) {
            at = if last == 0 { 0 } else { last - (last - at.abs()).abs() };
        }
        sound.get(at as usize).copied().unwrap_or(0.0)
    };
    (-(before as isize)..=last + after as isize).map(value).collect()
}

#[test]
fn a_spectrogram_matches_the_plain_fourier_sums() {
    for mut case in cases(50) {
        let (len, step) = (case.pick(&[1, 2, 7, 16, 25]), case.pick(&[1, 5, 16, 40]));
        let (nfft, power) = (len + case.pick(&[0, 0, 1, 7, 12]), case.pick(&[1, 2]));
        let (centres, reflects, time_major) = (case.flip(), case.flip(), case.flip());
        let shortest = if centres { 1 } else { len };
        let input = noise(case.seed, &[1..=1, shortest..=shortest + case.pick(&[3, 100])]);
        let mut spectrogram = Spectrogram::new()
            .window_length(len)
            .window_step(step)
            .nfft(nfft)
            .power(power)
            .center_windows(centres)
            .reflect_padding(reflects);
        let mut window: Vec<f64> =
            (0..len).map(|at| (PI * (at as f64 + 0.5) / len as f64).sin().powi(2)).collect();
        if case.flip() {
            let weights = case.list(len, |random| random.random::<f32>());
            window = weights.iter().copied().map(f64::from).collect();
            spectrogram = spectrogram.window_fn(weights);
        }
        if time_major {
            spectrogram = spectrogram.layout(SpectrogramLayout::TimeMajor);
        }
        let expected = reference::map(&input, |sound| {
            let [before, after] = if centres { [len / 2, len - len / 2] } else { [0, 0] };
            let sound = padded(sound.as_slice().unwrap(), before, after, reflects);
            let spectra = audio::spectrogram(&sound, &window, step, nfft).powi(power).into_dyn();
            if time_major { spectra.reversed_axes() } else { spectra }
        });
        check_rounded(&spectrogram.run(&input).unwrap(), expected, DType::F32, 1e-4)
            .layout(if time_major { "tf" } else { "ft" })
            .assert();
    }
}

#[test]
fn mel_bands_are_sums_under_triangles() {
    for mut case in cases(30) {
        let (layout, rank, axis) =
            case.pick(&[("", 1, 0), ("", 3, 1), ("ft", 2, 0), ("tf", 2, 1), ("fCt", 3, 0)]);
        let (bins, bands) = (case.pick(&[2, 9, 129]), case.pick(&[1, 10, 40]));
        let (low, high) = case.pick(&[(0, 8000), (125, 7600), (1500, 4000)]);
        let (htk, unit_area) = (case.flip(), case.flip());
        let longest = if rank == 2 { 150 } else { 5 };
        let shape = (0..rank).map(|place| if place == axis { bins..=bins } else { 1..=longest });
        let input = random_batch(case.seed).samples(2).shape(shape).layout(layout).make::<f32>();
        let bank = MelFilterBank::new()
            .sample_rate(16_000)
            .nfilter(bands)
            .freq_low(low)
            .freq_high(high % 8000)
            .normalize(unit_area)
            .mel_formula(if htk { MelFormula::Htk } else { MelFormula::Slaney });
        let corners = audio::mel_frequencies(low.into(), high.into(), bands + 2, htk);
        let matrix = audio::triangles(&corners, bins, 8000.0, unit_area);
        let expected =
            reference::map(&input, |spectra| audio::apply_matrix(&matrix, &spectra, axis));
        let output = bank.run(&input).unwrap();
        check_rounded(&output, expected, DType::F32, 1e-10)
            .relative_error(1e-5)
            .layout("")
            .assert();
    }
}

#[test]
fn decibels_are_right_over_the_whole_range_of_float32() {
    let values: Vec<f32> =
        (-4400..3800).map(|level| 10f64.powf(level as f64 / 100.0) as f32).collect();
    let input = sample(&[values.len()], "", &values);
    let convert = ToDecibels::new().reference(1).multiplier(20).cutoff_db(-1000);
    let expected = reference::map(&input, |values| 20.0 * values.log10());
    let output = convert.run(&input).unwrap();
    check_rounded(&output, expected, DType::F32, 2e-6).relative_error(3e-7).assert();

    let levels = |values: &[f32]| {
        ToDecibels::new().cutoff_db(-30).run(sample(&[values.len()], "", values)).unwrap()
    };
    let expected = sample(&[6], "", &[-30.0, -30.0, -30.0, -10.0, 0.0, f32::NAN]);
    check_batch(&levels(&[-1.0, 0.0, 1e-4, 5.0, 50.0, f32::NAN]), &expected)
        .max_error(1e-5)
        .assert();
    assert_eq!(levels(&[0.0; 40]), sample(&[40], "", &[-30f32; 40]));
}

#[test]
fn cepstra_are_the_start_of_a_cosine_transform() {
    for mut case in cases(40) {
        let (kind, axis, count) =
            (case.pick(&[1, 2, 3, 4]), case.pick(&[0, 1, 2]), case.pick(&[1, 5, 20]));
        let (normalize, lifter) = (kind > 1 && case.flip(), case.pick(&[0, 3]));
        let input = noise(case.seed, &[2..=12, 2..=12, 2..=12]);
        let expected = reference::map(&input, |mels| {
            let len = mels.shape()[axis];
            let mut matrix = audio::dct(kind, len, normalize).slice_move(s![..len.min(count), ..]);
            for (index, mut row) in matrix.rows_mut().into_iter().enumerate().filter(|_| lifter > 0)
            {
                row *= 1.0 + 1.5 * (PI * (index + 1) as f64 / 3.0).sin();
            }
            audio::apply_matrix(&matrix, &mels, axis)
        });
        let mfcc = Mfcc::new().dct_type(kind).axis(axis).n_mfcc(count).normalize(normalize);
        check_rounded(&mfcc.lifter(lifter).run(&input).unwrap(), expected, DType::F32, 1e-5)
            .assert();
    }
}

#[test]
fn the_nonsilent_region_spans_the_loud_windows() {
    for mut case in cases(80) {
        let [before, loud, after] = [0; 3].map(|_| case.pick(&[0, 1, 13, 70]));
        let mut sound = case.list(before + loud + after, |random| random.random_range(-2..=2i16));
        sound[before..][..loud].iter_mut().for_each(|value| *value *= 300);
        let (window, cutoff) = (case.pick(&[1, 2, 7, 32, 2048]), case.pick(&[-63, -21, -3]));
        let power = case.pick(&[0f32, 0.0, 1e4, 1e12]);
        let find = NonsilentRegion::new().window_length(window).cutoff_db(cutoff);
        let input = sample(&[sound.len()], "", &sound);
        let found = find.reference_power(power).run(&input).unwrap();
        let (sound, power) =
            (input[0].to_f64_vec().unwrap(), (power > 0.0).then_some(power.into()));
        let expected = audio::nonsilent_region(&sound, window, cutoff.into(), power);
        let found = found.map(|output| output[0].item::<i32>().unwrap() as usize);
        assert_eq!(found, [expected.start, expected.len()]);
    }
}

#[test]
fn bad_arguments_and_inputs_are_refused() {
    let floats =
        |shape: &[usize], layout| sample(shape, layout, &vec![0f32; shape.iter().product()]);
    assert_mentions(build(Spectrogram::new().nfft(256)), &["`nfft`", "`window_length`"]);
    assert_mentions(build(Spectrogram::new().window_fn([1, 1])), &["`window_fn` has 2"]);
    assert_mentions(build(Spectrogram::new().power(3)), &["`power`"]);
    assert_mentions(build(MelFilterBank::new().freq_low(30_000)), &["`freq_low`"]);
    assert_mentions(build(MelFilterBank::new().freq_high(50_000)), &["`freq_high`"]);
    assert_mentions(build(Mfcc::new().dct_type(1).normalize(true)), &["`normalize`"]);
    assert_mentions(build(ToDecibels::new().multiplier(0)), &["`multiplier`"]);

    let (short, uncentred) = (floats(&[511], ""), Spectrogram::new().center_windows(false));
    assert_mentions(uncentred.run(&short), &["511", "`window_length`"]);
    assert_mentions(Spectrogram::new().run(floats(&[9, 2], "")), &["one channel"]);
    assert_mentions(Spectrogram::new().run(zeros(&[9], "")), &["float32", "uint8"]);
    assert_mentions(
        Spectrogram::new().window_length(1i64 << 40).run(&short),
        &["max_sample_bytes"],
    );
    assert_mentions(MelFilterBank::new().run(floats(&[9, 2], "HW")), &["no frequency axis"]);
    assert_mentions(MelFilterBank::new().nfilter(i64::MAX).run(&short), &["max_sample_bytes"]);
    assert_mentions(Mfcc::new().axis(1).run(&short), &["`axis`"]);
    let undefined = sample(&[2], "", &[0.0, f32::NAN]);
    assert_mentions(NonsilentRegion::new().run(&undefined), &["not finite at element 1"]);
}
