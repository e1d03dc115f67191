//! Damage to MXNet's, Caffe2's and NeMo's files. Python's tests hold the sound ones to DALI's results.

use super::*;
use crate::registry::SAMPLES;

pub fn uses(_seed: u64) -> Vec<Use> {
    let repeated = |bytes: &[u8]| Batch::new(vec![encoded(bytes)[0].clone(); SAMPLES]).unwrap();
    let array = fixture("numpy/more/fortran.npy");
    vec![
        Use::new(MxnetReader::new().path(fixture("mxnet")), &[]),
        Use::new(Caffe2Reader::new().path(fixture("caffe2/encoded")), &[]),
        Use::new(
            NemoAsrReader::new().manifest_filepaths(fixture("nemo/manifest.json")).sample_rate(800),
            &[],
        ),
        Use::new(SequenceReader::new().file_root(fixture("frames")).sequence_length(2), &[]),
        Use::new(ReadFile::new(), &[&repeated(array.as_os_str().as_encoded_bytes())]),
        Use::new(DecodeNumpy::new().dtype(DType::F32), &[&repeated(&fs::read(&array).unwrap())]),
        Use::new(
            Inflate::new().shape(2).chunk_offsets([0, 3]),
            &[&repeated(&[0x20, 7, 8, 0x20, 9, 1])],
        ),
    ]
}

#[test]
fn an_index_chooses_the_records_of_recordio() {
    let reader = MxnetReader::new().path(fixture("mxnet/train.rec"));
    let with = |index: &str| read_all(reader.clone().index_path(&temporary(index.as_bytes()).1));
    let index = fs::read_to_string(fixture("mxnet/train.idx")).unwrap();
    assert_eq!(with(&index).unwrap(), read_all(reader.clone()).unwrap());
    assert_eq!(
        picture_numbers(
            &with(&index.lines().rev().step_by(2).collect::<Vec<_>>().join("\r\n")).unwrap()[0]
        ),
        [1, 3]
    );
    assert_mentions(with("0\t4"), &["record 0", "another file"]);
    assert_mentions(with("0\t0\n1\t99999"), &["line 2"]);
    survives_damage(&fs::read(fixture("mxnet/train.rec")).unwrap(), |path| {
        read_each(MxnetReader::new().path(path))
    });
}

#[test]
fn caffe2_gives_weighted_classes_further_inputs_and_a_box() {
    let reader = Caffe2Reader::new().label_type(3).num_labels(5).additional_inputs(1).bbox(true);
    let raw = reader.clone().path(fixture("caffe2/raw"));
    let outputs = read_all(raw.clone()).unwrap();
    assert_eq!(outputs[1][1].as_slice::<f32>().unwrap(), [0.0, 0.25, 0.0, 0.75, 0.0]);
    assert_eq!(outputs[2][1].as_slice::<i64>().unwrap(), [(1 << 40) + 1]);
    assert_eq!(outputs[3][1].as_slice::<i32>().unwrap(), [1, 1, 2, 3]);
    assert_eq!(
        read_all(raw.clone().label_type(1)).unwrap()[1][0].as_slice::<i32>().unwrap(),
        [1, 0, 0, 1, 0]
    );
    assert_mentions(read_all(raw.clone().num_labels(3)), &["class 3", "`num_labels`"]);
    assert_mentions(read_all(raw.additional_inputs(2)), &["only 5 tensors"]);
    survives_damage(&fs::read(fixture("caffe2/raw/data.mdb")).unwrap(), |path| {
        read_each(reader.clone().path(path))
    });
}

#[test]
fn a_bad_manifest_or_entry_is_named() {
    let sound = fs::canonicalize(fixture("nemo/ramp.wav")).unwrap();
    let read = |text: String| {
        read_all(NemoAsrReader::new().manifest_filepaths(&temporary(text.as_bytes()).1))
    };
    assert_mentions(
        read(format!("{{\"audio_filepath\": {sound:?}, \"offset\": 9}}")),
        &["ramp.wav", "`offset`"],
    );
    assert_mentions(
        read(format!("{{\"audio_filepath\": {sound:?}}}\n{{}}")),
        &["line 2", "audio_filepath"],
    );
}

#[test]
fn frames_of_another_size_are_named() {
    let folder = TempDir::new().unwrap();
    fs::copy(fixture("frames/a/0.png"), folder.path().join("0.png")).unwrap();
    fs::copy(image_path("png_rgb.png"), folder.path().join("1.png")).unwrap();
    let clips = SequenceReader::new().file_root(folder.path()).sequence_length(2);
    assert_mentions(read_all(clips), &["1.png", "[32, 48, 3]", "[4, 6, 3]"]);
}

#[test]
fn bytes_decode_as_their_files_read() {
    for name in ["plain.npy", "more/big_endian.npy", "more/fortran.npy"] {
        let path = fixture("numpy").join(name);
        let file = ReadFile::new().run(Tensor::text(path.to_str().unwrap()).unwrap()).unwrap();
        assert_eq!(
            DecodeNumpy::new().run(file).unwrap(),
            read_all(NumpyReader::new().files(path)).unwrap()[0]
        );
    }
    assert_mentions(ReadFile::new().run(encoded(b"absent.npy")), &["cannot read absent.npy"]);
    // A literal, and then a match of 7 bytes that starts 1 back.
    let packed = encoded(&[0x13, 9, 1, 0, 0x10, 4]);
    assert_eq!(
        Inflate::new().shape(9).run(&packed).unwrap()[0].bytes().unwrap(),
        [9, 9, 9, 9, 9, 9, 9, 9, 4]
    );
    for len in [8, 10] {
        assert_mentions(Inflate::new().shape(len).run(&packed), &["block 0 is damaged"]);
    }
}
