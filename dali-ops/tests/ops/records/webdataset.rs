use super::*;

pub fn reader() -> WebDatasetReader {
    WebDatasetReader::new().paths(["webdataset/0.tar", "webdataset/1.tar"].map(fixture))
}

pub fn archive_of<'a>(members: impl IntoIterator<Item = (impl AsRef<Path>, &'a str)>) -> Vec<u8> {
    let mut builder = tar::Builder::new(Vec::new());
    for (name, text) in members {
        let mut header = tar::Header::new_ustar();
        header.set_size(text.len() as u64);
        builder.append_data(&mut header, name, text.as_bytes()).unwrap();
    }
    builder.into_inner().unwrap()
}

/// Each file holds its name.
fn archive(names: &[&str]) -> Vec<u8> {
    archive_of(names.iter().map(|&name| (name, name)))
}

fn texts(batch: &Batch) -> Vec<&str> {
    batch.iter().map(|sample| str::from_utf8(sample.bytes().unwrap()).unwrap()).collect()
}

#[test]
fn files_are_grouped_into_samples_across_shards() {
    let reader = reader().ext(["jpg;png", "cls", "pair.bin"]).case_sensitive_extensions(false);
    let outputs = read_all(reader.dtypes([DType::U8, DType::U8, DType::I16])).unwrap();
    assert_eq!(picture_numbers(&outputs[0]), [0, 1, 2, 3, 4, 5]);
    assert_eq!(texts(&outputs[1]), ["0", "1", "2", "3", "4", "5"]);
    assert_eq!(outputs[2][4].as_slice::<i16>().unwrap(), [4, -4]);
    assert_eq!(outputs[2][2].shape(), [0]);
    assert_eq!(outputs[0][3].origin().path().unwrap(), fixture("webdataset/1.tar"));
}

#[test]
fn a_missing_file_is_skipped_or_fails_on_request() {
    let with =
        |behavior| reader().ext(["cls", "png", "pair.bin"]).missing_component_behavior(behavior);
    assert_eq!(texts(&read_all(with(MissingComponent::Skip)).unwrap()[0]), ["0", "1", "3", "4"]);
    assert_mentions(read_all(with(MissingComponent::Error)), &["0.tar", "record 2", "pair.bin"]);
    assert_mentions(read_all(reader().ext("cls").dtypes(DType::I32)), &["record 0", "int32"]);
    assert_mentions(read_all(reader().ext(["a", "b"]).dtypes(DType::I32)), &["`dtypes`"]);
    assert_mentions(read_all(reader()), &["`ext` is required"]);
}

#[test]
fn clutter_makes_no_samples_and_joined_archives_are_read_whole() {
    let first = archive(&["README", "a.x", "._a.y", "a.y", "a.z", "d/a.y"]);
    let (_folder, path) = temporary(&[first, archive(&["b.z"])].concat());
    let outputs = read_all(WebDatasetReader::new().paths(path).ext(["y;x", "z"])).unwrap();
    assert_eq!(
        [texts(&outputs[0]), texts(&outputs[1])],
        [["a.x", "d/a.y", ""], ["a.z", "", "b.z"]]
    );
}

#[test]
fn files_that_are_apart_are_joined_unless_they_repeat() {
    let (_folder, path) = temporary(&archive(&["a.x", "b.x", "b.y", "a.y", "c.x", "a.x"]));
    let reader = WebDatasetReader::new().paths(path.clone()).ext(["x", "y"]);
    let outputs = read_all(reader.clone()).unwrap();
    assert_eq!(
        [texts(&outputs[0]), texts(&outputs[1])],
        [["a.x", "b.x", "c.x", "a.x"], ["a.y", "b.y", "", ""]]
    );
    assert_eq!(dali_ops::index_shards(&[&path], None, &Default::default()).unwrap(), [4]);
    assert_eq!(read_all(reader.index_paths(path.parent().unwrap())).unwrap(), outputs);
}

#[test]
fn a_link_reads_as_its_file() {
    let mut builder = tar::Builder::new(archive(&["d/a.x"]));
    for (kind, name, target) in [(b'1', "d/b.x", "./d/a.x"), (b'2', "e/c.x", "../d/a.x")] {
        let mut header = tar::Header::new_gnu();
        header.set_entry_type(tar::EntryType::new(kind));
        header.set_size(0);
        builder.append_link(&mut header, name, target).unwrap();
    }
    let (_folder, path) = temporary(&builder.into_inner().unwrap());
    assert_eq!(
        texts(&read_all(WebDatasetReader::new().paths(path).ext("x")).unwrap()[0]),
        ["d/a.x"; 3]
    );
}

