//! Python's tests cover the types and the ways of writing, on files that pyarrow makes.

use super::*;

pub fn reader() -> ParquetReader {
    ParquetReader::new().paths(fixture("parquet")).columns(["image.bytes", "label", "ids"])
}

#[test]
fn rows_come_from_all_groups_and_files() {
    let outputs = read_all(reader()).unwrap();
    assert_eq!(picture_numbers(&outputs[0]), [0, 1, 2, 3, 4, 5]);
    assert_eq!(outputs[1].to_scalars::<i64>().unwrap(), [0, 1, 2, 0, 1, 2]);
    assert_eq!(outputs[2][5].as_slice::<i16>().unwrap(), [5, 5]);
    assert_eq!(outputs[2][3].shape(), [0]);
    assert_mentions(read_all(reader().columns("image.path")), &["images-0", "row 0", "null"]);
    assert_mentions(read_all(reader().paths(fixture("webdataset/0.tar"))), &["not a Parquet"]);
}

#[test]
fn damaged_files_never_panic() {
    let file = fs::read(fixture("parquet/images-0.parquet")).unwrap();
    survives_damage(&file, |path| read_each(reader().paths(path)));
}
