"""Tensors and lists of them. They give their memory to NumPy and to DLPack without a copy."""

from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from dali_rs import _devices, _native
from dali_rs._arithmetic import Arithmetic
from dali_rs._arrays import DLPACK_CPU, DLPACK_CUDA, to_array, to_batch
from dali_rs._devices import LEGACY_DEFAULT_STREAM
from dali_rs.types import DALIDataType

__all__ = ["Tensor", "TensorCPU", "TensorGPU", "TensorList", "TensorListCPU", "TensorListGPU"]


class Tensor(_native.Array):
    """One array, on the host or on a GPU. `copy=False` shares the memory of `data`, which must then not change."""

    def __new__(cls, data: Any, layout: str | None = "", is_pinned: bool = False, *, copy: bool = True) -> Self:
        array = data if type(data) is _native.Array else to_array(data, layout or "", share=not copy)
        return super().__new__(TensorGPU if array.is_on_gpu() else TensorCPU, array)  # type: ignore

    def __init__(self, data: Any, layout: str | None = "", is_pinned: bool = False, *, copy: bool = True) -> None:
        pass

    def shape(self) -> list[int]:
        return self.describe()[0]

    def ndim(self) -> int:
        return len(self.shape())

    @property
    def dtype(self) -> DALIDataType:
        return DALIDataType(self.describe()[1])

    def layout(self) -> str:
        return self.describe()[2]

    def source_info(self) -> str:
        """The file that it came from, or an empty string."""
        return str(self.origin()[0] or "")

    def get_property(self, name: str) -> str | None:
        """Its "layout" or "source_info", if it has that."""
        return {"layout": self.layout(), "source_info": self.source_info()}.get(name) or None

    def set_layout(self, layout: str | None) -> None:
        self._change(lambda alone: alone.set_layout(layout))

    def reinterpret(self, new_type: DALIDataType) -> None:
        """From now on its bytes are read as another type of the same size."""
        self._change(lambda alone: alone.reinterpret(new_type))

    def squeeze(self, dim: int | None = None) -> bool:
        """Removes the axes of extent 1, or only the one at `dim`. Returns whether there was any."""
        chosen = range(self.ndim()) if dim is None else [range(self.ndim())[dim]]
        if axes := [axis for axis in chosen if self.shape()[axis] == 1]:
            self._change(lambda alone: alone._change("squeeze", axes=axes))
        return bool(axes)

    def _change(self, change: Callable[["TensorList"], None]) -> None:
        alone = TensorList(_native.Batch([self]))
        change(alone)
        self.replace(alone[0])

    def origin(self) -> tuple[Path | None, int, bool]:
        """Its file, its index in the data set, and whether it is padding."""
        return super().origin()

    def as_cpu(self) -> "Tensor":
        return Tensor(_native.Batch([self]).moved(None).at(0))

    def copy_to_external(
        self, ptr: Any, cuda_stream: Any = None, non_blocking: bool = False, use_copy_kernel: bool = False
    ) -> None:
        """As that of a `TensorList`."""
        TensorList(_native.Batch([self])).copy_to_external(ptr, cuda_stream, non_blocking)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        # NumPy comes here only if the buffer protocol has failed, and this raises its reason.
        return np.array(memoryview(self), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        device = self.describe()[3]
        return (DLPACK_CPU, 0) if device is None else (DLPACK_CUDA, device)

    def __dlpack__(
        self, *, stream: int | None = None, max_version: Any = None, dl_device: Any = None, copy: bool | None = None
    ) -> object:
        """The data is complete, so `stream` need not wait. The memory is kept until `stream` has read it.

        Read-only memory is copied unless `copy` is false, since not every consumer heeds the flag.
        """
        if dl_device is not None and tuple(dl_device) != self.__dlpack_device__():
            raise BufferError("a tensor is exported on its own device; call `as_cpu` or `as_gpu` first")
        reader = LEGACY_DEFAULT_STREAM if stream is None else stream
        version = None if max_version is None else (max_version[0], max_version[1])
        return self.capsule(reader if reader >= 0 else None, version, self.is_read_only() if copy is None else copy)

    def __reduce__(self) -> tuple[Any, ...]:
        text = self.text()
        return Tensor, (np.array(self.as_cpu()) if text is None else text, self.layout())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.dtype.value}{self.shape()}, layout={self.layout()!r})"


class TensorCPU(Tensor):
    """A tensor on the host."""

    @property
    def __array_interface__(self) -> dict[str, Any]:
        shape, dtype, _, _ = self.describe()
        data = (self.data_ptr(), self.is_read_only())
        return {"version": 3, "shape": tuple(shape), "typestr": np.dtype(dtype).str, "data": data, "strides": None}


class TensorGPU(Tensor):
    """A tensor on a GPU."""

    #: There is none to wait for.
    stream = None

    def device_id(self) -> int | None:
        return self.describe()[3]

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        """The consumer names no stream, so the memory is kept until the default stream has read it."""
        shape, dtype, _, _ = self.describe()
        self.keep_for_stream(LEGACY_DEFAULT_STREAM)
        data = (0 if 0 in shape else self.data_ptr(), False)
        typestr = np.dtype(dtype).str
        return {"version": 3, "shape": tuple(shape), "typestr": typestr, "data": data, "strides": None, "stream": None}


