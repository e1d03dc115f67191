use dali_ops::ndarray::Dimension;
use dali_test_utils::reference::geometry::window;

use super::*;

#[track_caller]
fn assert_exact(actual: Result<Batch>, expected: Vec<ArrayD<f64>>, dtype: DType) {
    check_batch(&actual.unwrap(), &expected).dtype(dtype).max_error(0).assert();
}

/// A slice that may reach outside on every axis, with its start and shape.
pub fn random_slice(case: &mut Case, input: &Batch) -> (Slice, Vec<i64>, Vec<usize>) {
    let (mut start, mut shape) = (Vec::new(), Vec::new());
    for &extent in input[0].shape() {
        let is_whole = case.flip();
        start.push(if is_whole { 0 } else { case.random.random_range(-2..=extent as i64 / 2 + 1) });
        shape.push(if is_whole { extent } else { case.random.random_range(1..=extent + 2) });
    }
    let slice =
        Slice::new().axes((0..input.rank()).collect::<Vec<_>>()).start(&start).shape(&shape);
    (slice.out_of_bounds_policy(OutOfBounds::Pad), start, shape)
}

#[test]
fn slices_match_the_reference() {
    for mut case in cases(200) {
        let (layout, dtype) =
            (case.pick(&["W", "HW", "HWC", "HWC", "CHW", "FDHWC"]), case.numeric_type());
        let input = case.images(layout, dtype, 30);
        let (slice, start, shape) = random_slice(&mut case, &input);
        let channel = layout.find('C').filter(|_| case.flip());
        let fill: Vec<usize> =
            (0..channel.map_or(1, |axis| shape[axis])).map(|it| 100 + it).collect();
        let output = case.pick(&[dtype, dtype, DType::F32, DType::I16]);
        let expected = reference::map(&input, |array| {
            window(&array, &start, &shape, |index| {
                100.0 + channel.map_or(0.0, |axis| index[axis] as f64)
            })
        });
        let sliced = slice.fill_values(fill).dtype(output).run(&input).unwrap();
        check_rounded(&sliced, expected, output, if output == dtype { 0.0 } else { 1e-5 }).assert();
    }
}

#[test]
fn fractions_that_end_on_half_an_element_round_as_in_dali() {
    let len = |slice: Slice| slice.axes(0).run(zeros(&[5], "")).unwrap()[0].len();
    assert_eq!(len(Slice::new().rel_start(0.7)), 1);
    assert_eq!(len(Slice::new().rel_end(0.7)), 4);
    assert_eq!(len(Slice::new().rel_start(0).rel_shape(0.7)), 3);
    assert_eq!(len(Slice::new().rel_start(0.7).rel_shape(0)), 0);
}

#[test]
fn flips_reverse_their_axes() {
    for mut case in cases(150) {
        let (layout, dtype) =
            (case.pick(&["HW", "HWC", "HWC", "FCHW", "DHWC"]), case.numeric_type());
        let (input, flips) = (case.images(layout, dtype, 50), [(); 3].map(|()| case.flip()));
        let expected = reference::map(&input, |mut array| {
            let axes = "DHW"
                .chars()
                .zip(flips)
                .filter_map(|(name, is_on)| layout.find(name).filter(|_| is_on));
            axes.for_each(|axis| array.invert_axis(Axis(axis)));
            array
        });
        let flip = Flip::new().depthwise(flips[0]).vertical(flips[1]).horizontal(flips[2]);
        assert_exact(flip.run(&input), expected, dtype);
    }
}

