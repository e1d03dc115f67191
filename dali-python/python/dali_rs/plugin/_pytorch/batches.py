"""From the engine's batches to what a training step takes."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch

from dali_rs import _structure
from dali_rs._warning import warn
from dali_rs.pipeline import Pipeline
from dali_rs.tensors import Tensor, TensorList
from dali_rs.types import DALIDataType

#: PyTorch's type for each of ours that it has.
to_torch_type = {it: getattr(torch, it.value) for it in DALIDataType if hasattr(torch, it.value)}


def feed_ndarray(dali_tensor: Tensor | TensorList, arr: torch.Tensor, cuda_stream: Any = None) -> torch.Tensor:
    """Copies into `arr`, which has the same type and shape, on PyTorch's current stream."""
    source = torch.from_dlpack(dali_tensor)
    if (source.dtype, source.shape) != (arr.dtype, arr.shape):
        raise ValueError(f"the data is {source.dtype}{list(source.shape)}, but the tensor {arr.dtype}{list(arr.shape)}")
    return arr.copy_(source)


def _tensor(data: Tensor | TensorList) -> torch.Tensor:
    """On a GPU, a copy on the current stream. `record_stream` protects no memory but PyTorch's own."""
    shared = torch.from_dlpack(data)
    return shared.clone() if shared.is_cuda else shared


def to_torch(batch: TensorList) -> Any:
    """One tensor if the samples have one shape, and else a list of them. Text is a list of `str`."""
    return _tensor(batch) if batch.is_dense_tensor() and batch[0].text() is None else samples_of(batch)


def samples_of(batch: TensorList) -> list[Any]:
    return batch._batch.texts() or [_tensor(sample) for sample in batch]


def output_paths(pipeline: Pipeline) -> list[tuple[Any, ...]]:
    """The keys and positions that lead to each output in a batch."""
    pipeline._ensure_defined()
    nested = pipeline._structure
    return _structure.paths(list(range(len(pipeline._outputs))) if nested is None or nested == 0 else nested)


def chosen(argument: str, keys: Any, paths: Sequence[tuple[Any, ...]]) -> set[int]:
    """The outputs that `keys` name: one key or position, a tuple for a nested one, or a list of those."""
    found: set[int] = set()
    for key in keys if isinstance(keys, list) else [keys]:
        start = key if isinstance(key, tuple) else (key,)
        matches = {output for output, path in enumerate(paths) if path[: len(start)] == start}
        if not matches:
            raise ValueError(f"`{argument}` names {key!r}, but the outputs are {', '.join(map(_shown, paths))}")
        found |= matches
    return found


def _shown(path: tuple[Any, ...]) -> str:
    return repr(path[0] if len(path) == 1 else path)


class Converter:
    """Gives each output one type: once it is known to be ragged, it is a list even when its shapes agree."""

    def __init__(self, pipeline: Pipeline, ragged: Iterable[int] = (), advice: str = "") -> None:
        self._paths, self._advice = output_paths(pipeline), advice
        # A lone sample always makes a tensor.
        known = [place for place, node in enumerate(pipeline._outputs) if node._is_ragged and pipeline.batch_size > 1]
        self.ragged = {*ragged, *known}
        self._dense: set[int] = set()

    def __call__(self, output: int, batch: TensorList) -> Any:
        if output not in self.ragged and batch[0].text() is None:
            if batch.is_dense_tensor():
                self._dense.add(output)
                return _tensor(batch)
            self.ragged.add(output)
            if output in self._dense:
                name = _shown(self._paths[output])
                warn(f"output {name} has turned out ragged, so it is a list from now on{self._advice}")
        return samples_of(batch)


def as_labels(batch: TensorList) -> Any:
    labels = to_torch(batch)
    if isinstance(labels, list) or labels.numel() != len(batch) or labels.is_floating_point():
        shapes = sorted(set(batch.shape()))
        raise TypeError(f"`labels` needs one integer for each sample, but got {batch.dtype.value} of shapes {shapes}")
    return labels.reshape(len(batch)).long()
