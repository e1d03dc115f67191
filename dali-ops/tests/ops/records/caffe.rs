use super::*;

const PAGE: usize = 4096;

pub fn reader() -> CaffeReader {
    CaffeReader::new().path(fixture("caffe/encoded"))
}

fn database(name: &str) -> Vec<u8> {
    fs::read(fixture("caffe").join(name).join("data.mdb")).unwrap()
}

#[test]
fn records_come_in_the_order_of_their_keys() {
    let outputs = read_all(reader()).unwrap();
    assert_eq!(picture_numbers(&outputs[0]), Vec::from_iter(0..12));
    assert_eq!(outputs[1].to_scalars::<i32>().unwrap(), Vec::from_iter(-1..11));
    assert!(outputs[0][7].len() > PAGE && outputs[1][0].shape() == [1]);
    assert_eq!(read_all(reader().path(fixture("caffe/lmdb_1/data.mdb"))).unwrap(), outputs);
    assert_eq!(read_all(reader().image_available(false)).unwrap(), outputs[1..]);
    assert_eq!(read_all(reader().label_available(false)).unwrap(), outputs[..1]);
    assert_mentions(read_all(reader().label_available(false).image_available(false)), &["both"]);
}

#[test]
fn raw_images_keep_their_stored_order() {
    let (raw, values) = (CaffeReader::new().path(fixture("caffe/raw")), Vec::from_iter(1..25u8));
    assert_eq!(read_all(raw.clone()).unwrap()[0][1], sample(&[2, 4, 3], "", &values)[0]);
    let planar = read_all(raw.clone().raw_layout("CHW")).unwrap();
    assert_eq!(planar[0][1], sample(&[3, 2, 4], "CHW", &values)[0]);
    assert_mentions(read_all(raw.raw_layout("WHC")), &["`raw_layout`"]);

    let floats = read_all(CaffeReader::new().path(fixture("caffe/floats")).raw_layout("HWC"));
    let values = Vec::from_iter((0..24).map(|place| place as f32 / 2.0 + 1.0));
    assert_eq!(floats.unwrap()[0][1], sample(&[2, 4, 3], "HWC", &values)[0]);
}

#[test]
fn a_bad_record_fails_alone() {
    let mut bytes = database("raw");
    let start = bytes.windows(10).position(|it| it == [8, 3, 16, 2, 24, 4, 34, 24, 1, 2]).unwrap();
    bytes[start + 1] = 4;
    let (_folder, path) = temporary(&bytes);
    let mut samples = read_each(CaffeReader::new().path(path)).unwrap();
    assert_mentions(samples.remove(1), &["records)", "record 1:", "24 values", "4 channels"]);
    assert!(samples.len() == 2 && samples.iter().all(Result::is_ok));
}

#[test]
fn a_damaged_tree_is_refused() {
    let whole = database("encoded");
    let branch = (2..).find(|page| whole[page * PAGE + 10] == 1).unwrap();
    let table = branch * PAGE + 16;
    let first_node =
        branch * PAGE + usize::from(u16::from_le_bytes([whole[table], whole[table + 1]]));
    let with = |place: usize, byte: u8| [&whole[..place], &[byte], &whole[place + 1..]].concat();
    for (bytes, fault) in [
        (whole[..2 * PAGE].to_vec(), "truncated"),
        (with(16, 0), "not a database"),
        (with(first_node, branch as u8), "damaged at page"),
        (with(branch * PAGE + 12, 18), "should have 12 records"),
    ] {
        let (_folder, path) = temporary(&bytes);
        assert_mentions(read_each(CaffeReader::new().path(path)), &["records:", fault]);
    }
}

#[test]
fn damaged_databases_never_panic() {
    for mut bytes in ["encoded", "lmdb_1", "raw", "floats"].map(database) {
        // The long keys would take most of the damage.
        for place in 8..bytes.len() - 8 {
            if bytes[place..].starts_with(b"00000000") {
                bytes[place] = 0;
            }
        }
        survives_damage(&bytes, |path| read_each(CaffeReader::new().path(path)));
    }
}
