"""Pipelines."""

import atexit
import functools
import inspect
import json
import os
import re
import sys
import threading
import weakref
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from dali_rs import _devices, _files, _graph, _native, _structure
from dali_rs._arrays import to_batch
from dali_rs._dataset import Indexed
from dali_rs._graph import DataNode
from dali_rs._legacy.members import TUNING, ExecutorMembers, OperatorConcurrency, StreamPolicy
from dali_rs._operators import plain_arguments
from dali_rs._outputs import Expected
from dali_rs._pulling import Rewinding
from dali_rs._python_functions import Mapped
from dali_rs._resuming import check_resumable
from dali_rs._sources import Fed, Pulled
from dali_rs._workers import Workers
from dali_rs.tensors import TensorList

__all__ = [
    "DataNode",
    "OperatorConcurrency",
    "Pipeline",
    "StreamPolicy",
    "do_not_convert",
    "experimental",
    "pipeline_def",
]

_UNNAMED = _devices.Unnamed(0)

_running: "weakref.WeakSet[_native.Pipeline]" = weakref.WeakSet()


@atexit.register
def _close_all() -> None:
    """Their threads must stop calling Python before it shuts down."""
    for pipeline in list(_running):
        pipeline.close()


@dataclass
class _Built:
    engine: _native.Pipeline
    rewinding: Rewinding
    process: int
    device: int | None
    #: Whether `iter_setup` has ended the epoch.
    has_setup_ended: bool = False


@dataclass
class _Computed:
    """A property that a subclass may replace by an attribute of its own."""

    get: Callable[[Any], int]

    def __get__(self, instance: Any, owner: Any = None) -> Any:
        return self if instance is None else self.get(instance)


def _has_no_node(nest: Any) -> bool:
    """Such a list or tuple is one constant."""
    parts = nest.values() if isinstance(nest, dict) else nest
    return not any(
        isinstance(part, DataNode) or (isinstance(part, list | tuple | dict) and not _has_no_node(part))
        for part in parts
    )


