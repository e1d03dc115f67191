//! What the numbers of an argument must satisfy.

use crate::{Error, Result};

/// A condition on every number of an argument. Constants are checked at build, and per-sample
/// values at their sample. NaN and infinities fail every rule but [`Rule::ANY`].
#[derive(Clone, Copy, Debug)]
pub struct Rule {
    pub(crate) description: &'static str,
    holds: Option<fn(f64) -> bool>,
}

impl Rule {
    /// Any number, even NaN or an infinity.
    pub const ANY: Self = Self { description: "", holds: None };
    /// Any finite number: the rule of an argument that states none.
    pub const FINITE: Self = Self::new("", |_| true);
    /// Greater than 0.
    pub const POSITIVE: Self = Self::new("greater than 0", |x| x > 0.0);
    /// 0 or more.
    pub const NON_NEGATIVE: Self = Self::new("0 or more", |x| x >= 0.0);
    /// From 0 to 1.
    pub const UNIT: Self = Self::new("from 0 to 1", |x| (0.0..=1.0).contains(&x));

    /// A rule whose `description` completes the sentence "it must be ...".
    pub const fn new(description: &'static str, holds: fn(f64) -> bool) -> Self {
        Self { description, holds: Some(holds) }
    }

    pub(crate) fn check(self, name: &str, number: f64) -> Result<()> {
        let wanted = match self.holds {
            Some(_) if !number.is_finite() => "a finite number",
            Some(holds) if !holds(number) => self.description,
            _ => return Ok(()),
        };
        // Most numbers here were an f32, whose f64 digits the user never wrote.
        let shown = if f64::from(number as f32) == number {
            (number as f32).to_string()
        } else {
            number.to_string()
        };
        Err(Error::argument(format!("`{name}` must be {wanted}, but is {shown}")))
    }
}
