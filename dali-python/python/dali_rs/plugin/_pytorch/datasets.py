"""The pipeline that stands for one of PyTorch's data sets."""

import os
import pickle
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch

from dali_rs import _seeding, fn
from dali_rs._graph import DataNode
from dali_rs.pipeline import Pipeline
from dali_rs.transforms._base import applied, is_native
from dali_rs.transforms._items import Raster
from dali_rs.transforms._sample import Sample


@dataclass
class _Items:
    """A data set's items at `order`."""

    dataset: Any
    order: Sequence[Any]
    #: A `collate_fn` gets each item as it was.
    pickles: bool
    start_worker: Callable[[int], None] | None
    workers: int
    process: int = 0

    def __len__(self) -> int:
        return len(self.order)

    def __getitem__(self, index: int) -> Any:
        if self.start_worker and self.workers and self.process != os.getpid():
            self.process = os.getpid()
            self.start_worker(sum(_seeding.forks[-1:]) % self.workers)
        item = self.dataset[self.order[index]]
        return pickle.dumps(item, pickle.HIGHEST_PROTOCOL) if self.pickles else item


@dataclass
class _Collating:
    collate: Callable[[list[Any]], Any]
    restore: Callable[[Any], Any]

    def __call__(self, samples: list[Any]) -> Any:
        return self.collate([self.restore(sample) for sample in samples])


def _unpickled(sample: Any) -> Any:
    return pickle.loads((sample if isinstance(sample, torch.Tensor) else sample[0]).numpy())


def _with_plain_label(sample: Any) -> Any:
    image, label = sample
    return image, label.item() if label.ndim == 0 else label


@dataclass
class _OfLabel:
    function: Callable[[int], Any]

    def __call__(self, label: Any) -> Any:
        return np.asarray(self.function(int(label[0])))


def _folder_of(dataset: Any, order: Sequence[Any]) -> tuple[Any, Sequence[Any]]:
    """The `ImageFolder` behind `dataset`, and the order in that, if operators can do all that its items need."""
    while type(dataset) is torch.utils.data.Subset:
        dataset, order = dataset.dataset, [dataset.indices[index] for index in order]
    module: Any = sys.modules.get("torchvision.datasets.folder")
    is_plain = module and type(dataset).__getitem__ is module.DatasetFolder.__getitem__
    if is_plain and dataset.loader in (module.default_loader, module.pil_loader) and is_native(dataset.transform):
        return dataset, order
    return None, order


@dataclass
class Recipe:
    """What a loader was given."""

    dataset: Any
    collate_fn: Callable[[list[Any]], Any] | None
    workers: int
    start_worker: Callable[[int], None] | None
    start_method: str | None
    prefetch: int | None

    def pipeline(
        self, order: Sequence[Any], sampling: dict[str, Any], **settings: Any
    ) -> tuple[Pipeline, dict[str, Any]]:
        """The pipeline, and the arguments of its loader."""
        settings |= {"prefetch_queue_depth": self.prefetch}
        return self._fused(order, sampling, settings) or self._in_python(order, sampling, settings)

    def _collating(self, restore: Callable[[Any], Any]) -> dict[str, Any]:
        return {"collate_fn": self.collate_fn and _Collating(self.collate_fn, restore)}

    def _fused(self, order: Sequence[Any], sampling: Any, settings: Any) -> tuple[Pipeline, dict[str, Any]] | None:
        folder, order = _folder_of(self.dataset, order)
        if folder is None:
            return None
        paths, classes = zip(*(folder.samples[index] for index in order), strict=True)
        if not all(type(label) is int for label in classes):
            return None
        with Pipeline(num_threads=self.workers or None, device_id=None, **settings) as pipeline:
            files, labels = fn.readers.file(files=paths, labels=classes, **sampling)
            try:
                # Pillow leaves a photograph as it is stored.
                sample = applied(folder.transform, Sample.of(fn.decoders.image(files, adjust_orientation=False)), False)
            except Exception:
                # It may need real images. If it is wrong, it fails on those too.
                return None
            if not all(it.is_tensor if isinstance(it, Raster) else isinstance(it, DataNode) for it in sample.leaves):
                return None
            if folder.target_transform:
                labels = fn.python_function(labels, function=_OfLabel(folder.target_transform))
                labels._call.place = "target_transform"
            pipeline._set_outputs([sample.given(), labels])
        return pipeline, self._collating(_with_plain_label) | ({} if folder.target_transform else {"labels": 1})

    def _in_python(self, order: Sequence[Any], sampling: Any, settings: Any) -> tuple[Pipeline, dict[str, Any]]:
        items = _Items(self.dataset, order, self.collate_fn is not None, self.start_worker, self.workers)
        workers: dict[str, Any] = {"py_num_workers": self.workers, "py_start_method": self.start_method}
        with Pipeline(device_id=None, **workers, **settings) as pipeline:
            pipeline._set_outputs(fn.readers.dataset(items, **sampling))
        pipeline._outputs[0]._call.place = type(self.dataset).__name__
        return pipeline, self._collating(_unpickled)