#[test]
fn a_cut_between_files_and_the_index_of_a_like_shard_are_refused() {
    let whole = archive(&["a.x", "b.x"]);
    let (_folder, cut) = temporary(&whole[..1024]);
    assert_mentions(read_all(WebDatasetReader::new().paths(cut).ext("x")), &["truncated"]);
    let (folder, path) = temporary(&whole);
    let index = folder.path().join("other.idx");
    std::fs::write(&index, "v1.2 2\nx 512 3 c.x\nx 1536 3 d.x\n").unwrap();
    let reader = WebDatasetReader::new().paths(path).index_paths(index).ext("x");
    assert_mentions(read_all(reader), &["a.x", "another shard"]);
}

#[test]
fn files_are_parsed_as_numbers_text_and_json() {
    let json = r#"{"size": {"width": 640}, "caption": "un \u00e9t\u00e9", "boxes": [[1, 2.5]]}"#;
    let members = [("d/a.cls", "\u{feff} 17\r\n"), ("d/a.txt", "A cat.\n"), ("d/a.json", json)];
    let (_folder, path) = temporary(&archive_of(members));
    let reader = WebDatasetReader::new().paths(path);
    let read = |ext: &str, parse: &str| {
        read_all(reader.clone().ext(ext).parse(parse)).map(|mut outputs| outputs.remove(0))
    };
    assert_eq!(texts(&read("__key__", "bytes").unwrap()), ["d/a"]);
    assert_eq!(read("cls", "int64").unwrap().to_scalars::<i64>().unwrap(), [17]);
    assert_eq!(texts(&read("txt", "text").unwrap()), ["A cat."]);
    assert_eq!(texts(&read("json", "caption:text").unwrap()), ["un été"]);
    assert_eq!(read("json", "size.width:int32").unwrap().to_scalars::<i32>().unwrap(), [640]);
    let boxes = Tensor::new(&[1, 2], &[1.0f32, 2.5]).unwrap();
    assert_eq!(read("json", "boxes:float32").unwrap()[0], boxes);
    assert_mentions(read("json", "boxes:int32"), &["record 0", "2.5"]);
    assert_mentions(read("json", "height:int32"), &["no field `height`"]);
    assert_mentions(read("txt", "int32"), &["record 0", "no int32"]);
    assert_mentions(read("txt", "number"), &["`parse`"]);
    assert_mentions(read("jpg", "bytes"), &["jpg", "cls, json, txt"]);
}

#[test]
fn an_index_replaces_the_scan() {
    let (_folder, path) = temporary(&archive(&["a.x", "a.y", "b.x"]));
    let reader = WebDatasetReader::new().paths(path).ext(["x", "y"]);
    let with = |index: &str| read_all(reader.clone().index_paths(&temporary(index.as_bytes()).1));
    let scanned = read_all(reader.clone()).unwrap();
    assert_eq!(with("v1.2 2\nx 512 3 a.x y 1536 3 a.y\nx 2560 3 b.x\n").unwrap(), scanned);
    assert_eq!(with("v1.1 2\nx 512 3 y 1536 3\nx 2560 3\n").unwrap(), scanned);
    assert_mentions(with("v1.1 2\nx 512 3\n"), &["should list 2"]);
    assert_mentions(with("v1.1 1\nx 512\n"), &["line 2"]);
}

#[test]
fn damage_never_hides_samples_in_silence() {
    let whole = archive(&["a.x", "b.x", "c.y"]);
    let read =
        |bytes: &[u8]| read_each(WebDatasetReader::new().paths(&temporary(bytes).1).ext("x"));
    let wiped = [&whole[..1024], &[0; 512], &whole[1536..]].concat();
    assert_mentions(read(&wiped), &["records:", "damaged"]);
    assert_mentions(read(&whole[..1100]), &["cut after byte 515"]);
    assert_mentions(read(&whole[..2561]), &["truncated"]);
    assert_mentions(read(b"\x1F\x8B\x08 and so on"), &["gzip"]);
    assert_mentions(read(b"BZh and so on"), &["compressed"]);
    assert_mentions(read(b"<html>"), &["not a tar"]);

    let (_folder, path) = temporary(&whole[..1537]);
    let mut samples = read_each(WebDatasetReader::new().paths(path).ext("x")).unwrap();
    assert_mentions(samples.remove(1), &["record 1", "truncated"]);
    assert!(samples[0].is_ok());
}

#[test]
fn damaged_archives_never_panic() {
    for name in ["webdataset/0.tar", "webdataset/1.tar"] {
        survives_damage(&fs::read(fixture(name)).unwrap(), |path| {
            read_each(WebDatasetReader::new().paths(path).ext(["png", "cls"]))
        });
    }
}
