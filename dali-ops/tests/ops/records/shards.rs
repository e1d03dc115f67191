//! Data sets of many shards: naming them, their indexes, the block shuffle, and mixing.

use std::collections::BTreeSet;
use std::io::Write;

use dali_ops::{PipelineBuilder, StorageOptions, index_shards};

use super::*;

/// Shards `00.tar` and so on with these numbers of samples, which count up from `first`.
fn write_shards(folder: &Path, lens: &[usize], first: usize) {
    fs::create_dir_all(folder).unwrap();
    let mut numbers = first..;
    for (shard, &len) in lens.iter().enumerate() {
        let texts = Vec::from_iter(numbers.by_ref().take(len).map(|number| number.to_string()));
        let members = texts.iter().map(|text| (format!("{text}.cls"), text.as_str()));
        fs::write(folder.join(format!("{shard:02}.tar")), webdataset::archive_of(members)).unwrap();
    }
}

fn gzip(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes).unwrap();
    encoder.finish().unwrap()
}

fn numbered(paths: &[PathBuf]) -> WebDatasetReader {
    WebDatasetReader::new().paths(paths.to_vec()).ext("cls").parse("int32")
}

fn builder(reader: WebDatasetReader) -> PipelineBuilder<Node> {
    let graph = Graph::new();
    let [number] = graph.source(reader.with_outputs());
    graph.pipeline(number).batch_size(3).threads(1)
}

fn numbers(batch: &Batch) -> Vec<i32> {
    let own = batch.iter().filter(|sample| !sample.origin().is_padding());
    own.map(|sample| sample.item().unwrap()).collect()
}

fn epoch(pipeline: &mut Pipeline<Node>) -> Vec<i32> {
    pipeline.epoch().flat_map(|batch| numbers(&batch.unwrap())).collect()
}

fn first_epoch(reader: WebDatasetReader) -> Vec<i32> {
    epoch(&mut builder(reader).build().unwrap())
}

#[test]
fn patterns_globs_and_folders_name_the_same_shards() {
    let folder = TempDir::new().unwrap();
    write_shards(&folder.path().join("a"), &[2, 1, 3], 0);
    for clutter in ["a/._00.tar", "a/README.md", "a/00.tar.idx"] {
        fs::write(folder.path().join(clutter), "clutter").unwrap();
    }
    for name in ["a/{00..02}.tar", "a/0{0,1,2}.tar", "a/*", "*/0?.tar", "**/*.tar", "a", ""] {
        assert_eq!(
            first_epoch(numbered(&[folder.path().join(name)])),
            [0, 1, 2, 3, 4, 5],
            "{name}"
        );
    }
    let read = |name| read_all(numbered(&[folder.path().join(name)]));
    assert_mentions(read("a/{00..03}.tar"), &["03.tar"]);
    assert_mentions(read("a/*.tgz"), &["`paths`", "no file"]);
    assert_mentions(read("{0..99999999}.tar"), &["more than"]);
}

#[test]
fn gzip_changes_no_sample_and_a_cut_is_found() {
    let read_tar = |path: &Path| read_all(WebDatasetReader::new().paths(path).ext("png"));
    let read_tfrecord =
        |path: &Path| read_all(TfRecordReader::new().path(path).features("image/encoded:bytes"));
    let readers: [&dyn Fn(&Path) -> _; 2] = [&read_tar, &read_tfrecord];
    for (name, read) in ["webdataset/0.tar", "tfrecord/0.tfrecord"].into_iter().zip(readers) {
        let packed = gzip(&fs::read(fixture(name)).unwrap());
        assert_eq!(read(&temporary(&packed).1).unwrap(), read(&fixture(name)).unwrap());
        assert_mentions(read(&temporary(&packed[..packed.len() - 9]).1), &["gzip", "cut"]);
    }
}

