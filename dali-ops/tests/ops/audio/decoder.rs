use std::f64::consts::TAU;

use super::*;

const RATE: u32 = 8000;
const FRAMES: usize = 2000;

/// The sound in every test file, with two channels.
fn tones() -> Vec<i16> {
    let tone = |at, hertz: f64, peak: f64| {
        (peak * (TAU * hertz * at as f64 / f64::from(RATE)).sin()).round() as i16
    };
    (0..FRAMES).flat_map(|at| [tone(at, 440.0, 16384.0), tone(at, 900.0, 8192.0)]).collect()
}

fn tones_as<T: Element>(convert: impl Fn(i16) -> T) -> Batch {
    sample(&[FRAMES, 2], "", &tones().into_iter().map(convert).collect::<Vec<_>>())
}

/// A stereo file in WAV's format 1 (integers) or 3 (floats).
fn wav(format: u16, bits: u16, data: &[u8]) -> Vec<u8> {
    let (len, frame) = (data.len() as u32, bits / 4);
    let parts: [&[u8]; 12] = [
        b"RIFF",
        &(36 + len).to_le_bytes(),
        b"WAVEfmt \x10\0\0\0",
        &format.to_le_bytes(),
        &2u16.to_le_bytes(),
        &RATE.to_le_bytes(),
        &(RATE * u32::from(frame)).to_le_bytes(),
        &frame.to_le_bytes(),
        &bits.to_le_bytes(),
        b"data",
        &len.to_le_bytes(),
        data,
    ];
    parts.concat()
}

fn wav_of<const N: usize>(format: u16, store: impl Fn(i16) -> [u8; N]) -> Vec<u8> {
    wav(format, 8 * N as u16, &tones().into_iter().flat_map(store).collect::<Vec<_>>())
}

fn decode(decoder: DecodeAudio, bytes: &[u8]) -> Result<Batch> {
    let [sound, rate] = decoder.run(encoded(bytes))?;
    assert_eq!(rate, Batch::from_scalars([RATE as f32]).unwrap());
    Ok(sound)
}

fn as_float(value: i16) -> f32 {
    f32::from(value) / 32768.0
}

#[test]
fn lossless_files_give_their_samples_in_each_type() {
    let mut piped = wav_of(1, i16::to_le_bytes);
    [4, 40].into_iter().for_each(|length| piped[length..][..4].fill(0xFF));
    let deep = wav_of(1, |value| [0, value as u8, (value >> 8) as u8]);
    for file in [wav_of(1, i16::to_le_bytes), piped, deep, sound_file("tones.flac")] {
        let as_type = |dtype| decode(DecodeAudio::new().dtype(dtype), &file).unwrap();
        assert_eq!(as_type(DType::I16), tones_as(|value| value));
        assert_eq!(as_type(DType::I32), tones_as(|value| i32::from(value) << 16));
        assert_eq!(as_type(DType::F32), tones_as(as_float));
    }
    let floats = wav_of(3, |value| as_float(value).to_le_bytes());
    assert_eq!(decode(DecodeAudio::new(), &floats).unwrap(), tones_as(as_float));
    let integers = decode(DecodeAudio::new().dtype(DType::I16), &floats).unwrap();
    check_batch(&integers, &tones_as(|value| value)).max_error(1).assert();
    assert_eq!(decode(DecodeAudio::new(), &wav(1, 16, &[])).unwrap()[0].shape(), [0, 2]);
}

#[test]
fn lossy_files_have_their_length_and_no_delay() {
    for name in ["tones.ogg", "tones.mp3"] {
        let sound = decode(DecodeAudio::new(), &sound_file(name)).unwrap();
        check_batch(&sound, &tones_as(as_float)).mean_error(0.02).assert();
    }
    // Nothing here tells the encoder's delay or padding, so all six frames count.
    let sound = decode(DecodeAudio::new(), &sound_file("headerless.mp3")).unwrap();
    assert_eq!(sound[0].shape(), [6 * 576, 2]);
}

