use dali_ops::f16;
use dali_ops::ndarray::{concatenate, stack};

use super::*;

#[test]
fn cat_and_stack_match_ndarray() {
    for mut case in cases(200) {
        let (dtype, rank, count) = (
            case.pick(DType::ALL),
            case.random.random_range(1..=3),
            case.random.random_range(1..=4),
        );
        let mut shape: Vec<usize> =
            (0..rank).map(|_| case.pick(&[0, 1, 2, 3, 3, 20, 30])).collect();
        let stacking = case.flip();
        let axis = case.random.random_range(0..rank + usize::from(stacking));
        let input = |seed| {
            if !stacking {
                shape[axis] = case.random.random_range(0..5);
            }
            random_batch(seed)
                .samples(1)
                .shape(shape.iter().map(|&extent| extent..=extent))
                .make_as(dtype)
        };
        let inputs: Vec<Batch> = (0..count).map(input).collect();
        let given =
            axis as i64 - if case.flip() { (rank + usize::from(stacking)) as i64 } else { 0 };
        let joined = if stacking {
            Stack::new().axis(given).run(&inputs[..])
        } else {
            Cat::new().axis(given).run(&inputs[..])
        };
        with_element!(dtype, T => {
            let views: Vec<_> = inputs.iter().map(|input| input[0].view::<T>().unwrap()).collect();
            let expected = if stacking { stack(Axis(axis), &views) } else { concatenate(Axis(axis), &views) };
            check_batch(&joined.unwrap(), &[expected.unwrap()]).assert();
        });
    }
}

#[test]
fn joins_name_their_axes_and_refuse_mismatches() {
    let (image, plain) = (zeros(&[2, 3, 1], "HWC"), zeros(&[2, 3, 2], ""));
    assert_eq!(Cat::new().axis_name('C').run([&plain, &image]).unwrap(), zeros(&[2, 3, 3], "HWC"));
    assert_eq!(
        Stack::new().axis(1).axis_name('F').run(&image).unwrap(),
        zeros(&[2, 1, 3, 1], "HFWC")
    );
    assert_eq!(Stack::new().run(&image).unwrap().layout(), "");
    assert_mentions(Cat::new().run([&image, &plain]), &["input 1", "[2, 3, 2]", "axis 0"]);
    assert_mentions(Cat::new().run([&image, &zeros(&[2, 3, 1], "CHW")]), &["CHW", "HWC"]);
    assert_mentions(
        Cat::new().run([&zeros(&[1], ""), &sample(&[1], "", &[1.0f32])]),
        &["float32", "uint8"],
    );
    assert_mentions(Cat::new().axis_name('C').run([&zeros(&[1], ""), &image]), &["axis_name"]);
    assert_mentions(Cat::new().run(zeros(&[], "")), &["scalar"]);
    assert_mentions(Stack::new().run([&image, &plain]), &["must be equal"]);
    assert_mentions(Stack::new().axis_name('F').run(&plain), &["axis_name", "layout"]);
}

#[test]
fn one_hot_matches_the_reference() {
    for mut case in cases(80) {
        let (rank, classes, to) = (
            case.random.random_range(0..=3),
            case.random.random_range(1..9usize),
            case.pick(&DType::ALL[1..]),
        );
        let labels = random_batch(case.seed)
            .shape(vec![2..=5; rank])
            .values(0..=classes as u32 - 1)
            .make::<u8>();
        let labels = Cast::new().dtype(case.numeric_type()).run(&labels).unwrap();
        let axis = case.random.random_range(0..=rank);
        let encoded = OneHot::new()
            .num_classes(classes)
            .axis(axis)
            .dtype(to)
            .on_value(5)
            .off_value(2)
            .run(&labels)
            .unwrap();
        check_batch(
            &encoded,
            &reference::map(&labels, |array| reference::one_hot(&array, classes, axis) * 3.0 + 2.0),
        )
        .dtype(to)
        .assert();
    }
}

#[test]
fn one_hot_takes_one_element_samples_for_scalars_only_if_all_are() {
    let labels =
        |lengths: [usize; 2]| Batch::new(lengths.map(|len| zeros(&[len], "")[0].clone())).unwrap();
    for (lengths, first_shape) in [([1, 1], &[3][..]), ([1, 2], &[1, 3])] {
        assert_eq!(
            OneHot::new().num_classes(3).run(labels(lengths)).unwrap()[0].shape(),
            first_shape
        );
        let graph = Graph::new();
        let copied = graph
            .source(ExternalSource::from_batches([labels(lengths)]))
            .apply(Cast::new().dtype(DType::I32));
        let mut pipeline = graph
            .pipeline(copied.apply(OneHot::new().num_classes(3)))
            .batch_size(2)
            .build()
            .unwrap();
        assert_eq!(pipeline.run().unwrap().unwrap()[0].shape(), first_shape);
    }
}

#[test]
fn one_hot_refuses_what_is_no_class() {
    let one_hot = OneHot::new().num_classes(3);
    for (label, shown) in
        [(3.0, "label 3 "), (-1.0, "label -1 "), (1.7, "label 1.7 "), (f32::NAN, "label NaN ")]
    {
        assert_mentions(
            one_hot.run(Batch::from_scalars([0.0, label]).unwrap()),
            &["sample 1", shown],
        );
    }
    let ignored =
        one_hot.ignore_index(255).axis_name('C').run(sample(&[2], "W", &[255u8, 1])).unwrap();
    assert_eq!(ignored, sample(&[2, 3], "WC", &[0.0f32, 0.0, 0.0, 0.0, 1.0, 0.0]));
}

