//! JPEG files that kernels decode, against the CPU's decoder.

use jpeg_encoder::{ColorType, Encoder, SamplingFactor};

use super::*;

const SAMPLINGS: [Option<SamplingFactor>; 6] = [
    None,
    Some(SamplingFactor::R_4_4_4),
    Some(SamplingFactor::R_4_2_2),
    Some(SamplingFactor::R_4_4_0),
    Some(SamplingFactor::R_4_2_0),
    Some(SamplingFactor::R_4_1_1),
];
const COLORS: [ColorSpace; 5] =
    [ColorSpace::Rgb, ColorSpace::Bgr, ColorSpace::Gray, ColorSpace::YCbCr, ColorSpace::AnyData];

/// Bands that are smooth, noisy and flat. With no `sampling`, it is grey.
pub fn photograph(
    case: &mut Case,
    [height, width]: [usize; 2],
    sampling: Option<SamplingFactor>,
    restart_interval: u16,
) -> Vec<u8> {
    let channels = if sampling.is_some() { 3 } else { 1 };
    let value = |at: usize| {
        let (y, x, channel) = (at / channels / width, at / channels % width, at % channels);
        let wave = ((x + 2 * y + 90 * channel) as f32 / 30.0).sin();
        let (strength, noise) = [(100.0, 8), (60.0, 200), (0.0, 1)][y / 40 % 3];
        (110.0 + strength * wave + case.random.random_range(0..noise) as f32) as u8
    };
    let (pixels, mut file) =
        (Vec::from_iter((0..height * width * channels).map(value)), Vec::new());
    let quality = if height > 200 { 100 } else { case.pick(&[20, 75, 95, 100]) };
    let mut encoder = Encoder::new(&mut file, quality);
    encoder.set_sampling_factor(sampling.unwrap_or(SamplingFactor::R_4_4_4));
    encoder.set_restart_interval(restart_interval);
    encoder.set_optimized_huffman_tables(sampling.is_none() && restart_interval == 0);
    let color = if sampling.is_some() { ColorType::Rgb } else { ColorType::Luma };
    encoder.encode(&pixels, width as u16, height as u16, color).unwrap();
    file
}

fn any_photograph(case: &mut Case, longest: usize) -> Vec<u8> {
    let size = [(); 2].map(|()| case.random.random_range(1..=longest));
    let (sampling, restart_interval) = (case.pick(&SAMPLINGS), case.pick(&[0, 0, 0, 1, 3, 20]));
    photograph(case, size, sampling, restart_interval)
}

fn batch_of(files: &[Vec<u8>]) -> Batch {
    Batch::new(files.iter().map(|bytes| encoded(bytes)[0].clone())).unwrap()
}

/// A pipeline of `files`. `wire` gets them, and what to do with a decoder's output.
fn wired(
    files: &[Vec<u8>],
    place: fn(&Node) -> Node,
    wire: &dyn Fn(Node, fn(&Node) -> Node) -> Node,
) -> dali_ops::PipelineBuilder<Node> {
    let graph = Graph::new();
    let named = |(index, file): (usize, Tensor)| file.with_path(format!("{index}.jpg"));
    let samples = Vec::from_iter(batch_of(files).into_iter().enumerate().map(named));
    let output = wire(graph.source(ExternalSource::from_samples(samples)), place);
    graph.pipeline(output).batch_size(files.len()).seed(5)
}

fn first_batch(builder: dali_ops::PipelineBuilder<Node>) -> Result<Batch, String> {
    let outcome = builder.build().unwrap().run().map(Option::unwrap);
    outcome.map(|batch| batch.cpu().unwrap()).map_err(|error| error.to_string())
}

/// Whether it decodes, once the GPU has been seen to give the CPU's pixels or the CPU's error.
#[track_caller]
fn agrees(files: &[Vec<u8>], decoder: impl IntoOp<Outputs = Node> + Clone) -> bool {
    let wire = |file: Node, place: fn(&Node) -> Node| place(&file.apply(decoder.clone()));
    let mixed = wired(files, Node::gpu, &wire);
    assert!(mixed.explain().unwrap().contains("decoders.on_gpu"));
    match (first_batch(mixed), first_batch(wired(files, Node::clone, &wire))) {
        (Ok(gpu), Ok(cpu)) => {
            check_batch(&gpu, &cpu).max_error(0).assert();
            true
        }
        (gpu, cpu) => {
            assert_eq!(gpu.map(drop), cpu.map(drop));
            false
        }
    }
}

