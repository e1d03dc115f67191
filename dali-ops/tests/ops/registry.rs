//! What must hold for every operator.

use std::collections::BTreeSet;

use dali_ops::Op;
use dali_test_utils::compare_eager_with_pipeline;

use super::*;

type AnyOp = Op<Vec<Node>>;

pub const SAMPLES: usize = 5;

/// An operator with inputs that suit it.
pub struct Use {
    pub operator: AnyOp,
    pub inputs: Vec<Batch>,
    #[cfg_attr(not(feature = "gpu-tests"), allow(dead_code))]
    pub on_gpu: OnGpu,
}

#[allow(dead_code)]
#[derive(Clone, Copy, PartialEq)]
pub enum OnGpu {
    SameValues,
    /// Within `compare_cpu_with_gpu`'s default tolerance.
    Close,
    Refused,
    /// Its own module tests it there, since a kernel for each use would take too long to compile.
    TestedApart,
}

impl Use {
    pub fn new(operator: impl IntoOp, inputs: &[&Batch]) -> Self {
        let inputs = inputs.iter().copied().cloned().collect();
        Self { operator: operator.with_all_outputs(), inputs, on_gpu: OnGpu::SameValues }
    }

    #[cfg(feature = "gpu-tests")]
    pub fn takes_gpu_inputs(&self) -> bool {
        !self.inputs.is_empty() && matches!(self.on_gpu, OnGpu::SameValues | OnGpu::Close)
    }

    pub fn on_gpu(self, on_gpu: OnGpu) -> Self {
        Self { on_gpu, ..self }
    }
}

/// At least one use of each operator.
pub fn uses(seed: u64) -> Vec<Use> {
    let families = [
        basic_uses,
        math::uses,
        shapes::uses,
        audio::uses,
        boxes::uses,
        boxes::objects::uses,
        color::uses,
        geometry::uses,
        geometry::remaps::uses,
        policies::uses,
        recipes::uses,
        records::uses,
        records::other_readers::uses,
        targets::uses,
        video::uses,
        noise::uses,
    ];
    families.into_iter().flat_map(|uses| uses(seed)).collect()
}

