//! The features of a `tf.train.Example`, and how a user asks for them.

use dali_core::{Element, Error, Layout, Result, Sample, Tensor};

use crate::readers::records::byte_tensor;
use crate::readers::records::protobuf::{Value, for_each_field};

/// The types in the order of their field numbers in a `Feature` message, from 1.
const TYPES: [&str; 3] = ["bytes", "float32", "int64"];

/// What stands in for a feature that a record lacks. Its variant is the feature's type.
enum Fallback {
    Bytes(Option<String>),
    Float(Option<f32>),
    Integer(Option<i64>),
}

/// One entry of the argument `features`.
pub(super) struct Feature {
    pub name: String,
    /// Whether an outermost axis, before those of `extents`, takes as many values as there are.
    is_open: bool,
    extents: Vec<usize>,
    fallback: Fallback,
}

/// Calls `visit` with the name and the `Feature` message of each feature of an example.
pub(super) fn for_each_feature<'a>(
    example: &'a [u8],
    mut visit: impl FnMut(&[u8], &'a [u8]),
) -> Result<()> {
    for_each_entry(example, |features| {
        for_each_entry(features.bytes()?, |entry| {
            let mut parts: [&[u8]; 2] = [&[]; 2];
            for_each_field(entry.bytes()?, |field, value| match field {
                1 | 2 => value.bytes().map(|bytes| parts[field as usize - 1] = bytes),
                _ => Ok(()),
            })?;
            visit(parts[0], parts[1]);
            Ok(())
        })
    })
}

/// Visits field 1, which is the only one in most of these messages.
fn for_each_entry<'a>(
    message: &'a [u8],
    mut visit: impl FnMut(Value<'a>) -> Result<()>,
) -> Result<()> {
    for_each_field(message, |field, value| if field == 1 { visit(value) } else { Ok(()) })
}

impl Feature {
    pub fn parse(text: &str) -> Result<Self> {
        // The name and the default may hold colons too.
        let parse_at = |(colon, _)| Self::parse_parts(&text[..colon], &text[colon + 1..]);
        text.match_indices(':').find_map(parse_at).ok_or_else(|| {
            Error::argument(format!(
                "`features` has {text:?}, but each must be NAME:TYPE with a type of bytes, int64 or \
                 float32; a shape such as [-1, 4] may follow a type of number, and =DEFAULT any"
            ))
        })
    }

    fn parse_parts(name: &str, rest: &str) -> Option<Self> {
        let (rest, default) = match rest.split_once('=') {
            Some((rest, default)) => (rest.trim(), Some(default.trim())),
            None => (rest.trim(), None),
        };
        let (dtype, shape) = rest.split_once('[').unwrap_or((rest, "-1]"));
        let fallback = match dtype.trim() {
            "bytes" if dtype == rest => Fallback::Bytes(default.map(String::from)),
            "float32" => Fallback::Float(default.map(str::parse).transpose().ok()?),
            "int64" => Fallback::Integer(default.map(str::parse).transpose().ok()?),
            _ => return None,
        };
        let mut extents =
            shape.strip_suffix(']')?.trim().split_terminator(',').map(str::trim).peekable();
        let is_open = extents.next_if_eq(&"-1").is_some();
        let extent = |text: &str| text.parse().ok().filter(|&extent: &usize| extent > 0);
        let extents: Vec<usize> = extents.map(extent).collect::<Option<_>>()?;
        extents.iter().try_fold(1usize, |len, &extent| len.checked_mul(extent))?;
        Some(Self { name: name.into(), is_open, extents, fallback })
    }

    /// The output for the `Feature` message of a record, which is empty if the record has none.
    pub fn read(&self, message: &[u8], sample: &Sample<'_>) -> Result<Tensor> {
        match &self.fallback {
            Fallback::Bytes(default) => {
                let mut strings = Vec::new();
                self.values(message, 1, &mut |value| value.bytes().map(|it| strings.push(it)))?;
                let bytes = match strings[..] {
                    [] => default.as_deref().unwrap_or_default().as_bytes(),
                    [bytes] => bytes,
                    _ => return Err(self.error(format!("has {} strings, not one", strings.len()))),
                };
                byte_tensor(bytes, &[bytes.len()], Layout::NONE, sample)
            }
            Fallback::Float(default) => {
                let mut values = Vec::new();
                self.values(message, 2, &mut |value| value.append_floats(&mut values))?;
                self.shaped(values, *default, sample)
            }
            Fallback::Integer(default) => {
                let mut values = Vec::new();
                self.values(message, 3, &mut |value| value.append_integers(&mut values))?;
                self.shaped(values, *default, sample)
            }
        }
    }

    fn values<'a>(
        &self,
        message: &'a [u8],
        wanted: usize,
        visit: &mut dyn FnMut(Value<'a>) -> Result<()>,
    ) -> Result<()> {
        for_each_field(message, |field, list| match field {
            _ if field == wanted as u64 => for_each_entry(list.bytes()?, &mut *visit),
            1..=3 => {
                let (found, wanted) = (TYPES[field as usize - 1], TYPES[wanted - 1]);
                Err(self.error(format!("is {found}, but `features` says {wanted}")))
            }
            _ => Ok(()),
        })
    }

    fn shaped<T: Element>(
        &self,
        mut values: Vec<T>,
        default: Option<T>,
        sample: &Sample<'_>,
    ) -> Result<Tensor> {
        let (mut shape, group) = (self.extents.clone(), self.extents.iter().product());
        if let (Some(default), true) = (default, values.is_empty()) {
            sample.limits().sample_bytes(T::DTYPE, &shape)?;
            values = vec![default; group];
        }
        match (values.len(), self.is_open) {
            (len, true) if len % group == 0 => shape.insert(0, len / group),
            (len, false) if len == group => {}
            (0, false) if shape.is_empty() => {
                return Err(self.error("is missing, and has no default in `features`".into()));
            }
            (0, false) => shape[0] = 0,
            (len, is_open) => {
                let needed = if is_open { "a multiple of " } else { "" };
                let cause = format!("has {len} values, but its shape needs {needed}{group}");
                return Err(self.error(cause));
            }
        }
        Tensor::new(&shape, &values)
    }

    fn error(&self, phrase: String) -> Error {
        Error::input(format!("the feature {:?} {phrase}", self.name))
    }
}
