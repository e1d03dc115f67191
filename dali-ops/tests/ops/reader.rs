use std::fs;

use tempfile::TempDir;

use super::*;

/// A folder in which each file holds its own name.
fn folder(names: &[&str]) -> TempDir {
    let root = tempfile::tempdir().unwrap();
    for name in names {
        fs::create_dir_all(root.path().join(name).parent().unwrap()).unwrap();
        fs::write(root.path().join(name), name).unwrap();
    }
    root
}

fn reader(root: &TempDir) -> FileReader {
    FileReader::new().file_root(root.path())
}

/// Each sample as "label name".
fn listing(reader: FileReader) -> Vec<String> {
    let line = |(file, label): (Tensor, Tensor)| {
        format!("{} {}", label.item::<i32>().unwrap(), file.bytes().unwrap().escape_ascii())
    };
    reader
        .batches(2)
        .unwrap()
        .map(Result::unwrap)
        .flat_map(|[files, labels]| files.into_iter().zip(labels))
        .map(line)
        .collect()
}

fn numbered(count: usize) -> (TempDir, FileReader) {
    let root = folder(&["a.jpg"]);
    let reader = reader(&root).files(vec!["a.jpg"; count]);
    (root, reader)
}

fn label_pipeline(reader: FileReader, batch_size: usize, seed: u64) -> Pipeline<Node> {
    let graph = Graph::new();
    let [_, label] = graph.source(reader);
    graph.pipeline(label).batch_size(batch_size).seed(seed).build().unwrap()
}

fn epoch(pipeline: &mut Pipeline<Node>) -> Vec<Vec<i32>> {
    pipeline.epoch().map(|labels| labels.unwrap().to_scalars().unwrap()).collect()
}

#[test]
fn classes_are_sorted_folders_and_clutter_is_ignored() {
    let root = folder(&[
        "dog/2.JPG",
        "dog/deep/er/1.png",
        "cat/b.jpeg",
        "cat/a.jpg",
        "cat/._a.jpg",
        "cat/notes.txt",
        "empty/Thumbs.db",
        "fox/1.png",
        ".ipynb_checkpoints/a.jpg",
        "__MACOSX/cat/a.jpg",
        "cat/.ipynb_checkpoints/a.jpg",
        "banner.png",
    ]);
    assert_eq!(
        listing(reader(&root)),
        ["0 cat/a.jpg", "0 cat/b.jpeg", "1 dog/2.JPG", "1 dog/deep/er/1.png", "3 fox/1.png"]
    );
    assert_eq!(
        listing(reader(&root).file_filters("*.jpg").case_sensitive_filter(true)),
        ["0 cat/a.jpg"]
    );
    assert_eq!(
        listing(reader(&root).dir_filters(["d*", "f?x"]).file_filters("1.*")),
        ["0 dog/deep/er/1.png", "1 fox/1.png"]
    );
}

#[test]
fn a_flat_folder_is_one_class() {
    assert_eq!(
        listing(reader(&folder(&["b.png", "a.png", "docs/readme.txt"]))),
        ["0 a.png", "0 b.png"]
    );
}

#[test]
#[cfg(unix)]
fn links_are_followed_but_not_round_in_circles() {
    let (root, elsewhere) = (folder(&["a/1.png"]), folder(&["2.png"]));
    std::os::unix::fs::symlink(elsewhere.path(), root.path().join("b")).unwrap();
    std::os::unix::fs::symlink(root.path(), root.path().join("a/up")).unwrap();
    assert_eq!(listing(reader(&root)), ["0 a/1.png", "1 2.png"]);
}

#[test]
fn listed_files_have_given_labels_or_their_places() {
    let root = folder(&["x", "y"]);
    assert_eq!(listing(reader(&root).files(["y", "x"])), ["0 y", "1 x"]);
    assert_eq!(listing(reader(&root).files(["y", "x"]).labels([-4, 9])), ["-4 y", "9 x"]);
}

#[test]
fn epochs_do_not_drift_into_each_other() {
    let (_root, reader) = numbered(5);
    let mut pipeline = label_pipeline(reader.clone(), 2, 0);
    assert_eq!(pipeline.epoch_size(), Some(5));
    (0..3).for_each(|_| assert_eq!(epoch(&mut pipeline), [vec![0, 1], vec![2, 3], vec![4]]));
    assert_eq!(epoch(&mut label_pipeline(reader, 5, 0)), [[0, 1, 2, 3, 4]]);
}

#[test]
fn a_shuffle_is_a_permutation_fixed_by_seed_and_epoch() {
    let (_root, reader) = numbered(30);
    let orders = |batch_size, seed| {
        let mut pipeline = label_pipeline(reader.clone().random_shuffle(true), batch_size, seed);
        [(); 2].map(|()| epoch(&mut pipeline).concat())
    };
    let [first, mut second] = orders(4, 1);
    assert_eq!(orders(7, 1), [first.clone(), second.clone()]);
    assert!(first != second && first != orders(4, 2)[0]);
    second.sort_unstable();
    assert_eq!(second, Vec::from_iter(0..30));
}

