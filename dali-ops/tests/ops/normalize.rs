use rand::seq::SliceRandom;

use super::*;

#[test]
fn every_element_follows_the_formula() {
    for mut case in cases(400) {
        let (layout, from) =
            (case.pick(&["HWC", "HWC", "CHW", "FHWC", "CDHW", "FDHWC"]), case.numeric_type());
        let (input, to) = (
            case.images(layout, from, 45),
            case.pick(&[DType::F32, DType::F32, DType::F16, DType::I8, DType::U8]),
        );
        let axis = |name| layout.find(name).unwrap();
        let channels = input[0].shape()[axis('C')];
        let [means, stds, fills] = [(); 3]
            .map(|()| case.list(channels, |random| f64::from(random.random_range(10.0f32..90.0))));
        let (crop, position) = (
            case.list(2, |random| random.random_range(1..35usize)),
            case.list(2, |random| random.random::<f32>()),
        );
        let (mirror, pad_output, truncate) = (case.flip(), case.flip(), case.flip());
        let mut order: Vec<usize> = (0..layout.len()).collect();
        match case.seed % 3 {
            0 => order.shuffle(&mut case.random),
            1 => order.sort_by_key(|&place| place != axis('C')),
            _ => {}
        }
        let output_layout: String = order.iter().map(|&place| &layout[place..=place]).collect();
        let operator = CropMirrorNormalize::new()
            .crop(&crop)
            .crop_pos_y(position[0])
            .crop_pos_x(position[1])
            .mirror(mirror);
        let operator = operator
            .mean(&means)
            .std(&stds)
            .scale(40)
            .shift(3)
            .dtype(to)
            .output_layout(&output_layout);
        let operator = operator
            .pad_output(pad_output)
            .out_of_bounds_policy(OutOfBounds::Pad)
            .fill_values(&fills);
        let output = operator
            .rounding(if truncate { Rounding::Truncate } else { Rounding::Round })
            .run(&input)
            .unwrap();

        let exact = reference::map(&input, |array| {
            let mut shape = array.shape().to_vec();
            (shape[axis('H')], shape[axis('W')]) = (crop[0], crop[1]);
            shape[axis('C')] = if pad_output { channels.next_power_of_two() } else { channels };
            let value = |mut index: dali_ops::ndarray::IxDyn| {
                if mirror {
                    index[axis('W')] = crop[1] - 1 - index[axis('W')];
                }
                for (place, axis) in [axis('H'), axis('W')].into_iter().enumerate() {
                    let start = f64::from(position[place])
                        * (array.shape()[axis] as f64 - crop[place] as f64);
                    index[axis] = index[axis].wrapping_add_signed(if truncate {
                        start.trunc()
                    } else {
                        start.round()
                    } as isize);
                }
                let channel = index[axis('C')];
                let outside = fills.get(channel).copied().unwrap_or(0.0);
                array
                    .get(index)
                    .map_or(outside, |value| 40.0 * (value - means[channel]) / stds[channel] + 3.0)
            };
            ArrayD::from_shape_fn(shape, value).permuted_axes(order.clone())
        });
        check_rounded(&output, exact, to, 1e-4).layout(&output_layout).assert();
    }
}

#[test]
fn windows_can_be_given_by_axis_and_trimmed() {
    let shape = |operator: CropMirrorNormalize, layout| {
        operator.output_layout("").run(zeros(&[5, 4, 6, 3], layout)).unwrap()[0].shape().to_vec()
    };
    let operator = CropMirrorNormalize::new;
    assert_eq!(shape(operator().crop_h(2).crop_w(3), "DHWC"), [5, 2, 3, 3]);
    assert_eq!(shape(operator().crop_d(1).crop_h(0).crop_w(3), "DHWC"), [1, 4, 3, 3]);
    assert_eq!(shape(operator().crop([2, 2, 2]), "FHWC"), [2, 2, 2, 3]);
    assert_eq!(
        shape(operator().crop([9, 2]).out_of_bounds_policy(OutOfBounds::TrimToShape), "FHWC"),
        [5, 4, 2, 3]
    );
}

#[test]
fn an_empty_image_stays_empty_or_is_all_padding() {
    let empty = zeros(&[0, 48, 3], "HWC");
    assert_eq!(CropMirrorNormalize::new().run(&empty).unwrap()[0].shape(), [3, 0, 48]);
    let padded = CropMirrorNormalize::new()
        .crop([1, 2])
        .out_of_bounds_policy(OutOfBounds::Pad)
        .fill_values(7)
        .run(&empty)
        .unwrap();
    assert_eq!(padded[0].to_f64_vec().unwrap(), [7.0; 6]);
}

#[test]
fn bad_arguments_are_refused() {
    let (image, operator) = (zeros(&[4, 4, 3], "HWC"), CropMirrorNormalize::new);
    assert_mentions(build(operator().std([1, 0, 1])), &["`std`", "other than 0"]);
    assert_mentions(build(operator().mean(f32::NAN)), &["`mean`"]);
    assert_mentions(build(operator().crop_pos_x(1.5)), &["`crop_pos_x`"]);
    assert_mentions(build(operator().crop_w(2)), &["`crop_h`"]);
    assert_mentions(build(operator().crop(2)), &["`crop`"]);
    assert_mentions(
        operator().std(Batch::from_scalars([0]).unwrap()).run(&image),
        &["sample 0", "`std`"],
    );
    assert_mentions(operator().std(1e-40).run(&image), &["`std`", "too large"]);
    assert_mentions(operator().crop([5, 2]).run(&image), &["`crop`", "height of 5", "is 4"]);
    assert_mentions(
        operator().crop([1e30, 1e30]).out_of_bounds_policy(OutOfBounds::Pad).run(&image),
        &["limit"],
    );
    assert_mentions(operator().mean([1, 2]).run(&image), &["`mean` has 2", "3 channels"]);
    assert_mentions(operator().run(zeros(&[1, 4, 4, 3], "FHWC")), &["`output_layout`", "FHWC"]);
}
