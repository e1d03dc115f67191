//! Each kernel against its CPU twin, which the other modules check against references.

use dali_ops::Eager;
use dali_test_utils::compare_cpu_with_gpu;

use super::*;
use crate::registry::OnGpu;

/// Each type is a compilation, so the property tests take one of each width and kind.
const TYPES: [DType; 7] =
    [DType::U8, DType::U8, DType::U8, DType::F32, DType::I16, DType::F16, DType::I32];
const LAYOUTS: [&str; 7] = ["HW", "HWC", "HWC", "CHW", "FHWC", "DHWC", "FCDHW"];

#[track_caller]
fn assert_same(operator: impl Eager, inputs: &[&Batch]) {
    let inputs: Vec<Batch> = inputs.iter().copied().cloned().collect();
    compare_cpu_with_gpu(operator, &inputs).max_error(0).assert();
}

#[test]
fn every_operator_matches_its_cpu_twin() {
    for Use { operator, inputs, on_gpu } in
        (0..2).flat_map(registry::uses).filter(|it| !it.inputs.is_empty())
    {
        match on_gpu {
            OnGpu::SameValues => compare_cpu_with_gpu(operator, &inputs).max_error(0).assert(),
            OnGpu::Close => compare_cpu_with_gpu(operator, &inputs).assert(),
            OnGpu::TestedApart => {}
            OnGpu::Refused => {
                let inputs: Vec<Batch> = inputs.iter().map(|input| input.gpu().unwrap()).collect();
                assert_mentions(
                    operator.run_with(&mut Generator::new(0), &inputs[..]),
                    &["does not run on the GPU"],
                );
            }
        }
    }
}

#[test]
fn odd_samples_give_the_cpu_s_result_or_its_error() {
    for Use { operator, inputs, .. } in registry::uses(0).into_iter().filter(Use::takes_gpu_inputs)
    {
        for odd in registry::odd_batches(&[inputs[0].dtype()]) {
            let run = |input: Batch| {
                operator.run_with(&mut Generator::new(0), &vec![input; inputs.len()][..])
            };
            match (run(odd.gpu().unwrap()), run(odd)) {
                (Ok(gpu), Ok(cpu)) => gpu
                    .iter()
                    .zip(&cpu)
                    .for_each(|(gpu, cpu)| check_batch(gpu, cpu).relative_error(1e-5).assert()),
                (gpu, cpu) => {
                    assert_eq!(gpu.unwrap_err().to_string(), cpu.unwrap_err().to_string())
                }
            }
        }
    }
}

#[test]
fn convolutions_have_the_cpu_s_bits() {
    for mut case in cases(40) {
        let (layout, dtype) = (case.pick(&LAYOUTS), case.pick(&TYPES));
        let (input, axes) = (case.images(layout, dtype, 70), spatial_axes(layout).len());
        let output = case.pick(&[dtype, DType::F32]);
        let odd = |random: &mut Xoshiro256PlusPlus| 2 * random.random_range(1..6) + 1;
        if case.flip() {
            let blur = GaussianBlur::new().window_size(case.list(axes, odd)).dtype(output);
            // The CPU blurs bytes in fixed point.
            compare_cpu_with_gpu(blur, &[input]).max_error(u8::from(output == DType::U8)).assert();
        } else {
            let laplacian = Laplacian::new()
                .window_size(case.list(axes, odd))
                .smoothing_size(case.pick(&[1, 3]));
            assert_same(laplacian.scale(0.01).dtype(output), &[&input]);
        }
    }
}

