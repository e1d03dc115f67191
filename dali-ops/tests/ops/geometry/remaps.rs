//! Maps and jitter. Python's tests hold `water`, `sphere` and `tensor_resize` to DALI's results.

use super::*;

pub fn uses(seed: u64) -> Vec<Use> {
    let ragged = |layout| random_batch(seed).samples(SAMPLES).layout(layout);
    let images = &ragged("HWC").shape([8..=20, 8..=20, 3..=3]).make::<u8>();
    let clips = &ragged("FCHW").shape([2..=2, 1..=2, 3..=9, 3..=9]).make::<f32>();
    let [x, y] =
        &[9, 7].map(|most| ragged("").shape([2..=2, 4..=4, 5..=5]).values(-2..=most).make::<f32>());
    let shapes = &ragged("").shape([3..=3]).values(1..=50).make::<i32>();
    vec![
        Use::new(Remap::new(), &[clips, x, y]).on_gpu(OnGpu::Close),
        Use::new(Water::new().ampl_x(3).fill_value(7), &[images]),
        Use::new(Sphere::new().interp_type(Interp::Linear), &[images]).on_gpu(OnGpu::Close),
        Use::new(Jitter::new().n_degree(5), &[images]),
        Use::new(TensorResize::new().axes([0, 2]).scales([1.5, 0.6]), &[clips])
            .on_gpu(OnGpu::Close),
        Use::new(TensorResize::new().axis_names("H").sizes(5), &[images]).on_gpu(OnGpu::Close),
        Use::new(RandomCropGenerator::new(), &[shapes]),
        Use::new(
            RoiRandomCrop::new().crop_shape([4, 4, 1]).roi_start([1, 2, 0]).roi_shape([6, 1, 3]),
            &[images],
        ),
    ]
}

#[test]
fn a_map_reads_where_it_points() {
    for mut case in cases(60) {
        let dtype = case.numeric_type();
        let image = Batch::from(case.images("HWC", dtype, 9)[0].clone());
        let (shape, values) = (image[0].shape(), image[0].to_f64_vec().unwrap());
        let maps = [(); 2].map(|()| case.list(20, |random| random.random_range(-2.0f32..11.0)));
        let (is_linear, is_centred) = (case.flip(), case.flip());
        let weight = |point: f32, index: usize| {
            let distance = f64::from(point) + if is_centred { 0.0 } else { -0.5 } - index as f64;
            if is_linear {
                (1.0 - distance.abs()).max(0.0)
            } else {
                f64::from((-0.5..0.5).contains(&distance))
            }
        };
        let exact = ArrayD::from_shape_fn(&[4, 5, shape[2]][..], |at| {
            let [x, y] = [0, 1].map(|axis| maps[axis][5 * at[0] + at[1]]);
            let term = |pixel: usize| {
                values[pixel * shape[2] + at[2]]
                    * weight(x, pixel % shape[1])
                    * weight(y, pixel / shape[1])
            };
            (0..shape[0] * shape[1]).map(term).sum()
        });
        let remap = Remap::new()
            .interp(if is_linear { Interp::Linear } else { Interp::Nearest })
            .pixel_origin(if is_centred { PixelOrigin::Center } else { PixelOrigin::Corner });
        let moved =
            remap.run([&image, &sample(&[4, 5], "", &maps[0]), &sample(&[4, 5], "", &maps[1])]);
        check_rounded(&moved.unwrap(), vec![exact], dtype, 1e-3).assert();
    }
    let wild = sample(&[1, 3], "", &[f32::NAN, f32::INFINITY, -1e30]);
    let moved = Remap::new().run([&sample(&[1, 1], "", &[9u8]), &wild, &wild]).unwrap();
    assert_eq!(moved[0].bytes().unwrap(), [0; 3]);
}

#[test]
fn jitter_takes_each_near_pixel_equally_often() {
    let places = Vec::from_iter((0..100).flat_map(|y| (0..100).flat_map(move |x| [x, y])));
    let jitter = Jitter::new().n_degree(4);
    let shaken = jitter
        .run_with(&mut Generator::new(1), sample::<i32>(&[100, 100, 2], "HWC", &places))
        .unwrap();
    let mut counts = [0; 16];
    for (to, from) in shaken[0].as_slice::<i32>().unwrap().chunks(2).zip(places.chunks(2)) {
        assert!(to.iter().all(|at| (0..100).contains(at)));
        counts[(4 * (to[1] - from[1] + 2) + to[0] - from[0] + 2) as usize] += 1;
    }
    assert!(counts.iter().all(|count| (520..760).contains(count)), "{counts:?}");
}