#[test]
fn windows_of_every_kind_of_file_have_the_cpu_s_pixels() {
    for mut case in cases(25) {
        let files = Vec::from_iter((0..4).map(|_| any_photograph(&mut case, 120)));
        let mut decoder = DecodeImageRandomCrop::new().output_type(case.pick(&COLORS));
        if case.flip() {
            decoder = decoder.reduce_to(case.pick(&[1, 6, 20]));
        }
        assert!(agrees(&files, decoder));
    }
}

#[test]
fn other_formats_and_orientations_share_a_batch() {
    let paths = image_path("").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let is_sound = |path: &PathBuf| path.is_file() && !path.to_str().unwrap().contains("broken");
    let mut files = Vec::from_iter(paths.filter(is_sound).map(|path| std::fs::read(path).unwrap()));
    files.push(include_bytes!("../../../../dali-jpeg/tests/fixtures/420-wide-steps.jpg").into());
    files.push(include_bytes!("../../../../dali-jpeg/tests/fixtures/420-narrow.jpg").into());
    assert!(files.len() > 50);
    for color in &COLORS[..4] {
        assert!(agrees(&files, DecodeImage::new().output_type(*color)));
        assert!(agrees(&files, DecodeImageRandomCrop::new().output_type(*color).reduce_to(4)));
    }
    let deep =
        ["png_rgb16.png", "tiff_grey16.tif"].map(|name| std::fs::read(image_path(name)).unwrap());
    assert!(agrees(&deep, DecodeImageRandomCrop::new().output_type(ColorSpace::AnyData)));
}

#[test]
fn a_file_of_more_legs_than_threads_is_carried_on() {
    let mut case = cases(1).next().unwrap();
    for (size, restart_interval) in [([500, 500], 0), ([240, 200], 1)] {
        let file = [photograph(&mut case, size, SAMPLINGS[1], restart_interval)];
        assert!(restart_interval > 0 || 8 * file[0].len() > 256 * 8192);
        for place in [0.0, 1.0] {
            assert!(agrees(&file, DecodeImageCrop::new().crop([100, 60]).crop_pos_y(place)));
        }
    }
}

fn damage(case: &mut Case, file: &mut Vec<u8>) {
    let header = file.windows(2).position(|pair| pair == [0xFF, 0xDA]).unwrap_or(0);
    let at = if case.pick(&[0, 1, 1, 1]) == 0 { 0..header + 1 } else { header..file.len() };
    let at = case.random.random_range(at);
    let span = at..(at + case.random.random_range(0..30)).min(file.len() - 1);
    match case.random.random_range(0..6) {
        0 | 1 => file[at] ^= 1 << case.random.random_range(0..8),
        2 => file[span].fill(case.random.random()),
        3 => drop(file.splice(span, [0xFF, 0].repeat(3))),
        4 => file.truncate(case.pick(&[at + 1, file.len().max(3) - 2])),
        _ => drop(file.drain(span)),
    }
}

#[test]
fn a_damaged_file_has_the_cpu_s_error_or_its_wrong_pixels() {
    let mut outcomes = [0; 2];
    for mut case in cases(200) {
        let mut file = any_photograph(&mut case, 50);
        (0..case.pick(&[1, 1, 2])).for_each(|_| damage(&mut case, &mut file));
        let corner = DecodeImageSlice::new().rel_start([0.25, 0.25]).rel_shape([0.5, 0.5]);
        outcomes[usize::from(agrees(&[file], corner))] += 1;
    }
    assert!(outcomes.iter().all(|&count| count > 40), "{outcomes:?}");
}

