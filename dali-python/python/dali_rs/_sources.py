"""The operators that call Python."""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from dali_rs import _native
from dali_rs._arrays import to_array, to_batch
from dali_rs._graph import DataNode, Wiring, add, constant
from dali_rs._operators import plain
from dali_rs._pulling import OneWay, Replayable, lock_of
from dali_rs._ragged import mark_by_items
from dali_rs.tensors import TensorList
from dali_rs.types import BatchInfo, SampleInfo

_TUNING = {"blocking", "bytes_per_sample_hint", "cuda_stream", "prefetch_queue_depth", "preserve", "use_copy_kernel"}

_unnamed = itertools.count()


def _for_each_output(value: Any, count: int, what: str) -> list[Any]:
    if not isinstance(value, list | tuple) or len(value) != count:
        raise ValueError(f"{what} must be a list or tuple of {count}, one for each output")
    return list(value)


def _refuse_unknown(operator: str, others: dict[str, Any]) -> None:
    if unknown := sorted(others.keys() - _TUNING):
        raise NotImplementedError(f"{operator}: `{unknown[0]}` is not supported")


@dataclass
class Fed:
    name: str
    layout: str
    dtype: str | None
    ndim: int | None
    no_copy: bool

    def wire(self, wiring: Wiring, inputs: list[_native.Node], place: str) -> list[_native.Node]:
        return wiring.graph.apply(_native.Operator.fed(self.name, self.layout, self.dtype, self.ndim), [], place)


