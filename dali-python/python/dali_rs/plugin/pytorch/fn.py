"""PyTorch functions as operators."""

from collections.abc import Callable
from typing import Any

import torch

from dali_rs._python_functions import Converting, python_function


def torch_python_function(*inputs: Any, function: Callable[..., Any], **rest: Any) -> Any:
    """As `python_function`, with PyTorch's tensors on the host in place of arrays."""
    return python_function(*inputs, function=Converting(function, torch.from_numpy), **rest)
