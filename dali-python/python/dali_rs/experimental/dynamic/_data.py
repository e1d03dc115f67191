"""Tensors and batches. Each holds a `TensorList`, which for a tensor has one sample."""

import math
from collections.abc import Callable, Iterator
from typing import Any, Self

import numpy as np

from dali_rs import _native
from dali_rs._arithmetic import Arithmetic
from dali_rs._indexing import indexed
from dali_rs._operators import invoke
from dali_rs.experimental.dynamic._settings import Device
from dali_rs.experimental.dynamic._settings import device as to_device
from dali_rs.tensors import TensorList
from dali_rs.types import DALIDataType


class _Data(Arithmetic):
    def __init__(self, samples: TensorList) -> None:
        self._samples = samples

    @staticmethod
    def _apply(name: str, operands: Any) -> Any:
        return lifted(lambda *values: invoke(name, values, {}), operands)

    @property
    def dtype(self) -> DALIDataType:
        return self._samples.dtype

    @property
    def layout(self) -> str | None:
        return self._samples.layout() or None

    @property
    def ndim(self) -> int:
        return self._samples.ndim()

    @property
    def device(self) -> Device:
        number = self._samples[0].describe()[3]
        return Device("cpu") if number is None else Device("gpu", number)

    def to_device(self, device: Any, force_copy: bool = False) -> Self:
        target, samples = to_device(device), TensorList(self._samples, copy=force_copy)
        return type(self)(samples.as_cpu() if target.device_type == "cpu" else samples.as_gpu(target.device_id))

    def cpu(self) -> Self:
        return self.to_device("cpu")

    def gpu(self, index: int | None = None) -> Self:
        return self.to_device(Device("gpu", index))

    def evaluate(self) -> Self:
        """It has been computed already."""
        return self

    def _indexed(self, index: Any) -> Any:
        def cut(samples: Any, *flat: Any) -> Any:
            values = iter(flat)
            items = [
                slice(next(values), next(values), next(values)) if isinstance(it, slice) else next(values)
                for it in given
            ]
            return indexed(samples, tuple(items))

        given = index if isinstance(index, tuple) else (index,)
        flat = [part for it in given for part in ((it.start, it.stop, it.step) if isinstance(it, slice) else (it,))]
        return lifted(cut, [self, *flat])

    def _converted(self, dtype: Any, device: Any) -> Self:
        cast = self if dtype is None else type(self)(invoke("cast", [self._samples], {"dtype": dtype}))
        return cast if device is None else cast.to_device(device)


class Tensor(_Data):
    """One array. Make it with `tensor` or `as_tensor`."""

    @property
    def shape(self) -> tuple[int, ...]:
        return self._samples.shape()[0]

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def itemsize(self) -> int:
        return int(np.dtype(self.dtype.value).itemsize)

    @property
    def nbytes(self) -> int:
        return self.size * self.itemsize

    def item(self) -> Any:
        return np.asarray(self.cpu()).item()

    __getitem__, __iter__ = _Data._indexed, None

    def __bool__(self) -> bool:
        return bool(self.item())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self._samples[0], dtype, copy=copy)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self._samples[0].__dlpack_device__()

    def __dlpack__(self, **options: Any) -> object:
        return self._samples[0].__dlpack__(**options)

    def __repr__(self) -> str:
        return f"Tensor({np.asarray(self.cpu())}, dtype={self.dtype.value}, device={self.device})"


class _Indexer:
    def __init__(self, get: Callable[[Any], Any]) -> None:
        self._get = get

    def __getitem__(self, index: Any) -> Any:
        return self._get(index)


class Batch(_Data):
    """Tensors of one type, rank and layout. Make it with `batch` or `as_batch`."""

    @staticmethod
    def broadcast(sample: Any, batch_size: int, device: Any = None, dtype: Any = None) -> "Batch":
        return Batch(TensorList.broadcast(as_tensor(sample, dtype, device)._samples[0], batch_size))

    @property
    def batch_size(self) -> int:
        return len(self._samples)

    @property
    def shape(self) -> list[tuple[int, ...]]:
        return self._samples.shape()

    @property
    def tensors(self) -> list[Tensor]:
        return list(self)

    @property
    def slice(self) -> _Indexer:
        """Square brackets on this index each sample. An integer there may be a batch."""
        return _Indexer(self._indexed)

    def select(self, sample_range: Any) -> Any:
        """The tensor at a place, or a batch of those in a slice or a list."""
        places = sample_range if isinstance(sample_range, list | tuple) else range(self.batch_size)[sample_range]
        chosen = TensorList(
            _native.Batch([self._samples[it] for it in ([places] if isinstance(places, int) else places)])
        )
        return Tensor(chosen) if isinstance(places, int) else Batch(chosen)

    def __iter__(self) -> Iterator[Tensor]:
        return map(self.select, range(self.batch_size))

    def __repr__(self) -> str:
        return f"Batch({self.batch_size} samples of {self.dtype.value}, device={self.device})"


def lifted(function: Callable[..., Any], values: Any, batch_size: int | None = None) -> Any:
    """Calls `function` on tensor lists. If there is a batch or a size, tensors are repeated and batches come back."""
    size = batch_size or next((it.batch_size for it in values if isinstance(it, Batch)), None)

    def samples(value: Any) -> Any:
        if isinstance(value, Tensor) and size:
            return TensorList.broadcast(value._samples[0], size)
        return value._samples if isinstance(value, _Data) else value

    result, kind = function(*map(samples, values)), Batch if size else Tensor
    return tuple(map(kind, result)) if isinstance(result, list) else kind(result)


def _tensor(data: Any, dtype: Any, device: Any, layout: str | None, copy: bool) -> Tensor:
    if isinstance(data, _Data):
        data = data._samples.as_tensor() if isinstance(data, Batch) else data._samples[0]
    copy = copy or (isinstance(data, np.ndarray) and not data.flags.c_contiguous)
    if dtype is not None and isinstance(data, int | float | list | tuple):
        data = np.asarray(data, dtype.value)
    return Tensor(TensorList([data], layout or "", copy=copy))._converted(dtype, device)


def tensor(data: Any, dtype: Any = None, device: Any = None, layout: str | None = None) -> Tensor:
    """A copy of an array, a list, or a batch of one shape."""
    return _tensor(data, dtype, device, layout, True)


def as_tensor(data: Any, dtype: Any = None, device: Any = None, layout: str | None = None) -> Tensor:
    """The same, on the memory of `data` where it can be."""
    return _tensor(data, dtype, device, layout, False)


def _batch(tensors: Any, dtype: Any, device: Any, layout: str | None, copy: bool) -> Batch:
    if isinstance(tensors, list | tuple):
        tensors, copy = [_tensor(it, dtype, None, None, copy)._samples[0] for it in tensors], False
    elif isinstance(tensors, _Data):
        tensors = tensors._samples if isinstance(tensors, Batch) else tensors._samples[0]
    return Batch(TensorList(tensors, layout or "", copy=copy))._converted(dtype, device)


def batch(tensors: Any, dtype: Any = None, device: Any = None, layout: str | None = None) -> Batch:
    """A copy of a list of arrays, or of one array whose first axis counts them."""
    return _batch(tensors, dtype, device, layout, True)


def as_batch(tensors: Any, dtype: Any = None, device: Any = None, layout: str | None = None) -> Batch:
    """The same, on the memory of `tensors` where it can be."""
    return _batch(tensors, dtype, device, layout, False)
