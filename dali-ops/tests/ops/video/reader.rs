use std::fs;

use super::clips::{self, AVI, H264, VARIABLE_RATE};
use super::*;

fn reader(clip: &clips::Clip) -> VideoReader {
    VideoReader::new().filenames([clip.path().to_owned()])
}

/// The whole epoch, as one batch for each output.
fn epoch(reader: VideoReader) -> Vec<Batch> {
    reader.with_all_outputs().batches(1000).unwrap().next().unwrap().unwrap()
}

#[test]
fn sequences_follow_length_stride_and_step() {
    let cuts: [(usize, usize, i64, &[usize]); 5] = [
        (10, 1, -1, &[0, 10, 20]),
        (4, 3, -1, &[0, 12]),
        (2, 14, 5, &[0, 5, 10, 15]),
        (1, 1, 29, &[0, 29]),
        (30, 1, 1, &[0]),
    ];
    for clip in [&H264, &VARIABLE_RATE, &AVI] {
        for (len, stride, step, starts) in cuts {
            let cut = reader(clip).sequence_length(len).stride(stride).step(step);
            let [sequences, firsts] = epoch(cut.enable_frame_num(true)).try_into().unwrap();
            let firsts = firsts.to_scalars::<i32>().unwrap();
            assert!(firsts.iter().map(|&first| first as usize).eq(starts.iter().copied()));
            for (sequence, &start) in sequences.iter().zip(starts) {
                clip.assert_frames(
                    sequence,
                    &(start..).step_by(stride).take(len).collect::<Vec<_>>(),
                );
            }
        }
    }
}

#[test]
fn the_last_sequence_is_padded_on_request_and_times_follow_the_file() {
    let cut = |clip| reader(clip).sequence_length(3).step(14).enable_timestamps(true);
    assert_eq!(epoch(cut(&H264))[0].len(), 2);
    H264.assert_frames(&epoch(cut(&H264).pad_mode(VideoPadding::Reflect))[0][2], &[28, 29, 28]);
    let times = |clip| {
        let times = &epoch(cut(clip).pad_mode(VideoPadding::Constant))[1];
        times.iter().flat_map(|times| times.to_f64_vec().unwrap()).collect::<Vec<_>>()
    };
    assert_eq!(times(&VARIABLE_RATE), [0.0, 0.1, 0.4, 19.6, 22.5, 25.6, 78.4, 84.1, -1.0]);
    assert_eq!(times(&AVI), [0.0, 0.1, 0.2, 1.4, 1.5, 1.6, 2.8, 2.9, -1.0]);
}

#[test]
fn ycbcr_is_the_ffmpeg_command_s() {
    let video = &epoch(reader(&H264).sequence_length(30).image_type(ColorSpace::YCbCr))[0];
    let planes = video[0].view::<u8>().unwrap().permuted_axes(&[0, 3, 1, 2][..]);
    assert!(planes.iter().eq(&clips::decode(H264.path(), "-pix_fmt yuv444p -f rawvideo")));
}

#[test]
fn class_folders_are_labelled_sharded_and_cleared_of_bad_files() {
    let root = tempfile::tempdir().unwrap();
    let files = [
        ("run/a.mp4", H264.bytes()),
        ("run/b.mp4", H264.bytes()[..2000].to_vec()),
        ("run/notes.txt", Vec::new()),
        ("walk/c.avi", AVI.bytes()),
    ];
    for (name, bytes) in files {
        fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
        fs::write(root.path().join(name), bytes).unwrap();
    }
    let reader = VideoReader::new().file_root(root.path()).sequence_length(10);
    assert_mentions(reader.batches(9).unwrap().next().unwrap(), &["b.mp4", "truncated"]);

    let mut seen = Vec::new();
    for shard in 0..2 {
        let graph = Graph::new();
        let reader = reader.clone().random_shuffle(true).num_shards(2).shard_id(shard);
        let outputs = graph.source(reader.enable_frame_num(true).with_outputs::<3>());
        for step in
            graph.pipeline(outputs).batch_size(1).max_bad_samples(1).build().unwrap().epoch()
        {
            let [video, label, first] = step.unwrap();
            let [label, first] = [label, first].map(|it| it[0].item::<i32>().unwrap() as usize);
            [&H264, &AVI][label].assert_frames(&video[0], &Vec::from_iter(first..first + 10));
            seen.push([label, first]);
        }
    }
    seen.sort();
    assert_eq!(seen, [[0, 0], [0, 10], [0, 20], [1, 0], [1, 10], [1, 20]]);
}

