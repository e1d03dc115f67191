"""Random operators, and their state."""

from typing import Any

from dali_rs.experimental.dynamic import _calls
from dali_rs.experimental.dynamic._settings import RNG, get_default_rng, set_seed

__all__ = ["RNG", "get_default_rng", "set_seed"]


def __getattr__(name: str) -> Any:
    return _calls.member(f"random.{name}")