#[test]
fn erased_regions_take_the_fill() {
    for mut case in cases(60) {
        let (layout, dtype) = (case.pick(&["HWC", "CHW", "FHWC"]), case.numeric_type());
        let input = case.images(layout, dtype, 20);
        let anchors = case.list(4, |random| random.random_range(-4..16i64));
        let lens = case.list(4, |random| random.random_range(0..12i64));
        let [height, channel] = ['H', 'C'].map(|name| layout.find(name).unwrap());
        let fill: Vec<usize> = (0..input[0].shape()[channel]).collect();
        let expected = reference::map(&input, |array| {
            ArrayD::from_shape_fn(array.shape(), |index| {
                let within = |place: usize| {
                    (0..lens[place]).contains(&(index[height + place % 2] as i64 - anchors[place]))
                };
                let is_erased = (within(0) && within(1)) || (within(2) && within(3));
                if is_erased { index[channel] as f64 } else { array[index.slice()] }
            })
        });
        let erase = Erase::new().axis_names("HW").anchor(&anchors).shape(&lens).fill_value(fill);
        assert_exact(erase.run(&input), expected, dtype);
    }
    let middle = Erase::new().anchor(0.5).shape(0.5).normalized(true).centered_anchor(true);
    assert_eq!(middle.run(sample(&[4], "", &[1u8; 4])).unwrap(), sample(&[4], "", &[1u8, 0, 0, 1]));
}

#[test]
fn pad_reaches_the_batch_s_largest_extents_in_pipelines_too() {
    let input = random_batch(3).samples(6).shape([0..=9, 1..=9, 1..=3]).layout("HWC").make::<i64>();
    let widest = input.iter().map(|sample| sample.shape()[1]).max().unwrap();
    let expected = reference::map(&input, |array| {
        let shape = [array.shape()[0].max(5).next_multiple_of(4), widest, array.shape()[2]];
        window(&array, &[0; 3], &shape, |_| -1.0)
    });
    let pad = Pad::new().axis_names("HW").shape([5, -1]).align([4, 1]).fill_value(-1);
    assert_exact(pad.run(&input), expected, DType::I64);
    dali_test_utils::compare_eager_with_pipeline(pad, &[input]).assert();
}

#[test]
fn pastes_land_where_they_are_told() {
    let image = sample(&[2, 3], "HW", &[1u8, 2, 3, 4, 5, 6]);
    let paste = Paste::new().ratio(1.9).paste_x(0.9).paste_y(1).fill_value(9);
    let expected = sample(&[3, 5], "HW", &[9u8, 9, 9, 9, 9, 9, 1, 2, 3, 9, 9, 4, 5, 6, 9]);
    assert_eq!(paste.run(&image).unwrap(), expected);

    let other = sample(&[2, 2], "HW", &[7u8, 8, 9, 10]);
    let both =
        MultiPaste::new().in_anchors([0, 0, 1, 0]).out_anchors([0, 0, 1, 2]).output_size([2, 4]);
    let expected = sample(&[2, 4], "HW", &[1f32, 2.0, 3.0, 0.0, 4.0, 5.0, 9.0, 10.0]);
    assert_eq!(both.clone().dtype(DType::F32).run([&image, &other]).unwrap(), expected);
    let batch = Batch::new([other[0].clone(), image[0].clone()]).unwrap();
    assert_eq!(both.in_ids([1, 0]).dtype(DType::F32).run(&batch).unwrap()[1], expected[0]);
}

#[test]
fn the_grid_mask_covers_its_share_in_rotated_squares() {
    let ones = sample(&[90, 300, 2], "HWC", &[1u16; 54000]);
    let mask = GridMask::new().tile(13).ratio(0.6).angle(0.5).shift_x(2.25).shift_y(-30);
    let masked = reference::to_array(&mask.run(&ones).unwrap()[0]);
    let (sin, cos) = 0.5f64.sin_cos();
    for (index, &value) in masked.indexed_iter() {
        let (y, x) = (index[0] as f64, index[1] as f64);
        let along =
            [x * cos - y * sin - 2.25, x * sin + y * cos + 30.0].map(|it| it.rem_euclid(13.0));
        let is_on_edge =
            along.iter().any(|it| [0.0, 7.8, 13.0].iter().any(|edge| (it - edge).abs() < 1e-3));
        assert!(is_on_edge || (value == 0.0) == along.iter().all(|&it| it < 7.8), "{index:?}");
    }
    assert!((masked.mean().unwrap() - 0.64).abs() < 0.01);
}

