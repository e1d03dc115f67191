use super::*;

const FEATURES: [&str; 3] = ["image/encoded:bytes", "image/label:int64[]", "image/boxes:float32"];

pub fn reader() -> TfRecordReader {
    TfRecordReader::new().path(["tfrecord/0.tfrecord", "tfrecord/1.tfrecord"].map(fixture))
}

fn of(path: &Path) -> TfRecordReader {
    TfRecordReader::new().path(path).features(FEATURES)
}

/// The first file, and where its records start and the last one ends.
fn first_file() -> (Vec<u8>, Vec<usize>) {
    let bytes = fs::read(fixture("tfrecord/0.tfrecord")).unwrap();
    let next = |&start: &usize| {
        Some(start + 16 + u64::from_le_bytes(*bytes[start..].first_chunk()?) as usize)
    };
    let starts = std::iter::successors(Some(0), next).collect();
    (bytes, starts)
}

fn framed(data: &[u8]) -> Vec<u8> {
    let checksum = |bytes| crc32c::crc32c(bytes).rotate_right(15).wrapping_add(0xA282_EAD8);
    let len = (data.len() as u64).to_le_bytes();
    [&len[..], &checksum(&len).to_le_bytes(), data, &checksum(data).to_le_bytes()].concat()
}

#[test]
fn features_have_their_types_and_shapes() {
    let outputs = read_all(reader().features(FEATURES)).unwrap();
    assert_eq!(picture_numbers(&outputs[0]), [0, 1, 2, 3, 4, 5]);
    assert_eq!(outputs[1], Batch::from_scalars(-1..5i64).unwrap());
    assert_eq!(outputs[2][4].as_slice::<f32>().unwrap(), [0.0, 0.25, 0.5, 0.75]);

    let of_record = |feature: &str, record: usize| {
        Batch::from(read_all(reader().features(feature)).unwrap()[0][record].clone())
    };
    assert_eq!(of_record("ids:int64[2, 1]", 1), sample(&[2, 1], "", &[1i64, 1 << 40]));
    assert_eq!(of_record("ids:int64[2, 1]", 2), sample::<i64>(&[0, 1], "", &[]));
    assert_eq!(of_record("ids: int64[2] = -1", 2), sample(&[2], "", &[-1i64, -1]));
    assert_eq!(of_record("a:b:bytes=c:d", 0), encoded(b"c:d"));
    assert_eq!(of_record("image/boxes:float32[-1,2,2]", 5)[0].shape(), [2, 2, 2]);
}

#[test]
fn numbers_need_not_be_packed() {
    let example = b"\x0A\x0D\x0A\x0B\x0A\x01n\x12\x06\x1A\x04\x08\x05\x08\x07";
    let (_folder, path) = temporary(&framed(example));
    assert_eq!(read_all(of(&path).features("n:int64")).unwrap()[0], sample(&[2], "", &[5i64, 7]));
}

#[test]
fn a_feature_that_does_not_fit_is_named() {
    for (feature, fault) in [
        ("ids:float32", "is int64"),
        ("ids:int64[3]", "has 2 values"),
        ("ids:int64[-1,3]", "a multiple of 3"),
        ("none:int64[]", "is missing"),
        ("ids", "`features`"),
        ("ids:int32", "`features`"),
        ("ids:int64[2,-1]", "`features`"),
        ("ids:int64=0.5", "`features`"),
        ("ids:bytes[1]", "`features`"),
    ] {
        let name = feature.split(':').next().unwrap();
        assert_mentions(read_all(reader().features(feature)), &[name, fault]);
    }
}

#[test]
fn any_damaged_byte_fails_its_own_record_and_no_other() {
    let ((whole, starts), (_folder, path)) = (first_file(), temporary(&[]));
    for place in starts[1]..starts[2] {
        fs::write(&path, [&whole[..place], &[whole[place] ^ 4], &whole[place + 1..]].concat())
            .unwrap();
        let mut samples = read_each(of(&path)).unwrap();
        assert_mentions(samples.remove(1), &["records)", "record 1:", "checksum"]);
        let labels = samples.into_iter().map(|outputs| outputs.unwrap()[1].item::<i64>().unwrap());
        assert_eq!(Vec::from_iter(labels), [-1, 1, 2]);
    }
    fs::write(&path, &whole[..whole.len() - 1]).unwrap();
    assert_mentions(read_each(of(&path)).unwrap().remove(3), &["record 3:", "truncated"]);
    fs::write(&path, b"\x1F\x8B\x08 and so on, and on").unwrap();
    assert_mentions(read_each(of(&path)), &["records:", "gzip"]);
}

#[test]
fn an_index_replaces_the_scan() {
    let (reader, starts) = (of(&fixture("tfrecord/0.tfrecord")), first_file().1);
    let with = |index: &str| read_all(reader.clone().index_path(&temporary(index.as_bytes()).1));
    let lines: Vec<_> =
        starts.windows(2).map(|it| format!("{} {}", it[0], it[1] - it[0])).collect();
    assert_eq!(with(&lines.join("\n")).unwrap(), read_all(reader.clone()).unwrap());
    assert_mentions(with("0 20\n"), &["the index says 20"]);
    assert_mentions(with("0 20\n7\n"), &["line 2"]);
}

#[test]
fn damaged_files_and_examples_never_panic() {
    let (whole, starts) = first_file();
    survives_damage(&whole, |path| read_each(of(path)));
    // With sound checksums, the damage reaches the parser of examples.
    survives_damage(&whole[starts[1] + 12..starts[2] - 4], |path| {
        fs::write(path, framed(&fs::read(path)?))?;
        read_each(of(path))
    });
}
