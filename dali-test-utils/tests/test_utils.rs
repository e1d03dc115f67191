//! The tools must fail when they should, and the references must be right.

use std::sync::atomic::{AtomicU8, Ordering};

use dali_core::{Batch, DType, Tensor, map_samples};
use dali_test_utils::reference::{self, Filter};
use dali_test_utils::{BatchCheck, check_batch, compare_eager_with_pipeline, random_batch};
use ndarray::{Array3, arr1, arr2};

fn failure(check: BatchCheck) -> String {
    check.result().expect_err("the check should fail").to_string()
}

#[test]
fn a_failure_names_sample_index_and_both_values() {
    let (actual, expected) = (
        [arr2(&[[1u8, 2]]), arr2(&[[3, 4], [9, 6]])],
        [arr2(&[[1u8, 2]]), arr2(&[[3, 5], [5, 6]])],
    );
    assert_eq!(
        failure(check_batch(&actual, &expected)),
        "sample 1: at [1, 0], got 9, expected 5; 2 of 4 elements differ"
    );
    assert!(
        failure(check_batch(&actual, &expected).max_error(3))
            .ends_with("1 of 4 elements are off by more than 3")
    );
    assert!(
        failure(check_batch(&actual, &expected).mean_error(1.2))
            .contains("the mean error, 1.25, is over 1.2")
    );
    assert!(
        failure(check_batch(&actual, &expected).mean_error(2).max_error(3)).contains("more than 3")
    );
    assert!(failure(check_batch(&actual, &expected).relative_error(0.4)).contains("got 9"));
    check_batch(&actual, &expected).max_error(4).assert();
    check_batch(&actual, &expected).mean_error(1.25).assert();
    check_batch(&actual, &expected).relative_error(0.5).assert();
}

#[test]
#[should_panic(expected = "got 1, expected 2")]
fn assert_panics() {
    check_batch(&arr1(&[1]), &arr1(&[2])).assert();
}

#[test]
fn count_shape_type_and_layout_are_checked() {
    let batch = Batch::from_array(&arr2(&[[1u8, 2], [3, 4]])).unwrap().with_layout("W").unwrap();
    assert_eq!(failure(check_batch(&batch, &arr2(&[[1u8, 2]]))), "got 2 samples, expected 1");
    assert_eq!(
        failure(check_batch(&batch, &arr2(&[[1u8], [3]]))),
        "sample 0: got shape [2], expected [1]"
    );
    let reals = arr2(&[[1.0, 2.0], [3.0, 4.0]]);
    assert_eq!(failure(check_batch(&batch, &reals)), "sample 0: got type uint8, expected float64");
    assert!(failure(check_batch(&batch, &reals).dtype(DType::I8)).contains("expected int8"));
    assert!(failure(check_batch(&batch, &batch).layout("")).contains("got layout \"W\""));
    assert!(failure(check_batch(&batch[..0], &batch[..0])).contains("no samples"));
    assert!(failure(check_batch(&batch, &batch).max_error(f64::NAN)).contains("tolerance"));
    check_batch(&batch, &reals).dtype(DType::U8).layout("W").assert();
}

#[test]
fn special_values_match_only_themselves() {
    let values = [f32::NAN, f32::INFINITY, f32::NEG_INFINITY, 1.0];
    for (row, &actual) in values.iter().enumerate() {
        for (column, &expected) in values.iter().enumerate() {
            let check = || check_batch(&arr1(&[actual]), &arr1(&[expected]));
            for check in [
                check(),
                check().max_error(f64::INFINITY),
                check().mean_error(1e300),
                check().relative_error(9.0),
            ] {
                assert_eq!(check.result().is_ok(), row == column, "{actual} against {expected}");
            }
        }
    }
}

#[test]
fn wide_integers_are_compared_exactly() {
    assert!(
        failure(check_batch(&arr1(&[u64::MAX]), &arr1(&[u64::MAX - 1])))
            .contains("expected 18446744073709551614")
    );
}