#[test]
fn damaged_files_are_skipped_as_on_the_cpu_and_also_inside_a_branch() {
    let mut case = cases(1).next().unwrap();
    let mut files =
        Vec::from_iter((0..12).map(|_| photograph(&mut case, [24, 24], SAMPLINGS[4], 0)));
    for bad in [2, 3, 7, 9, 10] {
        let middle = files[bad].len() - 40;
        files[bad].splice(middle..middle, [0xFF, 0].repeat(8));
    }
    let plain = |file: Node, place: fn(&Node) -> Node| place(&file.apply(DecodeImage::new()));
    let branching = |file: Node, place: fn(&Node) -> Node| {
        let (graph, reversed) = (file.graph(), DecodeImage::new().output_type(ColorSpace::Bgr));
        let choice = graph.source(CoinFlip::new());
        let images = choice.if_else(|| plain(file.clone(), place), || place(&file.apply(reversed)));
        images.cpu()
    };
    for wire in [&plain as &dyn Fn(_, _) -> _, &branching] {
        let [gpu, cpu] = [Node::gpu, Node::clone].map(|place| {
            let (report, reports) = std::sync::mpsc::channel();
            let builder = wired(&files, place, wire).batch_size(4).max_bad_samples(5);
            let builder =
                builder.on_skip(move |error| _ = report.send(error.path().unwrap().to_owned()));
            let batches = Vec::from_iter(
                builder.build().unwrap().epoch().map(|it| it.unwrap().cpu().unwrap()),
            );
            (batches, reports.try_iter().collect::<std::collections::BTreeSet<_>>())
        });
        assert_eq!((cpu.0.len(), cpu.1.len()), (2, 5));
        assert_eq!(gpu, cpu);
    }
}

#[test]
fn fused_windows_have_the_pixels_of_the_whole() {
    type Wire = dyn Fn(Node) -> Node;
    let pad = OutOfBounds::Pad;
    let chains: [&Wire; 6] = [
        &|image| {
            image
                .apply(Resize::new().resize_shorter(30))
                .apply(CropMirrorNormalize::new().crop([9, 14]).mirror(true))
        },
        &|image| {
            image
                .apply(RandomResizedCrop::new().size(21))
                .apply(Resize::new().size(8).dtype(DType::F32))
        },
        &move |image| {
            image
                .apply(Resize::new().size(40))
                .apply(Crop::new().crop([50, 7]).out_of_bounds_policy(pad))
        },
        &move |image| {
            image.apply(CropMirrorNormalize::new().crop([60, 60]).out_of_bounds_policy(pad))
        },
        &|image| {
            image
                .apply(Resize::new().size(12).interp_type(Interp::Nearest))
                .apply(Crop::new().crop([3, 3]))
        },
        &|image| image.apply(Slice::new().rel_start([0.5, 0.5]).shape([0, 1])),
    ];
    for (mut case, chain) in cases(6).zip(chains) {
        let mut files =
            Vec::from_iter((0..3).map(|_| photograph(&mut case, [70, 45], SAMPLINGS[4], 0)));
        files.extend(
            ["png_rgb.png", "jpeg_exif_6.jpg"].map(|name| std::fs::read(image_path(name)).unwrap()),
        );
        let wire = |file: Node, place: fn(&Node) -> Node| {
            chain(place(&file.apply(DecodeImage::new().cache_size(f32::from(case.seed as u8 % 2)))))
        };
        let [fused, whole] =
            [true, false].map(|it| first_batch(wired(&files, Node::gpu, &wire).optimize(it)));
        assert_eq!(fused.unwrap(), whole.unwrap());
    }
}

#[test]
fn a_decoder_that_the_cpu_reads_too_stays_there() {
    let graph = Graph::new();
    let file = graph.source(ExternalSource::fed("file"));
    let (held, shared) = (file.apply(DecodeImage::new()), file.apply(DecodeImage::new()));
    let plan = graph.pipeline([held.cpu().gpu(), shared.gpu(), shared]).explain().unwrap();
    assert!(!plan.contains("decoders.on_gpu"), "{plan}");
}

#[test]
fn an_eager_call_on_device_bytes_decodes_there() {
    let files = batch_of(&Vec::from_iter(cases(3).map(|mut case| any_photograph(&mut case, 40))));
    let place = Batch::from_scalars([0.0f32, 0.5, 1.0]).unwrap();
    let decoder = DecodeImageCrop::new().crop([1, 1]).crop_pos_x(&place);
    let decoded = decoder.run(files.gpu().unwrap()).unwrap();
    assert_eq!((decoded.device(), decoded), (Some(gpu()), decoder.run(&files).unwrap()));
}
