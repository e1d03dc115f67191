//! Nodes whose every sample is the same, and their form in pipeline files.

use std::sync::Arc;

use serde_json::{Map, Value as Json, json};

use super::{Body, DeferringNode, ErasedOp, Facts, OutputType, SampleKernel, Tensors};
use crate::arguments::Value;
use crate::spelling::unknown_name;
use crate::{DType, Element, Error, Limits, Result, Sample, Tensor, with_element};

pub(crate) const CONSTANT: &str = "constant";

struct Constant(Tensor);

impl SampleKernel for Constant {
    fn process(&self, _: &Sample<'_>, _: Option<&Arc<DeferringNode>>) -> Result<Tensors> {
        Ok(smallvec::smallvec![self.0.clone()])
    }

    fn facts(&self) -> Facts {
        Facts { output_type: OutputType::Fixed(self.0.dtype()), ..Facts::UPLOADS }
    }
}

impl ErasedOp {
    pub fn constant(value: Result<Tensor>) -> Self {
        match value {
            Ok(value) => {
                let mut op = Self::undeclared(
                    CONSTANT,
                    Body::PerSample(Arc::new(Constant(value.clone()))),
                    1,
                );
                op.value = Some(value);
                op
            }
            Err(error) => Self::faulty(CONSTANT, error),
        }
    }
}

pub(super) fn arguments_of(value: &Tensor) -> Result<Map<String, Json>> {
    let (value, dtype) = (value.cpu()?, value.dtype());
    let number =
        |number: f64| if number.is_finite() { json!(number) } else { json!(number.to_string()) };
    let (key, data) = match dtype {
        DType::I64 => ("idata", json!(value.as_slice::<i64>()?)),
        DType::U64 => ("idata", json!(value.as_slice::<u64>()?)),
        _ if dtype.is_float() => ("fdata", value.to_f64_vec()?.into_iter().map(number).collect()),
        _ => ("idata", value.to_f64_vec()?.into_iter().map(|whole| whole as i64).collect()),
    };
    let mut arguments = Map::from_iter([
        (key.into(), data),
        ("dtype".into(), json!(dtype.name())),
        ("shape".into(), json!(value.shape())),
    ]);
    arguments
        .extend((!value.layout().is_empty()).then(|| ("layout".into(), json!(&*value.layout()))));
    Ok(arguments)
}

/// An input that is written as a number or a bool.
pub(crate) fn literal(json: &Json) -> Option<Tensor> {
    let small = json.as_i64().and_then(|whole| i32::try_from(whole).ok()).map(Tensor::scalar);
    let whole = small.or(json.as_i64().map(Tensor::scalar)).or(json.as_u64().map(Tensor::scalar));
    whole
        .or(json.as_f64().map(|number| Tensor::scalar(number as f32)))
        .or(json.as_bool().map(Tensor::scalar))
}

pub(crate) fn constant_from_arguments(
    arguments: &Map<String, Json>,
    limits: &Limits,
) -> Result<Tensor> {
    const NAMES: [&str; 5] = ["fdata", "idata", "dtype", "shape", "layout"];
    if let Some(unknown) = arguments.keys().find(|name| !NAMES.contains(&name.as_str())) {
        return Err(Error::argument(unknown_name("argument", unknown, NAMES)));
    }
    fn read<T: Value>(arguments: &Map<String, Json>, name: &str) -> Result<Option<T>> {
        let json = arguments.get(name).filter(|json| !json.is_null());
        json.map(|json| T::from_json(json).map_err(|phrase| Error::in_argument(name, phrase)))
            .transpose()
    }
    let (name, data, usual) = match (arguments.get("fdata"), arguments.get("idata")) {
        (Some(data), None) => ("fdata", data, DType::F32),
        (None, Some(data)) => ("idata", data, DType::I32),
        _ => return Err(Error::argument("give one of `fdata` and `idata`")),
    };
    let dtype = read(arguments, "dtype")?.unwrap_or(usual);
    let items = data.as_array().map_or(std::slice::from_ref(data), Vec::as_slice);
    let shape: Vec<usize> = match read::<Vec<i64>>(arguments, "shape")? {
        Some(shape) => shape
            .into_iter()
            .map(usize::try_from)
            .collect::<Result<_, _>>()
            .map_err(|_| Error::argument("`shape` must not be negative"))?,
        None => data.is_array().then_some(items.len()).into_iter().collect(),
    };
    let (len, mut bytes) = (limits.sample_bytes(dtype, &shape)?, Vec::new());
    for item in items {
        let number = item
            .as_f64()
            .or(item.as_bool().map(f64::from))
            .or_else(|| item.as_str()?.parse().ok().filter(|number: &f64| !number.is_finite()));
        let number = number
            .ok_or_else(|| Error::in_argument(name, format!("expects numbers, but has {item}")))?;
        match (dtype, item.as_i64(), item.as_u64()) {
            (DType::I64, Some(exact), _) => bytes.extend(exact.to_ne_bytes()),
            (DType::U64, _, Some(exact)) => bytes.extend(exact.to_ne_bytes()),
            _ => {
                with_element!(dtype, T => bytes.extend(bytemuck::bytes_of(&<T as Element>::from_f64(number))))
            }
        }
    }
    let bytes = if items.len() == 1 { bytes.repeat(len / dtype.size()) } else { bytes };
    Tensor::from_bytes(dtype, &shape, &bytes)?
        .with_layout(&read::<String>(arguments, "layout")?.unwrap_or_default())
}
