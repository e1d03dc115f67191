"""Batches as PyTorch tensors, with no copy."""

from dali_rs import Pipeline, ops
from dali_rs.plugin._pytorch.batches import feed_ndarray, to_torch, to_torch_type
from dali_rs.plugin._pytorch.iterators import DALIClassificationIterator, DALIGenericIterator, DALIRaggedIterator
from dali_rs.plugin._pytorch.loader import DataLoader
from dali_rs.plugin.base_iterator import LastBatchPolicy
from dali_rs.plugin.pytorch import experimental, fn, torch_utils
from dali_rs.tensors import TensorCPU, TensorGPU, TensorListGPU

__all__ = [
    "DALIClassificationIterator",
    "DALIGenericIterator",
    "DALIRaggedIterator",
    "DataLoader",
    "LastBatchPolicy",
    "Pipeline",
    "TensorCPU",
    "TensorGPU",
    "TensorListGPU",
    "TorchPythonFunction",
    "experimental",
    "feed_ndarray",
    "fn",
    "to_torch",
    "to_torch_type",
    "torch_utils",
]


class TorchPythonFunction(ops.PythonFunction):
    """`fn.torch_python_function`, as a class that holds arguments."""

    _function = staticmethod(fn.torch_python_function)
