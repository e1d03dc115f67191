"""Data loading and augmentation with the API of NVIDIA DALI: `import dali_rs as dali`."""

from dali_rs import backend, eager, fn, math, ops, pipeline, tensors, tfrecord, types
from dali_rs._graph import DataNode, if_else
from dali_rs._indexing import newaxis
from dali_rs._jit import jit
from dali_rs._native import DaliError, __version__
from dali_rs._shards import index_shards
from dali_rs._testing import check_batch
from dali_rs.pipeline import Pipeline, pipeline_def

__all__ = [
    "DaliError",
    "DataNode",
    "Pipeline",
    "__version__",
    "backend",
    "check_batch",
    "eager",
    "fn",
    "if_else",
    "index_shards",
    "jit",
    "math",
    "newaxis",
    "ops",
    "pipeline",
    "pipeline_def",
    "tensors",
    "tfrecord",
    "types",
]
