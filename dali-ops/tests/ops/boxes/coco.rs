use super::*;
use crate::records::{fixture, read_all, read_each, survives_damage, temporary};

pub fn reader() -> CocoReader {
    CocoReader::new().file_root(fixture("coco")).annotations_file(fixture("coco/instances.json"))
}

fn annotations() -> String {
    std::fs::read_to_string(fixture("coco/instances.json")).unwrap()
}

fn lists(batch: &Batch) -> Vec<&[i32]> {
    batch.iter().map(|sample| sample.as_slice().unwrap()).collect()
}

#[test]
fn images_come_by_id_with_their_boxes_and_labels() {
    let outputs = read_all(reader().image_ids(true)).unwrap();
    assert_eq!(lists(&outputs[3]), [[4], [11], [12], [30]]);
    assert_eq!(DecodeImage::new().run(&outputs[0]).unwrap()[3].shape(), [24, 32, 3]);
    assert_eq!(lists(&outputs[2]), [&[3][..], &[], &[2, 1, 3], &[1, 2, 3]]);
    assert_eq!(outputs[1][1].shape(), [0, 4]);
    let first_box =
        |reader| read_all(reader).unwrap()[1][3].as_slice::<f32>().unwrap()[..4].to_vec();
    assert_eq!(first_box(reader()), [2.0, 3.0, 16.0, 12.0]);
    assert_eq!(first_box(reader().ratio(true)), [0.0625, 0.125, 0.5, 0.5]);
    assert_eq!(first_box(reader().ratio(true).ltrb(true)), [0.0625, 0.125, 0.5625, 0.625]);
}

#[test]
fn images_and_objects_are_chosen_on_request() {
    let labels =
        |reader: CocoReader| read_all(reader.avoid_class_remapping(true)).map(|it| it[2].clone());
    let chosen = reader().images(["30.png", "11.png", "4.png", "30.png"]).skip_empty(true);
    let chosen = labels(chosen.include_iscrowd(false).size_threshold(0)).unwrap();
    assert_eq!(lists(&chosen), [[7, 90], [90, 2], [7, 90]]);
    assert_mentions(labels(reader().images("5.png")), &["5.png", "`images`"]);
}

#[test]
fn polygons_refer_to_their_objects_and_vertices() {
    let outputs = read_all(reader().polygon_masks(true).ratio(true)).unwrap();
    assert_eq!(lists(&outputs[3])[3], [0, 0, 3, 0, 3, 7, 2, 7, 11]);
    assert_eq!(outputs[4][3].as_slice::<f32>().unwrap()[20..], [0.25, 1.0]);
    assert_eq!([outputs[3][0].shape(), outputs[4][0].shape()], [[0, 3], [0, 2]]);
}

#[test]
fn masks_have_the_pixels_of_pycocotools() {
    let masks = &read_all(reader().pixelwise_masks(true).avoid_class_remapping(true)).unwrap()[3];
    let expected = &read_all(NumpyReader::new().file_root(fixture("coco"))).unwrap()[0];
    let expected = Cast::new().dtype(DType::I32).run(expected).unwrap().with_layout("HWC").unwrap();
    assert_eq!(*masks, expected);
}

#[test]
fn a_bad_mask_fails_its_image_and_a_bad_file_the_build() {
    let read = |from: &str, to: &str| {
        let (_folder, path) = temporary(annotations().replacen(from, to, 1).as_bytes());
        read_each(reader().annotations_file(path).pixelwise_masks(true))
    };
    for (from, to, place, fault) in [
        ("734]", "735]", 3, "cover 769"),
        ("10.7, 15]", "10.7]", 3, "odd number"),
        ("[20, 17]", "[17, 20]", 0, "has size [17, 20]"),
        ("\"counts\": \"", "\"counts\": \" ", 0, "damaged"),
        ("11.png", "none.png", 1, "missing"),
    ] {
        let mut samples = read(from, to).unwrap();
        assert_mentions(samples.remove(place), &[".png", fault]);
        assert!(samples.iter().all(Result::is_ok));
    }
    assert!(read("10.7, 15]", "1e38, -1e9]").unwrap().iter().all(Result::is_ok));
    assert_mentions(read("\"category_id\": 7", "\"category_id\": 8"), &["records", "category 8"]);
    assert_mentions(read("\"id\": 11", "\"id\": 12"), &["two images"]);
    assert_mentions(read("\"image_id\"", "\"image\""), &["records", "`image_id`", "column"]);
}

#[test]
fn damaged_annotations_never_panic() {
    let read = |path: &Path| read_each(reader().annotations_file(path).pixelwise_masks(true));
    let mut limits = dali_ops::Limits::default();
    limits.max_sample_bytes = 1 << 20;
    limits.scope(|| survives_damage(annotations().as_bytes(), read));
}

#[test]
fn annotations_that_dali_saved_open_and_are_what_we_save() {
    let (stored, own) =
        (Path::new("tests/samples/coco-from-dali"), tempfile::TempDir::new().unwrap());
    let saving =
        reader().save_preprocessed_annotations(true).save_preprocessed_annotations_dir(own.path());
    let parsed = read_all(saving.pixelwise_masks(true)).unwrap();
    let of = |folder: &Path| {
        CocoReader::new()
            .file_root(fixture("coco"))
            .preprocessed_annotations(folder)
            .pixelwise_masks(true)
    };
    assert_eq!(read_all(of(stored)).unwrap(), parsed);
    assert_mentions(read_all(of(stored).ltrb(true)), &["`ltrb` cannot be used"]);
    for entry in std::fs::read_dir(stored).unwrap().map(Result::unwrap) {
        let (path, bytes) =
            (own.path().join(entry.file_name()), std::fs::read(entry.path()).unwrap());
        assert_eq!(std::fs::read(&path).unwrap(), bytes, "{entry:?}");
        std::fs::write(&path, &bytes[..bytes.len() / 2]).unwrap();
        assert_mentions(read_all(of(own.path())), &["cut, or do not belong"]);
        std::fs::write(&path, bytes).unwrap();
    }
}
