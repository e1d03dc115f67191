#[cfg(feature = "gpu-tests")]
mod gpu;
mod morphology;
mod neighborhoods;
mod pixels;
mod statistics;

use super::*;
use crate::registry::{OnGpu, SAMPLES};

const SPACES: [(ColorSpace, &str); 4] = [
    (ColorSpace::Rgb, "rgb"),
    (ColorSpace::Bgr, "bgr"),
    (ColorSpace::Gray, "gray"),
    (ColorSpace::YCbCr, "ycbcr"),
];

const BORDERS: [(FilterBorder, &str); 5] = [
    (FilterBorder::Reflect101, "reflect_101"),
    (FilterBorder::Reflect1001, "reflect_1001"),
    (FilterBorder::Wrap, "wrap"),
    (FilterBorder::Clamp, "clamp"),
    (FilterBorder::Constant, "constant"),
];

/// Images whose lengths leave every kind of remainder. Integers are from 0 to 255.
fn pictures(seed: u64, channels: usize, dtype: DType) -> Batch {
    let highest = if dtype.is_float() { 1 } else { 255 };
    random_batch(seed)
        .samples(3)
        .shape([1..=30, 1..=70, channels..=channels])
        .layout("HWC")
        .values(0..=highest)
        .make_as(dtype)
}

fn conversion(from: ColorSpace, to: ColorSpace) -> ColorSpaceConversion {
    ColorSpaceConversion::new().image_type(from).output_type(to)
}

pub fn uses(seed: u64) -> Vec<Use> {
    let batch = || random_batch(seed).samples(SAMPLES);
    let images = &batch().shape([1..=12, 1..=14, 3..=3]).layout("HWC").make::<u8>();
    let clips = &batch().shape([1..=2, 1..=6, 1..=7, 3..=3]).layout("FHWC").make::<f32>();
    let weights = &batch().shape([1..=3, 1..=4]).values(-0.3..=0.5).make::<f32>();
    vec![
        Use::new(AutoContrast::new(), &[images]),
        Use::new(Brightness::new().brightness(1.3).brightness_shift(-0.1), &[images]),
        Use::new(BrightnessContrast::new().brightness(0.8).contrast(1.4), &[clips]),
        Use::new(conversion(ColorSpace::Bgr, ColorSpace::Gray), &[images]),
        Use::new(ColorTwist::new().hue(40).saturation(1.5).contrast(0.7), &[clips]),
        Use::new(Contrast::new().contrast(1.7).contrast_center(90), &[images]),
        Use::new(Equalize::new(), &[images]),
        Use::new(Filter::new().border(FilterBorder::Wrap), &[images, weights]),
        Use::new(Hsv::new().hue(-100).value(1.2), &[images]),
        Use::new(Hue::new().hue(10), &[images]),
        Use::new(Invert::new(), &[images]),
        Use::new(LookupTable::new().keys([3, 200]).values([0.5, -7.0]).default_value(2), &[images]),
        Use::new(MedianBlur::new().window_size([1, 3]), &[images]),
        Use::new(Normalize::new().axes([0, 1]).ddof(1), &[images]).on_gpu(OnGpu::Close),
        Use::new(Normalize::new().batch(true).shift(3), &[images]).on_gpu(OnGpu::Close),
        Use::new(Posterize::new().bits(3), &[images]),
        Use::new(Saturation::new().saturation(40), &[images]),
        Use::new(Sharpness::new().factor(1.8), &[images]),
        Use::new(Solarize::new().threshold(0.3), &[clips]),
    ]
}
