//! The readers of record formats, on files that `tests/records/make.py` wrote.

mod caffe;
mod numpy;
pub mod other_readers;
#[cfg(feature = "parquet")]
mod parquet;
mod shards;
mod shared_rules;
mod tfrecord;
mod webdataset;

use std::fs;

use tempfile::TempDir;

use super::*;

pub fn fixture(name: &str) -> PathBuf {
    Path::new("tests/records").join(name)
}

/// A file in a folder that lasts as long as the first value.
pub fn temporary(bytes: &[u8]) -> (TempDir, PathBuf) {
    let folder = TempDir::new().unwrap();
    let path = folder.path().join("records");
    fs::write(&path, bytes).unwrap();
    (folder, path)
}

/// The outputs for each sample, or its error.
pub fn read_each(reader: impl IntoOp) -> Result<Vec<Result<Vec<Tensor>>>> {
    let firsts = |outputs: Vec<Batch>| outputs.iter().map(|batch| batch[0].clone()).collect();
    Ok(reader.with_all_outputs().batches(1)?.map(|outputs| outputs.map(firsts)).collect())
}

/// Each output for the whole data set.
pub fn read_all(reader: impl IntoOp) -> Result<Vec<Batch>> {
    reader.with_all_outputs().batches(100)?.next().unwrap()
}

/// The numbers of the fixtures' pictures, which show in their pixels.
fn picture_numbers(files: &Batch) -> Vec<u8> {
    let images = DecodeImage::new().run(files).unwrap();
    images.iter().map(|image| image.bytes().unwrap()[0] / 10).collect()
}

/// Damages `file` in many ways, and requires results or plain errors of `read`, and some of both.
/// `DALI_FUZZ_ROUNDS` makes it a long search.
pub fn survives_damage(file: &[u8], read: impl Fn(&Path) -> Result<Vec<Result<Vec<Tensor>>>>) {
    let rounds = std::env::var("DALI_FUZZ_ROUNDS").map_or(150, |text| text.parse().unwrap());
    let (_folder, path) = temporary(&[]);
    // Most bytes of some formats are padding.
    let used: Vec<usize> = (0..file.len()).filter(|&place| file[place] != 0).collect();
    let (mut results, mut errors) = (0, 0);
    for mut case in cases(rounds) {
        let mut bytes = file.to_vec();
        for _ in 0..case.pick(&[1, 1, 2, 5]) {
            let place = (case.pick(&used) + case.pick(&[0, 0, 0, 1, 2, 7])) % file.len();
            let (any, other) = (case.random.random(), file[case.pick(&used)]);
            let value = case.pick(&[0, 0xFF, b'9', file[place] ^ 1, any, other]);
            let len = case.pick(&[1, 1, 1, 4, 8]);
            bytes[place..].iter_mut().take(len).for_each(|byte| *byte = value);
        }
        if case.random.random_ratio(1, 8) {
            bytes.truncate(case.pick(&used));
        }
        fs::write(&path, bytes).unwrap();
        for outcome in read(&path).unwrap_or_else(|error| vec![Err(error)]) {
            match outcome {
                Ok(_) => results += 1,
                Err(error) if error.kind() == ErrorKind::Panic => panic!("{error}"),
                Err(_) => errors += 1,
            }
        }
    }
    assert!(results > 0 && errors > 0, "{results} results and {errors} errors");
}

pub fn uses(_seed: u64) -> Vec<Use> {
    vec![
        Use::new(caffe::reader().random_shuffle(true), &[]),
        Use::new(NumpyReader::new().file_root(fixture("numpy")).roi_start([0, 1, 2]), &[]),
        #[cfg(feature = "parquet")]
        Use::new(parquet::reader().random_shuffle(true), &[]),
        Use::new(tfrecord::reader().features(["image/encoded:bytes", "ids:int64[2]=-1"]), &[]),
        Use::new(
            webdataset::reader().ext(["png", "pair.bin"]).dtypes([DType::U8, DType::I16]),
            &[],
        ),
    ]
}
