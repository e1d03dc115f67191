//! The decoders' cache of images.

use std::fs;
use std::time::Duration;

use dali_ops::{PipelineBuilder, Statistics};
use tempfile::{TempDir, tempdir};

use super::*;

/// Each sample's shape and bytes, or its error, for some epochs of one sample a batch.
type Outcomes = Vec<std::result::Result<(Vec<usize>, Vec<u8>), String>>;

fn outcomes(builder: PipelineBuilder<Node>, epochs: usize) -> (Outcomes, Statistics) {
    let (mut pipeline, mut all) = (builder.build().unwrap(), Vec::new());
    for _ in 0..epochs {
        all.extend(pipeline.epoch().map(|batch| match batch {
            Ok(batch) => Ok((batch[0].shape().into(), batch[0].bytes().unwrap().into())),
            Err(error) => Err(format!("{:?} {}", error.path(), error.message())),
        }));
    }
    (all, pipeline.statistics())
}

fn decoding(folder: &Path, decoder: impl IntoOp<Outputs = Node>) -> PipelineBuilder<Node> {
    let graph = Graph::new();
    let [file, _] = graph.source(FileReader::new().file_root(folder));
    graph.pipeline(file.apply(decoder))
}

fn picture(seed: u64, side: usize) -> Vec<u8> {
    let pixels =
        random_batch(seed).samples(1).shape([side..=side, side..=side, 3..=3]).make::<u8>();
    [format!("P6 {side} {side} 255\n").as_bytes(), pixels[0].bytes().unwrap()].concat()
}

/// Files that are old enough to have stamps.
fn pictures(count: u64, side: usize) -> TempDir {
    let folder = tempdir().unwrap();
    for seed in 0..count {
        fs::write(folder.path().join(format!("{seed:02}.ppm")), picture(seed, side)).unwrap();
    }
    settle();
    folder
}

fn settle() {
    std::thread::sleep(Duration::from_millis(50));
}

fn files_in(cache: &Path) -> Vec<PathBuf> {
    let mut files: Vec<_> =
        fs::read_dir(cache.join("v1")).unwrap().map(|it| it.unwrap().path()).collect();
    files.sort();
    files
}

#[test]
fn it_changes_no_pixel_and_no_error() {
    let names = fs::read_dir(image_path("")).unwrap().map(|it| it.unwrap().path());
    let names: Vec<_> = names.filter(|path| path.is_file()).collect();
    let colors = [
        ColorSpace::Rgb,
        ColorSpace::Bgr,
        ColorSpace::Gray,
        ColorSpace::YCbCr,
        ColorSpace::AnyData,
    ];
    // One folder serves every case, so other arguments must never find each other's entries.
    let folder = tempdir().unwrap();
    for mut case in cases(20) {
        let mut decoder = DecodeImageRandomCrop::new().output_type(colors[case.seed as usize % 5]);
        decoder = decoder.adjust_orientation(case.flip());
        decoder = if case.flip() { decoder.reduce_to(case.pick(&[2, 5, 9])) } else { decoder };
        let (resizes, fuses, seed) = (case.flip(), case.seed % 4 > 0, case.seed);
        let run = |decoder: DecodeImageRandomCrop| {
            let graph = Graph::new();
            let image = graph.source(FileReader::new().files(names.clone()))[0].apply(decoder);
            let image = if resizes { image.apply(Resize::new().size([17, 23])) } else { image };
            outcomes(graph.pipeline(image).seed(seed).optimize(fuses), 3)
        };
        let (expected, plain) = run(decoder.clone());
        assert_eq!(plain.cache_hits + plain.cache_misses, 0);
        for cached in [decoder.clone().cache_size(16), decoder.cache_dir(folder.path())] {
            let (found, statistics) = run(cached);
            assert!(found == expected && statistics.cache_hits > 50, "{statistics}");
        }
    }
}

#[test]
fn damage_below_the_window_is_as_harmless_as_without_it() {
    let (folder, mut bytes) =
        (tempdir().unwrap(), fs::read(image_path("jpeg_baseline_444.jpg")).unwrap());
    let end = bytes.len() - 2;
    bytes[end - 60..end].as_chunks_mut().0.fill([0xFF, 0]);
    fs::write(folder.path().join("a.jpg"), &bytes).unwrap();
    assert!(DecodeImage::new().run(encoded(&bytes)).is_err());
    let top = DecodeImageCrop::new().crop([8, 8]).crop_pos_y(0);
    let expected = outcomes(decoding(folder.path(), top.clone()), 2).0;
    assert!(expected[0].is_ok());
    assert_eq!(outcomes(decoding(folder.path(), top.cache_size(1)), 2).0, expected);
}

