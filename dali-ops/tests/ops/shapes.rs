//! Shapes, sequences and per-frame arguments.

use super::*;
use crate::registry::SAMPLES;

pub fn uses(seed: u64) -> Vec<Use> {
    let clips = &random_batch(seed)
        .samples(SAMPLES)
        .shape([3..=4, 1..=9, 1..=9, 1..=1])
        .layout("FHWC")
        .make::<i16>();
    vec![
        Use::new(ElementExtract::new().element_map([2, 0]), &[clips]),
        Use::new(ExpandDims::new().axes([4, 1]).new_axis_names("XD"), &[clips]),
        Use::new(PerFrame::new(), &[clips]),
        Use::new(Reinterpret::new().dtype(DType::U8), &[clips]),
        Use::new(Reshape::new().rel_shape([1, -1]), &[clips]),
        Use::new(SequenceRearrange::new().new_order([2, 2, 0, 1, 0]), &[clips]),
        Use::new(Shapes::new().dtype(DType::F32), &[clips]),
        Use::new(Squeeze::new().axes(-1), &[clips]),
        Use::new(Subscript::new().at(-2), &[clips]),
        Use::new(Subscript::new().axis(1).at(-1), &[clips]),
        Use::new(Subscript::new().axis(-2).stop(1).step(-2), &[clips]),
        Use::new(Transpose::new().perm([2, 0, 3, 1]), &[clips]),
    ]
}

#[test]
fn transpose_matches_ndarray() {
    for mut case in cases(100) {
        let (layout, dtype) =
            (case.pick(&["W", "HW", "HWC", "FHWC", "FDHWC"]), case.pick(DType::ALL));
        let (input, mut order) =
            (case.images(layout, dtype, 40), (0..layout.len()).collect::<Vec<_>>());
        rand::seq::SliceRandom::shuffle(&mut order[..], &mut case.random);
        let (keeps, names) =
            (case.flip(), order.iter().map(|&axis| &layout[axis..=axis]).collect::<String>());
        let result = Transpose::new().perm(&order).transpose_layout(!keeps).run(&input).unwrap();
        check_batch(&result, &reference::map(&input, |array| array.permuted_axes(&*order)))
            .layout(if keeps { layout } else { &names })
            .dtype(dtype)
            .assert();
    }
    assert_mentions(build(Transpose::new().perm([0, 0])), &["`perm`"]);
}

#[test]
fn subscript_takes_the_places_that_python_takes() {
    let (least, most) = (Some(i64::MIN), Some(i64::MAX));
    let ranges: [([Option<i64>; 3], &[u8]); 10] = [
        ([None, None, None], &[0, 1, 2, 3, 4]),
        ([Some(-3), Some(9), None], &[2, 3, 4]),
        ([Some(3), Some(1), None], &[]),
        ([Some(-9), Some(-1), Some(3)], &[0, 3]),
        ([None, None, Some(-2)], &[4, 2, 0]),
        ([Some(9), Some(1), Some(-1)], &[4, 3, 2]),
        ([Some(1), Some(-9), Some(-1)], &[1, 0]),
        ([Some(-9), None, Some(-1)], &[]),
        ([least, most, most], &[0]),
        ([most, least, least], &[4]),
    ];
    for ([start, stop, step], expected) in ranges {
        let operator = start.into_iter().fold(Subscript::new(), Subscript::start);
        let operator = stop.into_iter().fold(operator, Subscript::stop);
        let operator = step.into_iter().fold(operator, Subscript::step);
        let result = operator.run(sample(&[5], "", &[0u8, 1, 2, 3, 4])).unwrap();
        assert_eq!(result[0].as_slice::<u8>().unwrap(), expected, "{start:?}:{stop:?}:{step:?}");
    }
    let input = zeros(&[2, 3], "HW");
    assert_mentions(Subscript::new().axis(1).at(-4).run(&input), &["`at` is -4", "[2, 3]"]);
    assert_mentions(Subscript::new().step(0).run(&input), &["`step`"]);
    assert_mentions(Subscript::new().axis(2).run(&input), &["`axis` is 2"]);
    assert_mentions(build(Subscript::new().at(0).stop(1)), &["`at` and `stop`"]);
}

#[test]
fn subscript_matches_ndarray() {
    use dali_ops::ndarray::{Axis, Slice};
    for mut case in cases(200) {
        let (layout, dtype) = (case.pick(&["W", "HW", "HWC", "FDHWC"]), case.pick(DType::ALL));
        let (input, step) = (case.images(layout, dtype, 40), case.pick(&[-5, -2, -1, 1, 2, 7]));
        let axis = case.pick(&(0..layout.len()).collect::<Vec<_>>());
        let stepped = Subscript::new().axis(axis).step(step).run(&input).unwrap();
        let every = Slice::new(0, None, step as isize);
        check_batch(&stepped, &reference::map(&input, |it| it.slice_axis_move(Axis(axis), every)))
            .layout(layout)
            .dtype(dtype)
            .assert();
        let last = reference::map(&input, |array| {
            let last = array.shape()[axis] - 1;
            array.index_axis_move(Axis(axis), last)
        });
        check_batch(&Subscript::new().axis(axis).at(-1).run(&input).unwrap(), &last)
            .layout(&[&layout[..axis], &layout[axis + 1..]].concat())
            .dtype(dtype)
            .assert();
    }
}