#[test]
fn windows_and_pixels_too_wide_for_a_tile_go_axis_by_axis() {
    let narrow =
        random_batch(1).samples(2).shape([20..=40, 20..=40, 2..=2]).layout("HWC").make::<u8>();
    assert_same(GaussianBlur::new().window_size([151, 3]), &[&narrow]);
    // The first sample fits a tile, and the second does not.
    let deep = |channels| {
        random_batch(2).samples(1).shape([3..=3, 5..=5, 6..=6, channels..=channels]).layout("DHWC")
    };
    let mixed =
        Batch::new([3, 1100].map(|channels| deep(channels).make::<u8>()[0].clone())).unwrap();
    assert_same(Laplacian::new().window_size(5).dtype(DType::F32), &[&mixed]);
    compare_cpu_with_gpu(Resize::new().size([2, 7, 4]), &[mixed]).assert();
    let long =
        random_batch(3).samples(2).shape([3..=3, 3000..=4000, 1..=1]).layout("HWC").make::<f32>();
    for width in [2, 37, 5000] {
        compare_cpu_with_gpu(Resize::new().size([2, width]), std::slice::from_ref(&long)).assert();
    }
}

#[test]
fn a_nan_spreads_as_on_the_cpu() {
    let mut values = [1.0f32; 81];
    (values[40], values[3]) = (f32::NAN, f32::INFINITY);
    let input = sample(&[9, 9], "HW", &values);
    assert_same(Laplacian::new().window_size(5), &[&input]);
    assert_same(Resize::new().size(9).interp_type(Interp::Cubic), &[&input]);
}

#[test]
fn resampling_is_within_rounding_of_the_cpu() {
    for mut case in cases(60) {
        let (layout, dtype) = (case.pick(&LAYOUTS), case.pick(&TYPES));
        let (input, axes) = (case.images(layout, dtype, 60), spatial_axes(layout).len());
        let largest = if axes == 3 { 9.0 } else { 70.0 };
        let fractions = |random: &mut Xoshiro256PlusPlus| random.random_range(-0.1..1.1f32);
        let mut resize = Resize::new()
            .size(case.list(axes, |random| random.random_range(1.0..largest)))
            .interp_type(case.pick(&[
                Interp::Nearest,
                Interp::Linear,
                Interp::Cubic,
                Interp::Lanczos3,
                Interp::Gaussian,
            ]))
            .antialias(case.flip())
            .dtype(case.pick(&[dtype, DType::F32]));
        if case.flip() {
            resize = resize
                .roi_relative(true)
                .roi_start(case.list(axes, fractions))
                .roi_end(case.list(axes, fractions));
        }
        compare_cpu_with_gpu(resize, &[input]).assert();
    }
}

#[test]
fn crops_have_the_cpu_s_bits() {
    for mut case in cases(24) {
        let (layout, order) = case.pick(&[
            ("HW", "WH"),
            ("HWC", "CHW"),
            ("HWC", ""),
            ("CHW", "HWC"),
            ("FDHWC", "CFDHW"),
        ]);
        let (dtype, output) =
            case.pick(&[(DType::U8, DType::F32), (DType::U8, DType::F16), (DType::F64, DType::I8)]);
        let mut normalize = CropMirrorNormalize::new()
            .output_layout(order)
            .dtype(output)
            .mean(60.5)
            .std(0.7)
            .shift(1);
        if case.flip() {
            let crop = case.list(2, |random| random.random_range(1..50));
            normalize = normalize
                .crop(crop)
                .out_of_bounds_policy(OutOfBounds::Pad)
                .fill_values(9)
                .pad_output(case.flip());
        }
        assert_same(normalize.mirror(case.flip()), &[&case.images(layout, dtype, 40)]);
    }
}

#[test]
fn every_cast_has_the_cpu_s_value() {
    let edges = [
        0.0,
        0.49999997,
        0.5,
        1.5,
        2.5,
        127.5,
        255.5,
        2049.0,
        32767.5,
        65520.0,
        8388609.0,
        2147483647.5,
        4294967296.0,
    ];
    let edges = edges.into_iter().chain([9.3e18, 1.9e19, 1e300, f64::INFINITY, f64::NAN]);
    let edges: Vec<f64> = edges.flat_map(|edge| [edge, -edge]).collect();
    for &from in DType::ALL {
        let edges = Cast::new().dtype(from).run(sample(&[edges.len()], "", &edges)).unwrap();
        let noise = random_batch(5).samples(2).shape([1..=300]).make_as(from);
        let input = Batch::new(edges.into_iter().chain(noise)).unwrap();
        DType::ALL.iter().for_each(|&to| assert_same(Cast::new().dtype(to), &[&input]));
    }
}