#[test]
#[cfg(target_os = "linux")]
fn a_hit_reads_no_file() {
    let bytes_read = map_samples("bytes_read", |_| {
        let text = fs::read_to_string("/proc/thread-self/io").unwrap();
        Tensor::new(&[], &[text.split_whitespace().nth(1).unwrap().parse::<i64>().unwrap()])
    });
    let (data, shards) = (pictures(4, 100), tempdir().unwrap());
    let mut archive = tar::Builder::new(fs::File::create(shards.path().join("0.tar")).unwrap());
    archive.append_dir_all(".", data.path()).and_then(|()| archive.finish()).unwrap();
    settle();
    for (is_archive, megabytes) in [(false, 1), (true, 1), (false, 0)] {
        let graph = Graph::new();
        let file = match is_archive {
            true => {
                let reader =
                    WebDatasetReader::new().paths([shards.path().join("0.tar")]).ext("ppm");
                graph.source(reader.with_all_outputs())[0].clone()
            }
            false => graph.source(FileReader::new().file_root(data.path()))[0].clone(),
        };
        let counts = file.apply(DecodeImage::new().cache_size(megabytes)).apply(bytes_read.clone());
        let mut pipeline = graph.pipeline(counts).batch_size(4).threads(1).build().unwrap();
        let mut epoch =
            || pipeline.epoch().last().unwrap().unwrap().to_scalars::<i64>().unwrap()[3];
        let [_, second, _, fourth] = [epoch(), epoch(), epoch(), epoch()];
        assert_eq!(fourth - second < 30_000, megabytes > 0, "{second} {fourth}");
    }
}

#[test]
fn a_changed_file_is_noticed_though_its_size_and_time_stay() {
    let (data, cache) = (pictures(1, 20), tempdir().unwrap());
    let path = data.path().join("00.ppm");
    let time = path.metadata().unwrap().modified().unwrap();
    let graph = Graph::new();
    let [file, _] = graph.source(FileReader::new().file_root(data.path()));
    let images = [DecodeImage::new().cache_size(1), DecodeImage::new().cache_dir(cache.path())]
        .map(|it| file.apply(it));
    let mut pipeline =
        graph.pipeline(images).continuous(true).threads(1).prefetch(1).build().unwrap();
    for seed in 1..6 {
        let (new, draft) =
            (picture(seed, 20), fs::File::options().write(true).open(&path).unwrap());
        std::io::Write::write_all(&mut &draft, &new)
            .and_then(|()| draft.set_modified(time))
            .unwrap();
        if seed % 2 == 0 {
            settle();
        }
        // The first few were prefetched.
        for image in pipeline.epoch().nth(10).unwrap().unwrap() {
            assert!(new.ends_with(image[0].bytes().unwrap()));
        }
    }
}

#[test]
fn a_data_set_over_the_budget_keeps_a_fixed_part() {
    let (data, cache) = (pictures(30, 128), tempdir().unwrap());
    let expected = outcomes(decoding(data.path(), DecodeImage::new()), 11).0;
    for decoder in [DecodeImage::new(), DecodeImage::new().cache_dir(cache.path())] {
        let (found, statistics) = outcomes(decoding(data.path(), decoder.cache_size(0.5)), 11);
        // Ten images fit, and some of a twelfth epoch may have been prefetched.
        assert!(found == expected && (100..=110).contains(&statistics.cache_hits), "{statistics}");
        assert!(statistics.cache_bytes <= 1 << 19 && statistics.to_string().contains("hit rate 3"));
    }
    assert!(
        files_in(cache.path()).iter().map(|it| it.metadata().unwrap().len()).sum::<u64>()
            <= 1 << 19
    );
}

#[test]
fn reduce_to_shrinks_what_is_stored() {
    let stored = |decoder: DecodeImage| {
        let graph = Graph::new();
        let [file, _] =
            graph.source(FileReader::new().files([image_path("jpeg_baseline_420.jpg")]));
        outcomes(graph.pipeline(file.apply(decoder.cache_size(1))), 1).1.cache_bytes
    };
    assert_eq!(
        stored(DecodeImage::new()) - stored(DecodeImage::new().reduce_to(8)),
        (32 * 48 - 8 * 12) * 3
    );
}

#[test]
fn writers_share_a_folder_that_later_runs_reuse_after_the_data_has_moved() {
    let (data, cache) = (pictures(40, 30), tempdir().unwrap());
    let run = |data: &Path| outcomes(decoding(data, DecodeImage::new().cache_dir(cache.path())), 1);
    let expected = outcomes(decoding(data.path(), DecodeImage::new()), 1).0;
    std::thread::scope(|scope| {
        (0..4).for_each(|_| _ = scope.spawn(|| assert!(run(data.path()).0 == expected)))
    });
    let stored: u64 = files_in(cache.path()).iter().map(|it| it.metadata().unwrap().len()).sum();
    assert!(stored < 40 * 3200, "each image is there once, but the files have {stored} bytes");
    for data in [&data, &pictures(40, 30)] {
        let (found, statistics) = run(data.path());
        assert!(found == expected && statistics.cache_misses == 0, "{statistics}");
    }
}