@dataclass
class Pulled:
    source: Any
    #: None if the source gives its only output bare.
    num_outputs: int | None
    cycle: str
    batch: bool
    batch_info: bool
    layouts: list[str]
    dtypes: list[str | None]
    ndims: list[int | None]
    no_copy: bool
    parallel: bool = False
    name: str | None = None

    def is_iterable(self) -> bool:
        return inspect.isgeneratorfunction(self.source) or hasattr(self.source, "__iter__")

    def goes_one_way(self) -> bool:
        """Whether it can neither start again nor be told which item to give."""
        if self.is_iterable():
            return hasattr(self.source, "__next__") and self.cycle == "no"
        parameters = inspect.signature(self.source).parameters.values()
        return not any(it.kind in (it.POSITIONAL_ONLY, it.POSITIONAL_OR_KEYWORD) for it in parameters)

    def wire(self, wiring: Wiring, inputs: list[_native.Node], place: str) -> list[_native.Node]:
        pull, recall = self._puller(wiring)
        produce, count = functools.partial(self._produce, pull), len(self.layouts)
        if self.parallel and recall == "doubtful" and not self.is_iterable() and wiring.workers.count != 0:
            operator = wiring.fetcher(produce, 1, self.batch).source(count)
        else:
            lock = lock_of(self.source)

            def callback(epoch: int, index: int) -> list[Any] | None:
                with lock:
                    return produce(epoch, index, False)

            operator = _native.source_in_turn(wiring.graph, callback, count, self.batch, recall)
        nodes = wiring.graph.apply(operator, [], place)
        # In a pipeline file it is fed by that name.
        return [nodes[0].named(self.name)] if wiring.is_dry and self.name and count == 1 else nodes

    def outputs_of(self, item: Any) -> list[Any]:
        return [item] if self.num_outputs is None else _for_each_output(item, self.num_outputs, "the source's item")

    def _produce(self, pull: Callable[[int, int], Any], epoch: int, index: int, share: bool) -> list[Any] | None:
        try:
            item = pull(epoch, index)
        except StopIteration:
            return None
        return [self._converted(output, item) for output, item in enumerate(self.outputs_of(item))]

    def _converted(self, output: int, item: Any) -> Any:
        converted: Any = (to_batch if self.batch else to_array)(item, self.layouts[output], self.no_copy)
        shape, dtype, _, _ = (converted.at(0) if self.batch else converted).describe()
        for name, wanted, own in [("dtype", self.dtypes[output], dtype), ("ndim", self.ndims[output], len(shape))]:
            if wanted not in (None, own):
                raise TypeError(f"`{name}` is {wanted}, but the data's is {own}")
        return converted

    def _puller(self, wiring: Wiring) -> tuple[Callable[[int, int], Any], str]:
        """What gives the item at an epoch and index, and whether the engine may ask for one twice."""
        source = self.source
        if self.goes_one_way():
            return OneWay(source, wiring.rewinding) if self.is_iterable() else lambda epoch, index: source(), "stream"
        if not self.is_iterable():
            return functools.partial(self._call, wiring.batch_size), "doubtful"
        start = source if inspect.isgeneratorfunction(source) else lambda: iter(source)
        recall = {"no": "collection", "quiet": "stream", "raise": "doubtful"}[self.cycle]
        return Replayable(source, start, self.cycle == "quiet"), recall

    def _call(self, batch_size: int, epoch: int, index: int) -> Any:
        if not self.batch:
            return self.source(SampleInfo(index, index % batch_size, index // batch_size, epoch))
        return self.source(BatchInfo(index, epoch) if self.batch_info else index)


def _samples(outputs: list[Any], are_batches: bool) -> Iterator[Any]:
    """The samples of an item. One array of a whole batch has one shape, so its first stands for all."""
    if not are_batches:
        return iter([outputs])
    is_ragged = any(isinstance(batch, list | tuple | TensorList) for batch in outputs)
    return itertools.islice(zip(*outputs, strict=True), None if is_ragged else 1)


def external_source(
    source: Any = None,
    num_outputs: int | None = None,
    *,
    cycle: str | bool | None = None,
    name: str | None = None,
    device: str = "cpu",
    layout: str | Sequence[str] | None = None,
    dtype: Any = None,
    ndim: int | Sequence[int] | None = None,
    batch: bool | None = None,
    batch_info: bool = False,
    no_copy: bool | None = None,
    parallel: bool = False,
    **tuning: Any,
) -> Any:
    """Takes data from Python.

    source
        An iterable, a generator function, or a callable. That may take the iteration, a `BatchInfo` with
        `batch_info`, or a `SampleInfo` with `batch=False`. `StopIteration` ends the epoch. With no source,
        `Pipeline.feed_input` gives the data, by `name` or by the node.
    num_outputs
        If given, each item is a tuple of that many, and the result is a list.
    cycle
        At the end of an iterable, "quiet" starts it again, and "raise" does so in the next epoch.
    no_copy
        Uses the memory of the arrays, which must then not change.
    parallel
        Makes `batch=False` the default, and calls a callable that is told its item on the pipeline's
        `py_num_workers`. It must keep no state. Any other source is called in order, on one thread.
    """
    _refuse_unknown("external_source", tuning)
    count = 1 if num_outputs is None else num_outputs
    layouts, dtypes, ndims = (
        _for_each_output(value, count, f"`{key}`") if isinstance(value, list) else [value] * count
        for key, value in {"layout": plain(layout or ""), "dtype": plain(dtype), "ndim": plain(ndim)}.items()
    )
    cycles: dict[Any, str] = {None: "no", False: "no", True: "quiet", "no": "no", "quiet": "quiet", "raise": "raise"}
    can_restart = inspect.isgeneratorfunction(source) or (
        hasattr(source, "__iter__") and not inspect.isgenerator(source)
    )
    if cycle not in cycles or (cycles[cycle] != "no" and not can_restart):
        raise ValueError("`cycle` must be 'no', 'quiet' or 'raise', and needs a collection or a generator function")
    if source is None:
        if num_outputs is not None:
            raise ValueError("with no `source`, an external source has one output")
        name = name or f"external_source_{next(_unnamed)}"
        nodes = add(Fed(name, layouts[0], dtypes[0], ndims[0], bool(no_copy)), [], 1, "cpu")
    elif callable(source) or can_restart or inspect.isgenerator(source):
        batch = not parallel if batch is None else batch
        pulled = Pulled(
            source, num_outputs, cycles[cycle], batch, batch_info, layouts, dtypes, ndims, bool(no_copy), parallel, name
        )
        nodes = add(pulled, [], count, "cpu")
        mark_by_items(nodes, source, lambda item: _samples(pulled.outputs_of(item), pulled.batch))
    else:
        raise TypeError(f"`source` must be iterable or callable, but is {type(source).__name__}")
    nodes = [node.gpu() if device == "gpu" else node for node in nodes]
    return nodes[0] if num_outputs is None else nodes


def _writable(sample: _native.Array) -> Any:
    text = sample.text()
    return np.asarray(sample) if text is None else text


@dataclass
class Mapped:
    function: Callable[..., Any]
    layouts: list[str]
    takes_batches: bool

    def wire(self, wiring: Wiring, inputs: list[_native.Node], place: str) -> list[_native.Node]:
        def on_samples(arrays: list[_native.Array]) -> list[_native.Array]:
            return [to_array(*item) for item in self._call(map(_writable, arrays))]

        def on_batches(batches: list[_native.Batch]) -> list[_native.Batch]:
            return [to_batch(*item) for item in self._call(list(map(_writable, TensorList(it))) for it in batches)]

        if self.takes_batches:
            operator = _native.Operator.batch_function(wiring.graph, on_batches, len(self.layouts))
        else:
            operator = _native.Operator.function(wiring.graph, on_samples, len(self.layouts))
        return wiring.graph.apply(operator, inputs, place)

    def _call(self, inputs: Iterator[Any]) -> Iterator[tuple[Any, str]]:
        """Each output, with its layout."""
        result, count = self.function(*inputs), len(self.layouts)
        is_bare = count == 1 and not isinstance(result, tuple)
        results = [result] if is_bare else _for_each_output(result, count, "the function's result")
        return zip(results, self.layouts, strict=True)


def python_function(
    *inputs: Any,
    function: Callable[..., Any],
    num_outputs: int = 1,
    output_layouts: str | Sequence[str] = "",
    batch_processing: bool = False,
    device: str | None = None,
    name: str | None = None,
    **tuning: Any,
) -> Any:
    """Calls `function` for each sample, with a NumPy array for each input. It gives `num_outputs` arrays.

    With `batch_processing` it is called for each batch, and each input and output is a list of arrays.
    Calls come in no set order, on the worker threads. Data on a GPU goes to the host and back.
    """
    _refuse_unknown("python_function", tuning)
    if num_outputs < 1:
        raise NotImplementedError("python_function: having no outputs is not supported")
    layouts = (
        [output_layouts] * num_outputs if isinstance(output_layouts, str) else [*output_layouts, *[""] * num_outputs]
    )
    nodes = [value if isinstance(value, DataNode) else constant(value) for value in inputs]
    mapped = Mapped(function, layouts[:num_outputs], batch_processing)
    outputs = add(mapped, [node.cpu() for node in nodes], num_outputs, "cpu")
    if (device or max((node.device for node in nodes), default="cpu")) == "gpu":
        outputs = [output.gpu() for output in outputs]
    return outputs[0] if num_outputs == 1 else outputs


def copy(data: Any, *, device: str | None = None, **tuning: Any) -> Any:
    """Passes its input on, on `device`."""
    _refuse_unknown("copy", tuning)
    return data if device is None else data.gpu() if device == "gpu" else data.cpu()
