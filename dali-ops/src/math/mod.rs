//! Element-wise arithmetic and reductions.

mod function;
pub(crate) mod fused;
mod methods;
pub(crate) mod reducing;
pub(crate) mod reductions;

pub use function::Function;
pub use methods::Math;
pub use reductions::{Max, Mean, MeanSquare, Min, Rms, StdDev, Sum, Variance};

mod declared {
    pub use super::*;

    operators!(Max, Mean, MeanSquare, Min, Rms, StdDev, Sum, Variance; Function, Math);
}

pub(crate) use declared::exports;

pub(crate) fn register(registry: dali_core::Registry) -> dali_core::Registry {
    Function::ALL.iter().fold(declared::register(registry), |registry, &function| {
        registry.with_maker(move || function)
    })
}

inventory::submit!(dali_core::__internal::Builtins(|| register(dali_core::Registry::new())));
