"""Data loading and augmentation with the API of NVIDIA DALI: `import dali_rs as dali`."""

from dali_rs import (
    backend,
    backend_impl,
    data_node,
    eager,
    experimental,
    external_source,
    fn,
    math,
    ops,
    pickling,
    pipeline,
    plugin,
    plugin_manager,
    tensors,
    tfrecord,
    types,
)
from dali_rs._choosing import one_of, with_probability
from dali_rs._graph import DataNode, if_else
from dali_rs._indexing import newaxis
from dali_rs._jit import jit
from dali_rs._native import DaliError, __version__
from dali_rs._shards import index_shards
from dali_rs._testing import check_batch
from dali_rs.pipeline import OperatorConcurrency, Pipeline, StreamPolicy, pipeline_def

__all__ = [
    "DaliError",
    "DataNode",
    "OperatorConcurrency",
    "Pipeline",
    "StreamPolicy",
    "__version__",
    "backend",
    "backend_impl",
    "check_batch",
    "data_node",
    "eager",
    "experimental",
    "external_source",
    "fn",
    "if_else",
    "index_shards",
    "jit",
    "math",
    "newaxis",
    "one_of",
    "ops",
    "pickling",
    "pipeline",
    "pipeline_def",
    "plugin",
    "plugin_manager",
    "tensors",
    "tfrecord",
    "types",
    "with_probability",
]
