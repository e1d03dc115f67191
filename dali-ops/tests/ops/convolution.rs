use super::*;

const LAYOUTS: [&str; 11] =
    ["W", "WC", "FW", "HW", "HWC", "CHW", "FHWC", "CFHW", "DHW", "DHWC", "FCDHW"];

#[test]
fn blur_matches_the_reference() {
    for mut case in cases(120) {
        let (layout, from) = (case.pick(&LAYOUTS), case.numeric_type());
        let (input, axes, to) =
            (case.images(layout, from, 40), spatial_axes(layout), case.pick(&[from, DType::F32]));
        let mut sigmas =
            case.list(axes.len(), |random| f64::from(random.random_range(0.2f32..4.0)));
        let mut radii = case.list(axes.len(), |random| random.random_range(0..9usize));
        let windows: Vec<usize> = radii.iter().map(|radius| 2 * radius + 1).collect();
        let blur = match case.seed % 3 {
            0 => GaussianBlur::new().sigma(&sigmas).window_size(windows),
            1 => {
                radii = sigmas.iter().map(|sigma| (3.0 * sigma).ceil() as usize).collect();
                GaussianBlur::new().sigma(&sigmas)
            }
            _ => {
                sigmas = radii.iter().map(|&radius| 0.3 * (radius as f64 - 1.0) + 0.8).collect();
                GaussianBlur::new().window_size(windows)
            }
        };
        let exact = reference::map(&input, |array| {
            reference::gaussian_filter(&array, &axes, &sigmas, &radii)
        });
        check_rounded(&blur.dtype(to).run(&input).unwrap(), exact, to, filter_slack(to, 1e-4))
            .layout(layout)
            .assert();
    }
}

#[test]
fn laplacian_matches_the_reference() {
    for mut case in cases(120) {
        let (layout, from) = (case.pick(&LAYOUTS), case.numeric_type());
        let (input, axes, to) =
            (case.images(layout, from, 16), spatial_axes(layout), case.pick(&[from, DType::F32]));
        let (count, largest) = (axes.len(), [11usize, 7, 3][axes.len() - 1]);
        let windows = case.list(count, |random| 2 * random.random_range(1..=largest) + 1);
        let smoothing = case
            .flip()
            .then(|| case.list(count, |random| 2 * random.random_range(0..=largest) + 1));
        let size = |along: usize, axis: usize| {
            smoothing.as_ref().filter(|_| axis != along).map_or(windows[along], |sizes| sizes[axis])
        };
        let sizes: Vec<Vec<usize>> =
            (0..count).map(|along| (0..count).map(|axis| size(along, axis)).collect()).collect();
        let mut scales: Vec<f64> = sizes
            .iter()
            .map(|sizes| 2f64.powi(count as i32 + 2 - sizes.iter().sum::<usize>() as i32))
            .collect();

        let mut laplacian = Laplacian::new().window_size(&windows).dtype(to);
        if let Some(smoothing) = &smoothing {
            laplacian = laplacian.smoothing_size(smoothing);
        }
        if case.flip() {
            laplacian = laplacian.normalized_kernel(true);
        } else {
            scales.iter_mut().for_each(|scale| *scale *= case.pick(&[-1.5, 0.75, 3.0]));
            laplacian = laplacian.scale(&scales);
        }
        let exact =
            reference::map(&input, |array| reference::laplacian(&array, &axes, &sizes, &scales));
        check_rounded(&laplacian.run(&input).unwrap(), exact, to, 1e-3).layout(layout).assert();
    }
}

#[test]
fn laplacian_without_smoothing_is_scipy_s_laplace() {
    for rank in 1..=3 {
        let (description, axes) =
            (random_batch(1).shape(vec![1..=12; rank]), Vec::from_iter(0..rank));
        for input in
            [description.make::<u8>(), description.make::<i16>(), description.make::<f32>()]
        {
            let edges = Laplacian::new().smoothing_size(1).dtype(DType::F32).run(&input).unwrap();
            check_rounded(
                &edges,
                reference::map(&input, |array| reference::laplace(&array, &axes)),
                DType::F32,
                1e-6,
            )
            .assert();
        }
    }
}

#[test]
fn wide_types_keep_their_precision() {
    let input = random_batch(2).layout("HWC").values(1e9..=2e9).make::<i32>();
    let exact = reference::map(&input, |array| {
        reference::gaussian_filter(&array, &[0, 1], &[1.0; 2], &[3; 2])
    });
    check_rounded(&GaussianBlur::new().sigma(1).run(&input).unwrap(), exact, DType::I32, 1e-4)
        .assert();
}

#[test]
fn arguments_may_differ_by_sample() {
    let input = random_batch(3).samples(2).layout("HWC").make::<u8>();
    let sigmas = Batch::from_array(&dali_ops::ndarray::arr2(&[[0.5, 2.0], [3.0, 1.0]])).unwrap();
    let blurred = GaussianBlur::new().sigma(sigmas).run(&input).unwrap();
    assert_eq!(blurred[0], GaussianBlur::new().sigma([0.5, 2.0]).run(&input).unwrap()[0]);
    assert_eq!(blurred[1], GaussianBlur::new().sigma([3, 1]).run(&input).unwrap()[1]);
    let edges =
        Laplacian::new().window_size(Batch::from_scalars([3, 7]).unwrap()).run(&input).unwrap();
    assert_eq!(edges[1], Laplacian::new().window_size(7).run(&input).unwrap()[1]);
}

#[test]
fn empty_samples_stay_empty() {
    for input in [zeros(&[0, 48, 3], "HWC"), zeros(&[4, 4, 0], "HWC"), zeros(&[0, 4, 4], "FHW")] {
        assert_eq!(GaussianBlur::new().sigma(2).run(&input).unwrap(), input);
        assert_eq!(Laplacian::new().run(&input).unwrap(), input);
    }
}

#[test]
fn bad_arguments_and_layouts_are_refused() {
    let (image, blur) = (zeros(&[4, 4, 3], "HWC"), GaussianBlur::new);
    assert_mentions(build(blur()), &["sigma", "window_size"]);
    assert_mentions(build(blur().sigma(f32::NAN)), &["`sigma`", "finite"]);
    assert_mentions(build(blur().window_size(4)), &["`window_size`", "odd"]);
    assert_mentions(build(Laplacian::new().window_size(65)), &["`window_size`", "63"]);
    assert_mentions(
        build(Laplacian::new().scale(1).normalized_kernel(true)),
        &["scale", "normalized_kernel"],
    );
    assert_mentions(
        blur().sigma(Batch::from_scalars([f32::INFINITY]).unwrap()).run(&image),
        &["sample 0", "`sigma`"],
    );
    assert_mentions(
        blur().sigma([1, 2, 3]).run(&image),
        &["`sigma` has 3 values, but layout HWC has 2 spatial axes; pass 1 or 2"],
    );
    assert_eq!(
        assert_mentions(blur().sigma(1e5).run(&image), &["`sigma`", "max_window"]).kind(),
        ErrorKind::Limit
    );
    assert_mentions(blur().sigma(1).dtype(DType::I16).run(&image), &["`dtype`", "int16"]);
    assert_mentions(blur().sigma(1).run(zeros(&[4, 3, 4], "HCW")), &["HCW"]);
    assert_mentions(blur().sigma(1).run(zeros(&[2; 4], "")), &["4 spatial axes"]);
    assert_mentions(blur().sigma(1).run(zeros(&[], "")), &["0 spatial axes"]);
}
