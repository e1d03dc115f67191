//! A small data set of drawn landscapes, for a demo with no folder.

use std::path::Path;

use dali_ops::prelude::*;
use jpeg_encoder::{ColorType, Encoder};

type Color = [f32; 3];

/// Each class's name, the colours of its sky at the top and at the horizon, and that of its hills.
const CLASSES: [(&str, [Color; 3]); 3] = [
    ("dawn", [[70.0, 60.0, 140.0], [255.0, 170.0, 110.0], [90.0, 50.0, 70.0]]),
    ("day", [[40.0, 120.0, 230.0], [200.0, 230.0, 255.0], [50.0, 140.0, 50.0]]),
    ("night", [[5.0, 5.0, 35.0], [40.0, 70.0, 120.0], [15.0, 35.0, 45.0]]),
];
const PICTURES_PER_CLASS: usize = 8;
const SIZES: [(u16, u16); 3] = [(500, 375), (375, 500), (500, 333)];

pub fn draw_data_set(root: &Path) -> Result<()> {
    let mut generator = Generator::new(0);
    for (class, palette) in CLASSES {
        let folder = root.join(class);
        std::fs::create_dir(&folder).map_err(|error| Error::io("create", &folder, error))?;
        for (index, &(width, height)) in SIZES.iter().cycle().take(PICTURES_PER_CLASS).enumerate() {
            let shape = [usize::from(height), usize::from(width)];
            let layout = Uniform::new().range([0, 1]).generate(&mut generator, 5)?.to_scalars()?;
            let grain = Uniform::new().range([-9, 9]).shape(shape).generate(&mut generator, 1)?;
            let pixel = |(at, grain): (usize, &f32)| {
                let x = (at % shape[1]) as f32 / f32::from(width);
                let y = (at / shape[1]) as f32 / f32::from(height);
                landscape(&palette, &layout, f32::from(width) / f32::from(height), x, y)
                    .map(|value| (value + grain) as u8)
            };
            let pixels: Vec<u8> = grain[0].as_slice()?.iter().enumerate().flat_map(pixel).collect();
            let path = folder.join(format!("{index}.jpg"));
            let saved = Encoder::new_file(&path, 90)
                .and_then(|encoder| encoder.encode(&pixels, width, height, ColorType::Rgb));
            saved.map_err(|error| Error::io("write", &path, std::io::Error::other(error)))?;
        }
    }
    Ok(())
}

/// The colour at `(x, y)`, both from 0 to 1. `layout` places the sun and three ridges.
fn landscape(
    [zenith, horizon, hills]: &[Color; 3],
    layout: &[f32],
    aspect: f32,
    x: f32,
    y: f32,
) -> Color {
    for ridge in (0..3).rev() {
        let (nearness, phase) = (ridge as f32, 20.0 * layout[2 + ridge]);
        let crest = 0.5
            + 0.15 * nearness
            + 0.06 * (7.0 * x + phase).sin()
            + 0.02 * (23.0 * x + 3.0 * phase).sin();
        if y > crest {
            return blend(*horizon, *hills, 0.5 + 0.25 * nearness);
        }
    }
    let from_sun = ((x - 0.1 - 0.8 * layout[0]) * aspect).hypot(y - 0.1 - 0.3 * layout[1]);
    blend(
        blend(*zenith, *horizon, (1.6 * y).min(1.0)),
        [255.0, 245.0, 200.0],
        (0.07 / from_sun).min(1.0).powi(4),
    )
}

fn blend(from: Color, to: Color, share: f32) -> Color {
    [0, 1, 2].map(|channel| from[channel] + (to[channel] - from[channel]) * share)
}
