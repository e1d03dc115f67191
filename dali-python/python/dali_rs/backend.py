"""Tensors and what concerns the whole process, under DALI's names."""

from typing import Any

from dali_rs import _native, tensors, tfrecord, types
from dali_rs.tensors import TensorCPU, TensorGPU, TensorListCPU, TensorListGPU

__all__ = [
    "PreallocateDeviceMemory",
    "PreallocatePinnedMemory",
    "ReleaseUnusedMemory",
    "SetBufferGrowthFactor",
    "SetDeviceBufferGrowthFactor",
    "SetHostBufferGrowthFactor",
    "SetHostBufferShrinkThreshold",
    "TensorCPU",
    "TensorGPU",
    "TensorListCPU",
    "TensorListGPU",
    "tensors",
    "tfrecord",
    "types",
]


def ReleaseUnusedMemory() -> None:
    """Gives the device and pinned memory that no batch is using back to the driver. It waits for the GPU."""
    _native.trim_devices()


def _tune(*arguments: Any, **more: Any) -> None:
    """Tunes DALI's memory pools, and has no effect."""


PreallocateDeviceMemory = PreallocatePinnedMemory = SetBufferGrowthFactor = _tune
SetDeviceBufferGrowthFactor = SetHostBufferGrowthFactor = SetHostBufferShrinkThreshold = _tune
