//! The uniform view that the framework has of an operator's fields.

use serde_json::Value as Json;

use super::{Arg, Binding, Rule, Value};
use crate::Result;

/// A field of a declared operator: a constant, an optional constant, an [`Arg`] or a [`Seed`].
pub trait Field: Send + Sync {
    /// The field as declared, before any setter.
    fn declared(name: &'static str, rule: Rule, default: Option<Self>) -> Self
    where
        Self: Sized;

    /// What a setter does.
    fn assign(&mut self, value: Self)
    where
        Self: Sized,
    {
        *self = value;
    }

    /// The type in words.
    fn kind(&self) -> String;
    /// Sets the field from a constant of a pipeline file.
    fn load(&mut self, json: &Json) -> Result<(), String>;
    /// The constant, or null if there is none.
    fn save(&self) -> Result<Json, String>;
    /// Applies `rule` to a constant.
    fn check(&self, name: &str, rule: Rule) -> Result<()>;

    /// Whether the user gave the field, where that can be told apart from its default.
    fn given(&self) -> Option<bool> {
        None
    }

    /// Makes room for a source of per-sample values, if the field can take one.
    fn bind(&mut self) -> Option<&mut Option<Binding>> {
        None
    }

    /// The source of per-sample values, if there is one.
    fn binding(&mut self) -> Option<&mut Binding> {
        None
    }

    /// Whether its values come for each sample.
    fn is_bound(&self) -> bool {
        false
    }

    /// The operator's own seed, if this field holds one.
    fn seed(&self) -> Option<u64> {
        None
    }
}

impl<T: Value> Field for T {
    fn declared(name: &'static str, _: Rule, default: Option<Self>) -> Self {
        default.unwrap_or_else(|| {
            panic!("the field `{name}` must have a default or be an `Option` or `Arg`")
        })
    }

    fn kind(&self) -> String {
        T::kind()
    }

    fn load(&mut self, json: &Json) -> Result<(), String> {
        T::from_json(json).map(|value| *self = value)
    }

    fn save(&self) -> Result<Json, String> {
        self.to_json()
    }

    fn check(&self, name: &str, rule: Rule) -> Result<()> {
        Value::check(self, name, rule)
    }
}

impl<T: Value> Field for Option<T> {
    fn declared(_: &'static str, _: Rule, default: Option<Self>) -> Self {
        default.flatten()
    }

    fn kind(&self) -> String {
        T::kind()
    }

    fn load(&mut self, json: &Json) -> Result<(), String> {
        T::from_json(json).map(|value| *self = Some(value))
    }

    fn save(&self) -> Result<Json, String> {
        self.as_ref().map_or(Ok(Json::Null), T::to_json)
    }

    fn check(&self, name: &str, rule: Rule) -> Result<()> {
        self.as_ref().map_or(Ok(()), |value| Value::check(value, name, rule))
    }
}

impl<T: Value> Field for Arg<T> {
    fn declared(name: &'static str, rule: Rule, default: Option<Self>) -> Self {
        Self {
            name,
            rule,
            constant: default.and_then(|default| default.constant),
            binding: None,
            is_set: false,
        }
    }

    fn assign(&mut self, value: Self) {
        *self = Self { name: self.name, rule: self.rule, ..value };
    }

    fn kind(&self) -> String {
        T::kind()
    }

    fn load(&mut self, json: &Json) -> Result<(), String> {
        T::from_json(json).map(|value| self.assign(Self::with(Some(value), None)))
    }

    fn save(&self) -> Result<Json, String> {
        self.constant.save()
    }

    fn check(&self, name: &str, rule: Rule) -> Result<()> {
        self.constant.check(name, rule)
    }

    fn is_bound(&self) -> bool {
        self.binding.is_some()
    }

    fn given(&self) -> Option<bool> {
        Some(self.is_set)
    }

    fn bind(&mut self) -> Option<&mut Option<Binding>> {
        self.assign(Self::with(None, None));
        Some(&mut self.binding)
    }

    fn binding(&mut self) -> Option<&mut Binding> {
        self.binding.as_mut()
    }
}

/// The type of a random operator's `seed` argument. When it is set, the operator's random numbers
/// depend on it in place of the pipeline's seed and the node's place. A negative seed is no seed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Seed(pub(super) Option<u64>);

impl Field for Seed {
    fn declared(_: &'static str, _: Rule, default: Option<Self>) -> Self {
        default.unwrap_or_default()
    }

    fn kind(&self) -> String {
        <i64 as Value>::kind()
    }

    fn load(&mut self, json: &Json) -> Result<(), String> {
        self.0 = match json.as_u64() {
            Some(seed) => Some(seed),
            None => u64::try_from(i64::from_json(json)?).ok(),
        };
        Ok(())
    }

    fn save(&self) -> Result<Json, String> {
        Ok(self.0.into())
    }

    fn check(&self, _: &str, _: Rule) -> Result<()> {
        Ok(())
    }

    fn seed(&self) -> Option<u64> {
        self.0
    }
}
