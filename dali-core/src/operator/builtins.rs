//! The operators behind `+` and its like. Rust lets only this crate define those on its types, but it
//! knows no operator, so `dali-ops` hands them in at link time.

use std::sync::LazyLock;

use crate::{Node, Op, Registry};

/// Gives the operators.
pub struct Builtins(pub fn() -> Registry);

inventory::collect!(Builtins);

pub(crate) fn builtin(name: &str) -> Op<Node> {
    static REGISTRY: LazyLock<Registry> = LazyLock::new(|| {
        inventory::iter::<Builtins>().next().map_or_else(Registry::new, |builtins| builtins.0())
    });
    Op::new(
        REGISTRY
            .construct(name, &Default::default(), &|_| unreachable!("there are no arguments"))
            .unwrap_or_else(|error| super::ErasedOp::faulty(name, error)),
    )
}
