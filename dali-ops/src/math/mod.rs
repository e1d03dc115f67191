//! Element-wise arithmetic and reductions.

mod function;
pub(crate) mod fused;
mod methods;
pub(crate) mod reducing;
pub(crate) mod reductions;

mod declared {
    use super::{function, methods, reductions};

    operators! {
        reductions::{Max, Mean, MeanSquare, Min, Rms, StdDev, Sum, Variance};
        function::{Function}, methods::{Math}
    }
}

pub(crate) use declared::exports;

pub(crate) fn register(registry: dali_core::Registry) -> dali_core::Registry {
    crate::Function::ALL.iter().fold(declared::register(registry), |registry, &function| {
        registry.with_maker(move || function)
    })
}

inventory::submit!(dali_core::__internal::Builtins(|| register(dali_core::Registry::new())));
