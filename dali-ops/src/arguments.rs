//! Checks of arguments against each other.

use dali_core::{Arg, Error, Result};

/// Refuses two arguments if both are given.
pub(crate) fn not_both([first, second]: [&str; 2], are_both_given: bool) -> Result<()> {
    let message = || format!("`{first}` and `{second}` cannot be used together");
    if are_both_given { Err(Error::argument(message())) } else { Ok(()) }
}

pub(crate) fn exclusive<A, B>(first: &Arg<A>, second: &Arg<B>) -> Result<()> {
    not_both([first.name(), second.name()], first.is_set() && second.is_set())
}
