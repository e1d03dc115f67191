use super::*;

const SHAPE: [i64; 3] = [3, 4, 5];

fn reader() -> NumpyReader {
    NumpyReader::new().file_root(fixture("numpy"))
}

fn shape(reader: NumpyReader) -> Vec<usize> {
    read_all(reader).unwrap()[0].uniform_shape().unwrap().to_vec()
}

#[test]
fn every_way_of_storing_gives_the_same_array() {
    let arrays = &read_all(reader()).unwrap()[0];
    let names = arrays.iter().map(|array| array.origin().path().unwrap().file_stem().unwrap());
    assert_eq!(Vec::from_iter(names), ["plain", "big_endian", "fortran", "version_2"]);
    let expected = Tensor::new(&[3, 4, 5], &Vec::from_iter(0..60i16)).unwrap();
    assert!(arrays.iter().all(|array| *array == expected));
}

#[test]
fn files_come_from_a_filter_or_a_list() {
    let count = |reader| read_all(reader).map(|outputs| outputs[0].len());
    assert_eq!(count(reader().file_filter("f*.npy")).unwrap(), 1);
    assert_eq!(count(reader().files(["plain.npy"; 3])).unwrap(), 3);
    let (_folder, list) = temporary(b"more/fortran.npy\r\n\r\nplain.npy\r\n");
    assert_eq!(count(reader().file_list(list)).unwrap(), 2);
    assert_mentions(count(reader().file_filter("*.npz")), &["`file_filter`"]);
    assert_mentions(count(reader().files("none.npy")), &["none.npy"]);
    assert_mentions(count(NumpyReader::new()), &["is required"]);
}

#[test]
fn a_padded_region_has_the_array_s_elements_and_the_fill_value() {
    for mut case in cases(100) {
        let start = case.list(3, |random| random.random_range(-2..4i64));
        let extents = case.list(3, |random| random.random_range(0..7usize));
        let expected = ArrayD::from_shape_fn(&extents[..], |place| {
            let index = [0, 1, 2].map(|axis| start[axis] + place[axis] as i64);
            let is_inside = (0..3).all(|axis| (0..SHAPE[axis]).contains(&index[axis]));
            if is_inside { (index[0] * 20 + index[1] * 5 + index[2]) as i16 } else { -7 }
        });
        let reader = reader().roi_start(start).roi_shape(extents).fill_value(-7);
        let arrays = read_all(reader.out_of_bounds_policy(OutOfBounds::Pad)).unwrap();
        assert!(arrays[0].iter().all(|array| array.view::<i16>().unwrap() == expected));
    }
}

#[test]
fn a_region_is_rounded_trimmed_or_refused() {
    let inner = reader().roi_axes([1, -1]);
    assert_eq!(shape(inner.clone().rel_roi_start([0.3, 0.3]).rel_roi_shape([0.3, 0.3])), [3, 1, 1]);
    assert_eq!(shape(inner.clone().rel_roi_start([0.4, 0.5]).rel_roi_end([0.9, 0.9])), [3, 2, 2]);
    let beyond = inner.clone().roi_start([-1, 2]).roi_end([2, 9]);
    assert_eq!(shape(beyond.clone().out_of_bounds_policy(OutOfBounds::TrimToShape)), [3, 2, 3]);
    for (reader, fault) in [
        (beyond.clone(), "`out_of_bounds_policy`"),
        (beyond.clone().roi_shape([1, 1]), "together"),
        (beyond.roi_end([i64::MAX; 2]).out_of_bounds_policy(OutOfBounds::Pad), "limit"),
        (inner.clone().roi_start([2, 2]).roi_end([1, 3]), "before it starts"),
        (inner.clone().roi_start(1), "`roi_start` has 1"),
        (inner.roi_axes([2, -1]), "`roi_axes`"),
    ] {
        assert_mentions(read_all(reader), &[fault]);
    }
}

#[test]
fn damaged_files_never_panic() {
    for name in ["numpy/more/fortran.npy", "numpy/more/version_2.npy"] {
        let file = fs::read(fixture(name)).unwrap();
        survives_damage(&file, |path| read_each(NumpyReader::new().files(path)));
    }
}
