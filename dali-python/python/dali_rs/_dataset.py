"""Reading any object that has a length and items."""

import functools
import json
import numbers
import os
import threading
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dali_rs import _graph, _native, _structure
from dali_rs._arrays import to_array
from dali_rs._operators import _TUNING, plain_arguments
from dali_rs._pulling import lock_of
from dali_rs._ragged import mark_by_items
from dali_rs._workers import Workers

NAME = "readers.dataset"

#: The items that are tried for one that shows the structure.
_PROBES = 32


def _is_array(nest: Sequence[Any]) -> bool:
    """A list of numbers is one array, as is a list of such lists or tuples."""

    def has_numbers(part: Any) -> bool:
        return all(map(has_numbers, part)) if isinstance(part, list | tuple) else isinstance(part, numbers.Number)

    return isinstance(nest, list) and has_numbers(nest)


def _item(dataset: Any, index: int) -> Any:
    if not hasattr(type(dataset), "iloc"):
        return dataset[index]
    # Square brackets would go by pandas' labels, and a whole row would lose its columns' types.
    return dataset.iloc[index] if dataset.ndim == 1 else {name: dataset[name].iloc[index] for name in dataset.columns}


def _probe(dataset: Any) -> Any:
    """The structure of the first item that can be read."""
    count, errors = len(dataset), []
    for index in sorted({*range(min(count, _PROBES // 2)), *range(0, count, -(-count // (_PROBES // 2)))}):
        try:
            return _structure.flatten(_item(dataset, index), _is_array)[0]
        except Exception as error:
            errors.append(error)
    errors[0].add_note(f"in {NAME}, item 0; none of the {len(errors)} items that were tried can be read")
    raise errors[0]


def _converted(value: Any, layout: str, share: bool) -> _native.Array:
    if isinstance(value, int | float | list):
        # 64 bits, as PyTorch collates them.
        value = np.asarray(value)
    elif isinstance(value, os.PathLike):
        value = os.fspath(value)
    elif hasattr(value, "getbands"):
        value = np.asarray(value)
        layout = layout or "HWC"[: value.ndim]
    elif hasattr(value, "detach"):
        value = value.detach().cpu().numpy()
    is_dense = isinstance(value, np.ndarray) and value.flags.c_contiguous and value.dtype.isnative
    return to_array(value, layout, share and is_dense)


@dataclass
class Indexed:
    dataset: Any
    structure: Any
    layouts: list[str]
    parallel: bool | None
    labels: list[int] | None
    constants: dict[str, Any]
    #: The `name` that the user gave it.
    label: str | None
    name = NAME

    def produce(self, epoch: int, index: int, share: bool) -> list[Any]:
        values = _structure.values_of(_item(self.dataset, index), self.structure)
        return [_converted(value, layout, share) for value, layout in zip(values, self.layouts, strict=True)]

    def wire(self, wiring: _graph.Wiring, inputs: list[_native.Node], place: str) -> list[_native.Node]:
        if _is_parallel(self.parallel, wiring.workers):
            fetcher = wiring.fetcher(self.produce, wiring.threads or os.cpu_count() or 1, False)
        else:
            produce = functools.partial(self._produce_alone, lock_of(_innermost(self.dataset)))
            fetcher = _native.Fetcher.in_threads(wiring.graph, produce, 1, False)
        return wiring.graph.apply(self.operator(fetcher), [], place)

    def operator(self, fetcher: _native.Fetcher) -> _native.Operator:
        names = getattr(_innermost(self.dataset), "classes", None)
        names = [str(name) for name in names] if isinstance(names, list | tuple) else []
        return fetcher.reader(len(self.layouts), len(self.dataset), self.labels, names, json.dumps(self.constants))

    def _produce_alone(self, lock: threading.Condition, epoch: int, index: int) -> list[Any]:
        with lock:
            return self.produce(epoch, index, False)


def _innermost(dataset: Any) -> Any:
    """Subsets of one data set share its open files and its classes."""
    inner = getattr(dataset, "__dict__", {}).get("dataset")
    return dataset if inner is None or inner is dataset else _innermost(inner)


def _is_parallel(parallel: bool | None, workers: Workers) -> bool:
    return workers.count != 0 and (workers.count is not None if parallel is None else parallel)


def _labels(dataset: Any, labels: Any, is_needed: bool) -> list[int] | None:
    if labels is None and is_needed:
        labels = getattr(dataset, "targets", None)
        if labels is None:
            raise ValueError(f"{NAME}: `balance_classes` needs `labels`, or a data set with `targets`")
    if labels is None:
        return None
    array = np.asarray(labels)
    if array.shape != (len(dataset),) or array.dtype.kind not in "biu":
        raise ValueError(f"{NAME}: `labels` must be {len(dataset)} integers, but is {array.dtype}{list(array.shape)}")
    return array.astype(np.int64).tolist()  # type: ignore[no-any-return]


def dataset(
    source: Any,
    /,
    *,
    parallel: bool | None = None,
    layout: str | Sequence[str] = "",
    labels: Any = None,
    name: str | None = None,
    device: str = "cpu",
    **sampling: Any,
) -> Any:
    """Reads anything with `__len__` and `__getitem__`, and gives nodes in the structure of its items.

    An item is an array, tensor, PIL image, number, list of numbers, bytes or text, or a tuple or dict of those.
    One item is read now, to learn that structure. Shuffling, shards and weights are those of `readers.file`.

    parallel
        Reads on the pipeline's `py_num_workers`. That is the default if it has any. Otherwise items are read one at
        a time, on a thread of their own.
    layout
        The layout of the first value in an item, or a list with one for each value.
    labels
        Each item's class, for `balance_classes`. If absent, it is the data set's `targets`.
    """
    if not (hasattr(type(source), "__len__") and hasattr(type(source), "__getitem__")) or isinstance(source, str):
        raise TypeError(
            f"{NAME}: expected an object with a length and items, but got {type(source).__name__}; "
            "`external_source` takes iterables"
        )
    if len(source) == 0:
        raise ValueError(f"{NAME}: the data set has no samples")
    workers, probe = _graph.context.workers, functools.partial(_probe, source)
    is_apart = _is_parallel(parallel, workers) and workers.are_processes
    structure = workers.call_apart(probe) if is_apart else probe()
    count = len(_structure.paths(structure))
    layouts = [layout, *[""] * (count - 1)] if isinstance(layout, str) else [it or "" for it in layout]
    if len(layouts) != count:
        raise ValueError(f"{NAME}: `layout` has {len(layouts)} values, but an item has {count}")
    constants = plain_arguments(NAME, {key: it for key, it in sampling.items() if key == "seed" or key not in _TUNING})
    labels = _labels(source, labels, bool(constants.get("balance_classes")))
    action = Indexed(source, structure, layouts, parallel, labels, constants, name)
    # A misspelt argument is refused here, at the user's line.
    action.operator(_native.Fetcher.in_threads(_native.Graph(), action.produce, 1, False))
    nodes = _graph.add(action, [], count, "cpu")
    mark_by_items(nodes, source, lambda item: [_structure.values_of(item, structure)])
    return _structure.fill(structure, [node.gpu() if device == "gpu" else node for node in nodes])
