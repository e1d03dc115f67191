//! Truncated and damaged data.

use dali_jpeg::{Color, Decoder, Error, Image, Scale};
use jpeg_encoder::SamplingFactor;

use crate::support::*;

const CORNER: [std::ops::Range<usize>; 2] = [0..1, 0..1];

fn decode_corner(file: &[u8]) -> Result<Vec<u8>, Error> {
    decode(&mut Decoder::new(), file, Color::Rgb, Scale::Full, Some(&CORNER))
}

#[test]
fn every_cut_is_truncation_whatever_the_window() {
    let (random, decoder) = (&mut Random(1), &mut Decoder::new());
    let mut files = FIXTURES.map(|name| fixture(name, "jpg")).to_vec();
    files.extend((0..8).map(|_| Encoding::random(random, 50).file(random)));
    for (index, file) in files.iter().enumerate() {
        let size = Image::parse(file).unwrap().size();
        for len in 0..file.len() - 2 {
            for window in [CORNER, random.window(size)] {
                let color = random.pick(&COLORS);
                let result = decode(decoder, &file[..len], color, Scale::Full, Some(&window));
                assert_eq!(result, Err(Error::Truncated), "file {index} cut at {len}, {window:?}");
            }
        }
    }
}

#[test]
fn a_file_that_lacks_only_its_end_marker_decodes() {
    let (random, decoder) = (&mut Random(2), &mut Decoder::new());
    for _ in 0..40 {
        let encoding = Encoding::random(random, 200);
        let (file, window) = (encoding.file(random), random.window(encoding.size));
        let expected = crop(&decode_rgb(&file).unwrap(), encoding.size, &window);
        for missing in [1, 2] {
            let cut = &file[..file.len() - missing];
            let pixels = decode(decoder, cut, Color::Rgb, Scale::Full, Some(&window)).unwrap();
            assert!(pixels == expected, "{encoding:?}, {window:?}");
        }
    }
}

#[test]
fn with_an_end_marker_damage_shows_when_the_window_reaches_it() {
    let file = Encoding::new([200, 200], Some(SamplingFactor::R_4_4_4)).file(&mut Random(3));
    let (head, tail) = file.split_at(file.len() / 2);
    // No word is all ones.
    let invalid = [head, &[0xFF, 0].repeat(8), tail].concat();
    assert!(matches!(decode_rgb(&invalid), Err(Error::Damaged(_))));
    let short = [head, &[0xFF, 0xD9]].concat();
    assert_eq!(decode_rgb(&short), Err(Error::Truncated));
    for bad in [invalid, short] {
        assert_eq!(decode_corner(&bad), decode_corner(&file));
    }
}

#[test]
fn stray_and_misplaced_markers_are_damage_whatever_the_window() {
    let encoding = Encoding { restart_interval: 5, ..Encoding::new([80, 80], None) };
    let file = encoding.file(&mut Random(4));
    let at = marker(&file, 0xD5).unwrap();
    for replacement in [&[0xFF, 0xD6][..], &[], &[0xFF, 0xC4]] {
        let bad = [&file[..at], replacement, &file[at + 2..]].concat();
        assert!(matches!(decode_corner(&bad), Err(Error::Damaged(_))), "{replacement:?}");
    }
}

#[test]
fn restart_markers_let_a_window_jump_over_damage() {
    let encoding = Encoding { restart_interval: 10, ..Encoding::new([80, 80], None) };
    let file = encoding.file(&mut Random(5));
    let at = marker(&file, 0xD1).unwrap() + 2;
    let bad = [&file[..at], &[0xFF, 0].repeat(4), &file[at..]].concat();
    assert!(matches!(decode_rgb(&bad), Err(Error::Damaged(_))));
    let window = [24..80, 0..80];
    let pixels = decode(&mut Decoder::new(), &bad, Color::Rgb, Scale::Full, Some(&window));
    assert!(pixels.unwrap() == crop(&decode_rgb(&file).unwrap(), encoding.size, &window));
}

#[test]
fn a_huge_size_with_little_data_is_truncation() {
    let mut file = fixture("420", "jpg");
    let frame = marker(&file, 0xC0).unwrap();
    file[frame + 5..frame + 9].fill(0xFF);
    let last = [65534..65535, 65534..65535];
    let result = decode(&mut Decoder::new(), &file, Color::Rgb, Scale::Full, Some(&last));
    assert_eq!(result, Err(Error::Truncated));
}

fn mutate(random: &mut Random, file: &mut Vec<u8>) {
    let reach = random.pick(&[file.len(), file.len().min(700)]);
    let at = random.below(reach);
    let span = at..(at + random.below(30)).min(file.len() - 1);
    match random.below(5) {
        0 | 1 => file[at] ^= 1 << random.below(8),
        2 => file[at] = random.pick(&[0, 1, 0x11, 0x22, 0x7F, 0xFF]),
        3 => file[span].fill(random.below(256) as u8),
        _ => drop(file.drain(span)),
    }
}

#[test]
fn mutated_files_give_one_outcome_and_never_panic() {
    let (random, mut decoders) = (&mut Random(6), decoders());
    let mut files = FIXTURES.map(|name| fixture(name, "jpg")).to_vec();
    files.extend((0..12).map(|_| Encoding::random(random, 120).file(random)));
    let (mut decoded, mut refused) = (0, 0);
    for round in 0..4000 {
        let mut file = files[round % files.len()].clone();
        (0..=random.below(3)).for_each(|_| mutate(random, &mut file));
        let Ok(image) = Image::parse(&file) else { continue };
        let (color, scale) = (random.pick(&COLORS), random.pick(&SCALES));
        let window = random.window(scale.apply(image.size()).map(|length| length.min(200)));
        let results: Vec<_> =
            decoders.iter_mut().map(|d| decode(d, &file, color, scale, Some(&window))).collect();
        assert!(results.iter().all(|result| *result == results[0]), "round {round}");
        *(if results[0].is_ok() { &mut decoded } else { &mut refused }) += 1;
    }
    assert!(decoded > 500 && refused > 500, "{decoded} decoded, {refused} refused");
}
