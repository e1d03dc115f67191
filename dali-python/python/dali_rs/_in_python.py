"""The operators whose arguments are Python objects."""

from collections.abc import Callable
from typing import Any

from dali_rs._constants import constant
from dali_rs._dataset import dataset
from dali_rs._python_functions import dl_tensor_python_function, python_function
from dali_rs._sources import copy, external_source

FUNCTIONS: dict[str, Callable[..., Any]] = {
    "constant": constant,
    "copy": copy,
    "dl_tensor_python_function": dl_tensor_python_function,
    "external_source": external_source,
    "python_function": python_function,
    "readers.dataset": dataset,
}
