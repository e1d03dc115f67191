use super::clips::{ALL, AVI, H264, TURNED, VARIABLE_RATE};
use super::*;

#[test]
fn every_frame_is_the_ffmpeg_command_s_from_any_start() {
    for (clip, mut case) in ALL.into_iter().zip(cases(99)) {
        let (file, count) = (clip.file(), clip.frames().shape()[0]);
        assert_eq!(
            count,
            match clip.name {
                "cut.mp4" => 19,
                "late.mkv" => 23,
                _ => 30,
            }
        );
        let all: Vec<usize> = (0..count).collect();
        clip.assert_frames(&DecodeVideo::new().run(&file).unwrap()[0], &all);
        let scattered = case.list(6, |random| random.random_range(..count));
        for frames in all.chunks(1).chain([&scattered[..], &[count - 1, 0, count - 1]]) {
            let decoded = DecodeVideo::new().frames(frames.to_vec()).run(&file).unwrap();
            clip.assert_frames(&decoded[0], frames);
        }
    }
}

#[test]
fn the_table_of_structures_has_those_of_the_installed_headers() {
    let row = std::process::Command::new("../scripts/ffmpeg-layouts").output().unwrap();
    assert!(row.status.success(), "{}", String::from_utf8_lossy(&row.stderr));
    let table = std::fs::read_to_string("src/codecs/video/ffmpeg/layout.rs").unwrap();
    assert!(table.lines().any(|line| line.trim().as_bytes() == row.stdout.trim_ascii()));
}

#[test]
fn runs_of_frames_are_chosen_and_padded() {
    use VideoPadding::*;
    let check = |decoder: DecodeVideo, frames: &[usize]| {
        H264.assert_frames(&decoder.run(H264.file()).unwrap()[0], frames)
    };
    check(DecodeVideo::new().stride(12), &[0, 12, 24]);
    check(DecodeVideo::new().start_frame(3).end_frame(9).stride(3), &[3, 6]);
    let tail = DecodeVideo::new().start_frame(27).stride(2).sequence_length(4);
    check(tail.clone().pad_mode(None), &[27, 29]);
    check(tail.clone().pad_mode(Edge), &[27, 29, 29, 29]);
    check(tail.clone().pad_mode(Symmetric), &[27, 29, 28, 26]);
    check(tail.clone().pad_mode(Reflect), &[27, 29, 27, 25]);
    check(DecodeVideo::new().frames([58, 59, 60]).pad_mode(Reflect101), &[0, 1, 2]);
    let filled = tail.fill_value([9, 8, 7]).run(H264.file()).unwrap();
    assert_eq!(filled[0].bytes().unwrap()[2 * 36 * 52 * 3..], [9, 8, 7].repeat(2 * 36 * 52));

    let files = Batch::new([&H264, &AVI].map(|clip| clip.file()[0].clone())).unwrap();
    let starts = Batch::from_scalars([5, 20]).unwrap();
    let decoded = DecodeVideo::new().start_frame(starts).sequence_length(2).run(&files).unwrap();
    H264.assert_frames(&decoded[0], &[5, 6]);
    AVI.assert_frames(&decoded[1], &[20, 21]);
}

#[test]
fn frames_can_stay_as_they_are_stored() {
    assert_eq!(TURNED.frames().shape(), [30, 52, 36, 3]);
    let stored = DecodeVideo::new().adjust_orientation(false).frames(4).run(TURNED.file());
    H264.assert_frames(&stored.unwrap()[0], &[4]);
}

#[test]
fn a_late_frame_is_decoded_from_its_own_key_frame() {
    let mut bytes = H264.bytes();
    let data = bytes.windows(4).position(|name| name == b"mdat").unwrap();
    bytes[data + 1200..][..300].fill(0x55);
    assert_mentions(DecodeVideo::new().run(encoded(&bytes)), &["damaged"]);
    H264.assert_frames(&DecodeVideo::new().frames(28).run(encoded(&bytes)).unwrap()[0], &[28]);
}

#[test]
fn a_file_that_is_cut_is_an_error() {
    for bytes in [&H264, &TURNED, &VARIABLE_RATE, &AVI].map(|clip| clip.bytes()) {
        for len in (100..bytes.len()).step_by(1009).chain([bytes.len() - 1]) {
            let error =
                assert_mentions(DecodeVideo::new().run(encoded(&bytes[..len])), &["truncated"]);
            assert_eq!(error.kind(), ErrorKind::Decode);
        }
    }
}

#[test]
fn random_damage_gives_frames_or_a_plain_error() {
    for mut case in cases(60) {
        let mut bytes = case.pick(&[&H264, &VARIABLE_RATE, &AVI]).bytes();
        for _ in 0..3 {
            let reach = case.pick(&[64, 1500, bytes.len()]);
            bytes[case.random.random_range(..reach)] = case.random.random();
        }
        if let Err(error) = DecodeVideo::new().stride(9).run(encoded(&bytes)) {
            assert!([ErrorKind::Decode, ErrorKind::Limit].contains(&error.kind()), "{error}");
        }
    }
}

#[test]
fn bad_arguments_and_other_data_are_refused() {
    let (decoder, file) = (DecodeVideo::new, H264.file());
    assert_mentions(build(decoder().frames(1).stride(2)), &["`frames`", "`stride`"]);
    assert_mentions(build(decoder().end_frame(2).sequence_length(2)), &["`end_frame`"]);
    assert_mentions(build(decoder().fill_value([1, 2])), &["`fill_value`"]);
    assert_mentions(decoder().start_frame(30).run(&file), &["`start_frame`", "has 30"]);
    assert_mentions(decoder().start_frame(4).end_frame(4).run(&file), &["`end_frame`"]);
    assert_mentions(decoder().frames(30).pad_mode(VideoPadding::None).run(&file), &["`frames`"]);
    assert_mentions(decoder().sequence_length(1i64 << 50).run(&file), &["max_sample_bytes"]);
    let mut limits = dali_ops::Limits::default();
    limits.max_pixels = 1000;
    assert_mentions(limits.scope(|| decoder().run(&file)), &["max_pixels"]);

    // The playlist names a real clip, which must stay unread.
    let playlist = "ffconcat version 1.0\nfile tests/images/gif_animated.gif\n";
    for other in ["", "<html></html>", playlist] {
        assert_mentions(decoder().run(encoded(other.as_bytes())), &["not a video"]);
    }
    let sound = std::fs::read("tests/ops/audio/files/tones.ogg").unwrap();
    assert_mentions(decoder().run(encoded(&sound)), &["no video stream"]);
}
