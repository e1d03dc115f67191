"""Element-wise functions of tensors and batches."""

from typing import Any

from dali_rs.experimental.dynamic import _calls


def __getattr__(name: str) -> Any:
    return _calls.member(f"math.{name}")
