//! What a declaration says about an operator.

use std::ops::RangeInclusive;

use serde_json::Value as Json;

use crate::Rule;
use crate::arguments::Field;

/// An operator's name, arguments and documentation. [`declare!`](crate::declare) implements it.
pub trait Declaration: Send + Sync + std::any::Any {
    /// The description of the operator.
    fn schema(&self) -> &'static Schema;
    #[doc(hidden)]
    fn fields(&self) -> Vec<&dyn Field>;
    #[doc(hidden)]
    fn fields_mut(&mut self) -> Vec<&mut dyn Field>;
}

/// The description of an operator.
#[derive(Debug)]
#[non_exhaustive]
pub struct Schema {
    /// The name in pipeline files and errors, such as `decoders.image`.
    pub name: &'static str,
    /// The name of the Rust type.
    pub type_name: &'static str,
    /// The doc comment, in Markdown.
    pub doc: String,
    /// How many inputs it takes.
    pub inputs: RangeInclusive<usize>,
    /// How many outputs it has by default.
    pub outputs: usize,
    /// The arguments, in the order of their declaration.
    pub arguments: Vec<ArgumentSchema>,
    /// The path of the module that declares it.
    #[doc(hidden)]
    pub module: &'static str,
}

/// The description of an argument.
#[derive(Debug)]
#[non_exhaustive]
pub struct ArgumentSchema {
    /// The name of the setter, and the key in pipeline files.
    pub name: &'static str,
    /// The doc comment, in Markdown.
    pub doc: String,
    /// The type in words.
    pub kind: String,
    /// The default as JSON text, if there is one.
    pub default: Option<String>,
    /// Whether it can differ from sample to sample.
    pub per_sample: bool,
    pub(crate) rule: Rule,
    pub(crate) default_json: Json,
}

impl ArgumentSchema {
    /// What its numbers must be, in words, if there is more to it than being finite.
    pub fn condition(&self) -> Option<&'static str> {
        Some(self.rule.description).filter(|description| !description.is_empty())
    }
}

/// Builds the description of an operator for `declare!`.
pub fn describe_operator(
    [name, type_name, module]: [&'static str; 3],
    doc: &[&str],
    (inputs, outputs): (RangeInclusive<usize>, Option<usize>),
    arguments: Vec<ArgumentSchema>,
) -> Schema {
    let outputs = outputs.unwrap_or(1);
    Schema { name, type_name, doc: unindent(doc), inputs, outputs, arguments, module }
}

/// Builds the description of an argument for `declare!`.
pub fn describe_argument(
    name: &'static str,
    doc: &[&str],
    rule: Rule,
    default: &dyn Field,
) -> ArgumentSchema {
    let default_json = default.save().unwrap_or_default();
    ArgumentSchema {
        name,
        doc: unindent(doc),
        kind: default.kind(),
        default: (!default_json.is_null()).then(|| default_json.to_string()),
        per_sample: default.given().is_some(),
        rule,
        default_json,
    }
}

fn unindent(lines: &[&str]) -> String {
    lines.iter().map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
}
