#[cfg(feature = "gpu-tests")]
mod gpu;
mod points;
pub mod remaps;
mod turns;
mod warps;
mod windows;

use super::*;
use crate::registry::{OnGpu, SAMPLES};

pub fn uses(seed: u64) -> Vec<Use> {
    let ragged = |layout| random_batch(seed).samples(SAMPLES).layout(layout);
    let images = &ragged("HWC").shape([8..=20, 8..=20, 3..=3]).make::<u8>();
    let volumes = &ragged("DHWC").shape([2..=4, 2..=6, 2..=6, 2..=2]).make::<f32>();
    let perspective =
        WarpPerspective::new().matrix([1.1, 0.2, -3.0, 0.1, 0.9, 2.0, 0.01, -0.01, 1.0]);
    let points = &ragged("").shape([0..=9, 2..=2]).make::<f32>();
    let maps = &ragged("").shape([2..=2, 3..=3]).make::<f32>();
    let mosaic = MultiPaste::new().in_ids([3, 0]).shapes([8, 8, 5, 6]).out_anchors([0, 1, 4, 4]);
    let padded = Crop::new().crop([12, 15]).out_of_bounds_policy(OutOfBounds::Pad);
    let holes = Erase::new().anchor([1, 2, 5, 3]).shape([6, 3, 4, 30]).fill_value([1, 2, 3]);
    vec![
        Use::new(CombineTransforms::new(), &[maps, maps]),
        Use::new(CoordFlip::new().flip_y(true).center_y(3), &[points]),
        Use::new(CoordTransform::new().M([1, 2, 3, 4, 0, 6]).T(0.5), &[points]),
        Use::new(padded.fill_values([-1, 0, 1]).dtype(DType::F16), &[images]),
        Use::new(CropTransform::new().from_end([3, 4]), &[maps]),
        Use::new(holes, &[images]),
        Use::new(Flip::new().depthwise(true), &[volumes]),
        Use::new(GridMask::new().tile(5).angle(0.4).shift_x(1), &[images]),
        Use::new(mosaic.output_size([10, 11]), &[images]),
        Use::new(Pad::new().align(2).fill_value(1), &[volumes]),
        Use::new(Paste::new().ratio(1.5).fill_value([1, 2, 3]), &[images]),
        Use::new(ResizeCropMirror::new().resize_shorter(9).crop([7, 8]).mirror(1), &[images])
            .on_gpu(OnGpu::Close),
        Use::new(RotationTransform::new().angle(20).center([1, 2]), &[]),
        Use::new(ScaleTransform::new().scale(2), &[maps]),
        Use::new(ShearTransform::new().angles([10, 20]).reverse_order(true), &[maps]),
        Use::new(Slice::new().rel_start([0.2, 0.1]).rel_end([0.9, 1.0]), &[images]),
        Use::new(TranslationTransform::new().offset([1, 2, 3]), &[]),
        Use::new(Rotate::new().angle(33).fill_value([1, 2, 3]), &[images]),
        Use::new(Rotate::new().angle(-70).axis([1, 2, 3]), &[volumes]),
        Use::new(
            WarpAffine::new().matrix([0.9, 0.2, 1.0, -0.1, 1.2, 0.0]).interp_type(Interp::Nearest),
            &[images],
        ),
        Use::new(
            perspective.interp_type(Interp::Cubic).border_mode(WarpBorder::Reflect),
            &[images],
        ),
    ]
}
