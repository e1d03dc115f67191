//! Operator arguments: their values, rules, and binding to per-sample data.

mod arg;
mod convert;
mod field;
mod rule;
mod value;

pub use arg::Arg;
pub(crate) use arg::Binding;
pub use convert::IntoArg;
pub use field::{Field, Seed};
pub use rule::Rule;
pub use value::Value;
