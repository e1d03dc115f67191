use super::*;

#[test]
fn dilation_and_erosion_take_the_extreme_of_each_rectangle() {
    for mut case in cases(120) {
        let (layout, dtype) = (case.pick(&["HW", "HWC", "FHWC", "CHW"]), case.numeric_type());
        let (input, top) = (case.images(layout, dtype, 12), layout.find('H').unwrap());
        let size = [case.pick(&[1, 2, 3, 30]), case.pick(&[1, 4, 5])];
        let anchor = size.map(|size: i64| case.random.random_range(0..size));
        let border = case.pick(&[
            WarpBorder::Constant,
            WarpBorder::Reflect,
            WarpBorder::Reflect101,
            WarpBorder::Wrap,
        ]);
        let inside = |mut at: i64, len: i64| {
            while !(0..len).contains(&at) {
                at = match border {
                    WarpBorder::Constant => return None,
                    WarpBorder::Wrap => at.rem_euclid(len),
                    _ if len == 1 => 0,
                    WarpBorder::Reflect => {
                        if at < 0 {
                            -1 - at
                        } else {
                            2 * len - 1 - at
                        }
                    }
                    _ => {
                        if at < 0 {
                            -at
                        } else {
                            2 * len - 2 - at
                        }
                    }
                };
            }
            Some(at as usize)
        };
        let exact = |pick: fn(f64, f64) -> f64| {
            reference::map(&input, |image| {
                ArrayD::from_shape_fn(image.shape(), |at| {
                    let tap = |number: i64| {
                        let mut from = at.clone();
                        for (axis, by) in [
                            (top + 1, number % size[0] - anchor[0]),
                            (top, number / size[0] - anchor[1]),
                        ] {
                            from[axis] = inside(at[axis] as i64 + by, image.shape()[axis] as i64)?;
                        }
                        Some(image[from])
                    };
                    (0..size[0] * size[1]).filter_map(tap).reduce(pick).unwrap()
                })
            })
        };
        let dilated = Dilate::new().mask_size(size).anchor(anchor).border_mode(border).run(&input);
        check_batch(&dilated.unwrap(), &exact(f64::max)).dtype(dtype).assert();
        let eroded = Erode::new().mask_size(size).anchor(anchor).border_mode(border).run(&input);
        check_batch(&eroded.unwrap(), &exact(f64::min)).dtype(dtype).assert();

        let once = Erode::new().mask_size(size).anchor(anchor);
        assert_eq!(
            once.clone().iterations(2).run(&input).unwrap(),
            once.run(once.run(&input).unwrap()).unwrap()
        );
    }
    assert_mentions(Dilate::new().anchor(3).run(zeros(&[2, 2], "HW")), &["`anchor` has 3"]);
    assert_mentions(Dilate::new().iterations(i64::MAX).run(zeros(&[2, 2], "HW")), &["max_window"]);
}
