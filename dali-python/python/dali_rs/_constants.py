"""Constants in a graph."""

import builtins
from typing import Any

import numpy as np

from dali_rs._arrays import literal, to_array
from dali_rs._graph import DataNode, Fixed, add
from dali_rs._operators import plain
from dali_rs.tensors import Tensor
from dali_rs.types import Conversions, DALIDataType


class ScalarNode(Conversions, DataNode):
    """A node of one number, which also serves where only a constant will do."""

    _number: Any

    @property
    def value(self) -> Any:
        return self._number.item()

    @property
    def dtype(self) -> DALIDataType:
        return DALIDataType(self._number.dtype.name)

    def _as(self, dtype: str) -> Any:
        return make_constant(self._number.astype(dtype))

    def __int__(self) -> int:
        return int(self._number)

    def __float__(self) -> float:
        return float(self._number)

    def __bool__(self) -> builtins.bool:
        return bool(self._number)


def make_constant(
    value: Any, dtype: Any = None, shape: Any = None, layout: str | None = "", device: Any = None, copy: bool = True
) -> DataNode:
    value = value._number if isinstance(value, ScalarNode) else value
    array = (
        literal(value)
        if dtype is None
        else np.asarray(literal(value) if _is_enum(value) else value).astype(plain(dtype), copy=False)
    )
    if shape is not None:
        array = np.full(shape, array.item(), array.dtype) if array.size == 1 else array.reshape(shape)
    [node] = add(Fixed(Tensor(to_array(array, layout or "", share=not copy))), [], 1, "cpu")
    if array.ndim == 0 and device is None:
        node = ScalarNode(node._call, 0, "cpu")
        node._number = array[()]
    return node.gpu() if device == "gpu" else node


def _is_enum(value: Any) -> bool:
    return np.asarray(value).dtype == object


def constant(
    *,
    fdata: Any = None,
    idata: Any = None,
    shape: Any = None,
    dtype: Any = None,
    layout: str | None = "",
    device: str = "cpu",
    **tuning: Any,
) -> DataNode:
    """A node whose every sample has the floats `fdata` or the integers `idata`. `types.Constant` is simpler."""
    if (fdata is None) == (idata is None):
        raise TypeError("constant: give either `fdata` or `idata`")
    values = np.ravel(idata if fdata is None else fdata)
    return make_constant(values, dtype or (np.int32 if fdata is None else np.float32), shape, layout, device)
