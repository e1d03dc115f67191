//! The types that an argument can have, and how they are read from JSON and tensors.

use std::path::PathBuf;

use serde_json::Value as Json;

use super::Rule;
use crate::{DType, Error, Result};

/// A type of argument. Errors are phrases that follow the argument's name.
pub trait Value: Clone + Send + Sync + 'static {
    /// The type in words, for the reference.
    fn kind() -> String;
    /// Reads a constant of a pipeline file.
    fn from_json(json: &Json) -> Result<Self, String>;
    /// Writes a constant of a pipeline file.
    fn to_json(&self) -> Result<Json, String>;

    /// Reads the elements of a per-sample tensor.
    fn from_numbers(numbers: &[f64]) -> Result<Self, String> {
        match numbers {
            [number] => Self::from_number(*number),
            _ => Err(format!("takes one value for each sample, but has {}", numbers.len())),
        }
    }

    /// Reads one element of a per-sample tensor.
    fn from_number(number: f64) -> Result<Self, String> {
        Err(mismatch::<Self>(number))
    }

    /// Applies `rule` to every number in the value.
    fn check(&self, _name: &str, _rule: Rule) -> Result<()> {
        Ok(())
    }
}

fn mismatch<T: Value>(found: impl std::fmt::Display) -> String {
    format!("expects {}, but is {found}", T::kind())
}

impl Value for f32 {
    fn kind() -> String {
        "number".into()
    }

    fn from_json(json: &Json) -> Result<Self, String> {
        // JSON has no number for NaN and the infinities, so they are strings.
        let special = json
            .as_str()
            .and_then(|text| text.parse::<f32>().ok())
            .filter(|number| !number.is_finite());
        json.as_f64().map(|number| number as f32).or(special).ok_or_else(|| mismatch::<Self>(json))
    }

    fn to_json(&self) -> Result<Json, String> {
        if !self.is_finite() {
            return Ok(self.to_string().into());
        }
        let shortest = self.to_string().parse::<f64>().ok().filter(|&short| short as f32 == *self);
        Ok(shortest.unwrap_or(f64::from(*self)).into())
    }

    fn from_number(number: f64) -> Result<Self, String> {
        Ok(number as f32)
    }

    fn check(&self, name: &str, rule: Rule) -> Result<()> {
        rule.check(name, f64::from(*self))
    }
}

impl Value for i64 {
    fn kind() -> String {
        "integer".into()
    }

    fn from_json(json: &Json) -> Result<Self, String> {
        json.as_i64()
            .map(Ok)
            .or(json.as_f64().map(Self::from_number))
            .unwrap_or_else(|| Err(mismatch::<Self>(json)))
    }

    fn to_json(&self) -> Result<Json, String> {
        Ok((*self).into())
    }

    fn from_number(number: f64) -> Result<Self, String> {
        let whole = number.fract() == 0.0 && number.abs() < 2f64.powi(63);
        if whole { Ok(number as i64) } else { Err(mismatch::<Self>(number)) }
    }

    fn check(&self, name: &str, rule: Rule) -> Result<()> {
        rule.check(name, *self as f64)
    }
}

impl Value for bool {
    fn kind() -> String {
        "bool".into()
    }

    fn from_json(json: &Json) -> Result<Self, String> {
        json.as_bool()
            .or(json.as_i64().map(|number| number != 0))
            .ok_or_else(|| mismatch::<Self>(json))
    }

    fn to_json(&self) -> Result<Json, String> {
        Ok((*self).into())
    }

    fn from_number(number: f64) -> Result<Self, String> {
        i64::from_number(number).map(|number| number != 0).map_err(|_| mismatch::<Self>(number))
    }
}

macro_rules! textual_values {
    ($($type:ty, $kind:literal, $to_text:expr;)*) => {$(
        impl Value for $type {
            fn kind() -> String {
                $kind.into()
            }

            fn from_json(json: &Json) -> Result<Self, String> {
                let text = json.as_str().ok_or_else(|| mismatch::<Self>(json))?;
                text.parse().map_err(|error| format!("expects {}, but is {json}: {error}", $kind))
            }

            fn to_json(&self) -> Result<Json, String> {
                let text: Option<String> = $to_text(self);
                text.map(Json::from).ok_or_else(|| format!("is {self:?}, which JSON cannot hold"))
            }
        }
    )*};
}

textual_values! {
    String, "text", |text: &String| Some(text.clone());
    char, "one character", |name: &char| Some(name.to_string());
    DType, "type", |dtype: &DType| Some(dtype.to_string());
    PathBuf, "path", |path: &PathBuf| path.to_str().map(|text| crate::secrets::hide_secrets(text).into());
}

impl<T: Value> Value for Vec<T> {
    fn kind() -> String {
        format!("{} or list", T::kind())
    }

    fn from_json(json: &Json) -> Result<Self, String> {
        let items = json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice);
        // A matrix may be written as a list of rows of one length.
        match items.iter().map(Json::as_array).collect::<Option<Vec<_>>>() {
            Some(rows) if rows.iter().all(|row| row.len() == rows[0].len()) => {
                rows.into_iter().flatten().map(T::from_json).collect()
            }
            _ => items.iter().map(T::from_json).collect(),
        }
    }

    fn to_json(&self) -> Result<Json, String> {
        self.iter().map(T::to_json).collect()
    }

    fn from_numbers(numbers: &[f64]) -> Result<Self, String> {
        numbers.iter().copied().map(T::from_number).collect()
    }

    fn check(&self, name: &str, rule: Rule) -> Result<()> {
        self.iter().try_for_each(|value| value.check(name, rule))
    }
}

impl Error {
    pub(crate) fn in_argument(name: &str, phrase: String) -> Self {
        Self::argument(format!("`{name}` {phrase}"))
    }
}

/// Declares an enumeration that can be an operator's argument.
///
/// Pipeline files spell a variant as its string. Per-sample data gives its place in the list.
///
/// ```
/// dali_core::choices! {
///     /// Which way to turn.
///     pub enum Turn {
///         /// Anticlockwise.
///         Left = "left",
///         /// Clockwise.
///         Right = "right",
///     }
/// }
/// ```
#[macro_export]
macro_rules! choices {
    ($(#[$meta:meta])* $vis:vis enum $name:ident { $($(#[$doc:meta])* $variant:ident = $text:literal,)+ }) => {
        $(#[$meta])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
        #[non_exhaustive]
        $vis enum $name { $($(#[$doc])* $variant,)+ }

        impl $crate::__macro_support::Value for $name {
            fn kind() -> String {
                [$($text),+].join(", ")
            }

            fn from_json(json: &$crate::__macro_support::Json) -> ::std::result::Result<Self, String> {
                match json.as_str() {
                    $(Some($text) => Ok(Self::$variant),)+
                    Some(other) => Err(format!("has an {}", $crate::__macro_support::unknown_name("value", other, [$($text),+]))),
                    None => Err(format!("expects one of {}, but is {json}", Self::kind())),
                }
            }

            fn to_json(&self) -> ::std::result::Result<$crate::__macro_support::Json, String> {
                Ok(match self { $(Self::$variant => $text,)+ }.into())
            }

            fn from_number(number: f64) -> ::std::result::Result<Self, String> {
                let found = [$(Self::$variant),+].into_iter().find(|variant| *variant as usize as f64 == number);
                found.ok_or_else(|| format!("is {number}, which is no place, from 0, in the list {}", Self::kind()))
            }
        }

        $crate::__accept_constant!($name: $name, |value| value);
    };
}
