"""Operators that run at once: `eager.resize(batch, size=8)`.

A list of arrays serves as a batch. A NumPy array or a file's bytes are one sample, and give an array.
An array with three axes is an image with layout `HWC`. A reader takes a `batch_size`, and gives an
iterable of its epoch's batches.
"""

import contextlib
import functools
import operator
from typing import Any

from dali_rs import _native, _seeding
from dali_rs._legacy import left_out, spellings
from dali_rs._operators import PACKAGE, SCHEMAS, invoke, is_random
from dali_rs._reading import Reading
from dali_rs._serving import BARE_SAMPLES, batch_of_one
from dali_rs._serving import limits as limits
from dali_rs.tensors import TensorList

_STATE_VERSION = 1


class _State:
    """A generator that branches when it finds itself in another worker than the one that it was made in."""

    def __init__(self, seed: int) -> None:
        self._generator = self._root = _native.Generator(operator.index(seed))
        self._worker, self._forks = _seeding.worker(), _seeding.forks

    def generator(self) -> _native.Generator:
        worker, forks = _seeding.worker(), _seeding.forks
        if worker != self._worker or (not worker and forks != self._forks):
            self._generator = functools.reduce(_native.Generator.branch, worker or forks, self._root)
            self._worker, self._forks = worker, forks
        return self._generator

    def __getstate__(self) -> tuple[Any, ...]:
        return _STATE_VERSION, self.generator().to_json(), self._root.to_json(), self._worker

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        if state[0] != _STATE_VERSION:
            raise ValueError(f"unknown version {state[0]} of `rng_state`; this program reads {_STATE_VERSION}")
        self._generator, self._root = map(_native.Generator.from_json, state[1:3])
        # A state that is loaded outside any worker goes on as it was.
        self._worker, self._forks = state[3] if _seeding.worker() else (), _seeding.forks


class _Namespace:
    def __init__(self, state: _State | None, prefix: str = "", arrays: bool = False) -> None:
        self._state, self._prefix, self._arrays = state, prefix, arrays or state is None

    def __reduce__(self) -> tuple[Any, ...]:
        return _Namespace, (self._state, self._prefix, self._arrays)

    def __getattr__(self, attribute: str) -> Any:
        return vars(self).setdefault(attribute, self._member(attribute))

    def _member(self, attribute: str) -> Any:
        name, state = self._prefix + attribute, self._state
        if name.startswith("readers.") and name in SCHEMAS:
            return functools.partial(_reading, name)
        if name == "experimental":
            return self
        if name in spellings.OPERATORS:
            return spellings.old_function(name, self._member(spellings.OPERATORS[name][1]))
        if name in SCHEMAS:
            # A twin, since this one will hold the call, and the collector cannot see into that.
            twin = _Namespace(state, self._prefix, self._arrays)
            general, generator = (
                functools.partial(twin._run, name),
                state.generator if state and is_random(name) else None,
            )
            return _native.Call(name, PACKAGE, general, generator, self._arrays, (getattr, (twin, attribute)))
        if any(known.startswith(f"{name}.") for known in SCHEMAS):
            return _Namespace(state, f"{name}.", self._arrays)
        raise AttributeError(left_out.refusal(name))

    def _run(self, name: str, /, *inputs: Any, **arguments: Any) -> Any:
        batches = [TensorList(value) if isinstance(value, list) else value for value in inputs]
        has_batch = any(isinstance(value, TensorList) for value in batches)
        if self._arrays and not has_batch and inputs and isinstance(inputs[0], BARE_SAMPLES):
            found = self._run(name, batch_of_one(inputs[0]), *inputs[1:], **arguments)
            return [batch.at(0) for batch in found] if isinstance(found, list) else found.at(0)
        if self._state is None and not has_batch:
            raise TypeError(
                f"{name}: pass a batch or an array, or call it on `eager.rng_state(seed)` with a `batch_size`"
            )
        return invoke(name, batches, arguments, self._state.generator() if self._state else None)


def _reading(name: str, /, *, batch_size: int = 1, **arguments: Any) -> Reading:
    return Reading(name, batch_size, arguments)


def arithmetic(enabled: bool = True) -> contextlib.AbstractContextManager[None]:
    """Has no effect: batches always take Python's operators."""
    return contextlib.nullcontext()


def rng_state(seed: int = 0, *, arrays: bool = False) -> Any:
    """The operators, with the state that random ones need: `rng_state(7).random.uniform(batch_size=4)`.

    It pickles. In each worker process of a loader, and in each epoch, it draws other numbers. With `arrays`, a
    NumPy array in gives one out, and not a batch of one sample.
    """
    return _Namespace(_State(seed), "", arrays)


def __getattr__(attribute: str) -> Any:
    return globals().setdefault(attribute, _Namespace(None)._member(attribute))
