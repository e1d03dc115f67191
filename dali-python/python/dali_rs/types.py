"""Element types and other enumerations, constants, and what a source's callback is told."""

from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np


class DALIDataType(Enum):
    """The type of a tensor's elements."""

    BOOL = "bool"
    UINT8 = "uint8"
    UINT16 = "uint16"
    UINT32 = "uint32"
    UINT64 = "uint64"
    INT8 = "int8"
    INT16 = "int16"
    INT32 = "int32"
    INT64 = "int64"
    FLOAT16 = "float16"
    FLOAT = "float32"
    FLOAT64 = "float64"


class DALIInterpType(Enum):
    """A filter for resampling."""

    INTERP_NN = "nn"
    INTERP_LINEAR = "linear"
    INTERP_CUBIC = "cubic"
    INTERP_LANCZOS3 = "lanczos3"
    INTERP_TRIANGULAR = "triangular"
    INTERP_GAUSSIAN = "gaussian"


class DALIImageType(Enum):
    """The channels of an image."""

    RGB = "rgb"
    BGR = "bgr"
    GRAY = "gray"
    YCbCr = "ycbcr"
    ANY_DATA = "any_data"


BOOL = DALIDataType.BOOL
UINT8 = DALIDataType.UINT8
UINT16 = DALIDataType.UINT16
UINT32 = DALIDataType.UINT32
UINT64 = DALIDataType.UINT64
INT8 = DALIDataType.INT8
INT16 = DALIDataType.INT16
INT32 = DALIDataType.INT32
INT64 = DALIDataType.INT64
FLOAT16 = DALIDataType.FLOAT16
FLOAT = DALIDataType.FLOAT
FLOAT64 = DALIDataType.FLOAT64
INTERP_NN = DALIInterpType.INTERP_NN
INTERP_LINEAR = DALIInterpType.INTERP_LINEAR
INTERP_CUBIC = DALIInterpType.INTERP_CUBIC
INTERP_LANCZOS3 = DALIInterpType.INTERP_LANCZOS3
INTERP_TRIANGULAR = DALIInterpType.INTERP_TRIANGULAR
INTERP_GAUSSIAN = DALIInterpType.INTERP_GAUSSIAN
RGB = DALIImageType.RGB
BGR = DALIImageType.BGR
GRAY = DALIImageType.GRAY
YCbCr = DALIImageType.YCbCr
ANY_DATA = DALIImageType.ANY_DATA
NHWC = "HWC"
NCHW = "CHW"
NFHWC = "FHWC"


@dataclass(frozen=True)
class SampleInfo:
    """Which sample a source with `batch=False` is asked for."""

    idx_in_epoch: int
    idx_in_batch: int
    iteration: int
    epoch_idx: int


@dataclass(frozen=True)
class BatchInfo:
    """Which batch a source with `batch_info=True` is asked for."""

    iteration: int
    epoch_idx: int


def to_numpy_type(dtype: DALIDataType) -> type[Any]:
    """NumPy's type of the same name."""
    return np.dtype(dtype.value).type


def Constant(
    value: Any, dtype: DALIDataType | None = None, shape: Any = None, layout: str = "", device: str | None = None
) -> Any:
    """A node whose every sample is `value`. Python's numbers become `int32` and `float32`."""
    from dali_rs._arrays import literal
    from dali_rs._graph import constant

    array = literal(value) if dtype is None else np.asarray(value, dtype.value)
    if shape is not None:
        array = np.full(shape, array.item(), array.dtype) if array.size == 1 else array.reshape(shape)
    node = constant(array, layout)
    return node.gpu() if device == "gpu" else node


def ScalarConstant(value: float, dtype: DALIDataType | None = None) -> Any:
    """A number that keeps its type in arithmetic."""
    return value if dtype is None else to_numpy_type(dtype)(value)
