"""Parameters. Each is a Python number when a transform runs at once, and a node in a graph."""

import functools
import math
import random
import sys
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from dali_rs import _native, _operators
from dali_rs._graph import DataNode

Size = tuple[Any, Any]

_function = functools.cache(_operators.function)


def call(name: str, *inputs: Any, **arguments: Any) -> Any:
    return _function(name)(*inputs, **arguments)


def has_node(*values: Any) -> bool:
    return any(isinstance(value, DataNode) for value in values)


def _either(name: str, plain: Callable[..., Any]) -> Callable[..., Any]:
    return lambda *values: call(f"math.{name}", *values) if has_node(*values) else plain(*values)


floor, ceil, absolute = _either("floor", math.floor), _either("ceil", math.ceil), _either("abs", abs)
sin, cos, tan = _either("sin", math.sin), _either("cos", math.cos), _either("tan", math.tan)
least, most = _either("min", min), _either("max", max)
lower, higher = _either("min", np.minimum), _either("max", np.maximum)


def vector(values: Sequence[Any], dtype: str = "float32") -> Any:
    """An argument that has several numbers."""
    if not has_node(*values):
        return [float(it) if dtype == "float32" else int(it) for it in values]
    return call("stack", *(call("cast", it, dtype=dtype) for it in values))


def whole(value: Any) -> Any:
    return call("cast", value, dtype="int32") if has_node(value) else int(value)


def columns(values: Sequence[Any]) -> Any:
    return call("stack", *values, axis=-1) if has_node(*values) else np.stack(values, -1)


class Draws:
    """The random numbers of one call. Outside a graph they follow PyTorch's seed, or else that of `random`."""

    def __init__(self, is_graph: bool) -> None:
        self.is_graph = is_graph

    @functools.cached_property
    def _random(self) -> random.Random:
        torch = sys.modules.get("torch")
        return random.Random(torch.randint(2**62, (), device="cpu").item() if torch else random.getrandbits(62))

    def uniform(self, low: Any, high: Any) -> Any:
        if not has_node(low, high) and low == high:
            return low
        return low + (high - low) * (call("random.uniform", range=[0, 1]) if self.is_graph else self._random.random())

    def integer(self, low: Any, high: Any) -> Any:
        """Both ends can come."""
        return least(floor(self.uniform(low, high + 1)), high)

    def chance(self, probability: float) -> Any:
        if probability in (0, 1):
            return bool(probability)
        if self.is_graph:
            return call("random.coin_flip", probability=probability, dtype="bool")
        return self._random.random() < probability

    def choice(self, weights: Sequence[float]) -> Any:
        if self.is_graph:
            return call("random.choice", len(weights), p=[it / sum(weights) for it in weights])
        return self._random.choices(range(len(weights)), weights)[0]

    def beta(self, alpha: float, beta: float) -> Any:
        return call("random.beta", alpha=alpha, beta=beta) if self.is_graph else self._random.betavariate(alpha, beta)

    def call(self, name: str, *inputs: Any, **arguments: Any) -> Any:
        """Of an operator that draws for itself."""
        generator = None if self.is_graph else _native.Generator(self._random.getrandbits(64))
        return _operators.invoke(name, inputs, arguments, generator)
