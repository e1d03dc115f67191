use dali_ops::ndarray::s;

use super::*;

/// The sample files that have an expected image, with that image. Those of lossy files are Pillow's.
pub fn good_files() -> Vec<(String, Tensor)> {
    let load = |entry: std::io::Result<std::fs::DirEntry>| {
        let path = entry.unwrap().path();
        let bytes = std::fs::read(&path).unwrap();
        let (header, pixels) = bytes[10..].split_at(usize::from(bytes[8]));
        let shape = String::from_utf8_lossy(header).split(['(', ')']).nth(1).unwrap().to_owned();
        let shape: Vec<usize> = shape.split(", ").map(|extent| extent.parse().unwrap()).collect();
        (
            path.file_stem().unwrap().to_str().unwrap().to_owned(),
            Tensor::new(&shape, pixels).unwrap(),
        )
    };
    let files: Vec<_> = image_path("expected").read_dir().unwrap().map(load).collect();
    assert!(files.len() > 30);
    files
}

#[test]
fn every_kind_of_file_decodes_to_its_expected_image() {
    for (name, expected) in good_files() {
        let tolerance = match () {
            () if name.contains("cmyk") || name.contains("ycck") => 2,
            () => u8::from([".jpg", "16", "12", "lossy"].iter().any(|part| name.contains(part))),
        };
        let decoded = DecodeImage::new().run(file(&name)).unwrap();
        check_batch(&decoded, &[expected])
            .layout("HWC")
            .max_error(tolerance)
            .result()
            .expect(&name);
    }
}

#[test]
fn orientation_can_be_turned_off() {
    let decode = |adjust| {
        DecodeImage::new().adjust_orientation(adjust).run(file("jpeg_exif_6.jpg")).unwrap()
    };
    let (stored, upright) = (decode(false), decode(true));
    let turned_clockwise =
        stored[0].view::<u8>().unwrap().slice_move(s![..;-1, .., ..]).permuted_axes([1, 0, 2]);
    check_batch(&upright, &[turned_clockwise]).assert();
}

#[test]
fn colour_spaces_follow_bt601() {
    for name in [
        "png_rgb.png",
        "png_grey_alpha.png",
        "jpeg_exif_5.jpg",
        "jpeg_grey.jpg",
        "jpeg_rgb.jpg",
        "jpeg_cmyk.jpg",
    ] {
        let decode = |color| DecodeImage::new().output_type(color).run(file(name)).unwrap();
        let rgb = reference::to_array(&decode(ColorSpace::Rgb)[0]);
        let [red, green, blue] =
            [0, 1, 2].map(|channel| rgb.index_axis(Axis(2), channel).to_owned());
        let luma = &red * 0.299 + &green * 0.587 + &blue * 0.114;
        let chroma =
            |plane: &ArrayD<f64>, range: f64| (plane - &luma) / range * 224.0 / 255.0 + 128.0;
        for (color, planes) in [
            (ColorSpace::Bgr, vec![blue.clone(), green.clone(), red.clone()]),
            (ColorSpace::Gray, vec![luma.clone()]),
            (
                ColorSpace::YCbCr,
                vec![&luma * 219.0 / 255.0 + 16.0, chroma(&blue, 1.772), chroma(&red, 1.402)],
            ),
        ] {
            let expected = dali_ops::ndarray::stack(
                Axis(2),
                &planes.iter().map(|plane| plane.view()).collect::<Vec<_>>(),
            )
            .unwrap();
            // A JPEG's own luma was never clipped, as its RGB may have been.
            let max = if color == ColorSpace::Gray && name.ends_with("jpg") { 8.0 } else { 0.51 };
            check_batch(&decode(color), &[expected])
                .dtype(DType::U8)
                .max_error(max)
                .mean_error(0.5)
                .result()
                .expect(name);
        }
    }
}

#[test]
fn a_random_crop_is_a_window_of_the_whole_image() {
    let mut generator = Generator::new(3);
    for (name, _) in good_files() {
        let whole = DecodeImage::new().run(file(&name)).unwrap();
        let crop = DecodeImageRandomCrop::new().run_with(&mut generator, file(&name)).unwrap();
        let (whole, crop) = (whole[0].view::<u8>().unwrap(), crop[0].view::<u8>().unwrap());
        assert!(whole.windows(crop.shape()).into_iter().any(|window| window == crop), "{name}");
    }
}

