"""The graph as plain Python objects, which pickle. The engine's graph is made from them at each build."""

import itertools
import json
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Protocol

from dali_rs import _native, _paths
from dali_rs._arithmetic import Arithmetic
from dali_rs._arrays import to_array
from dali_rs._pulling import Rewinding
from dali_rs._warning import PACKAGE
from dali_rs._workers import Produce, Workers
from dali_rs.tensors import Tensor

_serials = itertools.count()


class Action(Protocol):
    def wire(self, wiring: "Wiring", inputs: list[_native.Node], place: str) -> list[_native.Node]: ...


@dataclass(eq=False)
class Call:
    """One use of an operator."""

    action: Action
    inputs: list["DataNode"]
    place: str
    #: The branches that it was made in, outermost first.
    branches: tuple["Branch", ...]
    #: The order of calls decides their random numbers.
    serial: int = field(default_factory=lambda: next(_serials))


@dataclass(eq=False)
class Branch:
    choice: "DataNode"
    number: int
    count: int = 2


class _Context(threading.local):
    def __init__(self) -> None:
        self.recorders: list[list[Call]] = []
        #: Those that are being defined, innermost last.
        self.pipelines: list[Any] = []
        self.branches: tuple[Branch, ...] = ()

    @property
    def workers(self) -> Workers:
        pipeline = self.pipelines[-1] if self.pipelines else None
        return pipeline._workers if pipeline else Workers()


context = _Context()


class DataNode(Arithmetic):
    """One output of an operator in a graph: a stand-in for the batches that will flow there."""

    #: Whether its samples are known to differ in shape.
    _is_ragged = False

    def __init__(self, call: Call, output: int, device: str) -> None:
        self._call, self._output, self.device = call, output, device

    def gpu(self) -> "DataNode":
        """Its data on the GPU. Operators that read that run there."""
        return self._on("gpu")

    def cpu(self) -> "DataNode":
        """Its data on the host."""
        return self._on("cpu")

    def _on(self, device: str) -> "DataNode":
        moved = self if self.device == device else add(Move(device == "gpu"), [self], 1, device)[0]
        moved._is_ragged = self._is_ragged
        return moved

    def shape(self, *, dtype: Any = None, device: str = "cpu") -> Any:
        """Each sample's shape."""
        from dali_rs._operators import invoke

        shapes = invoke("shapes", [self], {"dtype": dtype})
        return shapes.gpu() if device == "gpu" else shapes.cpu()

    def source_info(self, *, device: str = "cpu") -> Any:
        """The bytes of the path of the file that each sample came from."""
        return self.property("source_info", device=device)

    def __getitem__(self, index: Any) -> Any:
        """Indexes each sample, by integers, slices, `...` and `newaxis`. Any integer may be a node."""
        from dali_rs._indexing import indexed

        return indexed(self, index if isinstance(index, tuple) else (index,))

    # Or else Python would iterate by the square brackets, for ever.
    __iter__ = None

    def __bool__(self) -> bool:
        raise TypeError(
            "a DataNode is not true or false while the graph is defined; branch with `dali.if_else`, or with "
            "`enable_conditionals=True` in a function whose source can be read"
        )

    def __repr__(self) -> str:
        return f"DataNode({self._call.place}, output {self._output}, on the {self.device})"

    @property
    def name(self) -> str:
        """The `name` that its operator was given, or else one that no other node has."""
        action = self._call.action
        if isinstance(action, Move):
            return self._call.inputs[0].name
        given = action.label if isinstance(action, Declared) else getattr(action, "name", None)
        return (given or f"__{self._call.serial}") + (f"[{self._output}]" if self._output else "")

    def property(self, key: str, *, device: str = "cpu") -> Any:
        """The bytes of each sample's "source_info" or "layout"."""
        from dali_rs._operators import invoke

        return invoke("get_property", [self], {"key": key})._on(device)


