"""From Python's arrays to the engine's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from dali_rs import _native

DLPACK_CPU, DLPACK_CUDA = 1, 2
LEGACY_DEFAULT_STREAM = 1


def literal(value: Any) -> NDArray[Any]:
    """As an array. Python's own numbers and lists have 32 bits, as in DALI, where those hold them."""
    if isinstance(value, bytes | bytearray):
        return np.frombuffer(value, np.uint8)
    array = np.asarray(value)
    if isinstance(value, np.generic) or not isinstance(value, int | float | list | tuple):
        return array
    if array.dtype == np.float64:
        return array.astype(np.float32)
    fits = array.dtype == np.int64 and np.array_equal(array, array.astype(np.int32))
    return array.astype(np.int32) if fits else array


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
    if hasattr(value, "__dlpack_device__") and value.__dlpack_device__()[0] == DLPACK_CUDA:
        # The producer makes this stream wait for its work, and the engine waits for the stream.
        return _native.Array.from_device_capsule(value.__dlpack__(stream=LEGACY_DEFAULT_STREAM), layout, share)
    if isinstance(value, _native.Array):
        layout = layout or value.describe()[2]
    if hasattr(value, "__dlpack__") and not isinstance(value, np.ndarray | _native.Array):
        value = np.from_dlpack(value)
    array = literal(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"expected an array of numbers, but got {type(value).__name__} of {array.dtype}")
    dense = np.asarray(array, array.dtype.newbyteorder("="), order="C")
    if share and not (array.flags.c_contiguous and array.dtype.isnative):
        raise ValueError("only an array that is C-contiguous and in the machine's byte order can be shared; copy it")
    return _native.Array.from_bytes(dense.reshape(-1).view(np.uint8), dense.dtype.name, dense.shape, layout, share)


def to_batch(data: Any, layout: str = "", share: bool = False) -> _native.Batch:
    """A list of samples, or one array whose first axis counts them."""
    batch = getattr(data, "_batch", None)
    if batch is not None:
        batch = batch if share else batch.copied()
    elif isinstance(data, list | tuple) or getattr(getattr(data, "dtype", None), "kind", "") in ("O", "U"):
        batch = _native.Batch([to_array(sample, share=share) for sample in data])
    else:
        batch = _native.Batch.split(to_array(data, share=share))
    return batch.with_layout(layout) if layout else batch
