"""What eager calls and compiled functions need to serve single requests."""

import contextlib
import json
from collections.abc import Iterator
from typing import Any

import numpy as np

from dali_rs import _native
from dali_rs._operators import plain_arguments
from dali_rs.tensors import TensorList

BARE_SAMPLES = (np.ndarray, bytes, bytearray, memoryview)


def batch_of_one(sample: Any) -> TensorList:
    """With three axes, it is an image."""
    array = sample if isinstance(sample, np.ndarray) else np.frombuffer(sample, np.uint8)
    return TensorList([array], "HWC" if array.ndim == 3 else "")


@contextlib.contextmanager
def limits(**changes: int) -> Iterator[None]:
    """Changes limits, such as `max_pixels`, for this thread's eager calls, transforms and `jit` functions.

    It is a `with` block, or a decorator.
    """
    before = _native.replace_eager_limits("{}")
    try:
        _native.replace_eager_limits(json.dumps(json.loads(before) | plain_arguments("limits", changes)))
        yield
    finally:
        _native.replace_eager_limits(before)
