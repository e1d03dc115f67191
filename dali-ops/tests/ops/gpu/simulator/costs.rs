//! What work costs, in counts that need no GPU.

use std::collections::BTreeSet;

use dali_core::__internal::kernels_in_use;
use dali_core::Kernel;
use dali_ops::Op;
use rayon::prelude::*;

use super::*;

/// For each byte that is read or written: the instructions, and the bytes of the sectors asked for.
#[test]
fn kernels_keep_under_their_ceilings() {
    alone(|| {
        let normalize = CropMirrorNormalize::new().mean(1).std(2).mirror(true);
        let blur = GaussianBlur::new().window_size(7);
        let rows: [(Op, DType, usize, [f64; 2]); 8] = [
            (normalize.into_op(), DType::U8, 224, [4.0, 1.6]),
            (Resize::new().size([112, 112]).into_op(), DType::U8, 256, [17.0, 7.0]),
            (blur.clone().into_op(), DType::U8, 256, [25.0, 2.2]),
            (blur.into_op(), DType::F32, 256, [7.0, 1.6]),
            (Rotate::new().angle(10).keep_size(true).into_op(), DType::U8, 224, [25.0, 15.0]),
            (Flip::new().into_op(), DType::U8, 224, [6.0, 3.5]),
            (Sharpness::new().into_op(), DType::U8, 224, [20.0, 2.6]),
            (MedianBlur::new().into_op(), DType::U8, 224, [30.0, 2.0]),
        ];
        for (operator, dtype, side, ceilings) in rows {
            let shape = [side..=side, side..=side, 3..=3];
            let input = random_batch(0).samples(1).shape(shape).layout("HWC").make_as(dtype);
            let (input, mut output) = (input.gpu().unwrap(), None);
            let [instructions, sectors] =
                counted(["Instruction", "Sector"], || output = operator.run(&input).ok());
            let both = [input, output.unwrap()].map(|it| it[0].len() * it.dtype().size());
            let spent =
                [instructions, 32 * sectors].map(|it| it as f64 / (both[0] + both[1]) as f64);
            println!("{} of {dtype}: {spent:.1?}", operator.name());
            let is_within = (0..2).all(|at| (1.0..=ceilings[at]).contains(&spent[at]));
            assert!(is_within, "{} of {dtype}: {spent:.1?}, over {ceilings:?}", operator.name());
        }
    });
}

#[test]
fn a_batch_of_256_files_takes_a_few_uploads_and_launches() {
    // Only the calls count, so the work is left out.
    let skip_work = |command: &mut Command| _ = command.env("DALI_SIM_SKIP_WORK", "1");
    alone_with(skip_work, || {
        let names = [
            "jpeg_baseline_420.jpg",
            "jpeg_restart.jpg",
            "jpeg_progressive_444.jpg",
            "png_rgb.png",
        ];
        for (kinds, is_training, launches) in [(2, true, 5), (2, false, 5), (4, true, 6)] {
            let files = names[..kinds].iter().cycle().take(256).map(|name| image_path(name));
            let graph = Graph::new();
            let [file, label] = graph.source(FileReader::new().files(Vec::from_iter(files)));
            let resized = match is_training {
                true => {
                    file.apply(DecodeImageRandomCrop::new()).gpu().apply(Resize::new().size(224))
                }
                false => {
                    file.apply(DecodeImage::new()).gpu().apply(Resize::new().resize_shorter(256))
                }
            };
            let image =
                resized.apply(CropMirrorNormalize::new().crop([224, 224]).dtype(DType::F16));
            let builder = graph.pipeline([image, label.gpu()]).batch_size(256).prefetch(1);
            let run = || drop(builder.build().unwrap().run().unwrap());
            let counts = counted(["Upload", "Launch"], run);
            assert!(counts[0] <= 4 && counts[1] == launches, "{counts:?}");
        }
    });
}

#[test]
fn a_crop_reaches_the_decoder_through_a_resize() {
    alone(|| {
        let file = encoded(&jpeg::photograph(&mut cases(1).next().unwrap(), [256, 256], None, 0));
        let run = |optimize| {
            let graph = Graph::new();
            let image = graph.source(ExternalSource::from_batches(vec![file.clone()]));
            let image = image.apply(DecodeImage::new()).gpu().apply(Resize::new().size(200));
            let corner = if optimize { vec![] } else { vec![image.clone()] };
            let outputs = [vec![image.apply(Crop::new().crop([16, 16]))], corner].concat();
            let mut pipeline = graph.pipeline(outputs).prefetch(1).build().unwrap();
            counted(["Sector"], || drop(pipeline.run().unwrap()))[0]
        };
        let [cropped, whole] = [true, false].map(run);
        assert!(3 * cropped < whole, "{cropped} against {whole}");
    });
}

#[test]
fn steady_state_neither_synchronises_the_device_nor_allocates() {
    alone(|| {
        let mut pipeline = training(true).build().unwrap();
        let mut run = |batches| {
            pipeline.epoch().take(batches).for_each(|step| _ = step.unwrap());
            [count("DeviceSync"), count("Allocation"), bytes_in_use()]
        };
        let (warm, later) = (run(10), run(50));
        assert_eq!((warm[0], warm), (0, later));
    });
}

