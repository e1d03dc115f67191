use dali_ops::ndarray::{Slice, concatenate};
use reference::Filter;

use super::*;

const LAYOUTS: [&str; 9] = ["HW", "HWC", "HWC", "CHW", "FHWC", "CFHW", "DHWC", "CDHW", "FDHWC"];
const FILTERS: [(Interp, Filter); 6] = [
    (Interp::Nearest, Filter::Nearest),
    (Interp::Linear, Filter::Linear),
    (Interp::Triangular, Filter::Linear),
    (Interp::Cubic, Filter::Cubic),
    (Interp::Lanczos3, Filter::Lanczos3),
    (Interp::Gaussian, Filter::Gaussian),
];

#[test]
fn resize_matches_its_definition() {
    for mut case in cases(300) {
        let (layout, from) = (case.pick(&LAYOUTS), case.numeric_type());
        let (input, axes, to) =
            (case.images(layout, from, 60), spatial_axes(layout), case.pick(&[from, DType::F32]));
        let size = case.list(axes.len(), |random| {
            random.random_range(1..if axes.len() == 2 { 70 } else { 12usize })
        });
        let [starts, ends] = [(); 2]
            .map(|()| case.list(axes.len(), |random| f64::from(random.random_range(-0.2f32..1.2))));
        let (shrinking, growing, antialias) =
            (case.pick(&FILTERS), case.pick(&FILTERS), case.flip());
        let resize = Resize::new()
            .size(&size)
            .roi_start(&starts)
            .roi_end(&ends)
            .roi_relative(true)
            .dtype(to);
        let resized = resize
            .interp_type(growing.0)
            .min_filter(shrinking.0)
            .antialias(antialias)
            .run(&input)
            .unwrap();

        let along = |array: ArrayD<f64>, place: usize| {
            let region =
                [starts[place], ends[place]].map(|share| share * array.shape()[axes[place]] as f64);
            let filter = if (region[1] - region[0]).abs() > size[place] as f64 {
                shrinking.1
            } else {
                growing.1
            };
            reference::resample_axis(&array, axes[place], region, size[place], filter, antialias)
        };
        check_rounded(
            &resized,
            reference::map(&input, |array| (0..axes.len()).fold(array, along)),
            to,
            filter_slack(to, 2e-4),
        )
        .layout(layout)
        .assert();
    }
}

#[test]
fn resize_matches_pillow_away_from_the_border() {
    let input = random_batch(1).shape([40..=70, 40..=70, 3..=3]).layout("HWC").make::<u8>();
    for (interp, filter) in FILTERS {
        for size in [[25, 30], [100, 90]] {
            let inside = |array: ArrayD<f64>| {
                array
                    .slice_each_axis(|axis| {
                        if axis.axis.0 < 2 { Slice::new(9, Some(-9), 1) } else { Slice::from(..) }
                    })
                    .to_owned()
            };
            let resized =
                Resize::new().size(size).interp_type(interp).dtype(DType::F32).run(&input).unwrap();
            let expected = reference::map(&input, |array| {
                inside(reference::resize_like_pillow(&array, &[0, 1], &size, filter))
            });
            check_batch(&reference::map(&resized, inside), &expected).max_error(1e-3).assert();
        }
    }
}

#[test]
fn regions_resized_apart_stitch_into_the_whole() {
    for mut case in cases(30) {
        let layout = case.pick(&["HWC", "DHWC"]);
        let (input, count) = (case.images(layout, DType::U8, 50), layout.len() - 1);
        let resize = Resize::new().interp_type(case.pick(&FILTERS[1..5]).0).roi_relative(true);
        let axis = case.random.random_range(0..count);
        let part = |start, end, len| {
            let with = |others: f64, value| {
                (0..count)
                    .map(|place| if place == axis { value } else { others })
                    .collect::<Vec<_>>()
            };
            resize
                .clone()
                .roi_start(with(0.0, start))
                .roi_end(with(1.0, end))
                .size(with(12.0, len))
                .run(&input)
                .unwrap()
        };
        let (first, second) = (part(0.0, 0.25, 3.0), part(0.25, 1.0, 9.0));
        let join = |(a, b): (&Tensor, &Tensor)| {
            concatenate(Axis(axis), &[a.view::<u8>().unwrap(), b.view().unwrap()]).unwrap()
        };
        check_batch(
            &part(0.0, 1.0, 12.0),
            &first.iter().zip(&second).map(join).collect::<Vec<_>>(),
        )
        .max_error(1)
        .assert();
    }
}

/// The sizes are those that DALI 1.53 gives.
#[test]
fn every_way_to_give_a_size() {
    let (image, resize) = (zeros(&[30, 40, 1], "HWC"), Resize::new);
    for (resize, size) in [
        (resize().size(7), [7, 7]),
        (resize().size([0, 20]), [15, 20]),
        (resize().size([0, 0]), [30, 40]),
        (resize().resize_y(10), [10, 13]),
        (resize().resize_y(10).mode(ResizeMode::Stretch), [10, 40]),
        (resize().resize_x(0.2), [1, 1]),
        (resize().resize_shorter(60), [60, 80]),
        (resize().resize_shorter(60).max_size(60), [45, 60]),
        (resize().resize_longer(20), [15, 20]),
        (resize().size([60, 60]).mode(ResizeMode::NotLarger), [45, 60]),
        (resize().size([60, 60]).mode(ResizeMode::NotSmaller), [60, 80]),
        (resize().size([60, 60]).max_size([50, 70]), [50, 60]),
        (resize().resize_x(20).roi_start([0, 0]).roi_end([5, 10]), [10, 20]),
    ] {
        assert_eq!(resize.run(&image).unwrap()[0].shape()[..2], size, "{resize:?}");
    }
    let [volume, attributes] = resize()
        .resize_z(4)
        .save_attrs(true)
        .with_outputs()
        .run(zeros(&[2, 3, 5, 1], "DHWC"))
        .unwrap();
    assert_eq!(
        (volume[0].shape(), attributes[0].as_slice::<i32>().unwrap()),
        (&[4, 6, 10, 1][..], &[2, 3, 5][..])
    );
}

