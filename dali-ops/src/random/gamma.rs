//! Draws from the Gamma distribution, as logarithms, since those of small shapes underflow. They use
//! `libm`, which gives the same bits on every system.

use std::f64::consts::TAU;

use dali_core::Random;
use libm::{cos, log};

/// Marsaglia and Tsang's method, for a `shape` of at least 1.
pub(crate) fn log_of_draw(shape: f64, random: &mut Random) -> f64 {
    let (mut unit, centre) = (|| 1.0 - random.unit(), shape - 1.0 / 3.0);
    // At least 95% of the rounds succeed.
    loop {
        let normal = (-2.0 * log(unit())).sqrt() * cos(TAU * unit());
        let root = 1.0 + normal / (9.0 * centre).sqrt();
        let cube = root * root * root;
        if root > 0.0 && log(unit()) < normal * normal / 2.0 + centre * (1.0 - cube + log(cube)) {
            return log(centre * cube);
        }
    }
}

/// The factor that makes a draw for `shape + 1` one for `shape`.
pub(crate) fn log_of_step_down(shape: f64, random: &mut Random) -> f64 {
    log(1.0 - random.unit()) / shape
}