#[test]
fn a_stored_index_opens_and_is_what_is_written_today() {
    let (stored, out) = (Path::new("tests/samples/index-v1"), TempDir::new().unwrap());
    let shards = ["webdataset", "tfrecord"].map(fixture);
    let counts = index_shards(&shards, Some(out.path()), &StorageOptions::default()).unwrap();
    assert_eq!(counts, [3, 3, 4, 2]);
    for entry in fs::read_dir(stored).unwrap().map(Result::unwrap) {
        let written = fs::read(out.path().join(entry.file_name())).unwrap();
        assert_eq!(written, fs::read(entry.path()).unwrap(), "{entry:?}");
    }
    let tar = webdataset::reader().ext(["__key__", "png", "pair.bin"]);
    let tar = tar.missing_component_behavior(MissingComponent::Skip);
    assert_eq!(read_all(tar.clone().index_paths(stored)).unwrap(), read_all(tar).unwrap());
    let records = tfrecord::reader().features("image/encoded:bytes");
    assert_eq!(read_all(records.clone().index_path(stored)).unwrap(), read_all(records).unwrap());

    let later = out.path().join("dali-index.json");
    fs::write(&later, r#"{"version": 2}"#).unwrap();
    assert_mentions(read_all(webdataset::reader().ext("cls").index_paths(later)), &["version 2"]);
}

/// Checkpoints rest on these.
#[test]
fn the_orders_of_the_block_shuffle_never_change() {
    let folder = TempDir::new().unwrap();
    let sets = ["a", "b"].map(|name| folder.path().join(name));
    write_shards(&sets[0], &[2; 18], 0);
    write_shards(&sets[1], &[3], 100);
    let reader = numbered(&sets).random_shuffle(true).shuffle_window(0.01);
    let second_epoch = |reader, rank, ranks| {
        epoch(&mut builder(reader).seed(3).start_epoch(1).rank(rank, ranks).build().unwrap())
    };
    assert_eq!(
        format!("{:?}", second_epoch(reader.clone(), 0, 1)),
        "[18, 13, 12, 20, 19, 21, 4, 11, 5, 10, 23, 22, 1, 0, 24, 17, 16, 25, 29, 14, 28, 15, 8, 102, 9, 2, 3, 100, 101, 31, 7, 6, 30, 34, 33, 27, 32, 26, 35]"
    );
    assert_eq!(
        format!("{:?}", second_epoch(reader.mix([3.0, 1.0]), 1, 2)),
        "[100, 9, 8, 31, 101, 30, 11, 5, 101, 4, 7, 10, 102, 2, 22, 34, 100, 23, 35, 3]"
    );
}

#[test]
fn every_sample_comes_once_under_any_window_ranks_and_restarts() {
    let mut regrouped = 0;
    for mut case in cases(60) {
        let (folder, shard_count) = (TempDir::new().unwrap(), case.random.random_range(1..30));
        let mut lens = case.list(shard_count, |random| random.random_range(0..7));
        lens[0] += 1;
        write_shards(folder.path(), &lens, 0);
        if case.flip() {
            let shard = folder.path().join("00.tar");
            fs::write(&shard, gzip(&fs::read(&shard).unwrap())).unwrap();
        }
        if case.flip() {
            index_shards(&[folder.path()], None, &StorageOptions::default()).unwrap();
        }
        let reader =
            numbered(&[folder.path().into()]).shuffle_window(case.pick(&[1e-6, 0.01, 9.0]));
        let reader = match case.pick(&[0, 1, 2]) {
            0 => reader.random_shuffle(true),
            1 => reader.random_shuffle(true).stick_to_shard(true),
            _ => reader.shuffle_after_epoch(true),
        };
        let start_epoch = case.pick(&[0, 5]);
        let rank_of = |rank, ranks| builder(reader.clone()).rank(rank, ranks);
        let (before, after, steps) =
            (case.pick(&[1, 2, 5]), case.pick(&[1, 2, 3]), case.pick(&[0, 1, 4]));
        let steps = steps.min(lens.iter().sum::<usize>().saturating_sub(1) / before / 3);
        let (mut seen, mut saved) = (Vec::new(), None);
        for rank in 0..before {
            let mut pipeline = rank_of(rank, before).start_epoch(start_epoch).build().unwrap();
            seen.extend((0..steps).flat_map(|_| numbers(&pipeline.run().unwrap().unwrap())));
            let checkpoint = saved.insert(pipeline.checkpoint().unwrap());
            let mut resumed = rank_of(rank, before).resume(checkpoint).build().unwrap();
            assert_eq!(epoch(&mut resumed), epoch(&mut pipeline), "case {}", case.seed);
        }
        for rank in 0..after {
            seen.extend(epoch(
                &mut rank_of(rank, after).resume(saved.as_ref().unwrap()).build().unwrap(),
            ));
        }
        seen.sort_unstable();
        assert_eq!(
            seen,
            Vec::from_iter(0..lens.iter().sum::<usize>() as i32),
            "case {}",
            case.seed
        );
        regrouped += usize::from(steps > 0 && before != after);
    }
    assert!(regrouped > 10, "{regrouped}");
}

#[test]
fn a_window_draws_on_several_shards_and_each_epoch_differs() {
    let folder = TempDir::new().unwrap();
    write_shards(folder.path(), &[20; 32], 0);
    let reader = numbered(&[folder.path().into()]).random_shuffle(true).shuffle_window(0.17);
    let mut pipeline = builder(reader).build().unwrap();
    let (first, second) = (epoch(&mut pipeline), epoch(&mut pipeline));
    let shards = |numbers: &[i32]| BTreeSet::from_iter(numbers.iter().map(|number| number / 20));
    assert!((4..=8).contains(&shards(&first[..40]).len()), "{first:?}");
    assert_ne!(shards(&first[..80]), shards(&second[..80]));
}

#[test]
fn a_mix_keeps_its_shares_goes_round_each_set_and_resumes() {
    let folder = TempDir::new().unwrap();
    let sets = ["a", "b", "c"].map(|name| folder.path().join(name));
    write_shards(&sets[0], &[10; 9], 0);
    write_shards(&sets[1], &[4, 4], 100);
    write_shards(&sets[2], &[2], 200);
    let mixed = || builder(numbered(&sets).mix([3.0, 2.0, 0.0]));
    let mut pipeline = mixed().build().unwrap();
    let epochs = [(); 3].map(|()| epoch(&mut pipeline));
    for step in epochs.concat().chunks(5) {
        assert_eq!(step.iter().filter(|&&number| number < 100).count(), 3, "{step:?}");
    }
    let times = |number| epochs.concat().iter().filter(|&&it| it == number).count();
    assert!((0..90).all(|number| times(number) == 2) && (100..108).all(|it| times(it) == 15));

    let mut broken = mixed().start_epoch(1).build().unwrap();
    broken.run().unwrap();
    let checkpoint = broken.checkpoint().unwrap();
    assert_eq!(epoch(&mut mixed().resume(&checkpoint).build().unwrap()), epochs[1][3..]);
    let other = builder(numbered(&sets).mix([1.0, 2.0, 0.0])).resume(&checkpoint).build();
    assert_mentions(other, &["mix"]);
    assert_mentions(read_all(numbered(&sets).mix([1.0])), &["`mix` has 1"]);
}
