"""The operators whose arguments are Python objects."""

from collections.abc import Callable
from typing import Any

from dali_rs._dataset import dataset
from dali_rs._sources import copy, external_source, python_function

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "copy": copy,
    "external_source": external_source,
    "python_function": python_function,
    "readers.dataset": dataset,
}
