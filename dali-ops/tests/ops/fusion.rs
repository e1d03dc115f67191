//! Fused operators give the bits and the errors of unfused ones.

use dali_ops::PipelineBuilder;

use super::*;

fn chain(input: &Batch, wire: impl Fn(Node) -> Node) -> PipelineBuilder<Node> {
    let graph = Graph::new();
    let source = graph.source(ExternalSource::from_batches([input.clone()]));
    graph.pipeline(wire(source)).batch_size(input.len()).threads(2).poison_buffers(true)
}

/// The result, which must be the same without fusion.
#[track_caller]
pub fn fused(input: &Batch, wire: impl Fn(Node) -> Node) -> Result<Batch> {
    assert!(chain(input, &wire).explain().unwrap().contains("fused into"));
    assert!(!chain(input, &wire).optimize(false).explain().unwrap().contains("fused"));
    let [fused, plain] = [true, false]
        .map(|optimize| Ok(chain(input, &wire).optimize(optimize).build()?.run()?.unwrap()));
    let text = |result: &Result<Batch>| result.as_ref().err().map(Error::to_string);
    assert_eq!(text(&fused), text(&plain));
    assert!(fused.as_ref().ok() == plain.as_ref().ok());
    fused
}

#[test]
fn crops_reach_through_resizes_into_the_decoder() {
    let files: Vec<Tensor> =
        decoders::good_files().iter().map(|(name, _)| file(name)[0].clone()).collect();
    let (files, mut results) = (Batch::new(files).unwrap(), 0);
    for mut case in cases(150) {
        let color = case.pick(&[
            ColorSpace::Rgb,
            ColorSpace::Rgb,
            ColorSpace::Bgr,
            ColorSpace::Gray,
            ColorSpace::YCbCr,
        ]);
        let filter =
            case.pick(&[Interp::Linear, Interp::Linear, Interp::Lanczos3, Interp::Nearest]);
        let resize = Resize::new()
            .size([case.pick(&[5, 20, -37, 90]), case.pick(&[7, -30, 100])])
            .interp_type(filter);
        let resize = if case.pick(&[0, 1, 2, 3]) == 0 { resize.dtype(DType::F32) } else { resize };
        let [x, y] = [(); 2].map(|()| case.random.random_range(0.0..=1.0f32));
        let normalize = CropMirrorNormalize::new()
            .crop([case.pick(&[0, 1, 5, 19]), case.pick(&[0, 3, 7, 24])])
            .crop_pos_x(x)
            .crop_pos_y(y)
            .mirror(case.flip())
            .mean(100)
            .std(3)
            .pad_output(case.flip())
            .out_of_bounds_policy(case.pick(&[
                OutOfBounds::Pad,
                OutOfBounds::TrimToShape,
                OutOfBounds::Error,
            ]))
            .output_layout(case.pick(&["CHW", "CHW", "HWC", "WCH"]))
            .dtype(case.pick(&[DType::F32, DType::F16, DType::I8]));
        let (reduce_to, shape) = (case.pick(&[3, 1000]), case.pick(&[0, 1, 2, 3, 4]));
        let result = fused(&files, |files| {
            let image = match shape {
                0 | 1 => files
                    .apply(DecodeImageRandomCrop::new().output_type(color).reduce_to(reduce_to)),
                _ => files.apply(DecodeImage::new().output_type(color)),
            };
            match shape {
                0 => image.apply(normalize.clone()),
                1 | 2 => image.apply(resize.clone()).apply(normalize.clone()),
                3 => image.apply(RandomResizedCrop::new().size(21)),
                _ => image
                    .apply(resize.clone())
                    .apply(RandomResizedCrop::new().size(33))
                    .apply(normalize.clone()),
            }
        });
        results += usize::from(result.is_ok());
    }
    assert!(results > 110, "{results}");
}

#[test]
fn samples_that_are_no_plain_images_are_not_deferred() {
    for mut case in cases(40) {
        let (layout, dtype) = (
            case.pick(&["HWC", "HWC", "CHW", "FHWC", "HW"]),
            case.pick(&[DType::U8, DType::U8, DType::I16]),
        );
        let normalize = CropMirrorNormalize::new().crop([9, 5]).output_layout("");
        fused(&case.images(layout, dtype, 50), |image| {
            image.apply(Resize::new().size(20)).apply(normalize.clone())
        })
        .unwrap();
    }
    let empty = |image: Node| image.apply(Resize::new().size(0)).apply(CropMirrorNormalize::new());
    assert_eq!(fused(&zeros(&[0, 4, 3], "HWC"), empty).unwrap()[0].shape(), [3, 0, 4]);
}

#[test]
fn an_error_and_the_time_go_to_the_operator_that_deferred_its_work() {
    let wire = |files: Node| {
        files
            .apply(DecodeImage::new())
            .apply(Resize::new().size(9))
            .apply(CropMirrorNormalize::new().crop([2, 2]).crop_pos_y(0))
    };
    let error = assert_mentions(fused(&file("broken_half.jpg"), wire), &["truncated"]);
    assert_eq!((error.operator(), error.sample()), (Some("decoders.image"), Some(0)));

    let mut pipeline = chain(&file("jpeg_baseline_420.jpg"), wire).profile(true).build().unwrap();
    pipeline.run().unwrap();
    let steps = pipeline.statistics().steps;
    for name in ["decoders.image", "resize", "crop_mirror_normalize"] {
        assert!(
            steps.iter().any(|step| step.name.starts_with(name) && step.samples == 1),
            "{steps:?}"
        );
    }
}

#[test]
fn a_value_with_two_readers_is_made_once() {
    let graph = Graph::new();
    let image = graph.source(ExternalSource::fed("files")).apply(DecodeImage::new());
    let views = [8, 9].map(|size| image.apply(RandomResizedCrop::new().size(size)));
    assert!(!graph.pipeline(views).explain().unwrap().contains("fused"));
}

#[test]
fn a_reduced_scale_keeps_the_size_that_is_asked_for() {
    for name in ["jpeg_baseline_420.jpg", "jpeg_exif_6.jpg"] {
        let full = DecodeImage::new().run(file(name)).unwrap();
        let half = DecodeImage::new().reduce_to(9).run(file(name)).unwrap();
        let size = [0, 1].map(|axis| full[0].shape()[axis] / 2);
        check_batch(&half, &Resize::new().size(size).antialias(false).run(&full).unwrap())
            .max_error(60)
            .mean_error(4)
            .assert();
        assert_eq!(DecodeImage::new().reduce_to(17).run(file(name)).unwrap(), full);
    }
    assert_eq!(
        DecodeImage::new().reduce_to(1).run(file("png_rgb.png")).unwrap()[0].shape(),
        [32, 48, 3]
    );
}