fn basic_uses(seed: u64) -> Vec<Use> {
    let ragged = |shape: &[usize], layout| {
        random_batch(seed).samples(SAMPLES).shape(shape.iter().map(|&most| 1..=most)).layout(layout)
    };
    let images = &ragged(&[], "HWC").shape([8..=50, 8..=50, 3..=3]).make::<u8>();
    let volumes = &ragged(&[2, 6, 9, 9, 2], "FDHWC").make::<f32>();
    let masks = &ragged(&[20, 20], "HW").values(0..=6).make::<i32>();
    let mosaics = &ragged(&[], "FHW").shape([1..=2, 2..=9, 2..=9]).make::<u16>();
    let names = [
        "jpeg_baseline_420.jpg",
        "png_rgba.png",
        "jpeg_exif_6.jpg",
        "jpeg_grey.jpg",
        "jpeg_progressive_444.jpg",
    ];
    let files = &Batch::new(names.map(|name| file(name)[0].clone())).unwrap();
    let normalize = CropMirrorNormalize::new().mirror(true).mean(0.4).std(0.3).pad_output(true);
    vec![
        Use::new(BatchPermutation::new().no_fixed_points(true), &[]),
        Use::new(Cast::new().dtype(DType::F16), &[volumes]),
        Use::new(Cat::new().axis_name('C'), &[images, images]),
        Use::new(CoinFlip::new().probability(0.3).seed(4), &[masks]),
        Use::new(normalize.clone().crop([8, 7]), &[images]),
        Use::new(
            normalize
                .crop([8, 7])
                .out_of_bounds_policy(OutOfBounds::Pad)
                .output_layout("CFDHW")
                .dtype(DType::I8),
            &[volumes],
        ),
        Use::new(DecodeImage::new().output_type(ColorSpace::Bgr), &[files]),
        Use::new(DecodeImageCrop::new().crop([9, 12]).crop_pos_x(0.1), &[files]),
        Use::new(DecodeImageRandomCrop::new(), &[files]),
        Use::new(DecodeImageSlice::new().rel_start([0.1, 0.5]).shape([7, 9]), &[files]),
        Use::new(PeekImageShape::new(), &[files]),
        Use::new(
            FileReader::new().file_root(image_path("")).file_filters("*.jpg").random_shuffle(true),
            &[],
        ),
        Use::new(
            PairedFilesReader::new().file_roots(vec![image_path(""); 2]).file_filters("*.jpg"),
            &[],
        ),
        Use::new(GaussianBlur::new().sigma([0.7, 1.9]), &[images]).on_gpu(OnGpu::Close),
        Use::new(GaussianBlur::new().window_size(5), &[volumes]),
        Use::new(Laplacian::new().window_size(5).scale(0.1).dtype(DType::F32), &[images]),
        Use::new(Laplacian::new().normalized_kernel(true), &[volumes]),
        Use::new(
            OneHot::new().num_classes(6).ignore_index(6).axis(0).axis_name('C').off_value(0.1),
            &[masks],
        ),
        Use::new(PermuteBatch::new().indices([4, 4, 0, 1, 2]), &[images]),
        Use::new(RandomResizedCrop::new().size([12, 20]), &[images]).on_gpu(OnGpu::Close),
        Use::new(
            Resize::new().resize_shorter(17.3).interp_type(Interp::Lanczos3).save_attrs(true),
            &[images],
        )
        .on_gpu(OnGpu::Close),
        Use::new(Resize::new().size([4, 11, -5]).min_filter(Interp::Gaussian), &[volumes])
            .on_gpu(OnGpu::Close),
        Use::new(Resize::new().size(9).interp_type(Interp::Nearest), &[masks]),
        Use::new(Stack::new().axis(-1).axis_name('C'), &[masks, masks, masks]),
        Use::new(Dilate::new().mask_size([4, 3]).border_mode(WarpBorder::Wrap), &[images]),
        Use::new(Erode::new().iterations(2), &[masks]),
        Use::new(
            Debayer::new().blue_position([0, 1]).algorithm(DebayerAlgorithm::EdgeAware),
            &[mosaics],
        ),
        Use::new(
            Debayer::new().blue_position([1, 1]).algorithm(DebayerAlgorithm::Gray),
            &[mosaics],
        ),
        Use::new(JpegCompressionDistortion::new().quality(30), &[images]),
        Use::new(PowerSpectrum::new().axis(1).nfft(7), &[volumes]).on_gpu(OnGpu::Refused),
        Use::new(Full::new(), &[masks]),
        Use::new(FullLike::new(), &[masks, masks]),
        Use::new(Ones::new().shape([2, 3]), &[]),
        Use::new(OnesLike::new().dtype(DType::F16), &[images]),
        Use::new(Zeros::new(), &[]),
        Use::new(ZerosLike::new(), &[images]),
        Use::new(GetProperty::new().key(Property::Layout), &[images]),
        Use::new(Uniform::new().range([0.1, 7.0]).shape([2, 3]), &[]),
    ]
}

#[test]
fn eager_pipeline_reloaded_and_threaded_runs_are_identical() {
    let covered: BTreeSet<String> = uses(0).iter().map(|it| it.operator.name().into()).collect();
    // The nodes of branches have no eager form, and Python's tests give `dump_image` a folder to write in.
    let operators = registry()
        .schemas()
        .filter(|schema| !schema.name.starts_with("conditional.") && schema.name != "dump_image")
        .collect::<Vec<_>>();
    assert_eq!(covered, operators.iter().map(|schema| schema.name.into()).collect());
    for Use { operator, inputs, .. } in (0..4).flat_map(uses) {
        compare_eager_with_pipeline(operator, &inputs).reloaded(registry()).assert();
    }
}

