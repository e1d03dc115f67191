"""How callbacks reach spawned workers."""

from collections.abc import Callable
from typing import Any


def pickle_by_value(function: Callable[..., Any]) -> Callable[..., Any]:
    """Gives `function` back. One that workers cannot import needs `py_callback_pickler=cloudpickle`."""
    return function