#[test]
fn downmixing_averages_the_channels() {
    let means = reference::map(&tones_as(|value| value), |sound| sound.mean_axis(Axis(1)).unwrap());
    let mono =
        |dtype| decode(DecodeAudio::new().downmix(true).dtype(dtype), &sound_file("tones.flac"));
    check_rounded(&mono(DType::F32).unwrap(), vec![&means[0] / 32768.0], DType::F32, 0.0).assert();
    check_rounded(&mono(DType::I16).unwrap(), means, DType::I16, 0.5).assert();
}

#[test]
fn resampling_in_the_decoder_equals_resampling_after_it() {
    let wanted = Batch::from_scalars([16_000.0, 5512.5, 8000.0, 44_100.0, 7993f32]).unwrap();
    for (dtype, downmix, quality) in [
        (DType::F32, false, 50),
        (DType::F32, true, 0),
        (DType::I16, true, 50),
        (DType::I32, false, 80),
    ] {
        let decoder = DecodeAudio::new().dtype(dtype).downmix(downmix).quality(quality);
        let [sounds, rates] = decoder.run(sound_files()).unwrap();
        let resample = AudioResample::new().in_rate(&rates).out_rate(&wanted).quality(quality);
        let within = decoder.sample_rate(&wanted).run(sound_files()).unwrap();
        assert!(within == [resample.run(&sounds).unwrap(), wanted.clone()]);
    }
}

#[test]
fn a_file_that_is_cut_anywhere_is_an_error() {
    let files = ["tones.flac", "tones.ogg", "tones.mp3"].map(sound_file);
    for file in files.into_iter().chain([wav_of(1, i16::to_le_bytes)]) {
        for len in (12..file.len()).step_by(97).chain([file.len() - 1]) {
            let error = assert_mentions(decode(DecodeAudio::new(), &file[..len]), &["truncated"]);
            assert_eq!(error.kind(), ErrorKind::Decode);
        }
    }
    let file = sound_file("headerless.mp3");
    assert_mentions(decode(DecodeAudio::new(), &file[..file.len() - 9]), &["MP3", "truncated"]);
}

#[test]
fn a_part_that_fails_its_checksum_is_an_error() {
    for name in ["tones.flac", "tones.ogg"] {
        let file = sound_file(name);
        for place in (200..file.len()).step_by(101) {
            let mut file = file.clone();
            file[place] ^= 0x10;
            assert_mentions(decode(DecodeAudio::new(), &file), &["damaged"]);
        }
    }
}

#[test]
fn random_damage_gives_a_sound_or_a_plain_error() {
    let files = [sound_file("tones.flac"), sound_file("tones.mp3"), wav_of(1, i16::to_le_bytes)];
    for mut case in cases(300) {
        let mut file = files[case.pick(&[0, 1, 2])].clone();
        for _ in 0..3 {
            let reach = case.pick(&[48, 300, file.len()]);
            file[case.random.random_range(..reach)] = case.random.random();
        }
        if let Err(error) = DecodeAudio::new().run(encoded(&file)) {
            assert_eq!(error.kind(), ErrorKind::Decode, "{error}");
        }
    }
}

#[test]
fn opus_needs_the_feature_for_less_common_codecs() {
    let sound = decode(DecodeAudio::new(), &sound_file("opus.ogg"));
    if cfg!(feature = "codecs") {
        assert_eq!(sound.unwrap()[0].shape(), [160, 2]);
    } else {
        assert_mentions(sound, &["Opus", "`codecs`"]);
    }
}

#[test]
fn other_data_and_too_much_of_it_are_refused() {
    assert_mentions(decode(DecodeAudio::new(), &[]), &["empty"]);
    assert_mentions(DecodeAudio::new().run(file("jpeg_grey.jpg")), &["not WAV, FLAC"]);
    assert_mentions(build(DecodeAudio::new().dtype(DType::U8)), &["`dtype`"]);
    let mut limits = dali_ops::Limits::default();
    limits.max_sample_bytes = 10_000;
    let decoded = limits.scope(|| decode(DecodeAudio::new(), &sound_file("tones.flac")));
    assert_mentions(decoded, &["max_sample_bytes"]);
}
