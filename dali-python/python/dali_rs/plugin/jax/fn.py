"""JAX functions as operators."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from dali_rs._python_functions import python_function


def jax_function(
    function: Callable[..., Any] | None = None,
    num_outputs: int = 1,
    output_layouts: Any = None,
    sharding: Any = None,
    **rest: Any,
) -> Any:
    """Turns a function of whole batches, each one JAX array, into an operator. It goes through the host."""
    if sharding is not None:
        raise NotImplementedError("jax_function: `sharding` is not supported, since it runs on one pipeline's batch")
    if function is None:
        return functools.partial(jax_function, num_outputs=num_outputs, output_layouts=output_layouts, **rest)

    def on_batches(*batches: Any) -> Any:
        return jax.device_get(function(*(jax.numpy.asarray(np.stack(batch)) for batch in batches)))

    return functools.partial(
        python_function,
        function=on_batches,
        num_outputs=num_outputs,
        output_layouts=output_layouts,
        batch_processing=True,
        **rest,
    )