#[test]
fn joins_have_the_cpu_s_bits() {
    for mut case in cases(40) {
        let (dtype, axis) = (case.pick(DType::ALL), case.pick(&[0, 1, 2]));
        let shape = case.list(3, |random| random.random_range(1..=24));
        let extents = case.list(4, |random| random.random_range(0..=20));
        let input = |(seed, &extent)| {
            let extent =
                |place| if place == axis { 0..=extent } else { shape[place]..=shape[place] };
            random_batch(seed as u64).samples(3).shape((0..3).map(extent)).make_as(dtype)
        };
        let inputs: Vec<Batch> = extents.iter().enumerate().map(input).collect();
        assert_same(Cat::new().axis(axis as i64), &inputs.iter().collect::<Vec<_>>());
        assert_same(Stack::new().axis(case.pick(&[0, 1, 2, 3])), &[&inputs[0]; 3]);
    }
}

#[test]
fn one_hot_has_the_cpu_s_bits_and_errors() {
    for (mut case, &dtype) in cases(12).zip(DType::ALL) {
        let floats = random_batch(case.seed).shape([1..=20, 1..=20]).values(0..=7).make::<u8>();
        let labels = Cast::new().dtype(dtype).run(&floats).unwrap();
        let encode = OneHot::new().axis(case.pick(&[0, 1, -1])).dtype(case.pick(&[
            DType::U8,
            DType::F32,
            DType::I64,
        ]));
        assert_same(encode.clone().num_classes(9).ignore_index(3).off_value(-2), &[&labels]);
        let errors = [labels.gpu().unwrap(), labels]
            .map(|labels| encode.clone().num_classes(1).run(&labels).unwrap_err());
        assert_eq!(errors[0].to_string(), errors[1].to_string());
    }
    for (bad, shown) in [(1.7, "label 1.7 "), (-1.0, "label -1 "), (f32::NAN, "label NaN ")] {
        let labels =
            Batch::new([Tensor::scalar(1f32), Tensor::scalar(bad).with_path("b.txt")]).unwrap();
        assert_mentions(
            OneHot::new().num_classes(3).run(labels.gpu().unwrap()),
            &["one_hot", "sample 1 (b.txt)", shown],
        );
    }
}

#[test]
fn a_comparison_can_fail() {
    let input = [random_batch(1).layout("HWC").make::<f32>()];
    let enlarged = compare_cpu_with_gpu(Resize::new().size(70), &input).max_error(0).result();
    assert!(enlarged.unwrap_err().to_string().contains("GPU against CPU"));
    let closure = map_samples("identity", |sample| Ok(sample.input(0).clone()));
    assert!(
        compare_cpu_with_gpu(closure, &input)
            .result()
            .unwrap_err()
            .to_string()
            .contains("does not run on the GPU")
    );
}

#[test]
fn tiles_of_small_windows_have_the_cpu_s_values() {
    for mut case in cases(12) {
        let (dtype, channels) =
            (case.pick(&[DType::U8, DType::I16, DType::F32]), case.pick(&[1, 3, 4]));
        let shape = [50..=140, 20..=150, channels..=channels];
        let input = random_batch(case.seed).samples(2).shape(shape).layout("HWC").make_as(dtype);
        let window = case.pick(&[[3, 3], [5, 5], [1, 7], [7, 7], [9, 3]]);
        assert_same(MedianBlur::new().window_size(window), &[&input]);
        assert_same(Sharpness::new().factor(1.7), &[&input]);
        assert_same(Flip::new().vertical(case.flip()), &[&input]);
        assert_same(Laplacian::new().window_size(window[0].max(3)).dtype(DType::F32), &[&input]);
    }
}
