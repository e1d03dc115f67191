"""Operators that run at once: `eager.resize(batch, size=8)`. A list of arrays serves as a batch."""

from collections.abc import Callable
from functools import partial
from typing import Any

from dali_rs import _native
from dali_rs._operators import SCHEMAS, invoke
from dali_rs.tensors import TensorList


class _Namespace:
    def __init__(self, generator: _native.Generator | None, prefix: str = "") -> None:
        self._generator, self._prefix = generator, prefix

    def __getattr__(self, attribute: str) -> Any:
        name = self._prefix + attribute
        if name in SCHEMAS:
            return partial(self._run, name)
        if any(known.startswith(f"{name}.") for known in SCHEMAS):
            return _Namespace(self._generator, f"{name}.")
        raise AttributeError(f"the operator {name} is not supported")

    def _run(self, name: str, /, *inputs: Any, **arguments: Any) -> Any:
        batches = [TensorList(value) if isinstance(value, list) else value for value in inputs]
        if self._generator is None and not any(isinstance(value, TensorList) for value in batches):
            raise TypeError(f"{name}: pass a batch, or call it on `eager.rng_state(seed)` with a `batch_size`")
        return invoke(name, batches, arguments, self._generator)


def rng_state(seed: int = 0) -> Any:
    """The operators, with the state that random ones need: `rng_state(7).random.uniform(batch_size=4)`."""
    return _Namespace(_native.Generator(seed))


__getattr__: Callable[[str], Any] = _Namespace(None).__getattr__
