//! Lists of files, as people save them.

use dali_core::__internal::collect_warnings;

use super::*;

const FILES: [&str; 5] = ["a/one.png", "b/two café.png", "#3, the 2.png", "plain", "e\u{301}.png"];

/// A folder in which each of `FILES` holds its own number.
struct Data(tempfile::TempDir);

impl Data {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        for (number, name) in (0u8..).zip(FILES) {
            std::fs::create_dir_all(folder.path().join(name).parent().unwrap()).unwrap();
            std::fs::write(folder.path().join(name), [number]).unwrap();
        }
        Self(folder)
    }

    fn reader(&self, list: impl AsRef<[u8]>) -> FileReader {
        std::fs::write(self.0.path().join("list.txt"), list).unwrap();
        FileReader::new().file_list(self.0.path().join("list.txt"))
    }
}

/// Each file's number, then its labels.
fn read(reader: FileReader) -> Result<Vec<f64>> {
    let [files, labels] = reader.batches(100)?.next().unwrap()?;
    Ok(files
        .iter()
        .zip(&labels)
        .flat_map(<[_; 2]>::from)
        .flat_map(|sample| sample.to_f64_vec().unwrap())
        .collect())
}

#[test]
fn every_way_to_save_a_list_gives_the_same_samples() {
    let plain = "a/one.png 3\r\nb/two café.png -7\r\n";
    let wide = |order: fn(u16) -> [u8; 2], start: &str| {
        format!("{start}{plain}").encode_utf16().flat_map(order).collect::<Vec<u8>>()
    };
    let texts = [
        "\u{feff}a\\one.png 3\rb\\two café.png -7\r\r",
        "# training set\n#a/one.png 9\na/one.png\t3\n\n  b/two café.png   -7  # checked\n\u{1a}",
        "path,label\n\"a/one.png\",3\n\"b/two café.png\", \"-7\"\n,\n",
        "sep=;\nExport of 2.5.2024;;\n;;\nFile;Label;\na/one.png;3,0;\nb/two café.png;\u{2212}7;",
        ",id,path,label,note\n0,17,a/one.png,3.0,\"good, sharp\"\n1,18,b/two café.png,-7.0,",
        "\tfile\tclass\n0\ta/one.png\t+3\n1\tb/two café.png\t-7",
        "label image\n3 a/one.png\nlabel image\n-7 b/two café.png",
        "'./a/one.png'\u{a0}3\n\"b/two café.png\" -7",
        "path,label,note\r\na/one.png,3,\"sharp,\r\n\r\nas \"\"x.png\"\" is\"\r\nb/two café.png,-7,5\" wide",
        "label, path\n3, \"a/one.png\" \n-7, \"b/two café.png\"",
        "a/one.png | 3\nb/two cafe\u{301}.png | -7",
    ];
    let encoded = [
        wide(u16::to_le_bytes, "\u{feff}"),
        wide(u16::to_be_bytes, "\u{feff}"),
        wide(u16::to_le_bytes, ""),
        b"a/one.png;3\nb/two caf\xe9.png;-7".into(),
    ];
    let data = Data::new();
    for list in texts.map(Vec::from).into_iter().chain(encoded) {
        assert_eq!(read(data.reader(&list)).unwrap(), [0.0, 3.0, 1.0, -7.0]);
    }
}

#[test]
fn odd_names_are_not_lost() {
    let data = Data::new();
    assert_eq!(
        read(data.reader("#3, the 2.png 5\nplain 6\né.png 7\n#3, the 2.png 8")).unwrap(),
        [2.0, 5.0, 3.0, 6.0, 4.0, 7.0, 2.0, 8.0]
    );
    assert_eq!(
        read(data.reader("file\nb/two café.png\nplain")).unwrap(),
        [1.0, 0.0, 3.0, 1.0],
        "with no labels, places stand in"
    );
    assert_mentions(read(data.reader("gone.png 1\na/one.png 2")), &["gone.png is missing"]);
    assert_mentions(read(data.reader("gone.dat 1\na/one.png 2")), &["gone.dat is missing"]);
}

