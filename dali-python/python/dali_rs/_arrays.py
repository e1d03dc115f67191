"""From Python's arrays to the engine's."""

import math
from dataclasses import dataclass
from enum import Enum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from dali_rs import _devices, _native
from dali_rs._devices import LEGACY_DEFAULT_STREAM

DLPACK_CPU, DLPACK_CUDA = 1, 2


def literal(value: Any) -> NDArray[Any]:
    """As an array. Python's own numbers and lists have 32 bits, as in DALI, where those hold them."""
    if isinstance(value, bytes | bytearray):
        return np.frombuffer(value, np.uint8)
    array = np.asarray(value)
    if array.dtype == object and all(isinstance(it, Enum) for it in array.flat):
        return array.astype(np.int32)
    if isinstance(value, np.generic) or not isinstance(value, int | float | list | tuple):
        return array
    if array.dtype == np.float64:
        return array.astype(np.float32)
    fits = array.dtype == np.int64 and np.array_equal(array, array.astype(np.int32))
    return array.astype(np.int32) if fits else array


@dataclass
class _Capsule:
    """A bare DLPack capsule of host memory, as NumPy takes it."""

    capsule: Any

    def __dlpack__(self, **options: Any) -> Any:
        return self.capsule

    def __dlpack_device__(self) -> tuple[int, int]:
        return DLPACK_CPU, 0


def _on_a_gpu(value: Any, layout: str) -> tuple[_native.Array, int] | None:
    """If `value` is on a GPU: its memory, and the stream that must be waited for before that is read."""
    if isinstance(value, _native.Array) and not value.is_on_gpu():
        return None
    if hasattr(value, "__dlpack_device__"):
        if value.__dlpack_device__()[0] != DLPACK_CUDA:
            return None
        # The producer makes this stream wait for its work.
        capsule = value.__dlpack__(stream=LEGACY_DEFAULT_STREAM)
        return _native.Array.from_device_capsule(capsule, layout), LEGACY_DEFAULT_STREAM
    if (interface := getattr(value, "__cuda_array_interface__", None)) is None:
        return None
    dtype, shape = np.dtype(interface["typestr"]), interface["shape"]
    dense = [dtype.itemsize * math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
    axes = zip(shape, interface.get("strides") or dense, dense, strict=True)
    is_dense = 0 in shape or all(extent == 1 or stride == wanted for extent, stride, wanted in axes)
    if not is_dense or not dtype.isnative or interface.get("mask") is not None:
        raise BufferError("an array on a GPU must be contiguous, in the machine's byte order, and have no mask")
    device, address = _devices.chosen(None), interface["data"][0]
    array = _native.Array.from_device_address(device, address, dtype.name, shape, layout, value)
    return array, interface.get("stream") or LEGACY_DEFAULT_STREAM


def _when_ready(imported: list[tuple[_native.Array, int]], share: bool) -> _native.Batch:
    """With one wait for each stream, however many samples there are."""
    _devices.show_packages()
    batch = _native.Batch([array for array, _ in imported])
    first, *others = {stream for _, stream in imported}
    for stream in others:
        batch = batch.after_stream(stream, False)
    return batch.after_stream(first, not share)


def to_array(value: Any, layout: str = "", share: bool = False) -> _native.Array:
    """One tensor. With `share`, it uses the memory of `value`, which must then be dense and not change."""
    if type(value) is np.ndarray and (plain := _native.Array.from_plain(value, layout, share)):
        return plain
    if isinstance(value, str):
        return _native.Array.from_text(value)
    if isinstance(value, _native.Array):
        if (text := value.text()) is not None:
            return _native.Array.from_text(text)
        if value.is_on_gpu() and not layout and share:
            return value
        if not value.is_on_gpu() and (plain := _native.Array.from_plain(value, layout or value.describe()[2], share)):
            return plain
    if imported := _on_a_gpu(value, layout):
        return _when_ready([imported], share).at(0)
    if isinstance(value, _native.Array):
        layout = layout or value.describe()[2]
    if type(value).__name__ == "PyCapsule":
        value = _Capsule(value)
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray | _native.Array):
        value = np.from_dlpack(value)
    array = literal(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"expected an array of numbers, but got {type(value).__name__} of {array.dtype}")
    dense = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    if share and not (array.flags.c_contiguous and array.dtype.isnative):
        raise ValueError("only an array that is C-contiguous and in the machine's byte order can be shared; copy it")
    return _native.Array.from_bytes(dense.reshape(-1).view(np.uint8), dense.dtype.name, dense.shape, layout, share)


def _joined(samples: Any, share: bool) -> _native.Batch:
    imported = []
    for sample in samples:
        # Our own tensors are complete, and keep their layouts when they are shared.
        if (share and isinstance(sample, _native.Array)) or not (found := _on_a_gpu(sample, "")):
            break
        imported.append(found)
    if imported and len(imported) == len(samples):
        return _when_ready(imported, share)
    return _native.Batch([to_array(sample, share=share) for sample in samples])


def to_batch(data: Any, layout: str = "", share: bool = False) -> _native.Batch:
    """A list of samples, or one array whose first axis counts them."""
    batch = getattr(data, "_batch", None)
    if batch is not None:
        batch = batch if share else batch.copied()
    elif isinstance(data, list | tuple) or getattr(getattr(data, "dtype", None), "kind", "") in ("O", "U"):
        batch = _joined(data, share)
    else:
        batch = _native.Batch.split(to_array(data, share=share))
    return batch.with_layout(layout) if layout else batch
