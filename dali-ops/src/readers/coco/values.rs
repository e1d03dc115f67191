//! Ids and numbers in the many forms that annotation tools write.

use std::fmt;

use serde::de::{Deserialize, Deserializer, Error, Visitor};

/// `7`, `7.0` and `"7"` are one id.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Id {
    Whole(i64),
    Text(Box<str>),
}

/// A finite number, which may be written as text or as a truth value.
#[derive(Clone, Copy)]
pub(super) struct Number(pub f32);

impl Id {
    pub fn narrow(&self) -> Option<i32> {
        if let Self::Whole(id) = self { (*id).try_into().ok() } else { None }
    }
}

impl fmt::Display for Id {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Whole(id) => write!(formatter, "{id}"),
            Self::Text(id) => write!(formatter, "{id:?}"),
        }
    }
}

enum Scalar {
    Whole(i64),
    Real(f64),
    Text(Box<str>),
}

struct ScalarVisitor;

impl Visitor<'_> for ScalarVisitor {
    type Value = Scalar;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a number or text")
    }

    fn visit_bool<E>(self, value: bool) -> Result<Scalar, E> {
        Ok(Scalar::Whole(value.into()))
    }

    fn visit_i64<E>(self, value: i64) -> Result<Scalar, E> {
        Ok(Scalar::Whole(value))
    }

    fn visit_u64<E>(self, value: u64) -> Result<Scalar, E> {
        Ok(value.try_into().map_or_else(|_| Scalar::Text(value.to_string().into()), Scalar::Whole))
    }

    fn visit_f64<E>(self, value: f64) -> Result<Scalar, E> {
        Ok(Scalar::Real(value))
    }

    fn visit_str<E>(self, value: &str) -> Result<Scalar, E> {
        Ok(Scalar::Text(value.into()))
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = match deserializer.deserialize_any(ScalarVisitor)? {
            Scalar::Whole(id) => return Ok(Self::Whole(id)),
            Scalar::Real(id) => id.to_string().into(),
            Scalar::Text(id) => id,
        };
        let whole = text.parse().ok().filter(|id: &i64| id.to_string() == *text);
        Ok(whole.map_or(Self::Text(text), Self::Whole))
    }
}

impl<'de> Deserialize<'de> for Number {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match deserializer.deserialize_any(ScalarVisitor)? {
            Scalar::Whole(number) => Ok(Self(number as f32)),
            Scalar::Real(number) => Ok(Self(number as f32)),
            Scalar::Text(text) => {
                let number = text.trim().parse().ok().filter(|number: &f32| number.is_finite());
                number.map(Self).ok_or_else(|| D::Error::custom(format!("{text:?} is no number")))
            }
        }
    }
}

/// `json` with `null` for each `NaN` and `Infinity`, which Python writes and JSON lacks.
pub(super) fn with_nulls(mut json: &[u8]) -> Vec<u8> {
    let (mut plain, mut is_text) = (Vec::with_capacity(json.len()), false);
    while let Some(&byte) = json.first() {
        let words = [&b"NaN"[..], b"Infinity", b"-Infinity"];
        if let Some(rest) =
            words.iter().find_map(|word| json.strip_prefix(*word)).filter(|_| !is_text)
        {
            plain.extend(b"null");
            json = rest;
            continue;
        }
        is_text ^= byte == b'"';
        let len = if byte == b'\\' { json.len().min(2) } else { 1 };
        plain.extend(json.split_off(..len).unwrap_or_default());
    }
    plain
}
