//! `dali ops`: the operators' declarations, as text or as the Markdown reference.

use clap::Args;
use dali_ops::{ArgumentSchema, Result, Schema, registry};

const REFERENCE_INTRODUCTION: &str = "\
# Operators

<!-- Generated: dali ops --markdown > docs/operators.md -->

Each operator has a name for pipeline files and a Rust type with one setter for each argument. An
argument marked *per sample* takes a node, or a batch in an eager call, as well as a constant. One
value serves where a list is expected. External sources are in the [guide](guide.md#external-sources).
";

#[derive(Args)]
pub struct Options {
    /// The operator to describe
    name: Option<String>,
    /// Print the whole reference as Markdown
    #[arg(long, conflicts_with = "name")]
    markdown: bool,
}

pub fn main(options: &Options) -> Result<String> {
    let registry = registry();
    let schemas: Vec<&Schema> = registry.schemas().collect();
    Ok(match options.name.as_deref() {
        Some(name) => match BUILT_IN.iter().find(|(known, ..)| *known == name) {
            Some((_, _, description)) => (*description).into(),
            None => describe(registry.schema(name)?),
        },
        None if options.markdown => reference(&schemas),
        None => list(&schemas),
    })
}

/// The nodes that belong to the graph itself: name, summary and description.
const BUILT_IN: [(&str, &str, &str); 3] = [
    ("constant", "Gives the same tensor for every sample.", CONSTANT),
    ("external_source", "Takes data from the program, or from `dali run --feed`.", EXTERNAL_SOURCE),
    ("copy", "Moves its input to the node's device.", COPY),
];

const CONSTANT: &str = "\
constant (Rust: Graph::constant)

Gives the same tensor for every sample.

Arguments:
  fdata, idata (number or list)
      The elements, as floats or as integers. One value fills the shape.
  dtype (type; default float32 or int32)
  shape (integer or list)
  layout (text)
";

const COPY: &str = "\
copy (Rust: Node::gpu and Node::cpu)

Moves its input to the node's `device`. Where it is already there, it is passed on.
";

const EXTERNAL_SOURCE: &str = "\
external_source (Rust: ExternalSource)

Takes data from the program, or from `dali run --feed`, by the name of its output.

Arguments:
  layout (text or list)
      Replaces the data's layout.
  dtype (type)
      Refuses data of any other type.
  ndim (integer)
      Refuses data of any other rank.
";

fn list(schemas: &[&Schema]) -> String {
    let mut rows: Vec<(&str, String)> =
        schemas.iter().map(|schema| (schema.name, summary(schema))).collect();
    rows.extend(BUILT_IN.map(|(name, summary, _)| (name, summary.into())));
    rows.sort();
    let width = rows.iter().map(|(name, _)| name.len()).max().unwrap_or(0);
    rows.iter().map(|(name, summary)| format!("{name:width$}  {summary}\n")).collect()
}

fn describe(schema: &Schema) -> String {
    let prose = schema.doc.split("```").next().unwrap_or_default().trim_end();
    let mut text = format!(
        "{} (Rust: {})\n\n{prose}\n\n{}\n\nArguments:\n",
        schema.name,
        schema.type_name,
        arity(schema)
    );
    for argument in &schema.arguments {
        let default = argument
            .default
            .as_ref()
            .map(|default| format!("; default {default}"))
            .unwrap_or_default();
        text += &format!("  {} ({}{default})\n", argument.name, kind(argument));
        text.extend(meaning(argument).lines().map(|line| format!("      {line}\n")));
    }
    text
}

fn reference(schemas: &[&Schema]) -> String {
    let mut schemas = schemas.to_vec();
    schemas.sort_by_key(|schema| family(schema));
    let (mut page, mut last) = (String::from(REFERENCE_INTRODUCTION), "");
    for schema in &schemas {
        if std::mem::replace(&mut last, family(schema)) != last {
            page += &format!("\n| Operators: {last} | Rust | Summary |\n|---|---|---|\n");
        }
        let (Schema { name, type_name, .. }, anchor) = (schema, schema.name.replace('.', ""));
        page += &format!("| [`{name}`](#{anchor}) | `{type_name}` | {} |\n", summary(schema));
    }
    for schema in schemas {
        // Lines that start with `# ` are hidden parts of the doctest.
        let doc: Vec<&str> = schema.doc.lines().filter(|line| !line.starts_with("# ")).collect();
        let doc = doc.join("\n").replacen("```", "```rust", 1);
        page += &format!(
            "\n## {}\n\n{doc}\n\n{}\n\n| Argument | Type | Default | Meaning |\n|---|---|---|---|\n",
            schema.name,
            arity(schema)
        );
        for argument in &schema.arguments {
            let default = argument
                .default
                .as_ref()
                .map(|default| format!("`{}`", default.replace(',', ", ")))
                .unwrap_or_default();
            let meaning = meaning(argument).replace('\n', " ").replace('|', "\\|");
            page +=
                &format!("| `{}` | {} | {default} | {meaning} |\n", argument.name, kind(argument));
        }
    }
    page
}

/// The folder of `dali-ops` that holds it. The branching operators are the core's.
fn family(schema: &Schema) -> &'static str {
    schema
        .module
        .strip_prefix("dali_ops::")
        .and_then(|it| it.split("::").next())
        .unwrap_or("control")
}

/// The first sentence of the documentation.
fn summary(schema: &Schema) -> String {
    let paragraph = schema.doc.split("\n\n").next().unwrap_or_default().replace('\n', " ");
    paragraph.split_inclusive(". ").next().unwrap_or_default().trim_end().into()
}

fn arity(schema: &Schema) -> String {
    let inputs = match (*schema.inputs.start(), *schema.inputs.end()) {
        (least, most) if least == most => least.to_string(),
        (least, usize::MAX) => format!("{least} or more"),
        (least, most) => format!("{least} to {most}"),
    };
    format!("Inputs: {inputs}. Outputs: {}.", schema.outputs)
}

fn kind(argument: &ArgumentSchema) -> String {
    format!("{}{}", argument.kind, if argument.per_sample { "; per sample" } else { "" })
}

fn meaning(argument: &ArgumentSchema) -> String {
    let condition = argument
        .condition()
        .map(|condition| format!("\nIt must be {condition}."))
        .unwrap_or_default();
    format!("{}{condition}", argument.doc)
}
