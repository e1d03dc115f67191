"""Functions over batches, traced once and then run fused."""

import functools
import inspect
import sys
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from dali_rs import _graph, _native
from dali_rs._graph import DataNode
from dali_rs._serving import BARE_SAMPLES, batch_of_one
from dali_rs._testing import check_batch
from dali_rs.tensors import TensorList


def _mapped(value: Any, leaf: Callable[[Any], Any]) -> Any:
    """The same nesting, with `leaf` applied to all else. Dicts go in the order of their keys."""
    if isinstance(value, dict):
        items = {key: _mapped(value[key], leaf) for key in sorted(value, key=repr)}
        return {key: items[key] for key in value}
    if isinstance(value, list | tuple):
        mapped = [_mapped(item, leaf) for item in value]
        return value._make(mapped) if hasattr(value, "_make") else type(value)(mapped)
    return leaf(value)


def _leaves(value: Any, kind: type) -> list[Any]:
    found: list[Any] = []
    _mapped(value, found.append)
    return [leaf for leaf in found if isinstance(leaf, kind)]


def _filled(value: Any, kind: type, items: Iterator[Any]) -> Any:
    return _mapped(value, lambda leaf: next(items) if isinstance(leaf, kind) else leaf)


def _names_in(code: Any) -> set[str]:
    return set(code.co_names).union(*map(_names_in, code.co_consts)) if inspect.iscode(code) else set()


def _as_batch(value: Any) -> Any:
    """A PyTorch tensor with axes is a batch, whose first axis counts the samples."""
    is_tensor = isinstance(value, getattr(sys.modules.get("torch"), "Tensor", ()))
    return (TensorList(value.detach().contiguous(), copy=False) if value.ndim else value.item()) if is_tensor else value


@contextmanager
def _replaced(attributes: dict[str, Any], changes: dict[str, Any]) -> Iterator[None]:
    before = {name: attributes[name] for name in changes}
    attributes.update(changes)
    try:
        yield
    finally:
        attributes.update(before)


class _Input:
    def wire(self, wiring: _graph.Wiring, inputs: list[_native.Node], place: str) -> list[_native.Node]:
        raise ValueError("a node of one compiled function cannot be used elsewhere")


