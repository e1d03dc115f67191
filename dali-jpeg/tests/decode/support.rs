//! Seeded files, and short ways to decode them.

use std::ops::Range;

use dali_jpeg::{Color, Decoder, Error, Image, Level, Request, Scale};
use jpeg_encoder::{ColorType, Encoder, SamplingFactor};

pub const SCALES: [Scale; 4] = [Scale::Full, Scale::Half, Scale::Quarter, Scale::Eighth];
pub const COLORS: [Color; 3] = [Color::Rgb, Color::Bgr, Color::Gray];
/// `None` is a grey file.
pub const SAMPLINGS: [Option<SamplingFactor>; 5] = [
    None,
    Some(SamplingFactor::R_4_4_4),
    Some(SamplingFactor::R_4_2_2),
    Some(SamplingFactor::R_4_4_0),
    Some(SamplingFactor::R_4_2_0),
];
pub const FIXTURES: [&str; 9] =
    ["444", "422", "420", "440", "411", "420-narrow", "420-wide-steps", "gray", "rgb"];

pub fn fixture(name: &str, extension: &str) -> Vec<u8> {
    let path = format!("{}/tests/fixtures/{name}.{extension}", env!("CARGO_MANIFEST_DIR"));
    std::fs::read(path).unwrap()
}

/// A decoder for each instruction set of this machine.
pub fn decoders() -> Vec<Decoder> {
    #[cfg(target_arch = "x86_64")]
    let levels =
        [Level::new().as_avx2().map(Level::Avx2), Level::new().as_avx512().map(Level::Avx512)];
    #[cfg(not(target_arch = "x86_64"))]
    let levels: [Option<Level>; 0] = [];
    levels.into_iter().flatten().chain([Level::baseline()]).map(Decoder::with_level).collect()
}

/// A linear congruential generator.
pub struct Random(pub u64);

impl Random {
    pub fn below(&mut self, limit: usize) -> usize {
        self.0 = self.0.wrapping_mul(6364136223846793005).wrapping_add(1442695040888963407);
        (self.0 >> 33) as usize % limit
    }

    pub fn pick<T: Copy>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())]
    }

    pub fn window(&mut self, size: [usize; 2]) -> [Range<usize>; 2] {
        size.map(|length| {
            let start = self.below(length);
            start..start + 1 + self.below(length - start)
        })
    }
}

/// RGB pixels in bands that are smooth, noisy and flat, so that the bits in a block vary widely.
pub fn picture(random: &mut Random, [height, width]: [usize; 2]) -> Vec<u8> {
    let mut pixels = Vec::new();
    for y in 0..height {
        for x in 0..width {
            let wave = |channel: usize| ((x + 2 * y + 90 * channel) as f32 / 40.0).sin();
            let noise = random.below([8, 100, 1][y / 48 % 3]) as f32;
            let strength = if y / 48 % 3 == 2 { 0.0 } else { 70.0 };
            pixels.extend([0, 1, 2].map(|c| (80.0 + strength * wave(c) + noise) as u8));
        }
    }
    pixels
}

#[derive(Clone, Copy, Debug)]
pub struct Encoding {
    pub size: [usize; 2],
    pub sampling: Option<SamplingFactor>,
    pub quality: u8,
    pub restart_interval: u16,
    /// The encoder then writes a scan for each component, and fails on restart intervals.
    pub optimized: bool,
    pub progressive: bool,
}

impl Encoding {
    pub fn new(size: [usize; 2], sampling: Option<SamplingFactor>) -> Self {
        Self {
            size,
            sampling,
            quality: 95,
            restart_interval: 0,
            optimized: false,
            progressive: false,
        }
    }

    pub fn random(random: &mut Random, max_side: usize) -> Self {
        let size = [(); 2].map(|()| 1 + random.below(max_side));
        let sampling = random.pick(&SAMPLINGS);
        let restart_interval = random.pick(&[0, 0, 1, 3, 50]);
        Self {
            quality: random.pick(&[20, 75, 95, 100]),
            restart_interval,
            optimized: sampling.is_none() && restart_interval == 0 && random.below(2) == 0,
            ..Self::new(size, sampling)
        }
    }

    /// A grey file has the green channel.
    pub fn encode(self, rgb: &[u8]) -> Vec<u8> {
        let mut file = Vec::new();
        let mut encoder = Encoder::new(&mut file, self.quality);
        encoder.set_sampling_factor(self.sampling.unwrap_or(SamplingFactor::R_4_4_4));
        encoder.set_restart_interval(self.restart_interval);
        encoder.set_optimized_huffman_tables(self.optimized);
        encoder.set_progressive(self.progressive);
        let [height, width] = self.size.map(|length| length as u16);
        let green: Vec<u8> = rgb.iter().copied().skip(1).step_by(3).collect();
        match self.sampling {
            Some(_) => encoder.encode(rgb, width, height, ColorType::Rgb).unwrap(),
            None => encoder.encode(&green, width, height, ColorType::Luma).unwrap(),
        }
        file
    }

    pub fn file(self, random: &mut Random) -> Vec<u8> {
        self.encode(&picture(random, self.size))
    }
}

pub fn decode(
    decoder: &mut Decoder,
    file: &[u8],
    color: Color,
    scale: Scale,
    window: Option<&[Range<usize>; 2]>,
) -> Result<Vec<u8>, Error> {
    let image = Image::parse(file)?;
    let (mut request, mut size) = (Request::new(color).scale(scale), scale.apply(image.size()));
    if let Some([rows, columns]) = window.cloned() {
        size = [rows.len(), columns.len()];
        request = request.window(rows, columns);
    }
    let mut pixels = vec![0xA5; size[0] * size[1] * color.channels()];
    decoder.decode(&image, &request, &mut pixels)?;
    Ok(pixels)
}

pub fn decode_rgb(file: &[u8]) -> Result<Vec<u8>, Error> {
    decode(&mut Decoder::new(), file, Color::Rgb, Scale::Full, None)
}

pub fn crop(pixels: &[u8], size: [usize; 2], [rows, columns]: &[Range<usize>; 2]) -> Vec<u8> {
    let channels = pixels.len() / (size[0] * size[1]);
    let rows = pixels.chunks(size[1] * channels).take(rows.end).skip(rows.start);
    rows.flat_map(|row| &row[columns.start * channels..columns.end * channels]).copied().collect()
}

/// Where a marker first is.
pub fn marker(file: &[u8], code: u8) -> Option<usize> {
    file.windows(2).position(|pair| pair == [0xFF, code])
}

/// The bytes of the first segment with this marker.
pub fn segment(file: &[u8], code: u8) -> Option<Range<usize>> {
    let start = marker(file, code)?;
    Some(start..start + 2 + usize::from(u16::from_be_bytes([file[start + 2], file[start + 3]])))
}