#[test]
fn a_bad_file_is_named_and_later_batches_still_come() {
    let names = ["png_rgb.png", "broken_half.jpg", "gone.png", "jpeg_grey.jpg"];
    let graph = Graph::new();
    let [file, _] = graph.source(FileReader::new().file_root(image_path("")).files(names));
    let mut pipeline = graph
        .pipeline(file.apply(DecodeImage::new()).apply(Resize::new().size(2)))
        .build()
        .unwrap();
    assert!(pipeline.run().is_ok());
    assert_mentions(pipeline.run(), &["decoders.image", "batch 1", "broken_half.jpg", "truncated"]);
    assert_eq!(
        assert_mentions(pipeline.run(), &["readers.file", "gone.png"]).kind(),
        ErrorKind::Io
    );
    let last = pipeline.run().unwrap().unwrap();
    assert_eq!(
        (last[0].origin().path(), last[0].origin().index()),
        (Some(&*image_path("jpeg_grey.jpg")), 3)
    );
}

#[test]
fn bad_arguments_are_refused() {
    let root = folder(&["a/notes.txt"]);
    assert_mentions(FileReader::new().batches(1), &["file_root"]);
    assert_mentions(FileReader::new().file_root("no/such/folder").batches(1), &["no/such/folder"]);
    assert_mentions(reader(&root).batches(1), &["no file", "*.jpg"]);
    assert_mentions(reader(&root).file_filters("[").batches(1), &["`file_filters`"]);
    assert_mentions(reader(&root).files(["a", "b"]).labels(1).batches(1), &["`labels` has 1"]);
    assert_mentions(
        reader(&root).files("a").labels(4_294_967_297i64).batches(1),
        &["`labels`", "4294967297"],
    );
    assert_mentions(
        reader(&root).files("a").batches(1).unwrap().next().unwrap(),
        &["not a regular file"],
    );
}

fn partners(root: &TempDir, folders: [&str; 2]) -> PairedFilesReader {
    PairedFilesReader::new().file_roots(folders.map(|folder| root.path().join(folder)))
}

fn pairs(reader: PairedFilesReader) -> Result<Vec<[String; 2]>> {
    let text = |file: &Batch| String::from_utf8(file[0].bytes().unwrap().to_vec()).unwrap();
    reader.batches(1)?.map(|pair| Ok(pair?.each_ref().map(text))).collect()
}

#[test]
fn files_are_paired_by_name_and_not_by_their_order() {
    // With its suffix, "a" sorts after "a0". One accent is composed, and its partner is not.
    let mut expected = [
        ["x/a.jpg", "y/a_mask.png"],
        ["x/a0.JPG", "y/a0_mask.png"],
        ["x/deep/a.jpeg", "y/deep/a_mask.png"],
        ["x/v1.2.jpg", "y/v1.2_mask.png"],
        ["x/\u{e9}.jpg", "y/e\u{301}_mask.png"],
    ];
    let clutter = ["x/._a.jpg", "x/notes.txt", "y/a_color.png"];
    let root = folder(&[expected.as_flattened(), &clutter].concat());
    let reader = partners(&root, ["x", "y"]).suffixes(["", "_mask"]);
    assert_eq!(pairs(reader.clone()).unwrap(), expected);
    let mut shuffled = pairs(reader.random_shuffle(true)).unwrap();
    assert_ne!(shuffled, expected);
    shuffled.sort();
    expected.sort();
    assert_eq!(shuffled, expected);

    let root = folder(&["7.jpg", "7.png"]);
    assert_eq!(
        pairs(partners(&root, ["", ""]).suffixes([".jpg", ".png"])).unwrap(),
        [["7.jpg", "7.png"]]
    );
}

#[test]
fn a_file_with_no_partner_or_with_two_is_named() {
    let root = folder(&["x/a.jpg", "x/b.jpg", "y/a.png", "z/a.png", "z/a.bmp"]);
    for folders in [["x", "y"], ["y", "x"]] {
        let words = ["readers.paired_files", "x/b.jpg has no partner", "y/b.*"];
        assert_mentions(pairs(partners(&root, folders)), &words);
    }
    assert_mentions(
        pairs(partners(&root, ["y", "z"])),
        &["z/a.png", "z/a.bmp", "the same partner"],
    );
    assert_mentions(pairs(partners(&root, ["y", "none"])), &["none"]);
    assert_mentions(pairs(partners(&root, ["x", "y"]).suffixes([""])), &["`suffixes` has 1"]);
    assert_mentions(pairs(PairedFilesReader::new()), &["`file_roots`"]);
}
