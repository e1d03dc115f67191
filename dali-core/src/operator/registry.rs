//! Operators by name.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::{Map, Value as Json};

use super::ErasedOp;

use crate::arguments::{Binding, Field};
use crate::error::Site;
use crate::graph::Kind;
use crate::spelling::unknown_name;
use crate::{Declaration, Error, IntoOp, Node, Op, Operand, Result, Schema};

/// Finds the per-sample values that go by a name.
type Lookup<'a> = &'a dyn Fn(&str) -> Result<Operand>;
type Constructor = Arc<dyn Fn(&Map<String, Json>, Lookup<'_>) -> Result<ErasedOp> + Send + Sync>;

/// The operators that a pipeline file may name.
#[derive(Clone, Default)]
pub struct Registry {
    entries: BTreeMap<&'static str, (&'static Schema, Constructor)>,
}

impl Registry {
    /// A registry with no operators. `dali_ops::registry()` has the built-in ones.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds the operator `T`, in place of any other of its name.
    #[must_use]
    pub fn with<T: Declaration + Default + IntoOp>(self) -> Self {
        self.with_maker(T::default)
    }

    /// Adds the operator that `make` gives, for a type that stands for many.
    #[doc(hidden)]
    #[must_use]
    pub fn with_maker<T: Declaration + IntoOp>(
        mut self,
        make: impl Fn() -> T + Send + Sync + 'static,
    ) -> Self {
        let schema = make().schema();
        let constructor = move |arguments: &Map<String, Json>, lookup: Lookup<'_>| {
            let mut operator = make();
            load(&mut operator, arguments, lookup).map(|()| operator.into_op().erased)
        };
        self.entries.insert(schema.name, (schema, Arc::new(constructor)));
        self
    }

    /// Every operator, in the order of their names.
    pub fn schemas(&self) -> impl Iterator<Item = &'static Schema> + '_ {
        self.entries.values().map(|(schema, _)| *schema)
    }

    /// The operator called `name`. The error offers the nearest name.
    pub fn schema(&self, name: &str) -> Result<&'static Schema> {
        self.entry(name).map(|(schema, _)| *schema)
    }

    /// The operator called `name`, with `arguments` as a pipeline file has them. `lookup` gives
    /// what an `{"input": NAME}` stands for.
    #[doc(hidden)]
    pub fn create(
        &self,
        name: &str,
        arguments: &Map<String, Json>,
        lookup: &dyn Fn(&str) -> Result<Operand>,
    ) -> Result<Op<Vec<Node>>> {
        let site = Site { operator: name.into(), place: None };
        self.entry(name)?.1(arguments, lookup).map(Op::new).map_err(|error| error.at_site(&site))
    }

    pub(crate) fn construct(
        &self,
        name: &str,
        arguments: &Map<String, Json>,
        lookup: Lookup<'_>,
    ) -> Result<ErasedOp> {
        self.entry(name)?.1(arguments, lookup)
    }

    fn entry(&self, name: &str) -> Result<&(&'static Schema, Constructor)> {
        let of_graphs = [crate::graph::EXTERNAL_SOURCE, crate::graph::COPY, super::CONSTANT];
        let known = self.entries.keys().copied().chain(of_graphs).filter(|&known| known != name);
        self.entries.get(name).ok_or_else(|| Error::graph(unknown_name("operator", name, known)))
    }
}

fn load(
    operator: &mut dyn Declaration,
    arguments: &Map<String, Json>,
    lookup: Lookup<'_>,
) -> Result<()> {
    let schema = operator.schema();
    let known = || schema.arguments.iter().map(|argument| argument.name);
    let mut fields = operator.fields_mut();
    for (name, json) in arguments {
        let place = known().position(|known| known == name);
        let field = &mut fields
            [place.ok_or_else(|| Error::argument(unknown_name("argument", name, known())))?];
        let wrong = |phrase: &str| Error::in_argument(name, phrase.into());
        match json {
            Json::Null => {}
            Json::Object(object) if object.contains_key("input") || !takes_pairs(&**field) => {
                let input =
                    object.get("input").and_then(Json::as_str).filter(|_| object.len() == 1);
                let input =
                    input.ok_or_else(|| wrong(r#"must be a constant or {"input": NAME}"#))?;
                let binding = field
                    .bind()
                    .ok_or_else(|| wrong("must be a constant, not a value for each sample"))?;
                *binding = Some(match lookup(input)?.0 {
                    Kind::Node(node) => Binding::Node(node),
                    Kind::Batch(batch) => Binding::Batch(batch),
                    Kind::Constant(value) => Binding::Constant(value),
                });
            }
            _ => field.load(json).map_err(|phrase| wrong(&phrase))?,
        }
    }
    Ok(())
}

fn takes_pairs(field: &dyn Field) -> bool {
    field.save().is_ok_and(|json| json.is_object())
}
