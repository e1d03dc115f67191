//! The pixels of good files.

use dali_jpeg::{Color, Decoder, Error, Image, Request, Scale};

use crate::support::*;

#[test]
fn fixtures_equal_libjpeg_turbo() {
    for decoder in &mut decoders() {
        for name in FIXTURES {
            let file = fixture(name, "jpg");
            let requests = SCALES.map(|scale| (Color::Rgb, scale));
            let pixels: Vec<u8> = (requests.into_iter().chain([(Color::Gray, Scale::Full)]))
                .flat_map(|(color, scale)| decode(decoder, &file, color, scale, None).unwrap())
                .collect();
            assert!(pixels == fixture(name, "pixels"), "{name} with {decoder:?}");
        }
    }
}

#[test]
fn bgr_is_rgb_reversed() {
    for name in FIXTURES {
        let file = fixture(name, "jpg");
        let mut bgr = decode(&mut Decoder::new(), &file, Color::Bgr, Scale::Full, None).unwrap();
        bgr.chunks_mut(3).for_each(<[u8]>::reverse);
        assert!(bgr == decode_rgb(&file).unwrap(), "{name}");
    }
}

#[test]
fn pixels_are_close_to_what_was_encoded() {
    let random = &mut Random(1);
    for sampling in SAMPLINGS {
        for size in [[1, 1], [1, 9], [9, 1], [2, 2], [8, 8], [17, 33], [200, 301]] {
            let encoding = Encoding { quality: 100, ..Encoding::new(size, sampling) };
            let source = picture(random, size);
            let pixels = decode_rgb(&encoding.encode(&source)).unwrap();
            // Green depends least on the subsampled components.
            let greens = pixels.iter().zip(&source).skip(1).step_by(3);
            let errors: Vec<u8> = greens.map(|(a, b)| a.abs_diff(*b)).collect();
            let total: usize = errors.iter().copied().map(usize::from).sum();
            assert!(total <= 4 * errors.len() && errors.iter().all(|&e| e < 32), "{encoding:?}");
        }
    }
}

/// Legs start at guesses without restart markers, and at the markers with them.
#[test]
fn entropy_coding_does_not_change_the_pixels() {
    let (random, size) = (&mut Random(2), [300, 400]);
    let source = picture(random, size);
    for sampling in SAMPLINGS {
        for quality in [30, 100] {
            let plain = Encoding { quality, ..Encoding::new(size, sampling) };
            let expected = decode_rgb(&plain.encode(&source)).unwrap();
            for restart_interval in [0, 1, 7, 400] {
                let optimized = sampling.is_none() && restart_interval == 0;
                let other = Encoding { restart_interval, optimized, ..plain };
                assert!(decode_rgb(&other.encode(&source)).unwrap() == expected, "{other:?}");
            }
        }
    }
}

/// Its bits repeat, so a wrong guess need never fall into step.
#[test]
fn a_large_flat_image_is_flat() {
    for sampling in SAMPLINGS {
        let file = Encoding::new([900, 1100], sampling).encode(&vec![128; 900 * 1100 * 3]);
        assert!(decode_rgb(&file).unwrap().iter().all(|&value| value == 128), "{sampling:?}");
    }
}

/// The full decode uses a new decoder and the windows use old ones, so nothing may carry over.
#[test]
fn every_instruction_set_gives_a_window_of_the_full_decode() {
    let (random, mut decoders) = (&mut Random(3), decoders());
    let mut files = FIXTURES.map(|name| fixture(name, "jpg")).to_vec();
    for max_side in [4, 20, 70, 300].repeat(30) {
        files.push(Encoding::random(random, max_side).file(random));
    }
    for (index, file) in files.iter().enumerate() {
        for scale in SCALES {
            let (color, size) =
                (random.pick(&COLORS), scale.apply(Image::parse(file).unwrap().size()));
            let full = decode(&mut Decoder::new(), file, color, scale, None).unwrap();
            let windows = [size.map(|end| 0..end), random.window(size), random.window(size)];
            for window in &windows {
                for decoder in &mut decoders {
                    let pixels = decode(decoder, file, color, scale, Some(window)).unwrap();
                    assert!(
                        pixels == crop(&full, size, window),
                        "file {index}, {color:?}, {scale:?}, {window:?}, {decoder:?}"
                    );
                }
            }
        }
    }
}

#[test]
fn each_pixel_alone_equals_the_full_decode() {
    let decoder = &mut Decoder::new();
    for name in ["420", "422", "440"] {
        let file = fixture(name, "jpg");
        let (size, full) = (Image::parse(&file).unwrap().size(), decode_rgb(&file).unwrap());
        for (index, expected) in full.chunks(3).enumerate() {
            let window = [index / size[1], index % size[1]].map(|at| at..at + 1);
            let pixel = decode(decoder, &file, Color::Rgb, Scale::Full, Some(&window)).unwrap();
            assert_eq!(pixel, expected, "{name}, {window:?}");
        }
    }
}

#[test]
fn a_request_must_fit() {
    let file = fixture("420", "jpg");
    let (image, gray) = (Image::parse(&file).unwrap(), Request::new(Color::Gray));
    assert_eq!((image.size(), image.channels()), ([37, 43], 3));
    for (request, len) in [
        (gray.clone(), 37 * 43 - 1),
        (gray.clone(), 37 * 43 + 1),
        (gray.clone().window(3..3, 0..4), 0),
        (gray.clone().window(0..38, 0..1), 38),
        (gray.clone().window(0..1, 0..23).scale(Scale::Half), 23),
    ] {
        let result = Decoder::new().decode(&image, &request, &mut vec![0; len]);
        assert!(matches!(result, Err(Error::BadRequest(_))), "{request:?}");
    }
}

#[test]
fn bookmarks_change_no_outcome_and_skip_what_is_above_the_window() {
    let (mut decoder, mut skipped) = (Decoder::new(), 0);
    for seed in 0..60 {
        let mut random = Random(seed);
        let encoding = Encoding::random(&mut random, 300);
        let mut file = encoding.file(&mut random);
        let (early, mut bookmarks) = (file.len() / 10 + 700, bytemuck::Zeroable::zeroed());
        if seed % 3 == 0 {
            let at = file.len() - 1 - random.below(file.len() / 3);
            file[at] ^= 0x55;
        }
        let mut decode = |file: &[u8], window: [std::ops::Range<usize>; 2], bookmarks: &mut _| {
            let mut pixels = vec![0; window[0].len() * window[1].len() * 3];
            let request = Request::new(Color::Rgb).window(window[0].clone(), window[1].clone());
            decoder
                .decode_again(&Image::parse(file)?, &request, bookmarks, &mut pixels)
                .map(|()| pixels)
        };
        for _ in 0..8 {
            let window = random.window(encoding.size);
            let expected = decode(&file, window.clone(), &mut bytemuck::Zeroable::zeroed());
            assert!(decode(&file, window, &mut bookmarks) == expected, "seed {seed}");
        }
        let bottom = encoding.size.map(|extent| extent - 1..extent);
        let expected = decode(&file, bottom.clone(), &mut bookmarks);
        if expected.is_ok() && file.len() > 20_000 && encoding.restart_interval == 0 {
            file[early..early + 200]
                .iter_mut()
                .filter(|byte| !matches!(byte, 0 | 0xFF))
                .for_each(|byte| *byte = 0xFE);
            assert!(decode(&file, bottom, &mut bookmarks) == expected, "seed {seed}");
            skipped += 1;
        }
    }
    assert!(skipped > 0);
}
