//! The module `dali_rs._native`. It has only what Python cannot do itself; the API is in `python/`.

mod allocator;
mod array;
mod call;
mod callbacks;
mod devices;
mod dlpack;
mod eager;
mod errors;
mod graph;
mod pipeline;
mod plan;
#[cfg(unix)]
mod processes;
mod sources;
mod storage;

use std::sync::{Mutex, MutexGuard, PoisonError};

use pyo3::prelude::*;

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[pymodule]
mod _native {
    #[pymodule_export]
    use crate::array::{Array, Samples};
    #[pymodule_export]
    use crate::call::Call;
    #[pymodule_export]
    use crate::devices::{current_device, set_package_folders, trim_devices};
    #[pymodule_export]
    use crate::eager::{Compiled, Generator, replace_eager_limits, run_eagerly};
    #[pymodule_export]
    use crate::errors::DaliError;
    #[pymodule_export]
    use crate::graph::{Graph, Node, Operator, schemas};
    #[pymodule_export]
    use crate::pipeline::Pipeline;
    #[pymodule_export]
    use crate::plan::{Plan, load_pipeline_file, parse_pipeline_file, save_pipeline_file};
    #[cfg(unix)]
    #[pymodule_export]
    use crate::processes::{end_with, fetcher_in_processes, serve};
    #[pymodule_export]
    use crate::sources::{Fetcher, source_in_turn};
    #[pymodule_export]
    use crate::storage::index_shards;

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");
}