class Compiled:
    """What `jit` gives."""

    def __init__(self, function: Callable[..., Any], full_shape: bool, capacity: int, check_input: Any) -> None:
        functools.update_wrapper(self, function)
        self._function, self._options = function, (full_shape, capacity, check_input)
        self._signature = inspect.signature(function)
        self._names = _names_in(getattr(inspect.unwrap(function), "__code__", None))
        self._cache: OrderedDict[Hashable, tuple[_native.Compiled, Any]] = OrderedDict()
        self._unchecked = check_input

    def __get__(self, instance: Any, owner: type | None = None) -> "Compiled":
        """Each instance has its own cache."""
        if instance is None:
            return self
        key = f"_compiled_{self._function.__qualname__}"
        bound: Compiled | None = vars(instance).get(key)
        # A copy of an instance has its original's attributes.
        if bound is None or getattr(bound._function, "__self__", None) is not instance:
            bound = vars(instance)[key] = Compiled(self._function.__get__(instance), *self._options)
        return bound

    def __reduce__(self) -> Any:
        # An instance's cache is made again on demand.
        return (type(None), ()) if inspect.ismethod(self._function) else self._function.__qualname__

    def cache_size(self) -> int:
        """The number of signatures in the cache."""
        return len(self._cache)

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if _leaves((args, kwargs), DataNode):
            return self._function(*args, **kwargs)
        self._check()
        bound = self._bind(args, kwargs)
        if _leaves([bound.arguments, self._held()], TensorList):
            return self._run(bound)
        args, kwargs = _mapped((args, kwargs), lambda it: batch_of_one(it) if isinstance(it, BARE_SAMPLES) else it)
        if not _leaves((args, kwargs), TensorList):
            raise TypeError(f"{self._function.__qualname__}: pass a batch, an array or bytes")
        return _mapped(self._run(self._bind(args, kwargs)), lambda it: it.at(0) if isinstance(it, TensorList) else it)

    def gradients(self, *args: Any, wrt: Sequence[str], upstream: Any, **kwargs: Any) -> dict[str, Any]:
        """The gradient for each argument named in `wrt`, given `upstream`, which is nested as the result is."""
        bound = self._bind(args, kwargs)
        if unknown := set(wrt) - bound.arguments.keys():
            raise ValueError(f"`wrt` has {min(unknown)!r}, which is no argument")
        owners = [
            name for name in sorted(bound.arguments, key=repr) for _ in _leaves(bound.arguments[name], TensorList)
        ]
        chosen = [place for place, name in enumerate(owners) if name in wrt]
        found = self._entry(bound)[0].gradients(
            self._batches([bound.arguments, self._held()]), chosen, self._batches(_mapped(upstream, _as_batch))
        )
        gradients = (TensorList(batch) for batch in found if batch is not None)
        return dict(_filled({name: bound.arguments[name] for name in wrt}, TensorList, gradients))

    def _bind(self, args: Any, kwargs: Any) -> inspect.BoundArguments:
        bound = self._signature.bind(*_mapped(args, _as_batch), **_mapped(kwargs, _as_batch))
        bound.apply_defaults()
        return bound

    def _attributes(self) -> dict[str, Any]:
        return getattr(getattr(self._function, "__self__", None), "__dict__", {})

    def _held(self) -> dict[str, Any]:
        """The attributes of a method's instance that it names, if they have batches. They are inputs too."""
        attributes = self._attributes()
        return {
            name: attributes[name] for name in self._names & attributes.keys() if _leaves(attributes[name], TensorList)
        }

    @staticmethod
    def _batches(nested: Any) -> list[_native.Batch]:
        return [batch._batch for batch in _leaves(nested, TensorList)]

    def _run(self, bound: inspect.BoundArguments) -> Any:
        compiled, outputs = self._entry(bound)
        return _filled(
            outputs, DataNode, map(TensorList, compiled.call(self._batches([bound.arguments, self._held()])))
        )

    def _check(self) -> None:
        if self._unchecked is None:
            return
        sample = self._unchecked if isinstance(self._unchecked, tuple) else (self._unchecked,)
        compiled = _leaves(self._run(self._bind(sample, {})), TensorList)
        try:
            for own, eager in zip(
                compiled, _leaves(self._function(*_mapped(sample, _as_batch)), TensorList), strict=True
            ):
                check_batch(own, eager)
        except (AssertionError, TypeError, ValueError, _native.DaliError) as error:
            message = "the compiled and the eager function differ; it must not draw random numbers or keep state"
            raise RuntimeError(f"{self._function.__qualname__}: {message}") from error
        self._unchecked = None

    def _key(self, value: Any) -> tuple[Any, ...]:
        if isinstance(value, dict):
            return dict, tuple((key, self._key(value[key])) for key in sorted(value, key=repr))
        if isinstance(value, list | tuple):
            return type(value), tuple(map(self._key, value))
        if isinstance(value, TensorList):
            shape, *kind = value[0].describe()
            return *kind, tuple(value.shape()) if self._options[0] else len(shape)
        if hasattr(value, "tobytes"):
            return str(value.dtype), value.shape, value.tobytes()
        return type(value), repr(value) if isinstance(value, float) else value

    def _entry(self, bound: inspect.BoundArguments) -> tuple[_native.Compiled, Any]:
        key = self._key([bound.arguments, self._held()])
        entry = self._cache[key] = self._cache.get(key) or self._trace(bound)
        self._cache.move_to_end(key)
        while len(self._cache) > self._options[1]:
            self._cache.popitem(last=False)
        return entry

    def _trace(self, bound: inspect.BoundArguments) -> tuple[_native.Compiled, Any]:
        recorded: list[_graph.Call] = []
        with _graph.recording(recorded):
            given = [bound.arguments, self._held()]
            devices = ["cpu" if it[0].describe()[3] is None else "gpu" for it in _leaves(given, TensorList)]
            inputs = [_graph.add(_Input(), [], 1, device)[0] for device in devices]
            arguments, held = _filled(given, TensorList, iter(inputs))
            traced = inspect.BoundArguments(self._signature, arguments)
            with _replaced(self._attributes(), held):
                outputs = self._function(*traced.args, **traced.kwargs)
        nodes = _leaves(outputs, DataNode)
        calls = _graph.in_order(recorded, nodes)

        def wire(graph: _native.Graph, sources: list[_native.Node]) -> list[_native.Node]:
            known = {node._call: [source] for node, source in zip(inputs, sources, strict=True)}
            return _graph.Wiring(graph, nodes=known).wire(calls, nodes)

        return _native.Compiled(wire), outputs


def jit(
    function: Callable[..., Any] | None = None, *, full_shape: bool = True, capacity: int = 64, check_input: Any = None
) -> Any:
    """Compiles a function or method over batches, which may be nested in lists, tuples and dicts.

    In a call with no batch, arrays and bytes are single samples, and the results are arrays.
    A PyTorch tensor serves as a batch. The batches that a method reads from its instance are inputs as well.
    It is traced once for each signature: the plain arguments, and the batches' types and shapes, or without
    `full_shape` only their ranks. What it captures is fixed then. The cache keeps `capacity` signatures.
    `check_input` is a tuple of arguments on which the first call compares it with the eager function.
    """
    if function is None:
        return functools.partial(jit, full_shape=full_shape, capacity=capacity, check_input=check_input)
    return Compiled(function, full_shape, capacity, check_input)
