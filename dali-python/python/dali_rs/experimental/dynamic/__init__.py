"""DALI's imperative mode, on our eager calls. Every call runs at once."""

from typing import Any

from dali_rs.experimental.dynamic import _calls, math, random
from dali_rs.experimental.dynamic._calls import imread
from dali_rs.experimental.dynamic._data import Batch, Tensor, as_batch, as_tensor, batch, tensor
from dali_rs.experimental.dynamic._settings import Device, EvalContext, EvalMode, device
from dali_rs.types import DALIDataType as DType
from dali_rs.types import to_dali_type as dtype

__all__ = [
    "Batch",
    "DType",
    "Device",
    "EvalContext",
    "EvalMode",
    "Tensor",
    "as_batch",
    "as_tensor",
    "batch",
    "device",
    "dtype",
    "imread",
    "math",
    "random",
    "tensor",
    "type_id",
]

type_id = dtype


def __getattr__(name: str) -> Any:
    """The types, such as `float32`, and the operators."""
    return DType(name) if name in {it.value for it in DType} else _calls.member(name)
