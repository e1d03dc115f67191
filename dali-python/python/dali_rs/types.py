"""Element types and other enumerations, constants, and what a source's callback is told."""

from collections.abc import Iterator
from dataclasses import dataclass
from enum import Enum, EnumType
from typing import Any

import numpy as np


class _Numbered(Enum):
    """Its members also have DALI's numbers, which an argument for each sample takes."""

    @classmethod
    def _numbered(cls) -> dict[int, Any]:
        return dict(enumerate(cls))

    @classmethod
    def _missing_(cls, value: object) -> Any:
        return cls._numbered().get(value) if isinstance(value, int | np.integer) else None  # type: ignore[arg-type]

    def __int__(self) -> int:
        return next(number for number, member in self._numbered().items() if member is self)


class _OfTensors(EnumType):
    """Lists only the types that a tensor can have."""

    def __iter__(cls) -> Iterator[Any]:
        return iter(list(cls.__members__.values())[: len(cls)])

    def __len__(cls) -> int:
        return list(cls.__members__).index("NO_TYPE")


class DALIDataType(_Numbered, metaclass=_OfTensors):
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
    # No tensor has these.
    NO_TYPE = "no_type"
    STRING = "string"
    FEATURE = "feature"
    IMAGE_TYPE = "image_type"
    DATA_TYPE = "data_type"
    INTERP_TYPE = "interp_type"
    TENSOR_LAYOUT = "tensor_layout"
    PYTHON_OBJECT = "python_object"

    @classmethod
    def _numbered(cls) -> dict[int, Any]:
        return dict(zip([11, *range(11), -1, 12, 17, *range(20, 25)], cls.__members__.values(), strict=True))


class DALIInterpType(_Numbered):
    """A filter for resampling."""

    INTERP_NN = "nn"
    INTERP_LINEAR = "linear"
    INTERP_CUBIC = "cubic"
    INTERP_LANCZOS3 = "lanczos3"
    INTERP_TRIANGULAR = "triangular"
    INTERP_GAUSSIAN = "gaussian"


class DALIImageType(_Numbered):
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
NO_TYPE = DALIDataType.NO_TYPE
STRING = DALIDataType.STRING
FEATURE = DALIDataType.FEATURE
IMAGE_TYPE = DALIDataType.IMAGE_TYPE
DATA_TYPE = DALIDataType.DATA_TYPE
INTERP_TYPE = DALIDataType.INTERP_TYPE
TENSOR_LAYOUT = DALIDataType.TENSOR_LAYOUT
PYTHON_OBJECT = DALIDataType.PYTHON_OBJECT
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
NFCHW = "FCHW"
SAME = ""
TensorLayout = str
#: As a `device_id`, the same as None.
CPU_ONLY_DEVICE_ID = -99999


class PipelineAPIType(Enum):
    """DALI's ways of running a pipeline, which may be mixed here."""

    BASIC, ITERATOR, SCHEDULED = range(3)


@dataclass
class CUDAStream:
    """The handle of a stream."""

    ptr: int = 0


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


def to_dali_type(framework_type: Any) -> DALIDataType:
    """From NumPy's or PyTorch's type, or its name."""
    name = str(getattr(framework_type, "value", framework_type))
    return DALIDataType(
        name.removeprefix("torch.")
        if name.startswith("torch.")
        else np.dtype(getattr(framework_type, "value", framework_type)).name
    )


def Constant(
    value: Any,
    dtype: DALIDataType | None = None,
    shape: Any = None,
    layout: str | None = "",
    device: str | None = None,
    *,
    copy: bool = True,
    name: str | None = None,
    preserve: bool = False,
) -> Any:
    """A node whose every sample is `value`. Python's numbers become `int32` and `float32`.

    A lone number also has `uint8()` and its like, and serves as a constant argument. `copy=False` shares the memory of
    `value`, which must then not change.
    """
    from dali_rs._constants import make_constant

    return make_constant(value, dtype, shape, layout, device, copy)


def ConstantNode(device: str | None, value: Any, dtype: Any, shape: Any, layout: str | None, **rest: Any) -> Any:
    """`Constant`, with its arguments in another order."""
    return Constant(value, dtype, shape, layout, device or "cpu", **rest)


def _conversion(dtype: str) -> Any:
    return lambda self: self._as(dtype)


class Conversions:
    """Gives a number in each type."""

    bool, float16, float32, float64 = map(_conversion, ["bool", "float16", "float32", "float64"])
    int8, int16, int32, int64 = map(_conversion, ["int8", "int16", "int32", "int64"])
    uint8, uint16, uint32, uint64 = map(_conversion, ["uint8", "uint16", "uint32", "uint64"])

    def _as(self, dtype: str) -> Any:
        return np.asarray(self).astype(dtype)[()]


class _Integer(Conversions, int):
    pass


class _Float(Conversions, float):
    pass


def ScalarConstant(value: float, dtype: DALIDataType | None = None) -> Any:
    """A number that keeps its type in arithmetic."""
    if dtype is not None:
        return to_numpy_type(dtype)(value)
    return _Integer(value) if type(value) is int else _Float(value) if type(value) is float else value
