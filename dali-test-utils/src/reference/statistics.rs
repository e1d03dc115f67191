//! References for distributions, and tests of whether draws follow them.

use std::f64::consts::PI;

/// The probability that a standard normal number is at most `x`.
pub fn normal_cdf(x: f64) -> f64 {
    let x = x.clamp(-9.0, 9.0);
    let terms = (1..200).scan(x, |term, n| {
        *term *= x * x / f64::from(2 * n + 1);
        Some(*term)
    });
    let series = x + terms.take_while(|term| term.abs() > 1e-17).sum::<f64>();
    0.5 + series * (-x * x / 2.0).exp() / (2.0 * PI).sqrt()
}

/// The probability that a number from a beta distribution is at most `x`.
pub fn beta_cdf(alpha: f64, beta: f64, x: f64) -> f64 {
    // The integral of the density's shape from 0 to at most a half, as a hypergeometric series.
    let integral = |a: f64, b: f64, x: f64| {
        let terms = (0..).scan(1.0, |term, n| {
            *term *= x * (a + b + f64::from(n)) / (a + 1.0 + f64::from(n));
            Some(*term)
        });
        let series = 1.0 + terms.take_while(|&term| term > 1e-15).sum::<f64>();
        x.powf(a) * (1.0 - x).powf(b) / a * series
    };
    let whole = integral(alpha, beta, 0.5) + integral(beta, alpha, 0.5);
    match x {
        ..=0.5 => integral(alpha, beta, x) / whole,
        _ => 1.0 - integral(beta, alpha, 1.0 - x) / whole,
    }
}

/// The probabilities of the counts from 0 to far above a positive `mean`.
pub fn poisson_probabilities(mean: f64) -> Vec<f64> {
    let mut logarithm = -mean;
    let probability = |count: usize| {
        let probability = logarithm.exp();
        logarithm += (mean / (count + 1) as f64).ln();
        probability
    };
    (0..(mean + 12.0 * mean.sqrt() + 12.0) as usize).map(probability).collect()
}

/// The Kolmogorov-Smirnov distance of `draws` from a continuous distribution, times the square
/// root of their number. For true draws, it is above 2.5 once in 130,000 times.
pub fn kolmogorov_smirnov(draws: &[f64], cdf: impl Fn(f64) -> f64) -> f64 {
    let (mut sorted, count) = (draws.to_vec(), draws.len() as f64);
    assert!(count > 0.0 && !draws.iter().any(|draw| draw.is_nan()));
    sorted.sort_by(f64::total_cmp);
    let gap = |(rank, &draw): (usize, &f64)| {
        (cdf(draw) - (rank as f64 + 0.5) / count).abs() + 0.5 / count
    };
    sorted.iter().enumerate().map(gap).fold(0.0, f64::max) * count.sqrt()
}

/// Pearson's chi-squared for draws of the outcomes 0, 1 and on, as a standard normal score. For
/// true draws it is hardly ever above 5, and for an impossible one it is infinite.
pub fn chi_squared_score(draws: &[f64], probabilities: &[f64]) -> f64 {
    let mut counts = vec![0.0; probabilities.len()];
    for &draw in draws {
        match probabilities.get(draw as usize) {
            Some(&odds) if odds > 0.0 && draw == draw as usize as f64 => {
                counts[draw as usize] += 1.0
            }
            _ => return f64::INFINITY,
        }
    }
    // Rare outcomes are pooled with their neighbours, as observed and expected counts.
    let (total, mut pools) = (draws.len() as f64, vec![(0.0, 0.0)]);
    let mut left = total;
    for (count, probability) in counts.into_iter().zip(probabilities) {
        if left >= 10.0 && pools.last().is_some_and(|pool| pool.1 >= 10.0) {
            pools.push((0.0, 0.0));
        }
        let last = pools.len() - 1;
        pools[last] = (pools[last].0 + count, pools[last].1 + total * probability);
        left -= total * probability;
    }
    assert!(pools.len() > 1, "there are too few draws or outcomes to test");
    let sum: f64 = pools.iter().map(|(seen, expected)| (seen - expected).powi(2) / expected).sum();
    // Wilson and Hilferty's cube root is close to normal.
    let freedom = (pools.len() - 1) as f64;
    let variance = 2.0 / (9.0 * freedom);
    ((sum / freedom).cbrt() - 1.0 + variance) / variance.sqrt()
}

/// Pearson's correlation of the pairs, times the square root of their number. For independent
/// draws, that is a standard normal number.
pub fn correlation_score(first: &[f64], second: &[f64]) -> f64 {
    let count = first.len().min(second.len());
    let [x, y] = [first, second].map(|values| {
        let mean = values[..count].iter().sum::<f64>() / count as f64;
        Vec::from_iter(values[..count].iter().map(|value| value - mean))
    });
    let dot = |a: &[f64], b: &[f64]| a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>();
    dot(&x, &y) / (dot(&x, &x) * dot(&y, &y) / count as f64).sqrt()
}
