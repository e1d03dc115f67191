//! Distributions and noise, against their definitions.

mod distributions;
#[cfg(feature = "gpu-tests")]
mod gpu;
mod images;

use reference::statistics::*;

use super::*;

fn run(operator: impl Eager<Outputs = Node>, input: &Batch) -> Batch {
    operator.run_with(&mut Generator::new(3), input).unwrap()
}

fn values(batch: &Batch) -> Vec<f64> {
    batch.iter().flat_map(|sample| sample.to_f64_vec().unwrap()).collect()
}

fn draws(operator: impl Eager<Outputs = Node>, samples: usize) -> Vec<f64> {
    values(&operator.generate(&mut Generator::new(3), samples).unwrap())
}

/// Neither the draws nor their squares may say anything of those soon after.
#[track_caller]
fn assert_independent(draws: &[f64]) {
    let squares = Vec::from_iter(draws.iter().map(|draw| draw * draw));
    for (values, lag) in
        [draws, &squares].into_iter().flat_map(|it| [1, 2, 3, 4, 512].map(|lag| (it, lag)))
    {
        let score = correlation_score(values, &values[lag..]);
        assert!(score.abs() < 5.0, "{score} at lag {lag}");
    }
}

pub fn uses(seed: u64) -> Vec<Use> {
    let ragged = || random_batch(seed).samples(registry::SAMPLES);
    let images = &ragged().shape([1..=30, 1..=30, 3..=3]).layout("HWC").make::<u8>();
    let lists = &ragged().shape([1..=9, 2..=2]).make::<i16>();
    vec![
        Use::new(Beta::new().alpha(0.4).shape(3), &[]),
        Use::new(Choice::new(), &[lists, images]),
        Use::new(GaussianNoise::new().stddev(20), &[images]),
        Use::new(Normal::new().mean(3).dtype(DType::F16), &[lists]),
        Use::new(SaltAndPepper::new().prob(0.3), &[images]),
        Use::new(ShotNoise::new().factor(7), &[images]),
    ]
}

/// Checkpoints and recorded experiments rest on these, on every platform and in every release.
#[test]
fn the_streams_are_pinned() {
    let ramp = sample(&[3000], "W", &Vec::from_iter((0..3000).map(|place| place as f32 / 100.0)));
    let hash = |values: Vec<f64>| {
        values.iter().fold(0u64, |hash, value| {
            (hash.rotate_left(5) ^ value.to_bits()).wrapping_mul(0x100_0000_01B3)
        })
    };
    let hashes = [
        draws(Normal::new().shape(3000), 2),
        draws(Beta::new().alpha(0.3).beta(2).shape(100).dtype(DType::F64), 2),
        values(&run(Choice::new().shape(100), &ramp)),
        values(&run(Choice::new().p([0.2, 0.8]).shape(100), &sample(&[], "", &[2]))),
        values(&run(ShotNoise::new().factor(1), &ramp)),
        values(&run(SaltAndPepper::new(), &ramp)),
    ];
    let pinned = [
        3230752144626145274,
        3984375865792474384,
        12086524653953496305,
        14414255307286148916,
        14155403323740632024,
        1222322499593148433,
    ];
    assert_eq!(hashes.map(hash), pinned);
}
