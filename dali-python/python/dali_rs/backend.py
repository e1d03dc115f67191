"""What concerns the whole process, under DALI's names."""

from dali_rs import _native

__all__ = ["ReleaseUnusedMemory"]


def ReleaseUnusedMemory() -> None:  # noqa: N802
    """Gives the device and pinned memory that no batch is using back to the driver. It waits for the GPU."""
    _native.trim_devices()
