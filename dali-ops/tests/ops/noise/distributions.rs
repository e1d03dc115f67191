use super::*;

#[test]
fn normal_draws_are_normal_and_independent() {
    let one_sample = draws(Normal::new().mean(5).stddev(3).shape(100_000), 1);
    let scalars = draws(Normal::new().mean(5).stddev(3).dtype(DType::F64), 3000);
    for draws in [one_sample, scalars] {
        assert!(kolmogorov_smirnov(&draws, |x| normal_cdf((x - 5.0) / 3.0)) < 2.5);
        assert_independent(&Vec::from_iter(draws.iter().map(|draw| draw - 5.0)));
    }
    // The test can tell a spread that is 5% off.
    assert!(
        kolmogorov_smirnov(&draws(Normal::new().stddev(1.05).shape(100_000), 1), normal_cdf) > 2.5
    );
}

#[test]
fn rounded_normal_draws_have_the_right_tails() {
    let rounded = draws(Normal::new().mean(100).stddev(8).dtype(DType::U8).shape(1 << 20), 1);
    let below = |value: i32| normal_cdf((f64::from(value) - 100.5) / 8.0);
    let probabilities = Vec::from_iter((0..256).map(|value| below(value + 1) - below(value)));
    assert!(chi_squared_score(&rounded, &probabilities) < 5.0);
}

#[test]
fn normal_takes_its_parameters_for_each_sample() {
    let means = Batch::from_scalars([1.5f32, -4.0]).unwrap();
    assert_eq!(draws(Normal::new().mean(&means).stddev(0), 2), [1.5, -4.0]);
    assert_mentions(
        Normal::new().stddev(&means).generate(&mut Generator::new(0), 2),
        &["`stddev`"],
    );
}

#[test]
fn beta_draws_follow_their_distribution() {
    for (alpha, beta) in [(1.0, 1.0), (0.2, 0.2), (0.5, 3.0), (8.0, 0.9), (40.0, 25.0)] {
        let draws = draws(Beta::new().alpha(alpha).beta(beta).dtype(DType::F64).shape(2000), 4);
        let distance = kolmogorov_smirnov(&draws, |x| beta_cdf(alpha, beta, x));
        assert!(distance < 2.5, "{distance} for {alpha} and {beta}");
    }
}

#[test]
fn beta_survives_extreme_parameters() {
    let coins = draws(Beta::new().alpha(3e-30).beta(1e-30).shape(2000), 1);
    assert!(chi_squared_score(&coins, &[0.25, 0.75]) < 5.0);
    assert_eq!(draws(Beta::new().alpha(f32::MAX).beta(f32::MAX).shape(50), 1), [0.5; 50]);
    assert_mentions(Beta::new().dtype(DType::U8).generate(&mut Generator::new(0), 1), &["`dtype`"]);
}

#[test]
fn choice_draws_with_the_given_odds() {
    let (many, five) = (Choice::new().shape(20_000), sample(&[], "", &[5u16]));
    let even = run(many.clone(), &five);
    assert!(even.dtype() == DType::U16 && chi_squared_score(&values(&even), &[0.2; 5]) < 5.0);
    let odds = [0.0, 0.7, 0.0, 0.3, 0.0];
    assert!(chi_squared_score(&values(&run(many.p(odds), &five)), &odds) < 5.0);
}

#[test]
fn choice_takes_whole_slices() {
    let pairs = sample(&[3, 2], "", &[0.0f32, 10.0, 1.0, 11.0, 2.0, 12.0]);
    let drawn = Choice::new().run_with(&mut Generator::new(0), [&pairs, &zeros(&[30, 10], "")]);
    let drawn = drawn.unwrap();
    assert_eq!(drawn[0].shape(), [30, 10, 2]);
    let drawn = values(&drawn);
    assert!(drawn.chunks(2).all(|pair| pair[1] == pair[0] + 10.0));
    assert!(
        chi_squared_score(&Vec::from_iter(drawn.into_iter().step_by(2)), &[1.0 / 3.0; 3]) < 5.0
    );
}

#[test]
fn choice_refuses_what_makes_no_sense() {
    for (choice, input, fault) in [
        (Choice::new(), sample(&[], "", &[2.0f32]), "must be an integer"),
        (Choice::new(), sample(&[], "", &[-2]), "nothing to choose"),
        (Choice::new(), zeros(&[0], ""), "nothing to choose"),
        (Choice::new().p([0.5, 0.5]), zeros(&[3], ""), "`p` has 2"),
        (Choice::new().p([0.5, 0.4]), zeros(&[2], ""), "adds up to 0.9"),
    ] {
        assert_mentions(choice.run_with(&mut Generator::new(0), &input), &[fault]);
    }
}