#[test]
fn fractional_sizes_stretch_the_region_and_negative_ones_flip() {
    let ramp = sample(&[1, 8], "HW", &[0.5f32, 1.5, 2.5, 3.5, 4.5, 5.5, 6.5, 7.5]);
    let centres =
        |resize: Resize| resize.antialias(false).run(&ramp).unwrap()[0].to_f64_vec().unwrap();
    assert_eq!(centres(Resize::new().size([1.0, 3.2])), [1.5, 4.0, 6.5]);
    assert_eq!(centres(Resize::new().size([1.0, 2.25]).subpixel_scale(false)), [2.0, 6.0]);
    assert_eq!(centres(Resize::new().size([1, -2])), [6.0, 2.0]);
    assert_eq!(centres(Resize::new().resize_y(1).roi_start([0, 3]).roi_end([1, 1])), [2.5, 1.5]);
}

#[test]
fn nearest_moves_every_type_without_loss() {
    for &dtype in DType::ALL {
        let mask = random_batch(4).shape([9..=9, 7..=7]).layout("HW").make_as(dtype);
        let resize = |size| Resize::new().size(size).interp_type(Interp::Nearest);
        assert_eq!(resize([9, 7]).run(resize([27, 21]).run(&mask).unwrap()).unwrap(), mask);
    }
    let label = sample(&[1, 1], "HW", &[u64::MAX - 1]);
    assert_eq!(Resize::new().size(1).interp_type(Interp::Nearest).run(&label).unwrap(), label);
}

#[test]
fn a_nan_spreads_no_further_than_the_filter() {
    let line = sample(&[1, 5], "HW", &[1.0, 2.0, f32::NAN, 4.0, 5.0]);
    for interp in [Interp::Linear, Interp::Cubic, Interp::Lanczos3] {
        check_batch(&Resize::new().size([1, 5]).interp_type(interp).run(&line).unwrap(), &line)
            .assert();
    }
}

#[test]
fn random_resized_crop_is_a_resize_of_a_whole_pixel_window() {
    let coordinates =
        dali_ops::ndarray::Array3::from_shape_fn((40, 50, 2), |(y, x, axis)| [y, x][axis] as u8);
    let input = Batch::from_arrays(&vec![coordinates; 20]).unwrap().with_layout("HWC").unwrap();
    let crop = |interp, size| {
        RandomResizedCrop::new()
            .size(size)
            .interp_type(interp)
            .run_with(&mut Generator::new(1), &input)
            .unwrap()
    };
    for (enlarged, cropped) in crop(Interp::Nearest, 100).iter().zip(crop(Interp::Cubic, 16)) {
        let (first, last) =
            (&enlarged.bytes().unwrap()[..2], &enlarged.bytes().unwrap()[enlarged.len() - 2..]);
        let resize = Resize::new()
            .roi_start([0, 1].map(|axis| u32::from(first[axis])))
            .roi_end([0, 1].map(|axis| u32::from(last[axis]) + 1));
        assert_eq!(resize.size(16).interp_type(Interp::Cubic).run(&input).unwrap()[0], cropped);
    }
}

#[test]
fn bad_arguments_and_inputs_are_refused() {
    let (image, resize) = (zeros(&[4, 4, 3], "HWC"), Resize::new);
    assert_mentions(build(resize()), &["size"]);
    assert_mentions(build(resize().size([f32::NAN, 2.0])), &["`size`", "NaN"]);
    assert_mentions(build(resize().size(2).resize_x(2)), &["`size`", "`resize_x`"]);
    assert_mentions(
        build(resize().resize_longer(2).mode(ResizeMode::Stretch)),
        &["`resize_longer`", "`mode`"],
    );
    assert_mentions(build(resize().size(2).roi_start(0)), &["roi_end"]);
    assert_mentions(build(RandomResizedCrop::new()), &["`size`"]);
    assert_mentions(
        build(RandomResizedCrop::new().size(2).random_area([0.9, 0.1])),
        &["`random_area`"],
    );
    assert_mentions(
        resize().resize_x(Batch::from_scalars([f32::INFINITY]).unwrap()).run(&image),
        &["sample 0", "`resize_x`"],
    );
    assert_mentions(resize().size(1e9).run(&image), &["limit", "max_sample_bytes"]);
    assert_mentions(resize().size([1.0, 1e9]).run(zeros(&[4, 4], "HW")), &["limit"]);
    assert_mentions(
        resize().size(2).roi_start(-1e30).roi_end(1e30).run(&image),
        &["limit", "roi_start"],
    );
    assert_mentions(resize().resize_z(2).run(&image), &["resize_z", "HWC"]);
    assert_mentions(resize().size(2).run(zeros(&[4, 3], "WC")), &["layout WC"]);
    assert_mentions(resize().size(2).run(zeros(&[0, 48, 3], "HWC")), &["sample 0", "empty"]);
    assert_eq!(
        resize().resize_x(24).run(zeros(&[0, 48, 3], "HWC")).unwrap()[0].shape(),
        [0, 24, 3]
    );
}