#[test]
fn a_ragged_batch_takes_one_launch_for_each_pass() {
    alone(|| {
        let mut faults = Vec::new();
        for Use { operator, inputs, .. } in
            registry::uses(0).into_iter().filter(Use::takes_gpu_inputs)
        {
            // A policy has passes for each kind of primitive, so it needs more samples than those.
            let copies =
                if operator.name().ends_with("_augment") || operator.name() == "color_jitter" {
                    12
                } else {
                    1
                };
            let repeated = |input: &Batch| Batch::new(vec![input.to_vec(); copies].concat());
            let inputs: Vec<Batch> =
                inputs.iter().map(|input| repeated(input).unwrap().gpu().unwrap()).collect();
            let before = count("Launch");
            operator.run_with(&mut Generator::new(0), &inputs[..]).unwrap();
            let passes = match operator.name() {
                "resize" if inputs[0].layout().contains('D') => 3,
                "auto_contrast" | "equalize" | "normalize" => 3,
                "cutmix" | "joint_transform" | "mixup" | "multi_paste" => 3,
                "coarse_dropout" | "mosaic" | "crop" | "dilate" | "erase" | "erode" => 2,
                "jpeg_compression_distortion" | "tensor_resize" => 2,
                name if name.starts_with("decoders.image") || name == "clahe" => 4,
                name if name.starts_with("reductions.") => 2,
                "timm_rand_augment" => 50,
                _ if copies > 1 => 30,
                _ => 1,
            };
            let launches = count("Launch") - before;
            faults.extend((launches > passes).then(|| format!("{}: {launches}", operator.name())));
        }
        assert!(faults.is_empty(), "{faults:?}");
    });
}

#[test]
fn no_kernel_spills_from_sm_75_to_sm_120() {
    alone(|| {
        let wide = random_batch(0).samples(5).shape([2..=2, 8..=8, 1100..=1100]).layout("HWC");
        let small =
            random_batch(0).samples(5).shape([8..=8, 8..=8, 3..=3]).layout("HWC").values(0..=5);
        for Use { operator, inputs, .. } in
            registry::uses(0).into_iter().filter(Use::takes_gpu_inputs)
        {
            let others = [DType::U8, DType::F32, DType::F64]
                .map(|dtype| vec![small.make_as(dtype); inputs.len()]);
            for inputs in others.into_iter().chain([vec![wide.make::<u8>(); inputs.len()], inputs])
            {
                let inputs: Vec<Batch> = inputs.iter().map(|input| input.gpu().unwrap()).collect();
                // Not every operator takes every input, and the names below show that enough did.
                _ = operator.run_with(&mut Generator::new(0), &inputs[..]);
            }
        }
        // The widest windows that each kernel takes.
        let four = [DType::U8, DType::F32]
            .map(|dtype| small.clone().shape([8..=8, 8..=8, 4..=4]).make_as(dtype).gpu().unwrap());
        for images in &four {
            let weights = sample(&[7, 7], "", &[0.5f32; 49]);
            let weights = Batch::new(vec![weights[0].clone(); images.len()]).unwrap();
            GaussianBlur::new().window_size(15).run(images).unwrap();
            Laplacian::new().window_size(15).run(images).unwrap();
            MedianBlur::new().window_size(7).run(images).unwrap();
            Filter::new().run([images, &weights]).unwrap();
        }
        training(true).build().unwrap().run().unwrap();
        let kernels = kernels_in_use(gpu());
        let names: BTreeSet<&str> = kernels.iter().map(|kernel| kernel.name()).collect();
        let all = "audio_resample blend cast color_matrix convolve_axis convolve_tiles correlate correlate_tiles \
            expression gather gaussian_noise grid_mask histogram join jpeg_color jpeg_entropy jpeg_idct level_tables \
            lookup map_points median median_tiles merge_moments moments normalize normalize_pixels one_hot \
            patch reduce_parts reduce_totals resample_axis resample_nearest resample_strips salt_and_pepper \
            shot_noise standardize strided_copy tone warp debayer extreme jpeg_lose jpeg_to_rgb remap \
            clahe clahe_tables lab map_rgb";
        assert_eq!(names, all.split(' ').collect());
        let spills = |(kernel, architecture): (&Kernel, u32)| {
            let report = kernel.assembler_report(architecture).unwrap();
            let is_clean =
                report.contains(" 0 bytes stack frame, 0 bytes spill stores, 0 bytes spill loads");
            let figures: Vec<&str> = report.lines().filter(|line| line.contains("stack")).collect();
            (!is_clean).then(|| format!("sm_{architecture} {}: {figures:?}", kernel.describe()))
        };
        let spilling: Vec<String> = kernels
            .par_iter()
            .flat_map(|kernel| [75, 80, 90, 120].map(|architecture| (kernel, architecture)))
            .filter_map(spills)
            .collect();
        assert!(spilling.is_empty(), "{}", spilling.join("\n"));
    });
}
