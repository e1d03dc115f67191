//! Checks of arguments against each other, and arguments that are ranges.

use dali_core::{Arg, Error, Random, Result};

/// Refuses two arguments if both are given.
pub(crate) fn not_both([first, second]: [&str; 2], are_both_given: bool) -> Result<()> {
    let message = || format!("`{first}` and `{second}` cannot be used together");
    if are_both_given { Err(Error::argument(message())) } else { Ok(()) }
}

pub(crate) fn exclusive<A, B>(first: &Arg<A>, second: &Arg<B>) -> Result<()> {
    not_both([first.name(), second.name()], first.is_set() && second.is_set())
}

/// The ends of a range that is `[low, high]`, or one value.
pub(crate) fn bounds(name: &str, values: &[f32]) -> Result<[f64; 2]> {
    match *values {
        [only] => Ok([only.into(); 2]),
        [low, high] if low <= high => Ok([low.into(), high.into()]),
        _ => Err(Error::argument(format!(
            "`{name}` must be one value or [low, high], but is {values:?}"
        ))),
    }
}

/// A uniform draw between them.
pub(crate) fn drawn([low, high]: [f64; 2], random: &mut Random) -> f64 {
    low + (high - low) * random.unit()
}