#[test]
fn crops_and_slices_reach_into_the_decoder() {
    let names = ["jpeg_baseline_420.jpg", "jpeg_exif_6.jpg", "png_rgb.png", "jpeg_1x33.jpg"];
    let files = Batch::new(names.map(|name| file(name)[0].clone())).unwrap();
    let decoded = DecodeImage::new().run(&files).unwrap();
    for mut case in cases(30) {
        let slice = random_slice(&mut case, &decoded)
            .0
            .fill_values(3)
            .dtype(case.pick(&[DType::U8, DType::F32]));
        let crop = Crop::new()
            .crop([9, 20])
            .crop_pos_y(0.2)
            .out_of_bounds_policy(OutOfBounds::TrimToShape);
        let (cut, resizes) =
            (if case.flip() { slice.into_op() } else { crop.into_op() }, case.flip());
        let wire = |file: Node| {
            let image = file.apply(DecodeImage::new());
            if resizes { image.apply(Resize::new().size([150, 40])) } else { image }
                .apply(cut.clone())
        };
        fusion::fused(&files, wire).unwrap();
    }
}

#[test]
fn resize_crop_mirror_is_its_three_steps() {
    for mut case in cases(30) {
        let layout = case.pick(&["HWC", "CHW", "FHWC"]);
        let (input, mirror) = (case.images(layout, DType::F32, 40), case.pick(&[0, 1, 2, 3]));
        let resized = Resize::new().resize_shorter(12).run(&input).unwrap();
        let cropped = Crop::new().crop([9, 7]).crop_pos_x(0.3).run(&resized).unwrap();
        let expected =
            Flip::new().horizontal(mirror & 1 > 0).vertical(mirror > 1).run(&cropped).unwrap();
        let all =
            ResizeCropMirror::new().resize_shorter(12).crop([9, 7]).crop_pos_x(0.3).mirror(mirror);
        check_batch(&all.run(&input).unwrap(), &expected).max_error(1e-3).assert();
    }
}

#[test]
fn bad_windows_are_refused() {
    let image = zeros(&[4, 4, 3], "HWC");
    assert_mentions(
        Slice::new().start([2, 0]).shape([3, 1]).run(&image),
        &["2..5", "`out_of_bounds_policy`"],
    );
    let padded = || Slice::new().out_of_bounds_policy(OutOfBounds::Pad);
    assert_mentions(
        padded().start([i64::MIN; 2]).end([i64::MAX; 2]).run(&image),
        &["max_sample_bytes"],
    );
    assert_mentions(padded().fill_values([1, 2]).run(&image), &["`fill_values` has 2"]);
    assert_mentions(Pad::new().fill_value(-1).run(&image), &["`fill_value` is -1", "uint8"]);
    assert_mentions(Pad::new().align(i64::MAX).run(&image), &["max_sample_bytes"]);
    assert_mentions(Pad::new().axes([0, -3]).run(&image), &["`axes`"]);
    assert_mentions(Paste::new().ratio(1e30).run(&image), &["max_sample_bytes"]);
    assert_mentions(Erase::new().anchor([1, 1]).shape([1, 1, 1]).run(&image), &["`anchor` has 2"]);
    assert_mentions(MultiPaste::new().in_ids(1).run(&image), &["`in_ids` has 1"]);
    assert_mentions(MultiPaste::new().out_anchors([1, 0]).run(&image), &["1..5", "`out_anchors`"]);
    assert_mentions(MultiPaste::new().run([&image, &zeros(&[2, 2, 3], "HWC")]), &["`output_size`"]);
    assert_mentions(
        MultiPaste::new().output_size(4).run([&image, &zeros(&[2, 2, 1], "HWC")]),
        &["region 1"],
    );
}
