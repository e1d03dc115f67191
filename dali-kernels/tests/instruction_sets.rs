//! Every instruction set of this machine must give the same bits. The operators' tests compare the
//! selected one with references.

use dali_core::{DType, Element, Limits, Tensor, with_element};
use dali_kernels::color::RgbMap;
use dali_kernels::color::clahe::Clahe;
use dali_kernels::color::jpeg_loss::JpegLoss;
use dali_kernels::color::{Curve, Levels, Matrix, PixelMap, Step, Table, Tone, run_chain};
use dali_kernels::filters::convolve::Convolution;
use dali_kernels::filters::neighborhood::{Correlation, Extreme, Neighborhood, Outside};
use dali_kernels::geometry::normalize::{Channel, CropAxis, Normalization};
use dali_kernels::geometry::remap::{Field, Remap};
use dali_kernels::geometry::resample::{AxisMap, Resampling, Window};
use dali_kernels::geometry::warp::{Border, Interpolation, Mapping, Warp};
use dali_kernels::geometry::window::Assembly;
use dali_kernels::{Cpu, Grid, Isa, View, ViewMut};
use rand::rngs::Xoshiro256PlusPlus as Random;
use rand::{RngExt, SeedableRng};

const TYPES: [DType; 6] = [DType::U8, DType::U8, DType::F32, DType::I16, DType::I32, DType::F64];

fn cases(count: u64) -> impl Iterator<Item = (u64, Random)> {
    (0..count).map(|seed| (seed, Random::seed_from_u64(seed)))
}

fn pick<T: Copy>(random: &mut Random, choices: &[T]) -> T {
    choices[random.random_range(..choices.len())]
}

fn data(random: &mut Random, dtype: DType, len: usize) -> Tensor {
    with_element!(dtype, T => {
        let values: Vec<T> = (0..len).map(|_| <T as Element>::from_f64(random.random_range(-20.0..280.0))).collect();
        Tensor::new(&[len], &values).unwrap()
    })
}

fn grid(random: &mut Random) -> Grid {
    let widths = [random.random_range(1..150), random.random_range(1..150), 64];
    let size = [pick(random, &[1, 1, 3]), random.random_range(1..40), pick(random, &widths)];
    Grid { volumes: random.random_range(1..3), size, channels: random.random_range(1..6) }
}

