//! Tiny data sets in the layouts that the recipes read: discs, balls and tones.

use std::fs;
use std::io::Result;
use std::path::Path;

pub const SAMPLES: usize = 8;

pub fn write(root: &Path) -> Result<()> {
    let save = |name: String, header: &[u8], body: &[u8]| {
        let path = root.join(name);
        fs::create_dir_all(path.parent().unwrap_or(root))?;
        fs::write(path, [header, body].concat())
    };
    let (mut images, mut objects) = (Vec::new(), Vec::new());
    for id in 0..SAMPLES {
        let (height, width, radius, class) = (48, 40 + 4 * id, 8 + id, 1 + id % 2);
        let [z, y, x] = [16, 20, 16 + 3 * id];
        let class_at = |at: usize, slice: usize| {
            let offsets = [slice.abs_diff(z), (at / width).abs_diff(y), (at % width).abs_diff(x)];
            let is_inside = offsets.iter().map(|by| by * by).sum::<usize>() < radius * radius;
            if is_inside { class as u8 } else { 0 }
        };
        let slice = |slice| (0..height * width).map(move |at| class_at(at, slice));

        let mask: Vec<u8> = slice(z).collect();
        let color =
            |(at, &class): (usize, &u8)| [120 * class, (at / width * 5) as u8, 30 * id as u8];
        let pixels: Vec<u8> = mask.iter().enumerate().flat_map(color).collect();
        let header = |kind: &str| format!("{kind} {width} {height} 255\n").into_bytes();
        for folder in [&format!("train/{class}"), "coco/train2017", "segmentation/images"] {
            save(format!("{folder}/{id}.ppm"), &header("P6"), &pixels)?;
        }
        save(format!("segmentation/masks/{id}.pgm"), &header("P5"), &mask)?;

        images.push(format!(
            r#"{{"id": {id}, "file_name": "{id}.ppm", "height": {height}, "width": {width}}}"#
        ));
        let bounds = [x - radius, y - radius, 2 * radius, 2 * radius];
        objects.push(format!(
            r#"{{"id": {id}, "image_id": {id}, "category_id": {class}, "bbox": {bounds:?}}}"#
        ));

        let mask: Vec<u8> = (0..2 * z).flat_map(slice).collect();
        let scan: Vec<u8> = mask.iter().map(|class| 50 + 100 * class).collect();
        let header = npy_header([2 * z, height, width]);
        save(format!("volumes/images/{id}.npy"), &header, &scan)?;
        save(format!("volumes/masks/{id}.npy"), &header, &mask)?;

        let frames = 8000 + 1000 * id as u32;
        let level = |at: u32| 9000.0 * (at as f32 * at as f32 * 1e-5 * class as f32).sin();
        let chirp: Vec<u8> = (0..frames).flat_map(|at| (level(at) as i16).to_le_bytes()).collect();
        save(format!("speech/{class}/{id}.wav"), &wav_header(frames), &chirp)?;
    }
    let annotations = format!(
        r#"{{"images": [{}], "annotations": [{}], "categories": [{{"id": 1}}, {{"id": 2}}]}}"#,
        images.join(", "),
        objects.join(", ")
    );
    save("coco/annotations/instances_train2017.json".into(), &[], annotations.as_bytes())
}

/// For one channel of bytes.
fn npy_header([depth, height, width]: [usize; 3]) -> Vec<u8> {
    let text = format!(
        "{{'descr': '|u1', 'fortran_order': False, 'shape': (1, {depth}, {height}, {width})}}\n"
    );
    [b"\x93NUMPY\x01\x00", &(text.len() as u16).to_le_bytes()[..], text.as_bytes()].concat()
}

/// For one channel of 16 bits.
fn wav_header(frames: u32) -> Vec<u8> {
    const RATE: u32 = 22_050;
    let mut header = Vec::new();
    for (name, numbers) in [
        (&b"RIFF"[..], &[36 + 2 * frames][..]),
        (b"WAVEfmt ", &[16, 0x0001_0001, RATE, 2 * RATE, 0x0010_0002]),
        (b"data", &[2 * frames]),
    ] {
        header.extend(name);
        header.extend(numbers.iter().flat_map(|number| number.to_le_bytes()));
    }
    header
}