#[test]
fn a_failure_can_be_drawn() {
    let folder = tempfile::tempdir().unwrap();
    let expected = Array3::from_elem((2, 4, 3), 10u8);
    let mut actual = expected.clone();
    actual[[1, 2, 0]] = 12;
    assert!(
        failure(check_batch(&[actual], &[expected]).save_images(folder.path()))
            .contains("see the images")
    );
    for (name, changed, others) in
        [("actual", 12, 10), ("expected", 10, 10), ("difference", 255, 0)]
    {
        let file = std::fs::read(folder.path().join(format!("sample-0-{name}.png"))).unwrap();
        let mut pixels = [0; 24];
        png::Decoder::new(std::io::Cursor::new(file))
            .read_info()
            .unwrap()
            .next_frame(&mut pixels)
            .unwrap();
        assert_eq!((pixels[18], pixels[19]), (changed, others), "{name}");
    }
}

#[test]
fn random_batches_are_ragged_bounded_and_repeatable() {
    let description =
        |seed| random_batch(seed).samples(20).shape([2..=9, 3..=3]).layout("WC").values(-2..=2);
    let batch = description(1).make::<i16>();
    assert_eq!(batch, description(1).make_as(DType::I16));
    assert_ne!(batch, description(2).make::<i16>());
    assert!(
        batch.uniform_shape().is_none()
            && batch.iter().all(|sample| matches!(sample.shape(), [2..=9, 3]))
    );
    let values: std::collections::BTreeSet<i16> =
        batch.iter().flat_map(|sample| sample.as_slice().unwrap()).copied().collect();
    assert_eq!(Vec::from_iter(values), [-2, -1, 0, 1, 2]);
}

#[test]
fn the_comparison_catches_state_and_unwritten_output() {
    let inputs = [random_batch(0).make::<u8>()];
    compare_eager_with_pipeline(map_samples("copy", |sample| Ok(sample.input(0).clone())), &inputs)
        .assert();

    let calls = AtomicU8::new(0);
    let stateful =
        map_samples("count", move |_| Ok(Tensor::scalar(calls.fetch_add(1, Ordering::Relaxed))));
    let lazy = map_samples("lazy", |sample| {
        Ok(sample.allocate(DType::U8, &[4], Default::default())?.freeze())
    });
    for faulty in [stateful, lazy] {
        let mismatch =
            compare_eager_with_pipeline(faulty, &inputs).result().unwrap_err().to_string();
        assert!(mismatch.contains("against the eager call"), "{mismatch}");
    }
}

/// The expected values are those of SciPy's `ndimage` and of Pillow.
#[test]
fn references_give_known_values() {
    let line = arr1(&[1.0, 4.0, 9.0, 16.0, 2.0]).into_dyn();
    let near = |actual, expected: &[f64]| {
        check_batch(&[actual], &[arr1(expected)]).max_error(1e-5).assert()
    };
    near(reference::laplace(&line, &[0]), &[6.0, 2.0, 2.0, -21.0, 28.0]);
    near(
        reference::gaussian_filter(&line, &[0], &[2.0], &[6]),
        &[6.29252, 6.70171, 7.64971, 8.55187, 8.9009],
    );
    near(
        reference::resize_like_pillow(&line, &[0], &[3], Filter::Linear),
        &[2.28571, 9.44444, 8.0],
    );
    near(
        reference::resize_like_pillow(&line, &[0], &[3], Filter::Cubic),
        &[1.87692, 10.05116, 8.18462],
    );
    near(
        reference::resize_like_pillow(&line, &[0], &[3], Filter::Lanczos3),
        &[1.34681, 10.589, 8.35746],
    );
    near(
        reference::resample_axis(&line, 0, [5.0, 0.0], 5, Filter::Nearest, true),
        &[2.0, 16.0, 9.0, 4.0, 1.0],
    );
}
