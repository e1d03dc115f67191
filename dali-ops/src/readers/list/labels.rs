//! The labels in a list: numbers, or the names of classes.

use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};

use dali_core::Dataset;
use unicode_normalization::UnicodeNormalization;

use super::columns::Columns;
use super::{Verdict, shortened};
use crate::readers::files::{Files, Labels};

#[derive(Default)]
pub(super) struct LabelReader {
    allows_decimal_comma: bool,
    /// Each class name, with its number in the order in which they came.
    names: BTreeMap<String, u32>,
    /// That number for each file, if the labels are names.
    named: Vec<u32>,
    /// Whether the last error is likely that of the first file's label.
    pub doubts_the_first: bool,
}

impl LabelReader {
    pub fn new(columns: &Columns) -> Self {
        Self { allows_decimal_comma: columns.separator != Some(','), ..Self::default() }
    }

    /// Adds the labels of the next file. With none, its label is its place in the list.
    pub fn read(&mut self, fields: &[Cow<'_, str>], files: &mut Files) -> Verdict {
        let (place, labels) = (files.sample_count(), &mut files.labels);
        let may_start_names = place == 0 && !labels.dtype.is_float();
        match fields {
            [] if labels.push_integer(place as i64) => Ok(()),
            [] => Err("the list is too long for `label_dtype`".into()),
            _ if fields.iter().any(|field| field.is_empty()) => Err("a label is missing".into()),
            [name] if !self.named.is_empty() || (may_start_names && !is_numeric(name)) => {
                self.read_name(name)
            }
            _ => fields.iter().try_for_each(|field| self.read_number(field, labels)),
        }
    }

    fn read_name(&mut self, name: &str) -> Verdict {
        if let Some(first) = self.names.keys().next().filter(|_| is_numeric(name)) {
            self.doubts_the_first = self.named.len() == 1;
            let first = shortened(first);
            return Err(format!(
                "the label {first:?} is a name, but {name} is a number; use one kind"
            ));
        }
        let (known, next) = (self.names.get(name).copied(), self.names.len() as u32);
        self.named.push(known.unwrap_or_else(|| *self.names.entry(name.into()).or_insert(next)));
        Ok(())
    }

    /// Numbers named classes in the order of their names, as folders are.
    pub fn finish(self, files: &mut Files) {
        let composed = |name: &String| name.nfc().collect::<String>();
        let mut spellings = BTreeMap::<String, usize>::new();
        self.names.keys().for_each(|name| *spellings.entry(composed(name)).or_default() += 1);
        // A name with one spelling keeps it, and so its place in the order.
        let mut classes = vec![String::new(); self.names.len()];
        for (name, arrival) in self.names {
            classes[arrival as usize] =
                if spellings[&composed(&name)] > 1 { composed(&name) } else { name };
        }
        let sorted = Vec::from_iter(BTreeSet::from_iter(classes.clone()));
        let ranks =
            Vec::from_iter(classes.iter().map(|name| sorted.partition_point(|it| it < name)));
        self.named
            .iter()
            .for_each(|&arrival| _ = files.labels.push_integer(ranks[arrival as usize] as i64));
        files.name_classes(sorted);
    }

    fn read_number(&self, field: &str, labels: &mut Labels) -> Verdict {
        let (dtype, shown) = (labels.dtype, || shortened(field));
        let too_large = || format!("the label {} does not fit `label_dtype` {dtype}", shown());
        let mut text =
            if field.is_ascii() { Cow::from(field) } else { field.replace('\u{2212}', "-").into() };
        if let Ok(integer) = text.parse() {
            return labels.push_integer(integer).then_some(()).ok_or_else(too_large);
        }
        if let Some((whole, fraction)) =
            text.split_once(if dtype.is_float() { &[','][..] } else { &[',', '.'] })
            && fraction.len() == 3
            && fraction.bytes().all(|byte| byte.is_ascii_digit())
            && whole.parse::<i64>().is_ok_and(|whole| (1..1000).contains(&whole.unsigned_abs()))
        {
            return Err(format!(
                "the label {} may have a decimal mark or a thousands mark; write it plainly",
                shown()
            ));
        }
        if self.allows_decimal_comma {
            text = text.replace(',', ".").into();
        }
        let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
        let fits = match number.ok_or_else(|| format!("the label {:?} is not a number", shown()))? {
            number if dtype.is_float() => labels.push_float(number),
            number if number.fract() != 0.0 => {
                return Err(format!(
                    "the label {} is not a whole number; set `label_dtype` to float32 for such labels",
                    shown()
                ));
            }
            // Past this, a float no longer tells neighbouring integers apart.
            number => number.abs() < 9e15 && labels.push_integer(number as i64),
        };
        fits.then_some(()).ok_or_else(too_large)
    }
}

/// Whether a label was meant as a number, even a malformed one.
pub(super) fn is_numeric(label: &str) -> bool {
    let is_numeral = |c: char| c.is_ascii_digit() || "+-\u{2212}.,".contains(c);
    label.chars().all(is_numeral) || (label.parse::<f64>().is_ok() && label.contains(is_numeral))
}