#[test]
fn no_damage_to_a_folder_gives_wrong_pixels_and_it_mends_itself() {
    let data = pictures(6, 40);
    let expected = outcomes(decoding(data.path(), DecodeImage::new()), 1).0;
    for mut case in cases(40) {
        let cache = tempdir().unwrap();
        let run = || outcomes(decoding(data.path(), DecodeImage::new().cache_dir(cache.path())), 1);
        run();
        let files = files_in(cache.path());
        let path = &files[case.random.random_range(..files.len())];
        let mut bytes = fs::read(path).unwrap();
        let at = case.random.random_range(..=bytes.len());
        match case.seed % 5 {
            0 => bytes.truncate(at),
            1 => bytes[at..].fill(0),
            2 => bytes.iter_mut().skip(at).take(1).for_each(|byte| *byte ^= 4),
            3 => bytes.extend(case.list(at % 300, |random| random.random::<u8>())),
            _ => bytes.clear(),
        }
        if bytes.is_empty() { fs::remove_file(path) } else { fs::write(path, bytes) }.unwrap();
        assert!(run().0 == expected);
        let (found, statistics) = run();
        assert!(found == expected && statistics.cache_misses == 0, "{statistics}");
    }
}

#[test]
fn a_folder_may_be_spoilt_emptied_or_deleted_under_a_running_pipeline() {
    let data = pictures(6, 80);
    let expected = outcomes(decoding(data.path(), DecodeImage::new()), 1).0;
    let cache = tempdir().unwrap();
    let graph = Graph::new();
    let image =
        graph.source(ExternalSource::fed("file")).apply(DecodeImage::new().cache_dir(cache.path()));
    let mut pipeline = graph.pipeline(image).build().unwrap();
    for round in 0..5 {
        for (seed, expected) in (0..).zip(&expected) {
            pipeline.feed_input("file", encoded(&picture(seed, 80))).unwrap();
            assert_eq!(
                pipeline.run().unwrap().unwrap()[0].bytes().unwrap(),
                expected.as_ref().unwrap().1
            );
        }
        match round {
            0 => {
                settle();
                let spoil = |path: &PathBuf| {
                    fs::write(path, vec![7; path.metadata().unwrap().len() as usize])
                };
                files_in(cache.path()).iter().try_for_each(spoil).unwrap();
            }
            1 => files_in(cache.path()).iter().for_each(|path| fs::write(path, "").unwrap()),
            2 => fs::remove_dir_all(cache.path()).unwrap(),
            _ => {}
        }
    }
}

#[test]
fn a_folder_of_version_1_is_read() {
    let cache = tempdir().unwrap();
    fs::create_dir(cache.path().join("v1")).unwrap();
    for path in files_in(Path::new("tests/samples/cache")) {
        fs::copy(&path, cache.path().join("v1").join(path.file_name().unwrap())).unwrap();
    }
    let any = DecodeImage::new().output_type(ColorSpace::AnyData);
    for (name, decoder) in
        [("jpeg_exif_6.jpg", DecodeImage::new().reduce_to(8)), ("png_grey16.png", any)]
    {
        let graph = Graph::new();
        let [bytes, _] = graph.source(FileReader::new().files([image_path(name)]));
        let mut pipeline =
            graph.pipeline(bytes.apply(decoder.clone().cache_dir(cache.path()))).build().unwrap();
        check_batch(&pipeline.run().unwrap().unwrap(), &decoder.run(file(name)).unwrap()).assert();
        assert_eq!(pipeline.statistics().cache_misses, 0);
    }
}

#[test]
fn a_checkpoint_resumes_with_any_cache() {
    let (data, cache) = (pictures(5, 20), tempdir().unwrap());
    let crop = DecodeImageRandomCrop::new();
    let mut pipeline = decoding(data.path(), crop.clone().cache_size(3)).build().unwrap();
    pipeline.run().unwrap();
    let (checkpoint, expected) =
        (pipeline.checkpoint().unwrap(), outcomes(decoding(data.path(), crop.clone()), 1).0);
    for decoder in [crop.clone(), crop.cache_dir(cache.path())] {
        assert_eq!(
            outcomes(decoding(data.path(), decoder).resume(&checkpoint), 1).0,
            expected[1..]
        );
    }
}

#[test]
fn bad_arguments_are_refused() {
    assert_mentions(build(DecodeImage::new().cache_size(-1)), &["decoders.image", "`cache_size`"]);
    assert_mentions(
        build(DecodeImage::new().cache_dir("Cargo.toml")),
        &["decoders.image", "`cache_dir`", "Cargo.toml"],
    );
}
