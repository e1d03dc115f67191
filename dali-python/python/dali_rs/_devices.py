"""Which GPU is meant, and other libraries' streams and addresses."""

import ctypes
import operator
import sys
from typing import Any

from dali_rs import _native

LEGACY_DEFAULT_STREAM = 1


class Unnamed(int):
    """A `device_id` that the user left out. It reads as the GPU that was last chosen for it."""


def show_packages() -> None:
    """Lets the engine look for the wheels with NVRTC and FFmpeg wherever Python imports from."""
    _native.set_package_folders([folder for folder in sys.path if isinstance(folder, str)])


def chosen(device_id: int | None) -> int:
    """The GPU that is named, or else the current one."""
    show_packages()
    if device_id is not None and not isinstance(device_id, Unnamed):
        return device_id
    # PyTorch may put off making the context of its current device.
    cuda = getattr(sys.modules.get("torch"), "cuda", None)
    return int(cuda.current_device()) if cuda and cuda.is_initialized() else _native.current_device()


def address(pointer: Any) -> int:
    return (pointer.value or 0) if isinstance(pointer, ctypes.c_void_p) else operator.index(pointer)


def stream_handle(stream: Any) -> int:
    """From a handle, or a stream of PyTorch, CuPy or any library with `__cuda_stream__`."""
    if stream is None:
        return LEGACY_DEFAULT_STREAM
    if hasattr(stream, "__cuda_stream__"):
        return int(stream.__cuda_stream__()[1])
    return address(getattr(stream, "cuda_stream", getattr(stream, "ptr", stream)))


show_packages()
