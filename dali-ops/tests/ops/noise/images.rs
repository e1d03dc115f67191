use dali_kernels::random::Stream;
use dali_kernels::{Isa, ViewMut, random as noise};

use super::*;

fn constant(value: f32, len: usize) -> Batch {
    sample(&[len], "W", &vec![value; len])
}

#[test]
fn gaussian_noise_adds_what_normal_draws() {
    for mut case in cases(24) {
        let dtype = case.numeric_type();
        let input = case.images("FHWC", dtype, 20);
        let is_wide = dtype.size() >= 4 && dtype != DType::F32;
        let real = if is_wide { DType::F64 } else { DType::F32 };
        let noise = run(Normal::new().mean(2).stddev(90).dtype(real).seed(case.seed), &input);
        let sum = |(sample, noise)| reference::to_array(sample) + reference::to_array(noise);
        let sums = Batch::from_arrays(&Vec::from_iter(input.iter().zip(&noise).map(sum))).unwrap();
        let cast = |batch: &Batch, dtype| Cast::new().dtype(dtype).run(batch).unwrap();
        let expected = cast(&cast(&sums, real), dtype).with_layout("FHWC").unwrap();
        assert_eq!(run(GaussianNoise::new().mean(2).stddev(90).seed(case.seed), &input), expected);
    }
}

#[test]
fn shot_noise_counts_as_poisson_does() {
    for mean in [0.01, 0.7, 4.0, 9.99, 10.0, 13.5, 80.0, 5000.0] {
        let noisy = run(ShotNoise::new().factor(0.25), &constant(mean / 4.0, 60_000));
        let counts = Vec::from_iter(values(&noisy).iter().map(|value| value * 4.0));
        let score = chi_squared_score(&counts, &poisson_probabilities(mean.into()));
        assert!(score < 5.0, "{score} for the mean {mean}");
    }
}

#[test]
fn shot_noise_is_independent_between_small_and_large_means() {
    let means = [3.0f32, 50.0].repeat(20_000);
    let counts = values(&run(ShotNoise::new().factor(1), &sample(&[means.len()], "", &means)));
    let score = |(count, mean): (&f64, f32)| (count - f64::from(mean)) / f64::from(mean).sqrt();
    assert_independent(&Vec::from_iter(counts.iter().zip(means).map(score)));
}

#[test]
fn shot_noise_has_defined_edges() {
    let odd = sample(&[5], "", &[-3.0, 0.0, f32::NAN, f32::INFINITY, f32::MAX]);
    let expected = sample(&[5], "", &[0.0, 0.0, f32::NAN, f32::INFINITY, f32::MAX]);
    assert_eq!(run(ShotNoise::new().factor(0.5), &odd), expected);
    let wide = sample(&[2], "", &[i64::MAX - 1, -5]);
    assert_eq!(run(ShotNoise::new().factor(0), &wide), wide);
    let flags = sample(&[1], "", &[true]);
    assert_mentions(ShotNoise::new().run_with(&mut Generator::new(0), &flags), &["bool"]);
}

#[test]
fn salt_and_pepper_come_with_their_odds() {
    let noise = SaltAndPepper::new().prob(0.2).salt_vs_pepper(0.25).salt_val(1).pepper_val(2);
    let outcomes = values(&run(noise, &constant(0.0, 50_001)));
    assert!(chi_squared_score(&outcomes, &[0.8, 0.05, 0.15]) < 5.0);
    assert_independent(&outcomes);
    assert_eq!(run(SaltAndPepper::new().prob(0), &constant(7.0, 999)), constant(7.0, 999));
}

#[test]
fn salt_and_pepper_default_to_the_ends_of_the_type() {
    let all = |salt: i32, input| run(SaltAndPepper::new().prob(1).salt_vs_pepper(salt), &input);
    assert_eq!(all(1, sample(&[], "", &[0u64])), sample(&[], "", &[u64::MAX]));
    assert_eq!(all(0, sample(&[], "", &[0i16])), sample(&[], "", &[i16::MIN]));
    assert_eq!([0, 1].map(|salt| values(&all(salt, constant(0.0, 1)))), [[-1.0], [1.0]]);
}

#[test]
fn the_channels_of_a_pixel_are_replaced_together_unless_asked() {
    for (layout, axis) in [("FHWC", 3), ("", 3), ("CDHW", 0), ("FCHW", 1)] {
        let (noise, input) = (SaltAndPepper::new().prob(0.5), zeros(&[3, 4, 21, 5], layout));
        let has_plain_pixels = |noise| {
            let noisy = reference::to_array(&run(noise, &input)[0]);
            assert!((0.2..0.3).contains(&(noisy.mean().unwrap() / 255.0)));
            noisy.lanes(Axis(axis)).into_iter().all(|pixel| pixel.iter().all(|&it| it == pixel[0]))
        };
        assert!(has_plain_pixels(noise.clone()) && !has_plain_pixels(noise.per_channel(true)));
    }
}

#[test]
fn every_instruction_set_gives_the_same_bits() {
    let compare = map_samples("compare", |sample| {
        let (input, stream) = (sample.input(0), Stream::new(sample.random()?));
        let results = Isa::available().into_iter().map(|isa| {
            let mut words = [(); 3].map(|()| vec![0u64; input.len()]);
            let [first, second, third] = words.each_mut().map(|words| {
                let bytes =
                    &mut bytemuck::cast_slice_mut(words)[..input.len() * input.dtype().size()];
                ViewMut::new(input.dtype(), bytes)
            });
            let view = input.try_into().unwrap();
            noise::Gaussian { stream, mean: 1.0, stddev: 9.0 }.run(isa, Some(view), first);
            noise::Shot { stream, factor: 5.0 }.run(isa, view, second);
            let (probability, salt_share, values) = (0.5, 0.5, [1.0, 2.0]);
            noise::SaltAndPepper { stream, probability, salt_share, values, channels: 1, inner: 1 }
                .run(isa, view, third);
            words
        });
        Ok(Tensor::scalar(Vec::from_iter(results).windows(2).all(|pair| pair[0] == pair[1])))
    });
    for (mut case, dtype) in cases(3).zip([DType::U8, DType::F32, DType::F64]) {
        let verdicts = run(compare.clone(), &case.images("HWC", dtype, 60));
        assert_eq!(verdicts.to_scalars::<bool>().unwrap(), [true; 2]);
    }
}
