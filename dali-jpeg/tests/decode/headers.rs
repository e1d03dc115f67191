//! Which files are accepted.

use dali_jpeg::{Error, Image};
use jpeg_encoder::SamplingFactor;

use crate::support::*;

fn encoding() -> Encoding {
    Encoding::new([40, 50], Some(SamplingFactor::R_4_2_0))
}

#[test]
fn other_kinds_are_unsupported_from_the_header() {
    let random = &mut Random(1);
    let mut files = vec![
        Encoding { progressive: true, ..encoding() }.file(random),
        Encoding { optimized: true, ..encoding() }.file(random),
    ];
    let plain = encoding().file(random);
    let frame = marker(&plain, 0xC0).unwrap();
    // Lossless, arithmetic, 12 bits, a late height, 2 components, and two odd samplings.
    for (offset, byte) in [(1, 0xC3), (1, 0xC9), (4, 12), (6, 0), (9, 2), (11, 0x31), (14, 0x41)] {
        let mut file = plain.clone();
        file[frame + offset] = byte;
        files.push(file);
    }
    for (index, file) in files.iter().enumerate() {
        let header = &file[..segment(file, 0xDA).unwrap().end];
        assert!(matches!(Image::parse(header), Err(Error::Unsupported(_))), "file {index}");
    }
}

#[test]
fn missing_huffman_tables_are_the_standard_ones() {
    let file = Encoding { quality: 100, size: [100, 100], ..encoding() }.file(&mut Random(2));
    let mut bare = file.clone();
    while let Some(tables) = segment(&bare, 0xC4) {
        bare.drain(tables);
    }
    assert!(bare.len() < file.len() - 400);
    assert!(decode_rgb(&bare).unwrap() == decode_rgb(&file).unwrap());
}

#[test]
fn harmless_extra_bytes_change_nothing() {
    let file = Encoding { restart_interval: 2, ..encoding() }.file(&mut Random(3));
    let expected = decode_rgb(&file).unwrap();
    let insertions: [(usize, &[u8]); 6] = [
        (marker(&file, 0xDB).unwrap(), &[1, 2, 0xFF, 0, 3]),
        (marker(&file, 0xDA).unwrap(), &[0xFF, 0xFF]),
        (marker(&file, 0xD1).unwrap(), &[0, 0, 0xFF]),
        (file.len() - 2, &[0, 0, 0]),
        (file.len() - 2, &[0xFF, 0xFE, 0, 3, b'!']),
        (file.len(), &[0xFF, 0xD8, 9]),
    ];
    for (at, extra) in insertions {
        let padded = [&file[..at], extra, &file[at..]].concat();
        assert!(decode_rgb(&padded).unwrap() == expected, "{extra:?} at {at}");
    }
}

#[test]
fn broken_headers_are_damage() {
    let file = encoding().file(&mut Random(4));
    // No start, no width, no sampling factor, an undefined table, and three words of one bit.
    for (code, offset, byte) in
        [(0xD8, 1, 0), (0xC0, 8, 0), (0xC0, 11, 0), (0xC0, 12, 3), (0xC4, 5, 3)]
    {
        let mut broken = file.clone();
        broken[marker(&file, code).unwrap() + offset] = byte;
        assert!(matches!(Image::parse(&broken), Err(Error::Damaged(_))), "{code:X} + {offset}");
    }
}
