//! The operators of torchvision's, Albumentations' and timm's recipes. Python's tests hold them to those libraries.

use super::*;
use crate::registry::{OnGpu, SAMPLES};

pub fn uses(seed: u64) -> Vec<Use> {
    let ragged = |layout| random_batch(seed).samples(SAMPLES).layout(layout);
    let images = &ragged("HWC").shape([8..=30, 8..=40, 3..=3]).make::<u8>();
    let planes = &ragged("FCHW").shape([1..=2, 2..=2, 1..=9, 3..=9]).make::<u8>();
    let reals = &ragged("HWC").shape([3..=9, 3..=9, 3..=3]).values(0..=1).make::<f32>();
    let fixed = &ragged("HWC").shape([12..=12, 14..=14, 3..=3]).make::<u8>();
    let masks = &ragged("").shape([2..=2, 12..=12, 14..=14]).make::<i32>();
    let boxes = &ragged("").shape([2..=2, 4..=4]).values(1..=6).make::<f32>();
    let joint = JointTransform::new()
        .targets([Target::Image, Target::InstanceMasks, Target::Boxes])
        .box_format(BoxFormat::Xywh)
        .coordinates(Coordinates::Pixels)
        .quarter_turns([0, 1])
        .perspective(0.3)
        .crop([9, 16])
        .border_mode(WarpBorder::Reflect101);
    let mosaic = Mosaic::new()
        .targets([Target::Image, Target::Boxes])
        .box_format(BoxFormat::Xywh)
        .coordinates(Coordinates::Pixels)
        .size([20, 31]);
    let reflected = Crop::new().crop([25, 70]).out_of_bounds_policy(OutOfBounds::Pad);
    let jitter =
        ColorJitter::new().brightness([0.6, 1.4]).contrast([0.6, 1.4]).saturation([0.6, 1.4]);
    let close = |it: Use| it.on_gpu(OnGpu::Close);
    vec![
        Use::new(AdjustGamma::new().gamma(0.7), &[images]),
        close(Use::new(BoxBlur::new().window_size([3, 5]), &[images])),
        Use::new(ChannelShuffle::new(), &[images]),
        Use::new(Clahe::new().tiles_x(3).tiles_y(2).clip_limit(30), &[images]),
        Use::new(Clahe::new().tiles_x(2).tiles_y(4), &[planes]),
        Use::new(CoarseDropout::new().num_holes([0, 4]).fill_value([1, 2, 3]), &[images]),
        Use::new(jitter.hue([-0.1, 0.1]), &[images]),
        Use::new(reflected.clone().border_mode(WarpBorder::Reflect), &[images]),
        Use::new(reflected.border_mode(WarpBorder::Replicate), &[planes]),
        Use::new(ElasticDistortion::new().alpha(40).border_mode(WarpBorder::Reflect), &[images]),
        Use::new(GridDistortion::new().interp_type(Interp::Nearest), &[planes]),
        Use::new(HsvShift::new().hue(70).saturation(1.2).value_shift(-0.1), &[reals]),
        Use::new(joint.clone(), &[fixed, masks, boxes]),
        Use::new(joint.elastic_alpha(20), &[fixed, masks, boxes]),
        Use::new(mosaic, &[images, boxes, fixed, boxes, images, boxes, fixed, boxes]),
        Use::new(MotionBlur::new(), &[images]),
        close(Use::new(
            OpticalDistortion::new().k([0.2, 0.9]).border_mode(WarpBorder::Faded),
            &[reals],
        )),
        Use::new(OpticalDistortion::new().k(2).border_mode(WarpBorder::Wrap), &[images]),
        close(Use::new(Resize::new().size([5, 50]).trim_filter(true), &[images])),
        close(Use::new(
            Rotate::new().angle(20).border_mode(WarpBorder::Faded).fill_value(9),
            &[images],
        )),
        Use::new(Rotate::new().angle(20).border_mode(WarpBorder::Reflect101), &[images]),
        Use::new(Shapes::new().axis_names("WH"), &[planes]),
        Use::new(TimmRandAugment::new().num_ops(6).magnitude_std(2).increasing(true), &[images]),
    ]
}

#[cfg(feature = "gpu-tests")]
#[test]
fn a_batch_on_the_gpu_may_mix_fields() {
    let images = random_batch(1).samples(2).shape([9..=9, 9..=9, 3..=3]).make::<u8>();
    let sphere = Sphere::new().mask(Batch::from_scalars([false, true]).unwrap());
    let on_gpu = sphere.run(images.gpu().unwrap()).unwrap().cpu().unwrap();
    check_batch(&on_gpu, &sphere.run(&images).unwrap()).assert();
}

#[test]
fn empty_and_tiny_samples_are_no_trouble() {
    for case in uses(0).into_iter().filter(|it| it.inputs.len() == 1) {
        for shape in [[0, 0, 3], [0, 4, 3], [4, 0, 3], [4, 4, 0], [1, 1, 3], [1, 9, 1], [2, 1, 3]] {
            if let Err(error) = case.operator.run_with(&mut Generator::new(1), zeros(&shape, "HWC"))
            {
                assert_ne!(error.kind(), ErrorKind::Panic, "{shape:?}: {error}");
            }
        }
    }
}