#[test]
fn a_list_gives_labels_and_parts() {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("a 1.mp4"), H264.bytes()).unwrap();
    fs::write(folder.path().join("b.mkv"), VARIABLE_RATE.bytes()).unwrap();
    let reader = |list: &str| {
        fs::write(folder.path().join("list"), list).unwrap();
        VideoReader::new()
            .file_list(folder.path().join("list"))
            .sequence_length(1)
            .enable_frame_num(true)
    };
    let frames = |reader| epoch(reader)[2].to_scalars::<i32>().unwrap();
    assert_eq!(
        frames(reader("a 1.mp4 7 0.25 0.65\r\n\r\nb.mkv 2 1.6 3.7\nb.mkv 2 80")),
        [3, 4, 5, 4, 5, 29]
    );
    assert_eq!(
        frames(reader("a 1.mp4 7 0.25 0.65").file_list_include_preceding_frame(true)),
        [2, 3, 4, 5, 6]
    );
    assert_eq!(frames(reader("a 1.mp4,7,-0.3,-0.1")), [27, 28]);
    let by_frame = reader("a 1.mp4 7 -5 -2\nb.mkv 2").file_list_frame_num(true);
    let padded = epoch(by_frame.sequence_length(4).step(30).pad_mode(VideoPadding::Edge));
    H264.assert_frames(&padded[0][0], &[25, 26, 27, 27]);
    assert_eq!(padded[1].to_scalars::<i32>().unwrap(), [7, 2]);
    let named = epoch(reader("video,label\na 1.mp4,walk\nb.mkv,run").step(30));
    assert_eq!(named[1].to_scalars::<i32>().unwrap(), [1, 0]);
    let first =
        |list| reader(list).with_all_outputs().batches(1).and_then(|mut it| it.next().unwrap());
    assert_mentions(first("a 1.mp4 7 5 6"), &["a 1.mp4", "ends at 3"]);
    assert_mentions(first("a 1.mp4 7 1\nb.mkv"), &["line 2"]);
}

#[test]
fn resizing_in_the_reader_equals_resizing_after_it() {
    let resized =
        VideoResizeReader::new().filenames([H264.path().to_owned()]).sequence_length(4).stride(2);
    let resized = resized.resize_shorter(20).interp_type(Interp::Cubic).dtype(DType::F32);
    let resize = Resize::new().resize_shorter(20).interp_type(Interp::Cubic).dtype(DType::F32);
    let expected = resize.run(&epoch(reader(&H264).sequence_length(4).stride(2))[0]).unwrap();
    assert!(resized.with_all_outputs().batches(9).unwrap().next().unwrap().unwrap() == [expected]);
}

#[test]
fn bad_arguments_and_missing_files_are_refused() {
    let open = |reader: VideoReader| reader.with_all_outputs().batches(1);
    let pairs = reader(&H264).sequence_length(2);
    assert_mentions(open(reader(&H264)), &["`sequence_length` is required"]);
    assert_mentions(open(pairs.clone().file_root("videos")), &["exactly one"]);
    assert_mentions(open(pairs.clone().labels([1, 2])), &["`labels` has 2"]);
    assert_mentions(open(pairs.clone().labels([1i64 << 32])), &["`labels`", "int32"]);
    assert_mentions(open(pairs.clone().image_type(ColorSpace::Gray)), &["`image_type`"]);
    assert_mentions(open(pairs.clone().stride(30)), &["too few frames", "h264.mp4"]);
    let missing = open(pairs.filenames(["missing.mp4"])).unwrap().next().unwrap();
    assert_eq!(assert_mentions(missing, &["missing.mp4"]).kind(), ErrorKind::Io);
}