#[test]
fn views_share_memory_and_have_the_right_shapes() {
    let input = zeros(&[6, 4, 1], "HWC");
    let views = [
        (Reshape::new().shape([-1, 3]).run(&input), &[8, 3][..], ""),
        (Reshape::new().rel_shape([0.5, 2.0, 1.0]).run(&input), &[3, 8, 1], "HWC"),
        (
            Reshape::new()
                .src_dims([-1, 1, 0])
                .rel_shape([-1.0, 0.5, 2.0])
                .layout("ABC")
                .run(&input),
            &[1, 2, 12],
            "ABC",
        ),
        (Reshape::new().run([&input, &sample(&[1], "", &[24])]), &[24], ""),
        (Reinterpret::new().dtype(DType::U32).shape([2, -1]).run(&input), &[2, 3], ""),
        (Squeeze::new().axis_names("C").run(&input), &[6, 4], "HW"),
        (
            ExpandDims::new().axes([2, 0]).new_axis_names("AB").run(&input),
            &[1, 6, 1, 4, 1],
            "BHAWC",
        ),
        (Subscript::new().stop(-2).run(&input), &[4, 4, 1], "HWC"),
        (PerFrame::new().replace(true).run(&input), &[6, 4, 1], "FWC"),
    ];
    for (view, shape, layout) in views {
        let view = &view.unwrap()[0];
        assert_eq!(
            (view.shape(), &*view.layout(), view.address()),
            (shape, layout, input[0].address())
        );
    }
    assert_eq!(PerFrame::new().run(zeros(&[1, 1, 1], "")).unwrap().layout(), "F**");
    assert_mentions(PerFrame::new().run(&input), &["`replace`"]);
    for shape in [[5, -1], [-1, -1], [0, -1], [i64::MAX, 2]] {
        assert_mentions(Reshape::new().shape(shape).run(&input), &["`shape`"]);
    }
    assert_mentions(Reinterpret::new().dtype(DType::U16).run(&input), &["uint16"]);
    assert_mentions(Squeeze::new().axes(0).run(&input), &["not 1"]);
    assert_mentions(
        SequenceRearrange::new().new_order(2).run(zeros(&[2], "F")),
        &["`new_order` has 2"],
    );
}

#[test]
fn bytes_at_an_odd_address_can_be_reinterpreted() {
    let bytes = Tensor::share(&[4], Offset(vec![0, 1, 1, 2, 2])).unwrap();
    assert_eq!(
        Reinterpret::new().dtype(DType::U16).run(bytes).unwrap()[0].as_slice::<u16>().unwrap(),
        [257, 514]
    );

    struct Offset(Vec<u8>);
    impl AsRef<[u8]> for Offset {
        fn as_ref(&self) -> &[u8] {
            &self.0[1..]
        }
    }
}

#[test]
fn per_frame_arguments_give_what_the_frames_give() {
    let clips = random_batch(2)
        .samples(2)
        .shape([3..=3, 5..=20, 5..=20, 3..=3])
        .layout("FHWC")
        .make::<u8>();
    let values = random_batch(3).samples(2).shape([3..=3, 2..=2]).values(0.5..=1.0).make::<f32>();
    let one_by_one = Batch::from_arrays(
        &values
            .iter()
            .flat_map(|sample| sample.view::<f32>().unwrap().into_outer_iter())
            .collect::<Vec<_>>(),
    )
    .unwrap();
    let operators: [fn(&Batch) -> dali_ops::Op; 3] = [
        |values| GaussianBlur::new().sigma(values).into_op(),
        |values| Laplacian::new().scale(values).into_op(),
        |values| Resize::new().size(7).roi_relative(true).roi_start(0).roi_end(values).into_op(),
    ];
    let per_frame = PerFrame::new().run(&values).unwrap();
    for operator in operators {
        assert_eq!(
            frames(&operator(&per_frame).run(&clips).unwrap()),
            operator(&one_by_one).run(frames(&clips)).unwrap()
        );
    }
    let blur =
        GaussianBlur::new().sigma(PerFrame::new().run(sample(&[2], "", &[1.0f32, -1.0])).unwrap());
    assert_mentions(blur.run(zeros(&[3, 4, 4], "FHW")), &["`sigma` has 2 frames", "has 3"]);
    assert_mentions(blur.run(zeros(&[2, 4], "HW")), &["`sigma`", "no leading F"]);
    assert_mentions(blur.run(zeros(&[2, 4], "FW")), &["frame 1", "`sigma` must be"]);
    let sizes = PerFrame::new().run(sample(&[2], "", &[3, 4])).unwrap();
    assert_mentions(
        Resize::new().size(sizes).run(zeros(&[2, 4, 4], "FHW")),
        &["frame 1", "[4, 4]"],
    );
}