@dataclass
class Declared:
    name: str
    constants: dict[str, Any]
    #: These arguments are the last inputs.
    per_sample: list[str]
    #: The `name` that the user gave it.
    label: str | None = None
    #: A reader's working directory when it was defined.
    directory: str | None = None
    #: Whether it must leave none of its work to the GPU.
    is_held_on_cpu: bool = False

    def wire(self, wiring: "Wiring", inputs: list[_native.Node], place: str) -> list[_native.Node]:
        count, constants = len(inputs) - len(self.per_sample), self.constants
        if self.directory:
            from dali_rs._operators import SCHEMAS

            constants = _paths.rebased(SCHEMAS[self.name], constants, self.directory)
        operator = _native.Operator(
            self.name, json.dumps(constants), dict(zip(self.per_sample, inputs[count:], strict=True))
        )
        outputs = wiring.graph.apply(operator, inputs[:count], place)
        return [output.held_on_cpu() for output in outputs] if self.is_held_on_cpu else outputs


@dataclass
class Move:
    to_gpu: bool

    def wire(self, wiring: "Wiring", inputs: list[_native.Node], place: str) -> list[_native.Node]:
        return [wiring.graph.place(inputs[0], self.to_gpu, place)]


@dataclass
class Fixed:
    value: Tensor

    def wire(self, wiring: "Wiring", inputs: list[_native.Node], place: str) -> list[_native.Node]:
        return [wiring.graph.place(self.value, None, place)]


def constant(value: Any, layout: str = "") -> DataNode:
    tensor = Tensor(to_array(value, layout))
    return add(Fixed(tensor), [], 1, "cpu" if tensor.describe()[3] is None else "gpu")[0]


def _caller() -> str:
    frame = sys._getframe()
    while frame.f_back and frame.f_code.co_filename.startswith(PACKAGE):
        frame = frame.f_back
    return f"{frame.f_code.co_filename}:{frame.f_lineno}"


def add(action: Action, inputs: Iterable[DataNode], outputs: int, device: str) -> list[DataNode]:
    return _record(action, [_entered(node) for node in inputs], outputs, device, context.branches)


def _record(
    action: Action, inputs: list[DataNode], outputs: int, device: str, branches: tuple[Branch, ...]
) -> list[DataNode]:
    call = Call(action, inputs, _caller(), branches)
    if context.recorders:
        context.recorders[-1].append(call)
    return [DataNode(call, output, device) for output in range(outputs)]


def _entered(node: DataNode) -> DataNode:
    """`node`, for the samples of the branches that are being defined."""
    for depth in range(len(node._call.branches), len(context.branches)):
        branch = context.branches[depth]
        select = Declared("conditional.select", {"branch": branch.number}, ["choice"])
        [node] = _record(select, [node, branch.choice], 1, node.device, context.branches[: depth + 1])
    return node


class Fork:
    """The two branches of one condition."""

    def __init__(self, condition: DataNode) -> None:
        self._choice, self._outer = condition.cpu() != 0, context.branches

    def enter(self, side: bool) -> None:
        context.branches = (*self._outer, Branch(self._choice, int(side)))

    def leave(self) -> None:
        context.branches = self._outer

    def define(self, then: Callable[[], Any], otherwise: Callable[[], Any]) -> tuple[Any, Any]:
        """Calls each in its own branch."""
        try:
            self.enter(True)
            first = then()
            self.enter(False)
            return first, otherwise()
        finally:
            self.leave()

    def merged(self, then: Any, otherwise: Any) -> DataNode:
        """Each sample from its own branch's node or constant."""

        def node(value: Any) -> DataNode:
            return _entered(value if isinstance(value, DataNode) else constant(value))

        # The engine numbers the branches from false.
        return _merge(self.define(lambda: node(then), lambda: node(otherwise))[::-1], self._choice, self._outer)


def if_else(condition: DataNode, then: Callable[[], Any], otherwise: Callable[[], Any]) -> Any:
    """Defines `then()` for the samples whose `condition` is true, and `otherwise()` for the rest.

    Each computes only its own samples. Both give a node, or equally many, of the same types.
    """
    fork = Fork(condition)
    given = fork.define(then, otherwise)
    results = [result if isinstance(result, list | tuple) else [result] for result in given]
    if len(results[0]) != len(results[1]):
        raise ValueError(f"`then` gives {len(results[0])} outputs, but `otherwise` gives {len(results[1])}")
    merged = [fork.merged(*pair) for pair in zip(*results, strict=True)]
    return merged if isinstance(given[1], list | tuple) else merged[0]


