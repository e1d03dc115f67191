//! The module `dali_rs._native`. It has only what Python cannot do itself; the API is in `python/`.

mod allocator;
mod array;
mod dlpack;
mod eager;
mod errors;
mod graph;
mod pipeline;

use pyo3::prelude::*;

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::array::{Array, Samples};
    #[pymodule_export]
    use crate::eager::{Compiled, Generator, run_eagerly};
    #[pymodule_export]
    use crate::errors::DaliError;
    #[pymodule_export]
    use crate::graph::{Graph, Node, Operator, schemas};
    #[pymodule_export]
    use crate::pipeline::Pipeline;

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
