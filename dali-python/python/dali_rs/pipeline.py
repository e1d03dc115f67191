"""Pipelines."""

import atexit
import functools
import inspect
import json
import weakref
from collections.abc import Callable, Iterator
from typing import Any, Self

from dali_rs import _graph, _native
from dali_rs._arrays import to_batch
from dali_rs._graph import DataNode
from dali_rs._sources import Fed
from dali_rs.tensors import TensorList

__all__ = ["DataNode", "Pipeline", "pipeline_def"]

#: These only tune DALI's internals.
_TUNING = frozenset(
    """bytes_per_sample default_cuda_stream_priority enable_checkpointing enable_memory_stats exec_async exec_dynamic
    exec_pipelined max_streams output_dtype output_layout output_ndim py_callback_pickler py_num_workers
    py_start_method set_affinity""".split()
)

_running: "weakref.WeakSet[_native.Pipeline]" = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """Their threads must stop calling Python before it shuts down."""
    for pipeline in list(_running):
        pipeline.close()


class Pipeline:
    """A graph that prepares batches on its own threads. It pickles, and the copy starts afresh.

    batch_size, num_threads, seed, prefetch_queue_depth, checkpoint
        As in DALI. With no seed it is 0, so that separate processes agree.
    device_id
        The GPU, which is needed only if a node is on one. None forbids such nodes.
    last_batch
        A short last batch is delivered ("partial"), left out ("drop"), or filled with marked repeats ("pad").
    continuous
        Fills every batch, across the ends of epochs.
    max_bad_samples, on_skip
        Skips this many bad samples in each epoch, and gives each one's error text to `on_skip`.
    limits
        Changes limits by name, such as `{"max_pixels": 2**30}`.
    allocator
        Two functions that own the outputs' memory on the GPU: `allocate(size, device, stream)` gives an address
        that is safe to write on that stream, and `free(address)` takes it back.
    """

    def __init__(
        self,
        batch_size: int = 1,
        num_threads: int | None = None,
        device_id: int | None = 0,
        seed: int | None = None,
        *,
        prefetch_queue_depth: int = 2,
        checkpoint: str | bytes | None = None,
        last_batch: str | None = None,
        continuous: bool = False,
        start_epoch: int = 0,
        max_bad_samples: int = 0,
        on_skip: Callable[[str], None] | None = None,
        limits: dict[str, int] | None = None,
        allocator: tuple[Callable[[int, int, int], int], Callable[[int], None]] | None = None,
        profile: bool = False,
        **tuning: Any,
    ) -> None:
        if unknown := sorted(tuning.keys() - _TUNING):
            raise NotImplementedError(f"Pipeline: `{unknown[0]}` is not supported")
        if batch_size < 1:
            raise ValueError(f"`batch_size` must be at least 1, but is {batch_size}")
        self.batch_size = self.max_batch_size = batch_size
        self.num_threads, self.device_id, self.seed = num_threads, device_id, max(seed or 0, 0)
        depth: Any = prefetch_queue_depth
        self._settings: dict[str, Any] = {
            "prefetch": max(depth.values()) if isinstance(depth, dict) else depth,
            "checkpoint": checkpoint.decode() if isinstance(checkpoint, bytes) else checkpoint,
            "last_batch": last_batch,
            "continuous": continuous,
            "start_epoch": start_epoch,
            "max_bad_samples": max_bad_samples,
            "on_skip": on_skip,
            "limits": json.dumps(limits or {}),
            "allocator": allocator,
            "profile": profile,
        }
        self._shard: dict[str, int] = {}
        self._calls: list[_graph.Call] = []
        self._outputs: list[DataNode] = []
        self._built: tuple[_native.Pipeline, _graph.Wiring] | None = None

    def __enter__(self) -> Self:
        _graph.context.recorders.append(self._calls)
        return self

    def __exit__(self, *exception: object) -> None:
        _graph.context.recorders.pop()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_built": None}

    def set_outputs(self, *outputs: Any) -> None:
        """Chooses what `run` gives: nodes or constants."""
        if self._built:
            raise RuntimeError("the pipeline is built, so its outputs cannot change")
        if any(isinstance(it, list | tuple) and any(isinstance(item, DataNode) for item in it) for it in outputs):
            raise TypeError("an output is a list of nodes; unpack it with `*`")
        self._outputs = [it if isinstance(it, DataNode) else _graph.constant(it) for it in outputs]

    def define_graph(self) -> Any:
        """A subclass may return its outputs from here, in place of calling `set_outputs`."""
        raise RuntimeError("the pipeline has no outputs; call `set_outputs`")

    def iter_setup(self) -> None:
        """A subclass may call `feed_input` here before each batch, or raise `StopIteration` to end the epoch."""

    def build(self) -> None:
        """Checks the graph, opens its readers and starts prefetching. Other methods call it when they need to."""
        self._engine()

    def _define(self, define: Callable[[], Any]) -> None:
        with _graph.recording(self._calls):
            outputs = define()
            self.set_outputs(*(outputs if isinstance(outputs, list | tuple) else [outputs]))

    def _engine(self) -> _native.Pipeline:
        if self._built:
            return self._built[0]
        if not self._outputs:
            self._define(self.define_graph)
        self._calls = _graph.in_order(self._calls, self._outputs)
        uses_gpu = any(call.action == _graph.Move(True) for call in _graph.in_order([], self._outputs))
        if uses_gpu and self.device_id is None:
            raise ValueError("the graph has a node on the GPU, but `device_id` is None")
        wiring = _graph.Wiring(_native.Graph(), self.batch_size, self._shard)
        settings = self._settings | {
            "batch_size": self.batch_size,
            "threads": self.num_threads,
            "seed": self.seed,
            "device": self.device_id if uses_gpu else None,
            "last_batch": json.dumps(self._settings["last_batch"] or "partial"),
        }
        self._built = _native.Pipeline(wiring.graph, wiring.wire(self._calls, self._outputs), settings), wiring
        _running.add(self._built[0])
        return self._built[0]

    def _next(self) -> tuple[TensorList, ...] | None:
        engine = self._engine()
        try:
            self.iter_setup()
        except StopIteration:
            assert self._built
            self._built[1].source_ended.set()
            return None
        batches = engine.run()
        return None if batches is None else tuple(TensorList(batch) for batch in batches)

    def run(self, **inputs: Any) -> tuple[TensorList, ...]:
        """The next batch of each output. Keyword arguments are fed first.

        Readers go on with their next epoch. The end of an external source raises `StopIteration` until `reset`.
        """
        for name, data in inputs.items():
            self.feed_input(name, data)
        outputs = self._next()
        if outputs is None and self._built and not self._built[1].source_ended.is_set():
            self.reset()
            outputs = self._next()
        if outputs is None:
            raise StopIteration
        return outputs

    def schedule_run(self) -> None:
        """Builds the pipeline, which prefetches by itself."""
        self.build()

    def release_outputs(self) -> None:
        """Does nothing: outputs stay valid for as long as they are used."""

    share_outputs = outputs = run

    def __iter__(self) -> Iterator[tuple[TensorList, ...]]:
        """The rest of the current epoch. The next one then starts."""
        while (outputs := self._next()) is not None:
            yield outputs
        self.reset()

    def reset(self) -> None:
        """Starts the next epoch, even in the middle of one."""
        if self._built:
            self._built[1].source_ended.clear()
            self._built[0].reset()

    def feed_input(self, data_node: str | DataNode, data: Any, layout: str | None = None, **tuning: Any) -> None:
        """Queues a batch for an external source that has no `source`."""
        engine = self._engine()
        sources = {call.action.name: call.action for call in self._calls if isinstance(call.action, Fed)}
        if isinstance(data_node, DataNode):
            data_node = getattr(_graph.in_order([], [data_node])[0].action, "name", "")
        assert isinstance(data_node, str)
        engine.feed(data_node, to_batch(data, layout or "", data_node in sources and sources[data_node].no_copy))

    def _readers(self) -> list[_graph.Declared]:
        declared = [call.action for call in self._calls if isinstance(call.action, _graph.Declared)]
        return [action for action in declared if action.name.startswith("readers.")]

    def epoch_size(self, name: str | None = None) -> Any:
        """The samples in an epoch over all shards: of the reader called `name`, or in a dict for each."""
        size = self._engine().epochs()[1][2]
        sizes = {reader.label or reader.name: size for reader in self._readers()}
        return sizes if name is None else sizes[name]

    def class_names(self) -> list[str]:
        """The name of each of the reader's classes, if they have names."""
        return self._engine().class_names()

    def checkpoint(self, filename: str | None = None) -> str:
        """The place after the last batch that was delivered, for `Pipeline(checkpoint=...)`."""
        return self._engine().checkpoint(filename)

    def statistics(self) -> str:
        """A report on the queue and, with `profile=True`, on each operator's time."""
        return self._engine().statistics()

    def close(self) -> None:
        """Stops its threads. Another use builds it again, from its start."""
        if self._built:
            self._built[0].close()
        self._built = None


def pipeline_def(function: Callable[..., Any] | None = None, **defaults: Any) -> Any:
    """Turns a function that defines a graph into one that makes a `Pipeline`.

    Both the decorator and the new function take the arguments of `Pipeline`, and `enable_conditionals`, which
    lets a node be the condition of `if`, `and`, `or` and `not`.
    """
    if function is None:
        return functools.partial(pipeline_def, **defaults)
    own = inspect.signature(function).parameters
    known = inspect.signature(Pipeline).parameters.keys() | _TUNING | {"enable_conditionals"}

    @functools.wraps(function)
    def create(*args: Any, **kwargs: Any) -> Pipeline:
        settings = defaults | {key: value for key, value in kwargs.items() if key in known}
        define = function
        if settings.pop("enable_conditionals", False):
            # Only those who use it wait for its import.
            from dali_rs._rewriting import rewritten

            define = rewritten(function)
        arguments = {key: value for key, value in kwargs.items() if key in own or key not in known}
        pipeline = Pipeline(**settings)
        pipeline._define(lambda: define(*args, **arguments))
        return pipeline

    return create
