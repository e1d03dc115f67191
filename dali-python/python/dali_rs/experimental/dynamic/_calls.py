"""The operators and readers."""

import functools
import os
from collections.abc import Iterator
from typing import Any

from dali_rs._legacy.left_out import refusal
from dali_rs._legacy.spellings import OPERATORS, old_function
from dali_rs._operators import SCHEMAS, class_name, invoke
from dali_rs._reading import Reading
from dali_rs.experimental.dynamic._data import Batch, Tensor, as_batch, as_tensor, batch, lifted, tensor
from dali_rs.experimental.dynamic._settings import RNG, get_default_rng
from dali_rs.experimental.dynamic._settings import device as to_device
from dali_rs.tensors import TensorList

_READERS = {class_name(name): name for name in SCHEMAS if name.startswith("readers.")}


def _call(
    name: str,
    /,
    *inputs: Any,
    batch_size: int | None = None,
    device: Any = None,
    rng: RNG | None = None,
    **arguments: Any,
) -> Any:
    def as_data(value: Any) -> Any:
        is_kept = isinstance(value, Batch | Tensor | int | float)
        return value if is_kept else as_batch(value) if isinstance(value, TensorList) else as_tensor(value)

    def run(*values: Any) -> Any:
        size = next((len(it) for it in values if isinstance(it, TensorList)), batch_size or 1)
        named = dict(zip(arguments, values[len(inputs) :], strict=True))
        named |= {"batch_size": size, "device": device and to_device(device).device_type}
        return invoke(name, values[: len(inputs)], named, (rng or get_default_rng()).generator)

    return lifted(run, [*map(as_data, inputs), *arguments.values()], batch_size)


class Reader:
    """Gives tensors, or batches if it has a `batch_size`."""

    def __init__(self, operator: str, /, *, batch_size: int | None = None, **arguments: Any) -> None:
        self._batch_size = batch_size
        self._reading = functools.cache(lambda size: Reading(operator, size, arguments))

    def _given(self, outputs: Any, batch_size: int | None) -> Any:
        kind = Batch if batch_size else Tensor
        if isinstance(outputs, dict):
            return {key: kind(value) for key, value in outputs.items()}
        return tuple(map(kind, outputs if isinstance(outputs, tuple) else [outputs]))

    def next_epoch(self, batch_size: int | None = None, ctx: Any = None) -> Iterator[Any]:
        """Each step's outputs. The last batch may be short."""
        size = batch_size or self._batch_size
        return (self._given(outputs, size) for outputs in self._reading(size or 1))

    def __call__(self, *, batch_size: int | None = None) -> Any:
        """The next step's outputs, from one epoch into the next."""
        size = batch_size or self._batch_size
        return self._given(self._reading(size or 1).pipeline.run(), size)


class _Family:
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    def __getattr__(self, name: str) -> Any:
        return member(self._prefix + name)


def _copy(data: Any, *, device: Any = None) -> Any:
    return (batch if isinstance(data, Batch) else tensor)(data, device=device)


def member(name: str) -> Any:
    if name in _READERS:
        return functools.partial(Reader, _READERS[name])
    if name in SCHEMAS:
        return functools.partial(_call, name)
    if name in OPERATORS and OPERATORS[name][1] in SCHEMAS:
        return old_function(name, member(OPERATORS[name][1]))
    if name == "experimental" or any(known.startswith(f"{name}.") for known in SCHEMAS):
        return _Family("" if name == "experimental" else f"{name}.")
    if name == "copy":
        return _copy
    raise AttributeError(refusal(name))


def imread(filepaths: Any, /, **decoding: Any) -> Any:
    """The image in a file, or a batch for a list of them. The other arguments are those of `decoders.image`."""
    if isinstance(filepaths, str | os.PathLike):
        filepaths = tensor(os.fsencode(filepaths))
    elif isinstance(filepaths, list | tuple):
        filepaths = batch([os.fsencode(path) for path in filepaths])
    return _call("decoders.image", _call("io.file.read", filepaths), **decoding)
