//! What a column of a Parquet file holds, by its schema.

use dali_core::{DType, Error, Result, f16, with_element};
use parquet::basic::{ConvertedType, LogicalType, Repetition, Type as Physical};
use parquet::schema::types::{ColumnDescPtr, ColumnDescriptor, SchemaDescriptor, Type};

const MOST_NAMED: usize = 30;

pub(super) struct Column {
    /// Its place among the file's columns.
    pub number: usize,
    pub name: String,
    pub descriptor: ColumnDescPtr,
    /// `None` for bytes and text.
    pub dtype: Option<DType>,
    /// For each depth of list, the definition level from which that list has an element.
    pub list_levels: Vec<i16>,
    /// The bytes that stand for a null.
    pub default: Option<Vec<u8>>,
}

/// A column's name, without the groups that only wrap a list, and its `list_levels`.
type Leaf = (String, Vec<i16>);

impl Column {
    /// The column for each entry of `columns`.
    pub fn find(schema: &SchemaDescriptor, entries: &[String]) -> Result<Vec<Self>> {
        let mut leaves = Vec::new();
        for field in schema.root_schema().get_fields() {
            add_leaves(field, (field.name().into(), Vec::new()), 0, &mut leaves);
        }
        entries.iter().map(|entry| Self::named(entry, schema, &leaves)).collect()
    }

    fn named(entry: &str, schema: &SchemaDescriptor, leaves: &[Leaf]) -> Result<Self> {
        let number_of = |name: &str| {
            let is_it = |&number: &usize| {
                leaves[number].0 == name || schema.column(number).path().string() == name
            };
            (0..leaves.len()).find(is_it)
        };
        let with_default = || {
            entry
                .match_indices('=')
                .find_map(|(at, _)| Some((number_of(entry[..at].trim())?, Some(&entry[at + 1..]))))
        };
        let Some((number, default)) =
            number_of(entry).map(|number| (number, None)).or_else(with_default)
        else {
            let names =
                Vec::from_iter(leaves.iter().take(MOST_NAMED).map(|(name, _)| &**name)).join(", ");
            let more = if leaves.len() > MOST_NAMED { " and more" } else { "" };
            return Err(Error::argument(format!(
                "`columns` has {entry:?}, but the file has {names}{more}"
            )));
        };
        let ((name, list_levels), descriptor) = (leaves[number].clone(), schema.column(number));
        let refuse = |cause: &str| Error::argument(format!("`columns` has {entry:?}, {cause}"));
        let dtype =
            dtype_of(&descriptor).map_err(|kind| refuse(&format!("but no tensor holds {kind}")))?;
        let default = match (default, dtype) {
            _ if dtype.is_none() && !list_levels.is_empty() => {
                return Err(refuse("but no tensor holds a list of texts or of files"));
            }
            (Some(text), Some(_))
                if !list_levels.is_empty() && ["", "[]"].contains(&text.trim()) =>
            {
                Some(Vec::new())
            }
            (Some(text), Some(dtype)) => Some(
                number_bytes(text.trim(), dtype)
                    .ok_or_else(|| refuse(&format!("whose default is no {dtype}")))?,
            ),
            (text, _) => text.map(Vec::from),
        };
        Ok(Self { number, name, descriptor, dtype, list_levels, default })
    }

    pub fn kind(&self) -> String {
        "a list of ".repeat(self.list_levels.len())
            + &self.dtype.map_or("bytes".into(), |dtype| dtype.to_string())
    }
}

fn add_leaves(field: &Type, (name, mut list_levels): Leaf, mut level: i16, leaves: &mut Vec<Leaf>) {
    let info = field.get_basic_info();
    let repetition = if info.has_repetition() { info.repetition() } else { Repetition::REQUIRED };
    level += i16::from(repetition != Repetition::REQUIRED);
    list_levels.extend((repetition == Repetition::REPEATED).then_some(level));
    if field.is_primitive() {
        return leaves.push((name, list_levels));
    }
    // The format's rules for old files: a repeated group is a wrapper only with one field and a plain name.
    let is_wrapper = repetition == Repetition::REPEATED
        && field.get_fields().len() == 1
        && field.name() != "array"
        && !field.name().ends_with("_tuple");
    let is_list = info.converted_type() == ConvertedType::LIST
        || matches!(info.logical_type_ref(), Some(LogicalType::List));
    for child in field.get_fields() {
        let name =
            if is_list || is_wrapper { name.clone() } else { format!("{name}.{}", child.name()) };
        add_leaves(child, (name, list_levels.clone()), level, leaves);
    }
}

fn dtype_of(column: &ColumnDescriptor) -> Result<Option<DType>, &'static str> {
    Ok(Some(match (column.physical_type(), column.converted_type()) {
        (_, ConvertedType::DECIMAL) => return Err("decimals"),
        (Physical::INT96, _) => return Err("times of 96 bits"),
        (Physical::BOOLEAN, _) => DType::Bool,
        (Physical::INT32, ConvertedType::INT_8) => DType::I8,
        (Physical::INT32, ConvertedType::INT_16) => DType::I16,
        (Physical::INT32, ConvertedType::UINT_8) => DType::U8,
        (Physical::INT32, ConvertedType::UINT_16) => DType::U16,
        (Physical::INT32, ConvertedType::UINT_32) => DType::U32,
        (Physical::INT32, _) => DType::I32,
        (Physical::INT64, ConvertedType::UINT_64) => DType::U64,
        (Physical::INT64, _) => DType::I64,
        (Physical::FLOAT, _) => DType::F32,
        (Physical::DOUBLE, _) => DType::F64,
        _ if matches!(column.logical_type_ref(), Some(LogicalType::Float16)) => DType::F16,
        _ => return Ok(None),
    }))
}

fn number_bytes(text: &str, dtype: DType) -> Option<Vec<u8>> {
    match (dtype, &*text.to_ascii_lowercase()) {
        (DType::Bool, "false" | "0") => Some(vec![0]),
        (DType::Bool, "true" | "1") => Some(vec![1]),
        (DType::Bool, _) => None,
        (DType::F16, _) => text.parse().ok().map(|it: f16| it.to_ne_bytes().into()),
        _ => {
            with_element!(dtype, T => text.parse::<T>().ok().and_then(|it| Some(dali_core::Tensor::new(&[], &[it]).ok()?.bytes().ok()?.to_vec())))
        }
    }
}
