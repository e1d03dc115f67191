"""Sources of data in Python."""

import functools
import inspect
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from dali_rs import _native
from dali_rs._arrays import to_array, to_batch
from dali_rs._graph import DataNode, Wiring, add, constant
from dali_rs._operators import plain
from dali_rs._pulling import OneWay, Replayable, lock_of
from dali_rs._ragged import mark_by_items
from dali_rs.tensors import TensorList
from dali_rs.types import BatchInfo, SampleInfo

_TUNING = {
    "blocking",
    "bytes_per_sample_hint",
    "cuda_stream",
    "prefetch_queue_depth",
    "preserve",
    "seed",
    "use_copy_kernel",
}

_unnamed = itertools.count()


def for_each_output(value: Any, count: int, what: str) -> list[Any]:
    if not isinstance(value, list | tuple) or len(value) != count:
        raise ValueError(f"{what} must be a list or tuple of {count}, one for each output")
    return list(value)


def refuse_unknown(operator: str, others: dict[str, Any]) -> None:
    if unknown := sorted(others.keys() - _TUNING):
        raise NotImplementedError(f"{operator}: `{unknown[0]}` is not supported")


@dataclass
class Fed:
    name: str
    layout: str
    dtype: str | None
    ndim: int | None
    no_copy: bool
    repeats_last: bool = False

    def wire(self, wiring: Wiring, inputs: list[_native.Node], place: str) -> list[_native.Node]:
        source = _native.Operator.fed(self.name, self.layout, self.dtype, self.ndim, self.repeats_last)
        return wiring.graph.apply(source, [], place)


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
        return [item] if self.num_outputs is None else for_each_output(item, self.num_outputs, "the source's item")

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
    parallel: bool | None = False,
    repeat_last: bool = False,
    **tuning: Any,
) -> Any:
    """Takes data from Python.

    source
        An iterable, a generator function, or a callable. That may take the iteration, a `BatchInfo` with
        `batch_info`, or a `SampleInfo` with `batch=False`. `StopIteration` ends the epoch. With no source,
        `Pipeline.feed_input` gives the data, by the node or by `name`, to which several outputs add `[0]`, `[1]`...
    num_outputs
        If given, each item is a tuple of that many, and the result is a list.
    cycle
        At the end of an iterable, "quiet" starts it again, and "raise" does so in the next epoch.
    no_copy
        Uses the memory of the arrays, which must then not change.
    parallel
        Makes `batch=False` the default, and calls a callable that is told its item on the pipeline's
        `py_num_workers`. It must keep no state. Any other source is called in order, on one thread.
    repeat_last
        With no source, the last batch that was fed serves again whenever no other has been.
    """
    refuse_unknown("external_source", tuning)
    count = 1 if num_outputs is None else num_outputs
    layouts, dtypes, ndims = (
        for_each_output(value, count, f"`{key}`") if isinstance(value, list) else [value] * count
        for key, value in {"layout": plain(layout or ""), "dtype": plain(dtype), "ndim": plain(ndim)}.items()
    )
    cycles: dict[Any, str] = {None: "no", False: "no", True: "quiet", "no": "no", "quiet": "quiet", "raise": "raise"}
    can_restart = inspect.isgeneratorfunction(source) or (
        hasattr(source, "__iter__") and not inspect.isgenerator(source)
    )
    if cycle not in cycles or (cycles[cycle] != "no" and not can_restart):
        raise ValueError("`cycle` must be 'no', 'quiet' or 'raise', and needs a collection or a generator function")
    if source is None:
        name = name or f"external_source_{next(_unnamed)}"
        names = [name] if num_outputs is None else [f"{name}[{output}]" for output in range(count)]
        each = zip(names, [it or "" for it in layouts], dtypes, ndims, strict=True)
        nodes = [add(Fed(*it, bool(no_copy), bool(repeat_last)), [], 1, "cpu")[0] for it in each]
    elif repeat_last:
        raise ValueError("`repeat_last` is for an external source with no `source`")
    elif callable(source) or can_restart or inspect.isgenerator(source):
        batch = not parallel if batch is None else batch
        pulled = Pulled(
            source,
            num_outputs,
            cycles[cycle],
            batch,
            batch_info,
            [it or "" for it in layouts],
            dtypes,
            ndims,
            bool(no_copy),
            bool(parallel),
            name,
        )
        nodes = add(pulled, [], count, "cpu")
        mark_by_items(nodes, source, lambda item: _samples(pulled.outputs_of(item), pulled.batch))
    else:
        raise TypeError(f"`source` must be iterable or callable, but is {type(source).__name__}")
    nodes = [node.gpu() if device == "gpu" else node for node in nodes]
    return nodes[0] if num_outputs is None else nodes


def copy(data: Any, *, device: str | None = None, name: str | None = None, **tuning: Any) -> Any:
    """Passes its input on, on `device`."""
    refuse_unknown("copy", tuning)
    if isinstance(data, list) and all(isinstance(it, DataNode) for it in data):
        copies = [copy(it, device=device) for it in data]
        return copies[0] if len(copies) == 1 else copies
    data = data if isinstance(data, DataNode | TensorList) or device is None else constant(data)
    return data if device is None else data.gpu() if device == "gpu" else data.cpu()