#[test]
fn random_crops_keep_to_their_ranges() {
    let files = Batch::new(vec![file("png_rgb.png")[0].clone(); 200]).unwrap();
    let sizes = |crop: DecodeImageRandomCrop| -> Vec<(f64, f64)> {
        let crops = crop.run_with(&mut Generator::new(1), &files).unwrap();
        crops.iter().map(|crop| (crop.shape()[0] as f64, crop.shape()[1] as f64)).collect()
    };
    let drawn =
        sizes(DecodeImageRandomCrop::new().random_area([0.1, 0.4]).random_aspect_ratio([1, 2]));
    assert!(drawn.iter().all(|(height, width)| (0.09..0.42).contains(&(height * width / 1536.0))
        && (1.0..=2.0).contains(&(width / height))));
    let mean_area =
        drawn.iter().map(|(height, width)| height * width / 1536.0).sum::<f64>() / 200.0;
    assert!((mean_area - 0.25).abs() < 0.03, "{mean_area}");
    let impossible = sizes(DecodeImageRandomCrop::new().random_area(1).random_aspect_ratio(0.5));
    assert_eq!(impossible, [(32.0, 16.0); 200]);
}

#[test]
fn broken_files_give_their_real_cause() {
    for (name, cause) in [
        ("broken_empty.jpg", "empty"),
        ("broken_html.jpg", "HTML"),
        ("broken_cut_header.jpg", "truncated"),
        ("broken_half.jpg", "truncated"),
        ("broken_half_progressive.jpg", "truncated"),
        ("broken_half.png", "truncated"),
        ("broken_huge.jpg", "max_pixels"),
        ("broken_huge.png", "max_pixels"),
    ] {
        assert_mentions(DecodeImage::new().run(file(name)), &[cause]);
    }
    assert_mentions(DecodeImage::new().run(zeros(&[2, 2], "")), &["rank 1"]);
}

#[test]
fn a_file_cut_anywhere_is_an_error_or_the_whole_image() {
    for name in [
        "jpeg_baseline_420.jpg",
        "jpeg_progressive_420.jpg",
        "jpeg_progressive_444.jpg",
        "jpeg_restart.jpg",
        "png_interlaced.png",
        "png_1bit.png",
        "bmp_palette.bmp",
        "bmp_rgb.bmp",
        "gif_animated.gif",
        "pgm_12bit.pgm",
        "tiff_lzw.tiff",
        "tiff_rgb8.tif",
        "webp_lossy.webp",
        "webp_exif_6.webp",
    ] {
        let (bytes, whole) =
            (std::fs::read(image_path(name)).unwrap(), DecodeImage::new().run(file(name)).unwrap());
        for len in 4..bytes.len() {
            match DecodeImage::new().run(encoded(&bytes[..len])) {
                Ok(image) => assert!(image == whole, "{name} cut to {len} bytes"),
                cut => drop(assert_mentions(cut, &["truncated"])),
            }
        }
    }
}

#[test]
fn damaged_files_never_panic() {
    let mut limits = dali_ops::Limits::default();
    limits.max_pixels = 1 << 18;
    let mut names: Vec<String> = good_files().into_iter().map(|(name, _)| name).collect();
    names.sort();
    let mut refused = 0;
    for mut case in cases(3000) {
        let mut bytes =
            std::fs::read(image_path(&names[case.seed as usize % names.len()])).unwrap();
        for _ in 0..case.pick(&[1, 2, 8]) {
            let at = case.random.random_range(..bytes.len());
            bytes[at] = case.random.random();
        }
        if let Err(error) = limits.scope(|| DecodeImage::new().run(encoded(&bytes))) {
            assert!(matches!(error.kind(), ErrorKind::Decode | ErrorKind::Limit), "{error}");
            refused += 1;
        }
    }
    assert!(refused > 500, "{refused}");
}