pub fn odd_batches(dtypes: &[DType]) -> Vec<Batch> {
    let shapes: [(&[usize], &str); 9] = [
        (&[], ""),
        (&[0], ""),
        (&[1], "C"),
        (&[1, 1], "HW"),
        (&[0, 48, 3], "HWC"),
        (&[1, 1, 1], "HWC"),
        (&[3, 3, 0], "HWC"),
        (&[0, 2, 2, 2, 1], "FDHWC"),
        (&[1; 7], ""),
    ];
    let of_shape = |(shape, layout): (&[usize], &str)| {
        let odd = random_batch(1)
            .samples(SAMPLES)
            .shape(shape.iter().map(|&extent| extent..=extent))
            .layout(layout);
        dtypes.iter().map(move |&dtype| odd.make_as(dtype))
    };
    shapes.into_iter().flat_map(of_shape).collect()
}

#[test]
fn odd_samples_give_a_result_or_a_plain_error() {
    let mut results = 0;
    for Use { operator, inputs, .. } in uses(0).into_iter().filter(|it| !it.inputs.is_empty()) {
        for odd in odd_batches(DType::ALL) {
            let first = odd[0].clone();
            match operator.run_with(&mut Generator::new(0), &vec![odd; inputs.len()][..]) {
                Ok(_) => results += 1,
                Err(error) => assert!(
                    error.kind() != ErrorKind::Panic && error.sample().is_some(),
                    "{first:?}: {error}"
                ),
            }
        }
    }
    assert!(results > 500, "{results}");
}

#[test]
fn no_numeric_argument_takes_nan_unless_it_is_a_value_to_store() {
    for schema in registry().schemas() {
        for argument in schema.arguments.iter().filter(|argument| {
            argument.kind.starts_with("number") && !argument.name.contains("_value")
        }) {
            let (operator, name) = (schema.name, argument.name);
            let inputs = vec!["x"; *schema.inputs.start()];
            let text = format!(
                r#"{{"version": 1, "batch_size": 1, "outputs": ["y"], "nodes": [{{"op": "external_source", "outputs": ["x"]}},
                   {{"op": "{operator}", "inputs": {inputs:?}, "outputs": ["y"], "args": {{"{name}": "NaN"}}}}]}}"#
            );
            let built = PipelineFile::from_json(&text).unwrap().wire(&registry()).unwrap().build();
            assert_mentions(built, &[operator, &format!("`{name}` must be a finite number")]);
        }
    }
}

fn filters() -> [AnyOp; 4] {
    [
        GaussianBlur::new().sigma(1.2).with_all_outputs(),
        Laplacian::new().window_size(5).scale(0.1).with_all_outputs(),
        Resize::new().resize_x(700).resize_y(411).with_all_outputs(),
        Resize::new().resize_x(90).resize_y(1300).interp_type(Interp::Cubic).with_all_outputs(),
    ]
}

#[test]
fn a_sequence_gives_what_its_frames_give() {
    let clips = random_batch(2)
        .samples(2)
        .shape([2..=3, 5..=40, 5..=40, 3..=3])
        .layout("FHWC")
        .make::<u8>();
    let normalize = CropMirrorNormalize::new()
        .crop([5, 4])
        .mirror(true)
        .std(2)
        .dtype(DType::U8)
        .output_layout("");
    for operator in filters().into_iter().chain([normalize.with_all_outputs()]) {
        assert_eq!(
            frames(&operator.run(&clips).unwrap()[0]),
            operator.run(frames(&clips)).unwrap()[0]
        );
    }
}

#[test]
fn a_huge_sample_is_the_same_when_threads_share_it() {
    let huge = random_batch(3)
        .samples(1)
        .shape([3..=3, 1001..=1001, 1000..=1000, 3..=3])
        .layout("FHWC")
        .make::<u8>();
    for operator in filters() {
        let run = |threads| {
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap()
                .install(|| operator.run(&huge).unwrap())
        };
        assert!(run(1) == run(3), "{}", operator.name());
    }
}

#[test]
fn every_operator_and_argument_is_documented() {
    for schema in registry().schemas() {
        assert!(
            schema.doc.contains("```") || schema.name.starts_with("math."),
            "{} has no example",
            schema.name
        );
        assert!(
            schema.arguments.iter().all(|argument| argument.doc.ends_with('.')),
            "{}",
            schema.name
        );
    }
}
