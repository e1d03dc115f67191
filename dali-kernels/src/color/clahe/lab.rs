//! Between sRGB and the planes of CIE L*a*b*, in OpenCV's bytes.

use std::sync::LazyLock;

const CHUNK: usize = 256;
/// The steps of linear light that have an entry in [`Tables::encoded`].
const STEPS: usize = 1 << 14;
/// OpenCV counts linear light in whole steps up to this, and the equalisation would widen any other rounding.
const WHITE: f32 = 2040.0;
/// Where the cube root turns into a line.
const KNEE: f32 = 6.0 / 29.0;

/// sRGB's curve, both ways.
#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
pub(super) struct Tables {
    linear: [f32; 256],
    encoded: [[u8; 256]; 64],
}

pub(super) static TABLES: LazyLock<Tables> = LazyLock::new(|| {
    let decode = |level: f64| match level <= 0.04045 {
        true => level / 12.92,
        false => libm::pow((level + 0.055) / 1.055, 2.4),
    };
    let encode = |light: f64| match light <= 0.0031308 {
        true => light * 12.92,
        false => 1.055 * libm::pow(light, 1.0 / 2.4) - 0.055,
    };
    let step = |step: usize| (255.0 * encode(step as f64 / (STEPS - 1) as f64)).round() as u8;
    Tables {
        linear: std::array::from_fn(|level| {
            (f64::from(WHITE) * decode(level as f64 / 255.0)).round() as f32
        }),
        encoded: std::array::from_fn(|high| std::array::from_fn(|low| step(256 * high + low))),
    }
});

/// The nearest whole number from 0 to `high`, in the low bits.
#[inline(always)]
pub(super) fn rounded(value: f32, high: f32) -> u32 {
    // Unlike `clamp`, each of these is one instruction.
    let value = if value > 0.0 { value } else { 0.0 };
    (if value < high { value } else { high } + 8_388_608.0).to_bits()
}

/// `weighted` is a sum of steps with weights in 4096ths, as OpenCV has them.
#[inline(always)]
fn compress(weighted: f32) -> f32 {
    let light = (weighted * (1.0 / 4096.0) + 0.5).floor() * (1.0 / WHITE);
    // Newton's steps towards the inverse cube root need no division.
    let mut root = f32::from_bits(0x54A2_1D2A - light.to_bits() / 3);
    for _ in 0..3 {
        root *= 4.0 / 3.0 - light * (1.0 / 3.0) * root * (root * root);
    }
    let root =
        if light > KNEE * KNEE * KNEE { light * (root * root) } else { light * 7.787 + 4.0 / 29.0 };
    // OpenCV keeps 15 bits. One root is so little under a tie that `f32` would round it up.
    (root * 32768.0 + 0.495).floor() * (1.0 / 32768.0)
}

#[inline(always)]
fn expand(root: f32) -> f32 {
    if root > KNEE { root * root * root } else { (root - 4.0 / 29.0) * (1.0 / 7.787) }
}

#[inline(always)]
pub(super) fn from_rgb(pixels: &[u8], [l, a, b]: [&mut [u8]; 3]) {
    let (linear, mut light) = (&TABLES.linear, [[0.0; CHUNK]; 3]);
    for (place, pixels) in pixels.as_chunks::<3>().0.chunks(CHUNK).enumerate() {
        for (at, pixel) in pixels.iter().enumerate().take(CHUNK) {
            (0..3).for_each(|channel| light[channel][at] = linear[usize::from(pixel[channel])]);
        }
        let mut lab = [[0; CHUNK]; 3];
        for at in 0..CHUNK {
            let (r, g, b) = (light[0][at], light[1][at], light[2][at]);
            let x = compress(1777.0 * r + 1541.0 * g + 778.0 * b);
            let y = compress(871.0 * r + 2929.0 * g + 296.0 * b);
            let z = compress(73.0 * r + 448.0 * g + 3575.0 * b);
            // OpenCV rounds 116 * 2.55 up, in this direction only.
            lab[0][at] = rounded(296.0 * y - 40.8, 255.0) as u8;
            lab[1][at] = rounded(500.0 * (x - y) + 128.0, 255.0) as u8;
            lab[2][at] = rounded(200.0 * (y - z) + 128.0, 255.0) as u8;
        }
        for (to, from) in [&mut *l, a, b].into_iter().zip(&lab) {
            to[place * CHUNK..][..pixels.len()].copy_from_slice(&from[..pixels.len()]);
        }
    }
}

#[inline(always)]
pub(super) fn to_rgb(planes: [&[u8]; 3], pixels: &mut [u8]) {
    let (encoded, last) = (TABLES.encoded.as_flattened(), (STEPS - 1) as f32);
    let (mut lab, mut steps) = ([[0; CHUNK]; 3], [[0; CHUNK]; 3]);
    for (place, pixels) in pixels.as_chunks_mut::<3>().0.chunks_mut(CHUNK).enumerate() {
        for (to, from) in lab.iter_mut().zip(planes) {
            to[..pixels.len()].copy_from_slice(&from[place * CHUNK..][..pixels.len()]);
        }
        for at in 0..CHUNK {
            let root = (f32::from(lab[0][at]) + 40.8) * (1.0 / 295.8);
            let x = expand(root + (f32::from(lab[1][at]) - 128.0) * 0.002) * last;
            let z = expand(root - (f32::from(lab[2][at]) - 128.0) * 0.005) * last;
            let y = expand(root) * last;
            steps[0][at] = rounded(3.079933 * x - 1.53715 * y - 0.542782 * z, last);
            steps[1][at] = rounded(1.875991 * y - 0.921235 * x + 0.045244 * z, last);
            steps[2][at] = rounded(0.052891 * x - 0.204043 * y + 1.151152 * z, last);
        }
        for (at, pixel) in pixels.iter_mut().enumerate().take(CHUNK) {
            (0..3)
                .for_each(|channel| pixel[channel] = encoded[steps[channel][at] as usize % STEPS]);
        }
    }
}
