use std::collections::BTreeMap;

use super::*;

fn draws(operator: impl Eager<Outputs = Node>, count: usize) -> Vec<f64> {
    operator
        .generate(&mut Generator::new(5), count)
        .unwrap()
        .iter()
        .flat_map(|sample| sample.to_f64_vec().unwrap())
        .collect()
}

/// Asserts that `keys` has `distinct` values, each within five deviations of an even share.
#[track_caller]
fn assert_even<K: Ord + std::fmt::Debug>(keys: impl Iterator<Item = K>, distinct: usize) {
    let mut counts = BTreeMap::new();
    keys.for_each(|key| *counts.entry(key).or_insert(0.0) += 1.0);
    let share = counts.values().sum::<f64>() / distinct as f64;
    assert!(
        counts.len() == distinct
            && counts.values().all(|count| (count - share).abs() < 5.0 * share.sqrt()),
        "{counts:?}"
    );
}

#[test]
fn uniform_is_even_over_its_range_or_values() {
    assert_even(
        draws(Uniform::new().range([-3, 7]), 10_000).into_iter().map(|value| value.floor() as i32),
        10,
    );
    assert_even(
        draws(Uniform::new().shape([50, 20]), 4)
            .into_iter()
            .map(|value| (value * 4.0).floor() as i32),
        8,
    );
    assert_even(
        draws(Uniform::new().values([2, 5, 9]).dtype(DType::U8), 3000)
            .into_iter()
            .map(|value| value as u8),
        3,
    );
}

#[test]
fn uniform_stays_below_its_upper_end_unless_that_is_the_lower() {
    assert_eq!(draws(Uniform::new().range([0, 0]), 2), [0.0, 0.0]);
    assert_eq!(draws(Uniform::new().range([1.0, 1f32.next_up()]), 50), [1.0; 50]);
    assert!(
        draws(Uniform::new().range([0, 1]).dtype(DType::F16).shape(50_000), 1)
            .iter()
            .all(|&value| value < 1.0)
    );
}

#[test]
fn an_input_gives_the_shape() {
    let like = random_batch(1).make::<u8>();
    let flips = CoinFlip::new().probability(1).run_with(&mut Generator::new(0), &like).unwrap();
    check_batch(&flips, &reference::map(&like, |array| array.mapv(|_| 1.0)))
        .dtype(DType::I32)
        .assert();
}

#[test]
fn coin_flip_follows_its_probability() {
    let heads =
        |probability| draws(CoinFlip::new().probability(probability), 10_000).iter().sum::<f64>();
    assert_eq!([heads(0.0), heads(1.0)], [0.0, 10_000.0]);
    assert!((heads(0.2) - 2000.0).abs() < 200.0);
}

#[test]
fn batch_permutation_draws_each_allowed_order_evenly() {
    for (repetitions, no_fixed_points, size, orders) in [
        (false, false, 3, 6),
        (false, true, 4, 9),
        (true, false, 2, 4),
        (true, true, 3, 8),
        (false, true, 1, 1),
    ] {
        let operator =
            BatchPermutation::new().allow_repetitions(repetitions).no_fixed_points(no_fixed_points);
        let mut generator = Generator::new(1);
        let drawn: Vec<Vec<i32>> = (0..1500)
            .map(|_| operator.generate(&mut generator, size).unwrap().to_scalars().unwrap())
            .collect();
        assert!(
            size == 1
                || !no_fixed_points
                || drawn.iter().all(|order| (0..).zip(order).all(|(place, index)| place != *index))
        );
        assert_even(drawn.into_iter(), orders);
    }
}

#[test]
fn bad_arguments_are_refused() {
    assert_mentions(build(CoinFlip::new().probability(1.5)), &["`probability`", "1.5"]);
    assert_mentions(build(Uniform::new().range([2, 1])), &["`range`"]);
    assert_mentions(build(Uniform::new().range([0, 1]).values(3)), &["`range`", "`values`"]);
    assert_mentions(build(Uniform::new().values(Vec::<f32>::new())), &["`values` is empty"]);
    assert_mentions(
        Uniform::new().shape([1 << 30, 1 << 30]).generate(&mut Generator::new(0), 1),
        &["limit"],
    );
}