class Pipeline(ExecutorMembers):
    """A graph that prepares batches on its own threads. It pickles, and the copy starts afresh.

    batch_size, num_threads, seed, prefetch_queue_depth, checkpoint
        As in DALI. With no seed it is 0, so that separate processes agree.
    device_id
        The GPU, which is needed only if a node is on one. If it is left out or None, that is the current one.
    output_dtype, output_ndim, output_layout
        What each batch is checked to have: one value for all outputs, or a list in which None leaves one open.
    py_num_workers, py_start_method, py_callback_pickler
        The workers of each parallel source and data set. They are processes, started by "fork" or "spawn", or else
        "thread" for code that releases the GIL. The pickler is a module with `dumps`, for "spawn".
    last_batch
        A short last batch is delivered ("partial"), left out ("drop"), or filled with marked repeats ("pad").
    continuous
        Fills every batch, across the ends of epochs.
    max_bad_samples, on_skip
        Skips this many bad samples in each epoch, and gives each one's error text to `on_skip`.
    limits
        Changes limits by name, such as `{"max_pixels": 2**30}`. `max_gpu_bytes` is a budget of memory on the GPU.
    allocator
        Two functions that own the outputs' memory on the GPU: `allocate(size, device, stream)` gives an address
        that is safe to write on that stream, and `free(address)` takes it back.
    """

    _workers = Workers()
    _is_seeded = True
    _file: _files.Loaded | None = None
    #: How the outputs are nested, if not in a row.
    _structure: Any = None
    #: What is computed for its effect, and not delivered.
    _sinks: tuple[DataNode, ...] = ()
    _expected = Expected()
    _scheduled = 0

    def __init__(
        self,
        batch_size: int | None = 1,
        num_threads: int | None = None,
        device_id: int | None = _UNNAMED,
        seed: int | None = None,
        exec_pipelined: bool = True,
        prefetch_queue_depth: int | dict[str, int] | None = None,
        exec_async: bool = True,
        bytes_per_sample: int = 0,
        set_affinity: bool = False,
        *,
        output_dtype: Any = None,
        output_ndim: Any = None,
        output_layout: Any = None,
        py_num_workers: int | None = None,
        py_start_method: str | None = None,
        py_callback_pickler: Any = None,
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
        if unknown := sorted(tuning.keys() - TUNING):
            raise NotImplementedError(f"Pipeline: `{unknown[0]}` is not supported")
        # DALI's ways of leaving them out.
        self._is_sized, batch_size = batch_size not in (None, -1, 1), 1 if batch_size in (None, -1) else batch_size or 0
        num_threads = None if num_threads == -1 else num_threads
        device_id = None if device_id is not None and device_id < 0 else device_id
        if batch_size < 1:
            raise ValueError(f"`batch_size` must be at least 1, but is {batch_size}")
        self.batch_size = self.max_batch_size = batch_size
        self.num_threads, self.device_id, self.seed = num_threads, device_id, max(seed or 0, 0)
        self._is_seeded = seed is not None and seed >= 0
        depth: Any = prefetch_queue_depth
        self._settings: dict[str, Any] = {
            "prefetch": max(depth.values()) if isinstance(depth, dict) else depth,
            "checkpoint": checkpoint.decode() if isinstance(checkpoint, bytes) else checkpoint,
            "last_batch": last_batch,
            "continuous": bool(continuous),
            "start_epoch": start_epoch,
            "max_bad_samples": max_bad_samples,
            "on_skip": on_skip,
            "limits": json.dumps(plain_arguments("Pipeline", limits or {})),
            "allocator": allocator,
            "profile": bool(profile),
        }
        pickler = py_callback_pickler[0] if isinstance(py_callback_pickler, tuple) else py_callback_pickler
        self._workers = Workers(py_num_workers, py_start_method or Workers.method, getattr(pickler, "dumps", None))
        self.py_num_workers, self.py_start_method = (
            1 if py_num_workers is None else py_num_workers,
            self._workers.method,
        )
        self.is_restored_from_checkpoint = checkpoint is not None
        self._expected = Expected(output_dtype, output_ndim, output_layout)
        older = {"exec_pipelined": exec_pipelined, "exec_async": exec_async, "set_affinity": set_affinity}
        self._keep_tuning(tuning | older, depth)
        self._calls: list[_graph.Call] = []
        self._outputs: list[DataNode] = []
        self._built: _Built | None = None
        self._lock = threading.RLock()

    @classmethod
    def load(cls, path: str | os.PathLike[str], **settings: Any) -> Self:
        """The pipeline in a pipeline file. `settings` are those of `Pipeline`, and replace the file's."""
        return cls._of_file(_files.Loaded.load(path), settings)

    @classmethod
    def _of_file(cls, file: _files.Loaded, settings: dict[str, Any]) -> Self:
        pipeline = cls(**file.settings() | settings)
        pipeline._file, pipeline._structure = file, file.structure()
        return pipeline

    @classmethod
    def deserialize(cls, serialized_pipeline: bytes | str | None = None, filename: Any = None, **settings: Any) -> Self:
        """As `load`, from what `serialize` gave or wrote, and built. NVIDIA DALI's files are not read."""
        if (serialized_pipeline is None) == (filename is None):
            raise ValueError("give either `serialized_pipeline` or `filename`")
        file = _files.Loaded.parse(Path(filename).read_bytes() if serialized_pipeline is None else serialized_pipeline)
        pipeline = cls._of_file(file, {name: value for name, value in settings.items() if value not in (None, -1)})
        pipeline.build()
        return pipeline

    def deserialize_and_build(self, serialized_pipeline: bytes | str) -> None:
        """Takes its graph from what `serialize` gave, and those settings that it has none of its own for."""
        self.close()
        self._file = _files.Loaded.parse(serialized_pipeline)
        saved, self._structure = self._file.settings(), self._file.structure()
        if not self._is_sized:
            self.batch_size = self.max_batch_size = saved["batch_size"]
        self.seed = self.seed if self._is_seeded else saved.get("seed", 0)
        for name in saved.keys() & {"last_batch", "max_bad_samples"}:
            self._settings[name] = self._settings[name] or saved[name]
        self._settings["limits"] = json.dumps(saved.get("limits", {}) | json.loads(self._settings["limits"]))
        self.build()

    @staticmethod
    def current() -> "Pipeline | None":
        """The one whose graph this thread is defining."""
        return _graph.context.pipelines[-1] if _graph.context.pipelines else None

    @staticmethod
    def push_current(pipeline: "Pipeline | None") -> "Pipeline | None":
        """What `with pipeline` does at its start. Returns the one before."""
        before = Pipeline.current()
        _graph.context.recorders.append(pipeline._calls if pipeline else [])
        _graph.context.pipelines.append(pipeline)
        return before

    @staticmethod
    def pop_current() -> None:
        _graph.context.recorders.pop()
        _graph.context.pipelines.pop()

    def __enter__(self) -> Self:
        self.push_current(self)
        return self

    def __exit__(self, *exception: object) -> None:
        self.pop_current()

    def add_sink(self, edge: DataNode) -> None:
        """Has `edge` computed for each batch, though no output reads it."""
        self._sinks += (_graph.as_sink(edge),)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_built": None, "_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state, _lock=threading.RLock())

    def set_outputs(self, *outputs: Any) -> None:
        """Chooses what `run` gives: nodes or constants, which may be nested in tuples and dicts."""
        self._set_outputs(outputs[0] if len(outputs) == 1 and not isinstance(outputs[0], list | tuple) else outputs)

    def _set_outputs(self, nest: Any) -> None:
        if self._built or self._file:
            raise RuntimeError(f"the pipeline is {'built' if self._built else 'loaded'}, so its outputs cannot change")
        nest = () if nest is None and self._sinks else nest
        self._structure, outputs = _structure.flatten(nest, lambda part: part is not nest and _has_no_node(part))
        self._outputs = [it if isinstance(it, DataNode) else _graph.constant(it) for it in outputs]

    def define_graph(self) -> Any:
        """A subclass may return its outputs from here, in place of calling `set_outputs`."""
        raise RuntimeError("the pipeline has no outputs; call `set_outputs`")

    def iter_setup(self) -> None:
        """A subclass may call `feed_input` here before each batch, or raise `StopIteration` to end the epoch."""

    def build(self) -> None:
        """Checks the graph, opens its readers and starts prefetching. Other methods call it when they need to."""
        self._engine()

    def start_py_workers(self) -> None:
        """Builds the pipeline, which starts its worker processes before it uses a GPU."""
        self._engine(is_paused=True)

    def _define(self, define: Callable[[], Any]) -> None:
        with self, _graph.recording(self._calls):
            self._set_outputs(define())

    def _ensure_defined(self) -> None:
        if not self._outputs and not self._sinks and not self._file:
            self._define(self.define_graph)

    def _actions(self, kind: Any) -> list[Any]:
        """The operators of this kind that an output needs."""
        self._ensure_defined()
        actions = self._file.actions() if self._file else [it.action for it in _graph.in_order([], self._computed())]
        return [action for action in actions if isinstance(action, kind)]

    def _computed(self) -> list[DataNode]:
        return [*self._outputs, *self._sinks]

    def _readers(self) -> list[Any]:
        return [it for it in self._actions(_graph.Declared | Indexed) if it.name.startswith("readers.")]

    def _fed(self) -> dict[str, Fed]:
        actions = self._file.actions() if self._file else [call.action for call in self._calls]
        return {action.name: action for action in actions if isinstance(action, Fed)}

    def _input_names(self) -> list[str]:
        return [source.name for source in self._actions(Fed)]

    def _goes_one_way(self) -> bool:
        return any(source.goes_one_way() for source in self._actions(Pulled))

    def _plan(self, rewinding: Rewinding, is_dry: bool = False) -> _native.Plan:
        if self._file:
            return self._file.plan()
        self._ensure_defined()
        self._calls = _graph.in_order(self._calls, self._computed())
        wiring = _graph.Wiring(
            _native.Graph(), self.batch_size, {}, self.num_threads, self._workers, rewinding, is_dry=is_dry
        )
        return _native.Plan(wiring.graph, wiring.wire(self._calls, self._outputs if is_dry else self._computed()))

    def _choose_device(self) -> int | None:
        """The GPU to run on now, if a node needs one."""
        if not (self._file.uses_gpu() if self._file else _graph.Move(True) in self._actions(_graph.Move)):
            return None
        device = _devices.chosen(self.device_id)
        if isinstance(self.device_id, _devices.Unnamed):
            self.device_id = _devices.Unnamed(device)
        return device

    def _is_on_another_device(self) -> bool:
        """Whether it runs on a GPU that it would no longer choose."""
        device = self._built and self._built.device
        return device is not None and device != _devices.chosen(self.device_id)

    def _engine_settings(self, settings: dict[str, Any], device: int | None = None) -> dict[str, Any]:
        return (
            {"rank": None, "shards_readers": True, "rewinds": False}
            | settings
            | {
                "batch_size": self.batch_size,
                "threads": self.num_threads,
                "seed": self.seed,
                "device": device,
                "last_batch": json.dumps(settings["last_batch"] or "partial"),
            }
        )

    def _engine(self, is_paused: bool = False) -> _native.Pipeline:
        return self._running(is_paused).engine

    def _running(self, is_paused: bool = False) -> _Built:
        if built := self._built:
            return built
        with self._lock:
            self._built = self._built or self._build(is_paused)
            return self._built

    def _build(self, is_paused: bool) -> _Built:
        settings, rewinding = self._engine_settings(self._settings, self._choose_device()), Rewinding()
        check_resumable(settings["checkpoint"], self._actions(Pulled))
        self._expected.check_count(self._count_outputs())
        rewinding.is_on = settings["rewinds"] and not settings["continuous"]
        reports_skips = settings["on_skip"] is not None
        engine = _native.Pipeline(self._plan(rewinding), settings, is_paused, reports_skips, settings["allocator"])
        _running.add(engine)
        return _Built(engine, rewinding, os.getpid(), settings["device"])

    def _change(self, **changes: Any) -> None:
        """Takes other settings, and loses nothing that it has prefetched or been fed.

        It starts again, unless a source cannot: then it goes on, so that the sources stay in step.
        """
        self._leave_fork()
        if self._built:
            settings = self._engine_settings(self._settings | changes, self._choose_device())
            check_resumable(changes.get("checkpoint"), self._actions(Pulled))
            goes_on = "checkpoint" not in changes and (self._goes_one_way() or bool(self._actions(Fed)))
            self._built.engine.restart(settings | ({"checkpoint": None} if goes_on else {}), goes_on)
            self._built.rewinding.is_on = settings["rewinds"] and not settings["continuous"]
            self._built.has_setup_ended, self._built.device = False, settings["device"]
        self._settings = self._settings | changes

    def _leave_fork(self) -> None:
        """Forgets an engine whose threads have stayed behind in the parent process."""
        if self._built and self._built.process != os.getpid():
            self._built, self._lock = None, threading.RLock()

    def _next(self, inputs: dict[str, Any] | None = None) -> list[TensorList] | None:
        """The next batch of each output, after feeding `inputs`, or None at the end of the epoch."""
        built = self._running()
        with self._lock:
            if inputs:
                self._feed_all(inputs)
            try:
                self.iter_setup()
            except StopIteration:
                built.has_setup_ended = True
                return None
            batches = built.engine.run(self._settings["on_skip"], bool(inputs))
        if batches is None:
            return None
        outputs = [TensorList(batch) for batch in batches[: len(batches) - len(self._sinks)]]
        self._expected.check(outputs)
        return outputs

    def _feed_all(self, inputs: dict[str, Any]) -> None:
        self._engine().feed([(name, self._to_feed(name, data, "")) for name, data in inputs.items()])

    def _has_source_ended(self) -> bool:
        """Whether the epoch was ended by the user's code, and not by a reader."""
        built = self._running()
        return built.has_setup_ended or built.engine.epochs()["has_callback_ended"]

    def _nested(self, outputs: list[Any]) -> Any:
        is_row = self._structure is None or _structure.is_flat(self._structure)
        return tuple(outputs) if is_row else _structure.fill(self._structure, outputs)

    def run(self, cuda_stream: Any = None, /, **inputs: Any) -> Any:
        """The next batch of each output: a tuple, or the structure that they were given in.

        Keyword arguments are fed first, and threads that share the pipeline each get the result of their own.
        Readers go on with their next epoch. The end of an external source raises `StopIteration` until `reset`.
        """
        with self._lock:
            outputs = self._next(inputs)
            if outputs is None and not self._has_source_ended():
                self.reset()
                outputs = self._next()
        if outputs is None:
            raise StopIteration
        return self._nested(outputs)

    def schedule_run(self) -> None:
        """Builds the pipeline, which prefetches by itself."""
        self.build()
        self._scheduled += 1

    def empty(self) -> bool:
        """Whether as many batches have been taken as `schedule_run` has asked for."""
        return self._scheduled == 0

    def release_outputs(self) -> None:
        """Does nothing: outputs stay valid for as long as they are used."""

    def share_outputs(self, cuda_stream: Any = None, **inputs: Any) -> Any:
        """As `run`."""
        self._scheduled = max(self._scheduled - 1, 0)
        return Pipeline.run(self, **inputs)

    outputs = share_outputs

    def __iter__(self) -> Iterator[Any]:
        """The rest of the current epoch, or of the batches that were fed. The next epoch then starts."""
        is_first = True
        while (outputs := self._next_or_dry(is_first)) is not None:
            yield self._nested(outputs)
            is_first = False
        self.reset()

    def _next_or_dry(self, is_first: bool) -> list[TensorList] | None:
        """As `_next`, but running out of fed batches is an end too, unless there were none."""
        try:
            return self._next()
        except _native.DaliError as error:
            if is_first or error.kind != "NotFed":
                raise
            return None

    def reset(self) -> None:
        """Starts the next epoch, even in the middle of one."""
        if built := self._built:
            built.has_setup_ended = False
            built.engine.reset()

    def feed_input(self, data_node: str | DataNode, data: Any, layout: str | None = None, **tuning: Any) -> None:
        """Queues a batch for an external source that has no `source`."""
        engine = self._engine()
        name = (
            data_node if isinstance(data_node, str) else getattr(_graph.in_order([], [data_node])[0].action, "name", "")
        )
        engine.feed([(name or "", self._to_feed(name, data, layout or ""))])

    def _to_feed(self, name: str, data: Any, layout: str) -> _native.Batch:
        source = self._fed().get(name)
        return to_batch(data, layout, source is not None and source.no_copy)

    def epoch_size(self, name: str | None = None) -> Any:
        """The samples in an epoch over all shards: of the reader called `name`, or in a dict for each."""
        meta = self.reader_meta(name)
        return {key: it["epoch_size"] for key, it in meta.items()} if name is None else meta["epoch_size"]

    def reader_meta(self, name: str | None = None) -> Any:
        """The size of the epoch and how it is sharded: for the reader called `name`, or in a dict for each."""
        size = self._engine().epochs()["samples_in_all_shards"] or 0

        def meta(arguments: dict[str, Any]) -> dict[str, Any]:
            shards, pads = arguments.get("num_shards", 1), bool(arguments.get("pad_last_batch"))
            return {
                "epoch_size": size,
                "epoch_size_padded": -(-size // shards) * shards if pads else size,
                "number_of_shards": shards,
                "shard_id": arguments.get("shard_id", 0),
                "pad_last_batch": pads,
                "stick_to_shard": bool(arguments.get("stick_to_shard")),
            }

        named = [call.action for call in self._calls if isinstance(call.action, _graph.Declared | Indexed)]
        readers = self._readers() if self._file else [it for it in named if it.name.startswith("readers.")]
        metas = {reader.label or reader.name: meta(reader.constants) for reader in readers}
        # A pipeline file does not keep the names of readers.
        return metas if name is None else meta(readers[0].constants) if self._file and readers else metas[name]

    def _count_outputs(self) -> int:
        if type(self).define_graph is not Pipeline.define_graph:
            self._ensure_defined()
        return len(self._file.content["outputs"] if self._file else self._outputs)

    num_outputs = _Computed(_count_outputs)

    def output_dtype(self) -> list[Any]:
        """Each output's declared type, or None."""
        return self._expected.each("output_dtype", self._count_outputs())

    def output_ndim(self) -> list[Any]:
        """Each output's declared number of axes, or None."""
        return self._expected.each("output_ndim", self._count_outputs())

    def class_names(self) -> list[str]:
        """The name of each of the reader's classes, if they have names."""
        return self._engine().class_names()

    def checkpoint(self, filename: str | os.PathLike[str] | None = None) -> str:
        """The place after the last batch that was delivered, for `Pipeline(checkpoint=...)`."""
        return self._engine().checkpoint(filename, [])

    def statistics(self) -> str:
        """A report on the queue and, with `profile=True`, on each operator's time."""
        return self._engine().statistics()

    def save_trace(self, path: str | os.PathLike[str]) -> None:
        """With `profile=True`, writes what each thread has done as a trace that Perfetto opens."""
        self._engine().save_trace(path)

    def explain(self) -> str:
        """The graph as it will run, one line for each node. It opens no data and needs no GPU."""
        text = self._plan(Rewinding(), is_dry=True).explain(self._engine_settings(self._settings))
        places = (it.place for it in _graph.in_order([], self._outputs) if isinstance(it.action, Mapped | Indexed))
        in_python = r"(?m)^.* = (python_function|readers\.dataset)\(.*$"
        return re.sub(in_python, lambda line: f"{line[0]}  # runs in Python: {next(places, '')}", text)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes a pipeline file, for `Pipeline.load`, Rust and the `dali` command.

        An external source becomes one that is fed by its `name`. Other Python code cannot be saved.
        """
        _native.save_pipeline_file(self._as_file(), path)

    def serialize(self, define_graph: Callable[[], Any] | None = None, filename: Any = None) -> bytes:
        """The bytes of that file, for `deserialize`. They are also written to `filename`."""
        if define_graph is not None:
            self._define(define_graph)
        text = self._as_file()
        if filename is not None:
            _native.save_pipeline_file(text, filename)
        return text.encode()

    def save_graph_to_dot_file(self, filename: Any, **style: Any) -> None:
        """Writes what `explain` gives, for Graphviz."""
        Path(filename).write_text(
            self._plan(Rewinding(), is_dry=True).explain(self._engine_settings(self._settings), True)
        )

    def _as_file(self) -> str:
        self._ensure_defined()
        if any(isinstance(call.action, Indexed | Mapped) for call in _graph.in_order(self._calls, self._outputs)):
            raise TypeError("a pipeline file cannot hold `python_function` or `readers.dataset`; pickle the pipeline")
        text = self._plan(Rewinding(), is_dry=True).to_json(self._engine_settings(self._settings))
        return _files.with_structure(text, self._structure or 0)

    def close(self) -> None:
        """Stops its threads, and gives back its memory on the GPU.

        Another use builds it again: from its start or, if a source cannot go back, from here.
        """
        self._leave_fork()
        if self._built and self._goes_one_way():
            self._built.engine.suspend()
        elif built := self._built:
            self._built = None
            built.engine.close()


def pipeline_def(function: Callable[..., Any] | None = None, **defaults: Any) -> Any:
    """Turns a function that defines a graph into one that makes a `Pipeline`.

    Both the decorator and the new function take the arguments of `Pipeline`, and `enable_conditionals`, which
    lets a node be the condition of `if`, `and`, `or` and `not`.
    """
    if function is None:
        return functools.partial(pipeline_def, **defaults)
    own = inspect.signature(function).parameters
    known = inspect.signature(Pipeline).parameters.keys() | TUNING.keys() | {"enable_conditionals"}

    @functools.wraps(function)
    def create(*args: Any, **kwargs: Any) -> Pipeline:
        settings = defaults | {key: value for key, value in kwargs.items() if key in known}
        define = function
        if settings.pop("enable_conditionals", False):
            # Only those who use it wait for its import.
            from dali_rs._rewriting import callee, rewritten

            define = rewritten(function) if inspect.isroutine(function) else callee(function)
        arguments = {key: value for key, value in kwargs.items() if key in own or key not in known}
        pipeline = Pipeline(**settings)
        pipeline._define(lambda: define(*args, **arguments))
        return pipeline

    vars(create)["_is_pipeline_def"] = True
    return create


def do_not_convert(func: Any = None) -> Any:
    """Marks a function that `enable_conditionals` is to leave as it is, with all that it calls."""
    if func is None:
        return do_not_convert
    if getattr(func, "_is_pipeline_def", False):
        raise ValueError("`do_not_convert` does not go on a `pipeline_def`; leave out `enable_conditionals`")

    @functools.wraps(func, updated=())
    def call(*args: Any, **kwargs: Any) -> Any:
        return func(*args, **kwargs)

    marked: Any = call if inspect.ismethod(func) or inspect.isbuiltin(func) else func
    marked._is_not_converted = True
    return marked


experimental = sys.modules[f"{__name__}.experimental"] = ModuleType(f"{__name__}.experimental")
vars(experimental)["pipeline_def"] = pipeline_def
