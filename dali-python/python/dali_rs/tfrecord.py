"""The features of `fn.readers.tfrecord`, which gives a dict when `features` is one."""

from collections.abc import Sequence
from typing import Any

string, int64, float32 = "bytes", "int64", "float32"
#: What the two functions give.
Feature = str


def FixedLenFeature(shape: Sequence[int], dtype: str, default_value: Any) -> str:
    """A feature of a fixed shape, which `default_value` fills where a record lacks it."""
    return dtype if dtype == string else f"{dtype}{list(shape)}={default_value}"


def VarLenFeature(*arguments: Any) -> str:
    """Takes `(dtype, default)`, or `(shape, dtype, default)` for any number of values of that shape."""
    return f"{arguments[1]}{[-1, *arguments[0]]}" if len(arguments) == 3 else str(arguments[0])
