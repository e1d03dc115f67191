use dali_test_utils::opencv;

use super::*;

/// A picture in colour and in grey.
fn pictures() -> [Batch; 2] {
    [ColorSpace::Rgb, ColorSpace::Gray].map(|color| {
        DecodeImage::new().output_type(color).run(file("jpeg_baseline_444.jpg")).unwrap()
    })
}

#[test]
fn blur_matches() {
    for mut case in cases(40) {
        let description = random_batch(case.seed).shape([
            1..=60,
            1..=60,
            1 + case.seed as usize % 4..=1 + case.seed as usize % 4,
        ]);
        // OpenCV blurs bytes with 8-bit weights, which on noise is itself off by more than 1.
        let noise = description.layout("HWC").values(0..=255).make::<f32>();
        let (input, tolerance) =
            if case.flip() { (noise, 1e-4) } else { (pictures()[case.pick(&[0, 1])].clone(), 1.0) };
        let (window, sigma) =
            ([(); 2].map(|()| case.pick(&[3, 5, 7, 11])), case.pick(&[0.5, 1.0, 2.5]));
        let expected: Vec<Tensor> = input
            .iter()
            .map(|image| opencv::gaussian_blur(image, window, sigma).unwrap())
            .collect();
        check_batch(
            &GaussianBlur::new().sigma(sigma).window_size(window).run(&input).unwrap(),
            &expected,
        )
        .max_error(tolerance)
        .assert();
    }
}

#[test]
fn laplacian_matches_after_normalising() {
    for picture in pictures() {
        for window in (3..=23).step_by(2) {
            for (dtype, tolerance) in
                [(DType::U8, 1.0), (DType::F32, if window <= 11 { 1e-7 } else { 1e-4 })]
            {
                let edges = Laplacian::new()
                    .window_size(window)
                    .normalized_kernel(true)
                    .dtype(dtype)
                    .run(&picture)
                    .unwrap();
                let expected =
                    opencv::laplacian(&picture[0], window, 2f64.powi(4 - 2 * window as i32), dtype)
                        .unwrap();
                check_batch(&edges, &[expected]).max_error(tolerance).assert();
            }
        }
    }
}

#[test]
fn laplacian_s_impulse_response_is_the_derivative_kernels() {
    for window in (3..=23).step_by(2) {
        // The margin keeps the reflected impulse out of reach.
        let (side, centre) = (window + 2, window / 2 + 1);
        let impulse = ArrayD::from_shape_fn(vec![side, side], |at| {
            f32::from(at[0] == centre && at[1] == centre)
        });
        let response = Laplacian::new()
            .window_size(window)
            .normalized_kernel(true)
            .run(Batch::from_arrays(&[impulse]).unwrap())
            .unwrap();
        let [derivative, smoothing] = opencv::second_derivative_kernels(window)
            .unwrap()
            .map(|kernel| [&[0.0], &kernel[..], &[0.0]].concat());
        let expected = ArrayD::from_shape_fn(vec![side, side], |at| {
            derivative[at[0]] * smoothing[at[1]] + smoothing[at[0]] * derivative[at[1]]
        });
        check_batch(&response, &[expected]).dtype(DType::F32).max_error(1e-5).assert();
    }
}

#[test]
fn decoding_matches() {
    for name in [
        "jpeg_baseline_420.jpg",
        "jpeg_progressive_422.jpg",
        "jpeg_47x31.jpg",
        "jpeg_exif_7.jpg",
        "png_palette.png",
        "png_rgb16.png",
    ] {
        let decoded = DecodeImage::new().output_type(ColorSpace::Bgr).run(file(name)).unwrap();
        check_batch(&decoded, &[opencv::decode_bgr(file(name)[0].bytes().unwrap()).unwrap()])
            .max_error(1)
            .result()
            .expect(name);
    }
}