#[test]
fn a_permuted_batch_larger_than_the_caches_is_delivered_whole() {
    let input = random_batch(1).samples(3).shape([4_200_001..=4_200_001]).make::<u8>();
    let graph = Graph::new();
    let samples =
        graph.source(ExternalSource::from_samples(input.iter().cloned().collect::<Vec<_>>()));
    let permuted = samples.apply(PermuteBatch::new().indices([2, 0, 1]));
    let output = graph.pipeline(permuted).batch_size(3).build().unwrap().run().unwrap().unwrap();
    let expected = [2, 0, 1].map(|index| input[index].bytes().unwrap()).concat();
    assert!(output.view::<u8>().unwrap().as_slice() == Some(&expected[..]));
}

#[test]
fn permute_batch_picks_ragged_samples() {
    let input = random_batch(1).samples(3).layout("HWC").make::<i16>();
    let expected = [2, 0, 2].map(|index| input[index].clone());
    let indices = Batch::from_scalars([2u8, 0, 2]).unwrap();
    check_batch(&PermuteBatch::new().indices([2, 0, 2]).run(&input).unwrap(), &expected)
        .layout("HWC")
        .assert();
    check_batch(&PermuteBatch::new().indices(indices).run(&input).unwrap(), &expected).assert();
    assert_mentions(
        PermuteBatch::new().indices([0, 3, 1]).run(&input),
        &["sample 1", "`indices` has 3"],
    );
    assert_mentions(PermuteBatch::new().indices([0, 1]).run(&input), &["2 values", "3 samples"]);
}

#[test]
fn cast_rounds_and_saturates_between_all_types() {
    let reals = [
        -1e30, -3e9, -40000.0, -128.5, -2.5, -0.5, -0.25, 0.0, 0.25, 0.5, 1.5, 2.5, 127.5, 255.5,
        1000.0, 7e4, 5e9, 1e30,
    ];
    for &from in DType::ALL {
        let input = Cast::new().dtype(from).run(sample(&[180], "W", &reals.repeat(10))).unwrap();
        for &to in DType::ALL.iter().filter(|to| to.size() <= 4 && !to.is_float()) {
            let (bits, signed) = (8 * to.size() as i32, to.name().starts_with('i'));
            let (low, high) = if signed {
                (-(2f64.powi(bits - 1)), 2f64.powi(bits - 1) - 1.0)
            } else {
                (0.0, 2f64.powi(bits) - 1.0)
            };
            let nearest = |value: f64| (value.abs() + 0.5).floor().copysign(value);
            let convert = |value| {
                if to == DType::Bool {
                    f64::from(nearest(value) != 0.0)
                } else {
                    nearest(value).clamp(low, high)
                }
            };
            let expected = reference::map(&input, |array| array.mapv(convert));
            check_batch(&Cast::new().dtype(to).run(&input).unwrap(), &expected)
                .dtype(to)
                .layout("W")
                .assert();
        }
    }
}

#[test]
fn cast_at_the_edges_of_types() {
    fn cast<I: Element, O: Element>(values: &[I]) -> Vec<O> {
        Cast::new().dtype(O::DTYPE).run(sample(&[values.len()], "", values)).unwrap()[0]
            .as_slice()
            .unwrap()
            .to_vec()
    }
    assert_eq!(cast::<i64, u64>(&[-1, i64::MAX - 1]), [0, (1 << 63) - 2]);
    assert_eq!(cast::<u64, i64>(&[u64::MAX, (1 << 60) + 1]), [i64::MAX, (1 << 60) + 1]);
    assert_eq!(
        cast::<f32, i64>(&[f32::NAN, f32::INFINITY, -2.5, 0.5f32.next_down()]),
        [0, i64::MAX, -3, 0]
    );
    assert_eq!(cast::<f32, u8>(&[f32::NAN; 70]), [0; 70]);
    assert_eq!(cast::<f64, f32>(&[1e300]), [f32::INFINITY]);
    let halves = [2050.0, -2406.0, 2048.0].map(f16::from_f32);
    assert_eq!(
        [cast::<i16, f16>(&[2049, -2405, 2048]), cast::<i32, f16>(&[2049, -2405, 2048])],
        [halves, halves]
    );
}

#[test]
fn a_permuted_output_is_made_in_place_and_any_other_order_still_works() {
    for (repeats, is_in_place) in [(false, true), (true, false)] {
        let (made, graph) = (std::sync::Arc::new(std::sync::Mutex::new(Vec::new())), Graph::new());
        let seen = made.clone();
        let mark = map_samples("mark", move |sample| {
            let mut output = sample.allocate(DType::U8, &[64], Default::default())?;
            output.bytes_mut().fill(sample.input(0).item()?);
            seen.lock().unwrap().push(output.bytes_mut().as_ptr() as u64);
            Ok(output.freeze())
        });
        let marked = graph.source(ExternalSource::fed("x")).apply(mark);
        let order = graph.source(BatchPermutation::new().allow_repetitions(repeats));
        let permuted = marked.apply(PermuteBatch::new().indices(&order));
        let mut pipeline = graph.pipeline([permuted, order]).batch_size(12).build().unwrap();
        pipeline.feed_input("x", Batch::from_scalars(0..12u8).unwrap()).unwrap();
        let [permuted, order] = pipeline.run().unwrap().unwrap();
        let expected: Vec<u8> =
            order.to_scalars::<i32>().unwrap().iter().flat_map(|&it| [it as u8; 64]).collect();
        assert_eq!(permuted.view::<u8>().unwrap().as_slice().unwrap(), expected);
        assert_eq!(made.lock().unwrap().contains(&permuted[0].address()), is_in_place);
    }
}