#[test]
fn labels_may_be_names_floats_or_several() {
    let data = Data::new();
    let named = data.reader("image,label\na/one.png,dog\nplain,big cat\na/one.png,dog");
    assert_eq!(read(named.clone()).unwrap(), [0.0, 1.0, 3.0, 0.0, 0.0, 1.0]);
    let graph = Graph::new();
    assert_eq!(
        graph.pipeline(graph.source(named)).build().unwrap().class_names(),
        ["big cat", "dog"]
    );
    let floats = data
        .reader("b/two café.png 0.5 -2e3\nplain 1,25 4")
        .label_dtype(DType::F32)
        .labels_per_file(2);
    assert_eq!(read(floats).unwrap(), [1.0, 0.5, -2000.0, 3.0, 1.25, 4.0]);
    assert_eq!(
        read(data.reader("plain 4294967297").label_dtype(DType::I64)).unwrap(),
        [3.0, 4294967297.0]
    );
}

#[test]
fn a_name_is_one_class_however_its_accents_are_stored() {
    let data = Data::new();
    let labels = |list: &str| collect_warnings(|| read(data.reader(list)).unwrap());
    let (mixed, warnings) = labels("plain,cafe\u{301}\nplain,caff\nplain,caf\u{e9}");
    assert_eq!((mixed, warnings.len()), (vec![3.0, 1.0, 3.0, 0.0, 3.0, 1.0], 0));
    assert_eq!(labels("plain,cafe\u{301}\nplain,caff").0, [3.0, 0.0, 3.0, 1.0]);
    let (apart, warnings) = labels("plain,cat\nplain,Cat");
    assert_eq!(apart, [3.0, 1.0, 3.0, 0.0]);
    assert!(warnings[0].contains(r#""Cat" and "cat""#), "{warnings:?}");
}

#[test]
fn an_unclear_line_is_refused_with_its_place_and_cause() {
    let data = Data::new();
    for (list, line, cause) in [
        ("a/one.png 1\n\na/one.png 4294967297", 3, "4294967297 does not fit"),
        ("a/one.png 1\na/one.png", 2, "label missing"),
        ("a/one.png\na/one.png 1", 2, "is no file"),
        ("a/one.png 1\na/one.png 1 2", 2, "is no file"),
        ("a/one.png 1 2", 1, "`labels_per_file` is 1"),
        ("a/one.png 0.5", 1, "`label_dtype`"),
        ("a/one.png;1.000", 1, "thousands"),
        ("a/one.png 1O\na/one.png 2", 1, "\"1O\" is a name"),
        ("a/one.png x\na/one.png x\na/one.png 2", 3, "2 is a number"),
        ("path,label\na/one.png,\nplain,", 2, "label is missing"),
        ("id;path;Label\n7;a/one.png;\n8;plain;", 2, "label is missing"),
        ("a/one.png 2\ra/one.png 1O", 2, "\"1O\" is not a number"),
        ("a/one.png,1\nb,c.png,2", 2, "in quotes"),
        ("a/one.png,1\n\"b.png,2", 2, "not closed"),
        ("gone.png\na/one.png,1", 1, "label missing"),
        ("a/one.png 1\nTotal: 1", 2, "is no file"),
    ] {
        assert_mentions(read(data.reader(list)), &[&format!("list.txt, line {line}:"), cause]);
    }
    assert_mentions(read(data.reader("\n\n")), &["list.txt", "empty"]);
    assert_mentions(read(data.reader("17,cat\n18,dog")), &["names no file", "line 1"]);
    assert_mentions(read(data.reader(b"PK\x03\x04...")), &["not a text file"]);
}

#[test]
fn random_lists_never_panic() {
    let pieces = [
        "a/one.png",
        "plain",
        "é.png",
        "3",
        "-0,5",
        "1e999",
        "label",
        "\n",
        "\n",
        "\r",
        " ",
        " ",
        "\t",
        ",",
        ";",
        "\"",
        "'",
        "#",
        "\\",
        "\u{feff}",
    ];
    let (data, mut read_well) = (Data::new(), 0);
    for mut case in cases(3000) {
        let list: String = (0..case.pick(&[3, 6, 20])).map(|_| case.pick(&pieces)).collect();
        match read(data.reader(&list).labels_per_file(case.pick(&[1, 1, 2]))) {
            Ok(_) => read_well += 1,
            Err(error) => assert!(
                matches!(error.kind(), ErrorKind::Input | ErrorKind::Io),
                "{list:?}: {error}"
            ),
        }
    }
    assert!(read_well > 50, "{read_well}");
}