/// Runs `kernel` on each set, into an output that starts with other junk each time. All but
/// the first may stream their stores.
fn assert_all_agree(seed: u64, dtype: DType, len: usize, kernel: impl Fn(&Cpu, ViewMut<'_>)) {
    let run = |(place, &isa): (usize, &Isa)| {
        let mut junk = vec![place as u8 & 1; len * dtype.size() + 64];
        let start = junk.as_ptr().addr().wrapping_neg() % 64;
        let bytes = &mut junk[start..][..len * dtype.size()];
        kernel(
            &Cpu { isa, limits: Limits::default() },
            ViewMut { dtype, bytes, outlives_cache: place > 0 },
        );
        (isa.name(), bytes.to_vec())
    };
    let sets = Isa::available();
    let results: Vec<_> = sets.iter().chain(&sets[..1]).enumerate().map(run).collect();
    for (name, bytes) in &results[1..] {
        assert!(*bytes == results[0].1, "seed {seed}: {name} differs from {}", results[0].0);
    }
}

#[test]
#[cfg(target_arch = "x86_64")]
fn the_machine_s_sets_are_found() {
    let names: Vec<&str> = Isa::available().iter().map(|isa| isa.name()).collect();
    assert_eq!(
        names.contains(&"avx2"),
        is_x86_feature_detected!("avx2") && is_x86_feature_detected!("fma")
    );
    // The SIMD library asks for all of Ice Lake, and some virtual machines hide `xsaves`.
    assert_eq!(
        names.contains(&"avx512"),
        is_x86_feature_detected!("avx512vbmi2")
            && is_x86_feature_detected!("gfni")
            && is_x86_feature_detected!("xsaves")
    );
}

#[test]
fn colors() {
    for (seed, mut random) in cases(60) {
        let entries: Vec<f32> = (0..257).map(|_| random.random_range(0.0..255.0)).collect();
        let mut matrix = |inputs, outputs| {
            let weight = |place| {
                if place < inputs || place == 3 { random.random_range(-0.5..1.0) } else { 0.0 }
            };
            let row: [f64; 4] = std::array::from_fn(weight);
            let rows = [1.0, 0.7, 1.3].map(|scale| row.map(|weight| weight * scale));
            PixelMap::Matrix(Matrix::new(inputs, outputs, rows))
        };
        let (color, to_gray, from_gray) = (matrix(3, 3), matrix(3, 1), matrix(1, 3));
        let (from, to) = (pick(&mut random, &TYPES[..4]), pick(&mut random, &TYPES[..3]));
        let picking = |inputs, picked: [usize; 3]| {
            let rows = picked.map(|own| std::array::from_fn(|place| f64::from(place == own)));
            PixelMap::Matrix(Matrix::new(inputs, 3, rows))
        };
        let table = PixelMap::Table(Table::new(Isa::selected().unwrap(), &entries, to));
        let [first, second] = match seed % 4 {
            0 => [color, picking(3, [2, 1, 0])],
            1 => [to_gray, from_gray],
            2 => [to_gray, picking(1, [0; 3])],
            _ => [PixelMap::Tone(Tone::linear(1.3, -20.2)), table],
        };
        let steps = [Step { map: first, dtype: DType::U8 }, Step { map: second, dtype: to }];
        let pixels = random.random_range(1..2500);
        let input = data(&mut random, from, 3 * pixels);
        assert_all_agree(seed, to, input.len(), |cpu, output| {
            run_chain(cpu, &steps, (&input).try_into().unwrap(), output).unwrap()
        });
    }
}

#[test]
fn levels_and_medians() {
    for (seed, mut random) in cases(20) {
        let grid = grid(&mut random);
        let input = data(&mut random, DType::U8, grid.volumes * grid.volume_len());
        assert_all_agree(seed, DType::U8, input.len(), |cpu, output| {
            Levels { grid, curve: Curve::Equalize }
                .run(cpu, input.bytes().unwrap(), output)
                .unwrap()
        });
        let around =
            Neighborhood::centred(grid, [1, 3, pick(&mut random, &[3, 5])], Outside::Clamped);
        assert_all_agree(seed, DType::U8, input.len(), |cpu, output| {
            around.median(cpu, (&input).try_into().unwrap(), output).unwrap()
        });
    }
}

#[test]
fn convolution() {
    for (seed, mut random) in cases(60) {
        let (grid, from) = (grid(&mut random), pick(&mut random, &TYPES));
        let mut window = |_| {
            (0..pick(&mut random, &[1, 3, 7])).map(|_| random.random_range(-0.3..0.8)).collect()
        };
        let convolution = Convolution {
            grid,
            terms: (0..=seed % 2).map(|_| std::array::from_fn(&mut window)).collect(),
        };
        let input = data(&mut random, from, grid.volumes * grid.volume_len());
        let to = pick(&mut random, &[from, DType::F32]);
        assert_all_agree(seed, to, input.len(), |cpu, output| {
            convolution.run(cpu, (&input).try_into().unwrap(), output).unwrap()
        });
    }
}

#[test]
fn unrolled_blurs_have_the_bits_of_the_general_code() {
    for (seed, mut random) in cases(48) {
        let (mut grid, radius) = (grid(&mut random), 1 + seed as usize % 6);
        (grid.size[1], grid.channels) = (grid.size[1] + 4 * radius, 3);
        let half: Vec<f64> = (0..=radius).map(|_| random.random_range(0.01..0.2)).collect();
        let window: Vec<f64> = (0..=2 * radius).map(|tap| half[tap.abs_diff(radius)]).collect();
        let from = pick(&mut random, &TYPES[..4]);
        let (input, to) = (
            data(&mut random, from, grid.volumes * grid.volume_len()),
            pick(&mut random, &[from, DType::F32]),
        );
        // Zeros around a window count for nothing, but only the general code takes them.
        let padded = std::cell::Cell::new(Some(vec![0.0, 1.0, 0.0]));
        assert_all_agree(seed, to, input.len(), |cpu, output| {
            let terms = vec![[padded.take().unwrap_or(vec![1.0]), window.clone(), window.clone()]];
            Convolution { grid, terms }.run(cpu, (&input).try_into().unwrap(), output).unwrap()
        });
    }
}

#[test]
fn wide_box_blurs_round_the_means_of_the_general_code() {
    for (seed, mut random) in cases(60) {
        let mut sizes = [2 * random.random_range(10..40) + 1, 2 * (seed as usize / 2) + 1];
        sizes.rotate_left(seed as usize % 2);
        let [down, across] = sizes.map(|size| vec![1.0 / size as f64; size]);
        let (grid, terms) = (grid(&mut random), vec![[vec![1.0], down, across]]);
        let (blur, input) = (
            Convolution { grid, terms },
            data(&mut random, DType::U8, grid.volumes * grid.volume_len()),
        );
        assert_all_agree(seed, DType::U8, input.len(), |cpu, ViewMut { dtype, bytes, .. }| {
            let (input, mut means) = ((&input).try_into().unwrap(), vec![0f32; bytes.len()]);
            blur.run(cpu, input, ViewMut::new(DType::F32, bytemuck::cast_slice_mut(&mut means)))
                .unwrap();
            blur.run(cpu, input, ViewMut::new(dtype, bytes)).unwrap();
            assert!(
                bytes.iter().zip(&means).all(|(&it, mean)| (f32::from(it) - mean).abs() < 0.501),
                "{seed}"
            );
        });
    }
}

#[test]
fn integer_laplacians_have_the_bits_of_the_general_code() {
    let derivatives: [&[f64]; 2] = [&[1.0, -2.0, 1.0], &[1.0, 0.0, -2.0, 0.0, 1.0]];
    let smoothings: [&[f64]; 3] = [&[1.0], &[1.0, 2.0, 1.0], &[1.0, 4.0, 6.0, 4.0, 1.0]];
    for (seed, mut random) in cases(120) {
        let (grid, to) = (grid(&mut random), pick(&mut random, &TYPES));
        let [[y0, x1], [x0, y1]] =
            [&derivatives[..], &smoothings].map(|from| [(); 2].map(|()| pick(&mut random, from)));
        // Black and white give the largest sums, and the larger scales overflow 16 bits.
        let scale = pick(&mut random, &[1.0, 1.0, -1.0, 1.0 / 64.0, 0.75, 0.0, 3.0, 100.0]);
        let byte = |_| if seed % 2 == 0 { random.random() } else { pick(&mut random, &[0, 255u8]) };
        let bytes: Vec<u8> = (0..grid.volumes * grid.volume_len()).map(byte).collect();
        let input = Tensor::new(&[bytes.len()], &bytes).unwrap();
        let padded = std::cell::Cell::new(Some(vec![0.0, 1.0, 0.0]));
        assert_all_agree(seed, to, input.len(), |cpu, output| {
            let along_z = padded.take().unwrap_or(vec![1.0]);
            let term = |(y, x): (&[f64], &[f64])| {
                [along_z.clone(), y.iter().map(|weight| weight * scale).collect(), x.to_vec()]
            };
            let terms = [(y0, x0), (y1, x1)].map(term).to_vec();
            Convolution { grid, terms }.run(cpu, (&input).try_into().unwrap(), output).unwrap()
        });
    }
}

#[test]
fn resampling() {
    for (seed, mut random) in cases(80) {
        let (grid, from) = (grid(&mut random), pick(&mut random, &TYPES));
        let axes = grid.size.map(|extent| {
            let len = random.random_range(1..=2 * extent);
            let [start, end] = [(); 2].map(|()| random.random_range(-1.0..extent as f64 + 1.0));
            let (step, window) = (
                (end - start) / len as f64,
                pick(&mut random, &[Window::Nearest, Window::Triangle, Window::Lanczos3]),
            );
            AxisMap { len, start, step, window, stretch: step.abs().max(1.0), is_trimmed: false }
        });
        let resampling = Resampling { input: grid, axes };
        let input = data(&mut random, from, grid.volumes * grid.volume_len());
        let (to, len) = (
            pick(&mut random, &[from, DType::F32]),
            grid.volumes * resampling.output().volume_len(),
        );
        assert_all_agree(seed, to, len, |cpu, output| {
            resampling.run(cpu, (&input).try_into().unwrap(), output).unwrap()
        });
    }
}

#[test]
fn normalization() {
    for (seed, mut random) in cases(300) {
        let (height, width, channels) =
            (random.random_range(1..5), random.random_range(1..70), random.random_range(1..6));
        let (len, padded) = (random.random_range(1..=width), channels + seed as usize % 2);
        let whole = |len, input_len, input_stride| CropAxis {
            len,
            start: 0,
            flip: false,
            input_len,
            input_stride,
        };
        let x = CropAxis {
            start: random.random_range(0..=width - len) as i64,
            flip: random.random(),
            ..whole(len, width, channels)
        };
        let mut axes = vec![whole(height, height, width * channels), x];
        let channel_axis = random.random_range(0..3);
        axes.insert(channel_axis, whole(padded, channels, 1));
        let channel = |_| Channel {
            mean: random.random_range(0.0..99.0),
            factor: random.random(),
            shift: 0.5,
            fill: 7.0,
        };
        let normalization = Normalization {
            axes: axes.into(),
            channel_axis: Some(channel_axis),
            channels: (0..padded).map(channel).collect(),
        };
        let (from, to) =
            (pick(&mut random, &TYPES), pick(&mut random, &[DType::F32, DType::F16, DType::U8]));
        let input = data(&mut random, from, height * width * channels);
        assert_all_agree(seed, to, height * len * padded, |cpu, output| {
            normalization.run(cpu, (&input).try_into().unwrap(), output).unwrap()
        });
    }
}

#[test]
fn casts() {
    let mut random = Random::seed_from_u64(0);
    let special = [
        f32::NAN,
        f32::INFINITY,
        f32::NEG_INFINITY,
        3e9,
        -3e9,
        0.5,
        0.5f32.next_down(),
        -0.5,
        254.5,
        -0.0,
    ];
    let inputs = DType::ALL.iter().map(|&dtype| data(&mut random, dtype, 1100));
    for input in inputs.chain([Tensor::new(&[200], &special.repeat(20)).unwrap()]) {
        for &to in DType::ALL {
            assert_all_agree(0, to, input.len(), |cpu, output| {
                dali_kernels::tensors::cast::cast(cpu.isa, (&input).try_into().unwrap(), output)
            });
        }
    }
}

#[test]
fn joins() {
    for (seed, mut random) in cases(200) {
        let rounds = random.random_range(1..200);
        let runs: Vec<usize> = (0..=seed % 4).map(|_| random.random_range(0..20)).collect();
        let inputs: Vec<Tensor> =
            runs.iter().map(|run| data(&mut random, DType::U8, rounds * run)).collect();
        let inputs: Vec<&[u8]> =
            inputs.iter().map(|input: &Tensor| input.bytes().unwrap()).collect();
        let len = rounds * runs.iter().sum::<usize>();
        assert_all_agree(seed, DType::U8, len, |cpu, output| {
            dali_kernels::tensors::join::join(cpu.isa, &inputs, rounds, output.bytes)
        });
    }
}

#[test]
fn sound_kernels_agree() {
    use dali_kernels::audio::{Decibels, Preemphasis, resample};
    for (seed, mut random) in cases(20) {
        let (in_len, channels) = (random.random_range(1..700), random.random_range(1..4));
        let (in_rate, out_rate) = (44_100.0, pick(&mut random, &[16_000.0, 48_000.0, 30_011.0]));
        let out_len = (in_len as f64 * out_rate / in_rate).ceil() as usize;
        let input = data(&mut random, DType::F32, in_len * channels);
        let view = (&input).try_into().unwrap();
        let resampling =
            resample::Resampling { in_rate, out_rate, in_len, out_len, channels, lobes: 16 };
        assert_all_agree(seed, DType::F32, out_len * channels, |cpu, output| {
            resampling.run(cpu, view, output).unwrap()
        });
        assert_all_agree(seed, DType::F32, input.len(), |cpu, output| {
            Preemphasis { coefficient: 0.97, before_first: None }.run(cpu.isa, view, output)
        });
        assert_all_agree(seed, DType::F32, input.len(), |cpu, output| {
            let decibels = Decibels { multiplier: 10.0, reference: None, cutoff: -80.0 };
            decibels.run(cpu.isa, input.as_slice().unwrap(), bytemuck::cast_slice_mut(output.bytes))
        });
    }
}

#[test]
fn warping() {
    for (seed, mut random) in cases(60) {
        let mut input = grid(&mut random);
        input.size[0] = 1;
        let mut row =
            |scale: f64| [1.5, 1.5, 30.0].map(|most| scale * random.random_range(-most..most));
        let (x, y, [a, b, _]) = (row(1.0), row(1.0), row(0.01));
        let warp = Warp {
            input,
            size: [1, random.random_range(1..40), random.random_range(1..300)],
            mapping: pick(
                &mut random,
                &[Mapping::Affine([x, y]), Mapping::Perspective([x, y, [a, b, 1.0]])],
            ),
            interpolation: pick(&mut random, &[Interpolation::Nearest, Interpolation::Linear]),
            border: pick(&mut random, &[Border::Constant, Border::Clamp]),
            fill: vec![7.0],
        };
        let dtype = pick(&mut random, &TYPES);
        let data = data(&mut random, dtype, input.volumes * input.volume_len());
        assert_all_agree(seed, dtype, input.volumes * warp.output().volume_len(), |cpu, output| {
            warp.run(cpu, (&data).try_into().unwrap(), output).unwrap()
        });
    }
}

#[test]
fn fixed_point_blurs_box_sums_and_turns() {
    for (seed, mut random) in cases(60) {
        let mut grid = grid(&mut random);
        grid.size[0] = 1;
        let input = data(&mut random, DType::U8, grid.volumes * grid.volume_len());
        let (view, radius) = (|| (&input).try_into().unwrap(), seed as usize % 9);
        let mean = vec![1.0 / (2 * radius + 1) as f64; 2 * radius + 1];
        let blur = Convolution { grid, terms: vec![[vec![1.0], mean.clone(), mean]] };
        assert_all_agree(seed, DType::U8, input.len(), |cpu, to| {
            blur.run(cpu, view(), to).unwrap()
        });

        let around = Neighborhood::centred(grid, [1, 1 + radius, 3], Outside::Mirrored);
        let weights = vec![0.04; 3 + 3 * radius];
        assert_all_agree(seed, DType::U8, input.len(), |cpu, to| {
            Correlation::new(around, 1).run(cpu, view(), &weights, None, to).unwrap()
        });

        let ([_, height, width], pixel) = (grid.size, grid.channels as isize);
        let mut turn = Assembly::new(&[grid.volumes, width, height, grid.channels]);
        let (first, down) =
            pick(&mut random, &[(0, pixel), (grid.row_len() - grid.channels, -pixel)]);
        turn.strided(0, first, &[grid.volume_len() as isize, down, grid.row_len() as isize, 1]);
        assert_all_agree(seed, DType::U8, input.len(), |cpu, to| {
            turn.run(cpu, &[view()], to).unwrap()
        });
    }
}

#[test]
fn remaps_extremes_and_colours() {
    for (seed, mut random) in cases(20) {
        let (dtype, mut input) = (pick(&mut random, &TYPES), grid(&mut random));
        input.size[0] = 1;
        let (size, len) = ([input.size[1], input.size[2]], input.volumes * input.volume_len());
        let (values, bytes) =
            (data(&mut random, dtype, len), data(&mut random, DType::U8, 3 * len));
        let (values, bytes) = ((&values).try_into().unwrap(), (&bytes).try_into().unwrap());
        let field = pick(&mut random, &[None, Some(0.7)]).map_or(Field::Sphere, Field::Lens);
        let border = pick(&mut random, &[Border::Constant, Border::Reflect101, Border::Wrap]);
        let remap =
            Remap { input, size, field, is_linear: random.random(), border, fill: vec![3.0] };
        assert_all_agree(seed, dtype, len, |cpu, to| remap.run(cpu, values, [&[]; 2], to).unwrap());
        let around = Neighborhood::centred(input, [1, 3, 4], Outside::Mirrored);
        let extreme = Extreme { around, is_largest: random.random() };
        assert_all_agree(seed, dtype, len, |cpu, to| extreme.run(cpu.isa, values, to));
        let grid = Grid { channels: 3, volumes: input.volumes * input.channels, ..input };
        let clahe =
            Clahe { grid, tiles: [2, 3], clip_limit: 2.0, is_of_lightness: random.random() };
        let View { bytes: levels, .. } = bytes;
        assert_all_agree(seed, DType::U8, 3 * len, |cpu, to| {
            clahe.run(cpu, levels, to.bytes).unwrap()
        });
        let hsv = RgbMap::Hsv { hue: 2.2, saturation: [1.3, 0.1], value: [0.9, 4.0], white: 255.0 };
        let map = PixelMap::Rgb(pick(&mut random, &[hsv, RgbMap::Saturation(1.4)]));
        let step = Step { map, dtype: DType::U8 };
        assert_all_agree(seed, DType::U8, 3 * len, |cpu, to| step.run(cpu.isa, bytes, to));
        let loss = JpegLoss { size, quality: random.random_range(1..=100) };
        assert_all_agree(seed, DType::U8, 3 * len, |cpu, to| loss.run(cpu, bytes, to).unwrap());
    }
}