def switch(choice: DataNode, branches: Sequence[Callable[[], Any]]) -> Any:
    """As `if_else`, for the branch whose number each sample's `choice` is."""
    outer, choice, given, nodes = context.branches, _entered(choice.cpu()), [], []
    try:
        for number, define in enumerate(branches):
            context.branches = (*outer, Branch(choice, number, len(branches)))
            given.append(define())
            values = given[-1] if isinstance(given[-1], list | tuple) else [given[-1]]
            nodes.append([_entered(it if isinstance(it, DataNode) else constant(it)) for it in values])
    finally:
        context.branches = outer
    if len({len(it) for it in nodes}) != 1:
        raise ValueError(f"there must be branches with equal numbers of outputs, but they have {list(map(len, nodes))}")
    merged = [_merge(alike, choice, outer) for alike in zip(*nodes, strict=True)]
    return tuple(merged) if isinstance(given[0], list | tuple) else merged[0]


def _merge(nodes: Sequence[DataNode], choice: DataNode, outer: tuple[Branch, ...]) -> DataNode:
    merge, device = Declared("conditional.merge", {}, ["choice"]), max(node.device for node in nodes)
    return _record(merge, [*nodes, choice], 1, device, outer)[0]


def keep(node: DataNode) -> None:
    """Has the pipeline that is being defined compute `node`, though no output reads it."""
    if not context.pipelines:
        raise RuntimeError("an operator that is run for its effect needs a pipeline; use `pipeline_def` or `with`")
    context.pipelines[-1].add_sink(node)


def as_sink(node: DataNode) -> DataNode:
    """A small node that needs `node`, and that all samples have."""
    branches = node._call.branches
    [sink] = _record(Declared("get_property", {"key": "layout"}, []), [node], 1, node.device, branches)
    for depth in reversed(range(len(branches))):
        # Each other branch gives this.
        [other] = _record(Fixed(Tensor(b"")), [], 1, "cpu", branches[:depth])
        branch = branches[depth]
        inputs = [sink if number == branch.number else other for number in range(branch.count)]
        sink = _merge(inputs, branch.choice, branches[:depth])
    return sink


@contextmanager
def recording(calls: list[Call]) -> Iterator[None]:
    branches = context.branches
    context.recorders.append(calls)
    try:
        yield
    finally:
        context.recorders.pop()
        # An exception may have come from inside a branch.
        context.branches = branches


def in_order(recorded: Iterable[Call], outputs: Iterable[DataNode]) -> list[Call]:
    """The recorded calls and all that they and the outputs read, in the order in which they were made."""
    found: set[Call] = set()
    unseen = [*recorded, *(node._call for node in outputs)]
    while unseen:
        if (call := unseen.pop()) not in found:
            found.add(call)
            unseen.extend(node._call for node in call.inputs)
    return sorted(found, key=lambda call: call.serial)


@dataclass
class Wiring:
    """One translation of calls into a graph of the engine."""

    graph: _native.Graph
    batch_size: int = 1
    nodes: dict[Call, list[_native.Node]] = field(default_factory=dict)
    threads: int | None = None
    workers: Workers = Workers()
    rewinding: Rewinding = field(default_factory=Rewinding)
    #: Whether the graph will only be described, so that it needs no workers.
    is_dry: bool = False

    def fetcher(self, produce: Produce, default_count: int, is_batchwise: bool) -> _native.Fetcher:
        """Calls `produce` on the pipeline's workers."""
        count = self.workers.count or default_count
        if self.workers.are_processes and not self.is_dry:
            return self.workers.fetcher(self.graph, produce, count, is_batchwise)
        # Only those who ask for threads are sure to have code that allows them.
        count = count if self.workers.method == "thread" else 1
        return _native.Fetcher.in_threads(self.graph, lambda *at: produce(*at, False), count, is_batchwise)  # type: ignore

    def wire(self, calls: Sequence[Call], outputs: Sequence[DataNode]) -> list[_native.Node]:
        for call in calls:
            if call not in self.nodes:
                self.nodes[call] = call.action.wire(self, [self._node(node) for node in call.inputs], call.place)
        return [self._node(node) for node in outputs]

    def _node(self, node: DataNode) -> _native.Node:
        return self.nodes[node._call][node._output]
