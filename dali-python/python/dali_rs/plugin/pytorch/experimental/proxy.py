"""A pipeline as the transform of a PyTorch data set.

In a worker, the transform only notes its inputs. They come to the main process with their batch, and run there.
"""

import collections
import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import Any, Self

import torch
from torch.utils.data._utils.collate import default_collate_fn_map

from dali_rs.pipeline import Pipeline
from dali_rs.plugin._pytorch.batches import to_torch

__all__ = ["DALIServer", "DataLoader"]


@dataclasses.dataclass(eq=False)
class DALIOutputSampleRef:
    """Stands for one output of one sample."""

    inputs: dict[str, Any]
    output: int


@dataclasses.dataclass(eq=False)
class DALIOutputBatchRef:
    """Stands for one output of a batch."""

    samples: list[dict[str, Any]]
    output: int

    def run(self) -> tuple[int, ...]:
        """What the outputs of one run of the pipeline share."""
        return tuple(map(id, self.samples))


def _collated(batch: list[DALIOutputSampleRef], collate_fn_map: Any = None) -> DALIOutputBatchRef:
    return DALIOutputBatchRef([sample.inputs for sample in batch], batch[0].output)


default_collate_fn_map[DALIOutputSampleRef] = _collated


@dataclasses.dataclass
class _Proxy:
    names: list[str]
    outputs: int

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        inputs = dict(zip(self.names, args, strict=False)) | kwargs
        if len(args) + len(kwargs) != len(self.names) or inputs.keys() != set(self.names):
            raise TypeError(f"the pipeline takes the inputs {', '.join(self.names)}")
        references = tuple(DALIOutputSampleRef(inputs, output) for output in range(self.outputs))
        return references[0] if self.outputs == 1 else references


def _replaced(value: Any, replace: Callable[[DALIOutputBatchRef], Any]) -> Any:
    """A copy of the nesting, with `replace` applied to its references."""
    if isinstance(value, DALIOutputBatchRef):
        return replace(value)
    if isinstance(value, Mapping):
        return {key: _replaced(part, replace) for key, part in value.items()}
    if isinstance(value, list | tuple):
        parts = [_replaced(part, replace) for part in value]
        return value._make(parts) if hasattr(value, "_make") else type(value)(parts)
    own = {} if isinstance(value, torch.Tensor) or callable(value) else getattr(value, "__dict__", {})
    if any(isinstance(part, DALIOutputBatchRef | Mapping | list | tuple) for part in own.values()):
        value = copy.copy(value)
        vars(value).update(_replaced(own, replace))
    return value


class DALIServer:
    """Runs `pipeline`, whose sources are fed by name, in the order of the loader's batches."""

    def __init__(self, pipeline: Pipeline, deterministic: bool = False) -> None:
        self._pipeline = pipeline
        #: The transform: a function of one sample's inputs.
        self.proxy = _Proxy([*pipeline._input_names()], pipeline.num_outputs)
        if not self.proxy.names:
            raise ValueError("the pipeline needs an `external_source` with a `name` and no `source`")
        #: For each batch that has been fed, the list that takes its outputs.
        self._waiting: collections.deque[list[Any]] = collections.deque()

    def start_thread(self) -> None:
        """Builds the pipeline, which has threads of its own."""
        self._pipeline.build()

    def stop_thread(self) -> None:
        self._waiting.clear()
        self._pipeline.close()

    def __enter__(self) -> Self:
        self.start_thread()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop_thread()

    def produce_data(self, obj: Any) -> Any:
        """A collated batch, with tensors in place of what the proxy gave."""
        return self._submit(obj)()

    def _submit(self, batch: Any) -> Callable[[], Any]:
        """Starts the work on `batch`, and gives the function that finishes it."""
        runs: dict[tuple[int, ...], list[Any]] = {}

        def feed(reference: DALIOutputBatchRef) -> None:
            if reference.run() not in runs:
                self._pipeline._feed_all({name: [it[name] for it in reference.samples] for name in self.proxy.names})
                self._waiting.append(runs.setdefault(reference.run(), []))

        _replaced(batch, feed)
        return lambda: _replaced(batch, lambda it: to_torch(self._result(runs[it.run()])[it.output]))

    def _result(self, slot: list[Any]) -> Any:
        # Earlier batches may be those of an iteration that was left.
        while not slot:
            oldest = self._waiting.popleft()
            try:
                oldest.append(self._pipeline._next())
            except Exception as error:
                oldest.append(error)
        if isinstance(slot[0], Exception):
            raise slot[0]
        return slot[0]


class DataLoader(torch.utils.data.DataLoader):
    """PyTorch's loader, which also runs the server's pipeline, one batch ahead."""

    def __init__(self, dali_server: DALIServer, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.dali_server = dali_server

    def __iter__(self) -> Iterator[Any]:
        finish = None
        for batch in super().__iter__():
            earlier, finish = finish, self.dali_server._submit(batch)
            if earlier:
                yield earlier()
        if finish:
            yield finish()
