//! Files of a sample that hold text, numbers or JSON.

use dali_core::{DType, Error, Result, Tensor};
use serde_json::Value as Json;

use crate::readers::files::Labels;
use crate::readers::records::damaged;

/// An entry of the argument `parse`.
pub(super) enum Parse {
    Bytes,
    /// With the field of a JSON file, if any.
    Text(Option<String>),
    Numbers(Option<String>, DType),
}

impl Parse {
    pub fn new(text: &str) -> Result<Self> {
        let (field, kind) = text
            .rsplit_once(':')
            .map_or((None, text), |(field, kind)| (Some(field.trim().into()), kind));
        Ok(match (&*kind.trim().to_ascii_lowercase(), field) {
            ("bytes", None) => Self::Bytes,
            ("text", field) => Self::Text(field),
            ("int32", field) => Self::Numbers(field, DType::I32),
            ("int64", field) => Self::Numbers(field, DType::I64),
            ("float32", field) => Self::Numbers(field, DType::F32),
            ("float64", field) => Self::Numbers(field, DType::F64),
            _ => {
                return Err(Error::argument(format!(
                    "`parse` has {text:?}, but takes bytes, text, int32, int64, float32 or float64, and FIELD:TYPE for JSON"
                )));
            }
        })
    }

    /// What stands for a missing file.
    pub fn empty(&self) -> Result<Tensor> {
        Tensor::from_bytes(
            if let Self::Numbers(_, dtype) = self { *dtype } else { DType::U8 },
            &[0],
            &[],
        )
    }

    pub fn apply(&self, bytes: &[u8]) -> Result<Tensor> {
        let text = str::from_utf8(bytes)
            .map_err(|_| damaged("it is not UTF-8 text"))?
            .trim_start_matches('\u{feff}');
        let as_output = |text: &str| Tensor::new(&[text.len()], text.as_bytes());
        match self {
            Self::Bytes | Self::Text(None) => as_output(text.trim_end_matches(['\r', '\n'])),
            Self::Text(Some(name)) => match field(json(text)?, name)? {
                Json::String(text) => as_output(&text),
                other => Err(damaged(format!(
                    "its field `{name}` is {}, which is no text",
                    shortened(&other)
                ))),
            },
            Self::Numbers(Some(name), dtype) => numbers(&field(json(text)?, name)?, *dtype),
            Self::Numbers(None, dtype) if text.trim_start().starts_with('[') => {
                numbers(&json(text)?, *dtype)
            }
            Self::Numbers(None, dtype) => {
                let words = text
                    .split(|c: char| c.is_whitespace() || c == ',')
                    .filter(|word| !word.is_empty());
                let words: Vec<_> = words.map(Json::from).collect();
                if words.is_empty() {
                    Err(damaged("it has no number"))
                } else {
                    numbers(&words.into(), *dtype)
                }
            }
        }
    }
}

fn json(text: &str) -> Result<Json> {
    serde_json::from_str(text).map_err(|error| damaged(format!("it is not JSON: {error}")))
}

/// A name with dots leads into objects, unless a field has that whole name.
fn field(mut json: Json, name: &str) -> Result<Json> {
    let pointer = format!("/{}", name.replace('~', "~0").replace('/', "~1").replace('.', "/"));
    let found =
        json.get_mut(name).map(Json::take).or_else(|| json.pointer_mut(&pointer).map(Json::take));
    found.ok_or_else(|| damaged(format!("it has no field `{name}`")))
}

/// A lone number has shape `[1]`, as other readers' labels do.
fn numbers(json: &Json, dtype: DType) -> Result<Tensor> {
    let lists = std::iter::successors(json.as_array(), |list| list.first()?.as_array());
    let (shape, mut level) = (Vec::from_iter(lists.map(Vec::len)), vec![json]);
    for &len in &shape {
        let lists = level
            .iter()
            .map(|it| it.as_array().filter(|list| list.len() == len))
            .collect::<Option<Vec<_>>>();
        level = lists
            .ok_or_else(|| damaged("its lists differ in length"))?
            .into_iter()
            .flatten()
            .collect();
    }
    let mut values = Labels { dtype, per_file: 0, bytes: Vec::new() };
    for value in level {
        let text = value.as_str().map(str::trim);
        let integer =
            value.as_i64().or(value.as_bool().map(i64::from)).or_else(|| text?.parse().ok());
        let fits = match (integer, value.as_f64().or_else(|| text?.parse().ok())) {
            (Some(integer), _) => values.push_integer(integer),
            (_, Some(float)) if float.fract() == 0.0 && float.abs() < 9e15 => {
                values.push_integer(float as i64)
            }
            (_, float) => float.is_some_and(|float| values.push_float(float)),
        };
        if !fits {
            return Err(damaged(format!("it has {}, which is no {dtype}", shortened(value))));
        }
    }
    Tensor::from_bytes(dtype, if shape.is_empty() { &[1] } else { &shape }, &values.bytes)
}

fn shortened(json: &Json) -> String {
    json.to_string().chars().take(60).collect()
}