class TensorList(Arithmetic):
    """A batch: samples of one type, rank and layout, from a list of arrays or one array with an axis more."""

    __slots__ = ("_batch",)
    _batch: _native.Batch

    def __new__(cls, data: Any, layout: str | None = "", is_pinned: bool = False, *, copy: bool = True) -> Self:
        batch = data if isinstance(data, _native.Batch) else to_batch(data, layout or "", share=not copy)
        made = object.__new__(TensorListGPU if batch.is_on_gpu() else TensorListCPU)
        made._batch = batch
        return made  # type: ignore[return-value]

    def __len__(self) -> int:
        return len(self._batch)

    def __getitem__(self, index: int) -> Tensor:
        return Tensor(self._batch.at(range(len(self._batch))[index]))

    def __iter__(self) -> Iterator[Tensor]:
        return (self[index] for index in range(len(self)))

    def at(self, index: int) -> Any:
        """One sample: a NumPy array or a `str` on the host, and a tensor on a GPU."""
        sample = self[index]
        if (text := sample.text()) is not None:
            return text
        return np.asarray(sample) if isinstance(self, TensorListCPU) else sample

    def shape(self) -> list[tuple[int, ...]]:
        return [tuple(shape) for shape in self._batch.shapes()]

    @property
    def dtype(self) -> DALIDataType:
        return self[0].dtype

    def layout(self) -> str:
        return self[0].layout()

    def ndim(self) -> int:
        return self[0].ndim()

    def set_layout(self, layout: str | None) -> None:
        self._take(self._batch.with_layout(layout or ""))

    def reinterpret(self, new_type: DALIDataType) -> None:
        """From now on its bytes are read as another type of the same size."""
        if np.dtype(new_type.value).itemsize != np.dtype(self.dtype.value).itemsize:
            raise ValueError(f"{self.dtype.value} cannot be read as {new_type.value}, which has another size")
        self._change("reinterpret", dtype=new_type, layout=self.layout())

    def _change(self, operator: str, **arguments: Any) -> None:
        from dali_rs._operators import invoke

        self._take(invoke(operator, [self], arguments)._batch)

    def _take(self, batch: _native.Batch) -> None:
        self._batch = batch
        # A consumer of the old array may hold only this object.
        vars(self).setdefault("_earlier", []).append(vars(self).pop("_whole", None))

    @staticmethod
    def broadcast(sample: Any, num_samples: int) -> "TensorList":
        """A batch of one tensor, so many times."""
        return TensorList(_native.Batch([sample if isinstance(sample, Tensor) else Tensor(sample)] * num_samples))

    def data_ptr(self) -> int:
        """The address of the samples end to end, which must have one shape. It holds as long as this object."""
        return int(self._kept_whole().data_ptr())

    def as_reshaped_tensor(self, shape: Sequence[int]) -> Tensor:
        """The elements of all samples, in another shape."""
        if self.is_dense_tensor():
            whole = TensorList(_native.Batch([self.as_tensor()]))
        else:
            whole = TensorList([np.concatenate([np.ravel(sample) for sample in self.as_cpu()])])
            whole = whole.as_gpu(self[0].describe()[3]) if self._batch.is_on_gpu() else whole
        whole._change("reshape", shape=shape)
        return whole[0]

    def is_dense_tensor(self) -> bool:
        """Whether the samples have one shape."""
        return self._batch.is_uniform()

    def is_padding(self) -> list[bool]:
        """For each sample, whether it is a repeat that fills the last batch."""
        return self._batch.padding()

    def as_tensor(self) -> Tensor:
        """The samples, which must have one shape, along a new first axis."""
        return Tensor(self._batch.joined())

    def as_array(self) -> NDArray[Any]:
        """The same for NumPy."""
        texts = self._batch.texts()
        return np.asarray(self.as_tensor()) if texts is None else np.array(texts, object)

    def as_cpu(self) -> "TensorList":
        return TensorList(self._batch.moved(None))

    def as_gpu(self, device_id: int | None = None) -> "TensorList":
        """On the GPU that is named, or else where it is if that is a GPU, or else on the current one."""
        if device_id is None and self._batch.is_on_gpu():
            return self
        return TensorList(self._batch.moved(_devices.chosen(device_id)))

    cpu, gpu = as_cpu, as_gpu

    def copy_to_external(
        self, ptr: Any, cuda_stream: Any = None, non_blocking: bool = False, use_copy_kernel: bool = False
    ) -> None:
        """Copies the samples end to end to the address `ptr`, which must have room for them.

        That is on the host or on a GPU, as they are. There the copy goes on `cuda_stream`, by default the legacy
        default stream, which must outlive the batch. With `non_blocking`, it is not waited for.
        """
        self._batch.copy_to_address(_devices.address(ptr), _devices.stream_handle(cuda_stream), not non_blocking)

    def _kept_whole(self) -> Any:
        """One tensor for a consumer that keeps this object alive, and no other."""
        if not self.is_dense_tensor() or self[0].text() is not None:
            raise AttributeError("only numbers of one shape make an array")
        return vars(self).get("_whole") or vars(self).setdefault("_whole", self.as_tensor())

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.as_array(), dtype) if copy else np.asarray(self.as_array(), dtype)

    def __dlpack_device__(self) -> tuple[int, int]:
        return self[0].__dlpack_device__()

    def __dlpack__(self, **options: Any) -> object:
        return self.as_tensor().__dlpack__(**options)

    def __bool__(self) -> bool:
        raise TypeError("a batch is neither true nor false; compare with `check_batch`, or take `as_array()`")

    def __reduce__(self) -> tuple[Any, ...]:
        return TensorList, (list(self),)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({len(self)} samples of {self.dtype.value}, layout={self.layout()!r})"


class TensorListCPU(TensorList):
    """A batch on the host."""

    @property
    def __array_interface__(self) -> dict[str, Any]:
        whole: TensorCPU = self._kept_whole()
        return whole.__array_interface__


class TensorListGPU(TensorList):
    """A batch on a GPU."""

    #: There is none to wait for.
    stream = None

    def device_id(self) -> int | None:
        return self[0].describe()[3]

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]:
        whole: TensorGPU = self._kept_whole()
        return whole.__cuda_array_interface__
